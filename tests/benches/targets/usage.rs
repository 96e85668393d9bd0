//! What a process uses, as Linux counts it.

use std::{
    fs::{self, File},
    io,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use windlass_tests::{files_under, is_alive};

pub const MB: f64 = 1e6;

/// `USER_HZ`, which is part of the kernel's stable interface.
const TICKS_A_SECOND: f64 = 100.0;

/// Resident bytes, mapped files included.
pub fn memory(pid: u32) -> f64 {
    status_bytes(pid, "VmRSS:")
}

/// The part of [`memory`] that is no mapped file.
pub fn own_memory(pid: u32) -> f64 {
    status_bytes(pid, "RssAnon:")
}

/// The most that [`memory`] has been.
pub fn peak_memory(pid: u32) -> f64 {
    status_bytes(pid, "VmHWM:")
}

/// The length of all files below a folder.
pub fn disk(folder: &Path) -> f64 {
    let sizes =
        files_under(folder).into_iter().filter_map(|file| Some(file.metadata().ok()?.len()));
    sizes.sum::<u64>() as f64
}

/// Reads all files below a folder into the page cache, from which the system may have dropped them.
pub fn cache(folder: &Path) {
    for mut file in files_under(folder).into_iter().flat_map(File::open) {
        io::copy(&mut file, &mut io::sink()).expect("a file is readable");
    }
}

/// Drops a file from the page cache, as far as no process has it mapped.
pub fn evict(path: &Path) {
    let file = File::open(path).expect("the file is there");
    file.sync_all().expect("the file is written");
    posix_fadvise(&file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED).expect("advice is taken");
}

/// Watches processes for a while, and gives the percentage of one core that each has used.
pub fn core_percentages<const N: usize>(pids: [u32; N], period: Duration) -> [f64; N] {
    let (start, before) = (Instant::now(), pids.map(|pid| (pid, cpu_seconds(pid))));
    thread::sleep(period);
    before.map(|(pid, before)| 100.0 * (cpu_seconds(pid) - before) / start.elapsed().as_secs_f64())
}

/// User and system time of all threads.
fn cpu_seconds(pid: u32) -> f64 {
    let stat = read(pid, "stat");
    let (_, after_name) = stat.rsplit_once(") ").expect("stat has the command's name");
    let times = after_name.split(' ').skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().expect("a time")).sum::<f64>() / TICKS_A_SECOND
}

fn status_bytes(pid: u32, key: &str) -> f64 {
    let status = read(pid, "status");
    let value = status.lines().find_map(|line| line.strip_prefix(key)?.strip_suffix("kB"));
    1024.0 * value.and_then(|it| it.trim().parse::<f64>().ok()).expect("status has the size")
}

fn read(pid: u32, file: &str) -> String {
    assert!(is_alive(pid), "a process that is being measured has ended");
    fs::read_to_string(format!("/proc/{pid}/{file}")).expect("/proc is readable")
}
