//! Output that is huge, binary or one line, in bounded memory.

use std::{fs, time::Duration};

use windlass_tests::{Cluster, Output};

use super::{exec, numbered::lines_cut, one_runner, serial};

const MIB: usize = 1 << 20;
const MEMORY_LIMIT: u64 = 150_000_000;
/// Where a long line is split.
const LINE_BYTES: usize = 16 << 10;

fn peak_memory(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|it| it.strip_prefix("VmHWM:"));
    let kib = peak.unwrap().trim().trim_end_matches(" kB");
    kib.parse::<u64>().unwrap() * 1024
}

/// Runs a script between a first and a last line, and returns its log.
fn log_of(script: &str) -> Output {
    let cluster = one_runner(&[]);
    let script = format!("echo first; {script}; echo; echo last");
    cluster.apply(&serial("app", &[exec("work", &script)]));
    let finish = |line| {
        let output = cluster.spawn(line).finish_within(Duration::from_secs(600));
        output.succeeds()
    };
    finish("wait app");
    finish("logs app work -f --tail 1");
    let log = finish("logs app work");
    assert_small(&cluster);
    assert!(log.stdout.starts_with("first\n") && log.stdout.ends_with("\nlast\n"));
    log
}

fn assert_small(cluster: &Cluster) {
    let peaks = [cluster.scheduler.pid(), cluster.runners[0].pid()].map(peak_memory);
    println!("peak bytes of the scheduler and the runner: {peaks:?}");
    assert!(peaks.iter().all(|&peak| peak < MEMORY_LIMIT), "{peaks:?}");
}

/// The lines that a log has, and those that its marks stand for.
fn lines_accounted(log: &Output) -> u64 {
    log.stdout.lines().map(|it| lines_cut(it).unwrap_or(1)).sum()
}

#[test]
fn of_a_gibibyte_the_head_and_the_tail_are_kept_and_the_cut_is_marked() {
    let log = log_of(&format!("yes {} | head -c {}", "x".repeat(255), 1024 * MIB));
    assert_eq!(lines_accounted(&log), (1024 * MIB / 256 + 3) as u64);
    let (head, tail) = log.stdout.split_once("[windlass: ").unwrap();
    assert!(head.len() > 30 * MIB && tail.len() > 30 * MIB);
    assert!(log.stdout.len() <= 64 * MIB);
}

#[test]
fn an_endless_line_is_split() {
    let log = log_of(&format!("head -c {} /dev/zero | tr '\\0' x", 256 * MIB));
    assert_eq!(lines_accounted(&log), (256 * MIB / LINE_BYTES + 2) as u64);
    assert!(log.stdout.lines().all(|line| line.len() <= LINE_BYTES));
}

#[test]
fn binary_output_becomes_text() {
    let log = log_of(&format!(r"printf 'a\377\000b\n'; head -c {} /dev/urandom", 64 * MIB));
    assert!(log.stdout.starts_with("first\na\u{fffd}\0b\n"));
}

#[test]
fn a_flood_of_empty_lines_is_counted_exactly() {
    let log = log_of(&format!("yes '' | head -c {}", 2 * MIB));
    assert_eq!(lines_accounted(&log), (2 * MIB + 3) as u64);
}
