//! Tasks that start a process, beside a loop that does nothing else.

use std::{process::Command, thread, time::Instant};

use crate::{
    Options, cores,
    load::{Load, TRUE, installation},
    table::Line,
};

pub fn measure(options: &Options) -> Line {
    let load = Load { task: TRUE, ..Load::new(options.scaled(1000), 5) };
    let ours = options.repeat(|| load.rate(&installation()));
    let floor = options.repeat(|| bare_rate(load.resources * load.steps));
    Line::new(format!("{load} Exec tasks of /bin/true"), ours.show(0, "tasks/s"))
        .beside(format!("bare loop {}", floor.show(0, "spawns/s")))
        .ratio_at_least(ours.median() / floor.median(), 0.3)
}

/// Spawns a second. Two threads for each core keep it busy while one of them wakes.
fn bare_rate(spawns: usize) -> f64 {
    let threads = 2 * cores();
    let each = spawns.div_ceil(threads);
    let start = Instant::now();
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                let mut command = Command::new("/bin/true");
                command.env_clear();
                for _ in 0..each {
                    assert!(command.status().is_ok_and(|status| status.success()));
                }
            });
        }
    });
    (each * threads) as f64 / start.elapsed().as_secs_f64()
}
