//! What really ran, in the tasks' own words. Nothing here asks the scheduler.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Write,
};

use windlass_tests::Trace;

use super::{
    RUNNERS,
    load::{Leaves, ONCE},
    schedule::Target,
};

/// One execution of a task. Times are line numbers of the trace.
#[derive(Debug)]
struct Execution {
    resource: String,
    run: u32,
    task: String,
    version: u32,
    runner: String,
    start: usize,
    end: Option<usize>,
}

struct Strike {
    time: usize,
    sort: String,
    /// None for the scheduler, which concerns all runners.
    runner: Option<String>,
}

pub struct Diary {
    executions: Vec<Execution>,
    strikes: Vec<Strike>,
}

/// How many faults struck while a task that they concern was running.
#[derive(Default)]
pub struct Hits {
    pub scheduler: usize,
    pub runners: usize,
    pub links: usize,
}

/// Gives a fault its place among the tasks' starts and ends.
pub fn note_fault(trace: &Trace, target: Target) {
    let line = match target {
        Target::Scheduler => "fault scheduler\n".to_owned(),
        Target::Runner(index) => format!("fault runner {}\n", RUNNERS[index]),
        Target::RunnerLink(index) => format!("fault link {}\n", RUNNERS[index]),
        Target::ClientLink => return,
    };
    let mut file = File::options().append(true).open(trace.path()).unwrap();
    file.write_all(line.as_bytes()).unwrap();
}

impl Diary {
    pub fn read(lines: &[String]) -> Self {
        let (mut executions, mut strikes) = (Vec::new(), Vec::new());
        let mut by_attempt = HashMap::new();
        for (time, line) in lines.iter().enumerate() {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["start", attempt, resource, run, task, version, runner] => {
                    by_attempt.insert(attempt, executions.len());
                    executions.push(Execution {
                        resource: resource.into(),
                        run: run.parse().unwrap(),
                        task: task.into(),
                        version: version.parse().unwrap(),
                        runner: runner.into(),
                        start: time,
                        end: None,
                    });
                }
                ["end", attempt, ..] => executions[by_attempt[attempt]].end = Some(time),
                ["fault", sort, ref runner @ ..] => strikes.push(Strike {
                    time,
                    sort: sort.into(),
                    runner: runner.first().map(|&it| it.into()),
                }),
                _ => panic!("the trace has a line that nobody writes: {line}"),
            }
        }
        Self { executions, strikes }
    }

    pub fn started(&self) -> usize {
        self.executions.len()
    }

    pub fn unended(&self) -> usize {
        self.executions.iter().filter(|it| it.end.is_none()).count()
    }

    /// The versions of which the `onLost: wait` task ran to its end, by resource.
    pub fn completed(&self) -> HashSet<(&str, u32)> {
        let ended = self.of_once().filter(|it| it.end.is_some());
        ended.map(|it| (&*it.resource, it.version)).collect()
    }

    /// The `onLost: wait` task may start once in a run. Abandoned runs apart, it may also start only
    /// after its last execution has ended, and only for a later version.
    pub fn unasked_repeats(&self, leaves: &Leaves) -> Vec<String> {
        let (mut runs, mut latest) = (HashSet::new(), HashMap::new());
        let mut repeats = Vec::new();
        for it in self.of_once() {
            let run = (it.resource.clone(), it.run);
            let abandoned = leaves.contains(&run);
            if !runs.insert(run) {
                repeats.push(format!("started twice in one run: {it:?}"));
            } else if !abandoned
                && let Some(before) = latest.insert(&it.resource, it)
                && (before.version >= it.version || before.end.is_none_or(|end| end > it.start))
            {
                repeats.push(format!("{it:?} repeats {before:?}"));
            }
        }
        repeats
    }

    pub fn hits(&self) -> Hits {
        let mut hit = HashSet::new();
        for it in &self.executions {
            let first = self.strikes.partition_point(|strike| strike.time < it.start);
            let during = (self.strikes.iter().enumerate().skip(first))
                .take_while(|(_, strike)| it.end.is_none_or(|end| strike.time < end))
                .filter(|(_, strike)| strike.runner.as_ref().is_none_or(|on| *on == it.runner));
            // One that never ended is only known to have lived until the first.
            let known = if it.end.is_some() { usize::MAX } else { 1 };
            hit.extend(during.take(known).map(|(index, _)| index));
        }
        let count = |sort| hit.iter().filter(|&&it| self.strikes[it].sort == sort).count();
        Hits { scheduler: count("scheduler"), runners: count("runner"), links: count("link") }
    }

    fn of_once(&self) -> impl Iterator<Item = &Execution> {
        self.executions.iter().filter(|it| it.task == ONCE)
    }
}

#[test]
fn a_repeat_is_counted_unless_its_run_was_abandoned() {
    let repeats = |lines: &[&str], abandoned: &[u32]| {
        let lines: Vec<String> = lines.iter().map(|&line| line.into()).collect();
        let leaves = abandoned.iter().map(|&run| ("r".into(), run)).collect();
        Diary::read(&lines).unasked_repeats(&leaves).len()
    };
    let first = "start x r 1 once 1 a";
    assert_eq!(repeats(&[first, "end x", "start y r 2 once 2 a"], &[]), 0);
    assert_eq!(repeats(&[first, "start y r 2 once 1 a"], &[1]), 0);
    assert_eq!(repeats(&[first, "start y r 2 once 2 a"], &[]), 1);
    assert_eq!(repeats(&[first, "end x", "start y r 2 once 1 a"], &[]), 1);
    assert_eq!(repeats(&[first, "start y r 1 once 1 b"], &[1]), 1);
}
