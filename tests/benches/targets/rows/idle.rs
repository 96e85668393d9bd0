//! A new installation whose runner is connected, and has nothing to do.

use windlass_tests::binary;

use crate::{
    Options,
    load::installation,
    table::Line,
    usage::{MB, core_percentages, evict, memory, own_memory},
};

pub fn measure(options: &Options) -> Vec<Line> {
    // A file that has just been written is cached in large pieces, and a process maps each piece whole.
    ["windlass-scheduler", "windlass-runner"].into_iter().for_each(|it| evict(&binary(it)));
    let cluster = installation();
    let (scheduler, runner) = (cluster.scheduler.pid(), cluster.runners[0].pid());
    let [of_scheduler, of_runner] = core_percentages([scheduler, runner], options.period(30));
    let size = |name: &str, pid, most: f64| {
        let size = memory(pid) / MB;
        Line::new(format!("memory of an idle {name}"), format!("{size:.1} MB"))
            .beside(format!("{:.1} MB without mapped files", own_memory(pid) / MB))
            .target(format!("at most {most} MB"), size <= most)
    };
    let both = of_scheduler + of_runner;
    let lines = vec![
        size("scheduler", scheduler, 30.0),
        size("runner", runner, 15.0),
        Line::new("CPU of both", format!("{both:.2}% of a core"))
            .beside(format!("scheduler {of_scheduler:.2}%, runner {of_runner:.2}%"))
            .target("under 1%", both < 1.0),
    ];
    cluster.wait_for_runner(cluster.runners[0].name());
    lines
}
