//! Random faults under load, and then a count of what they cost. `tests/soak` runs it at length.

mod audit;
mod diary;
mod load;
mod schedule;

use std::{
    env,
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use windlass_tests::{Api, Cluster, Process, RunnerSetup, Signal, until};

use self::{
    audit::{History, Standing},
    diary::Diary,
    load::{Applies, Leaves, RESOURCES},
    schedule::{Edge, Fault, Harm, Target},
};
use super::proxy::{Flow, Proxy};

const LEASE: Duration = Duration::from_secs(1);
const RUNNERS: [&str; 3] = ["a", "b", "c"];

#[test]
fn random_faults_lose_nothing_and_repeat_nothing() {
    let faults = setting("SOAK_FAULTS", 28);
    let seed = setting("SOAK_SEED", 1);
    say(&format!("soak: {faults} faults, seed {seed}"));

    let mut rig = Rig::start();
    let api = rig.cluster.scheduler.api();
    let token = rig.cluster.scheduler.admin_token();
    let proxied = Api::new(rig.client_link.url(), &token);
    load::create(&api);
    until("work to begin", || !rig.cluster.trace.lines().is_empty());

    let over = AtomicBool::new(false);
    let (applies, mut leaves): (Applies, Leaves) = thread::scope(|scope| {
        let applying = scope.spawn(|| load::keep_applying(&proxied, &over));
        let abandoning = scope.spawn(|| load::keep_abandoning(&api, &over));
        let ending = SetOnDrop(&over);
        for (pause, edge, fault) in schedule::draw(faults as usize, seed) {
            thread::sleep(pause);
            match edge {
                Edge::Begin => rig.inflict(fault),
                Edge::End => rig.heal(fault),
            }
        }
        drop(ending);
        (applying.join().unwrap(), abandoning.join().unwrap())
    });

    let first = Standing::once_settled(&api);
    // What is Lost must also get going again once a person has spoken.
    for name in &first.lost {
        leaves.extend(load::abandon(&api, name));
    }
    let last = Standing::once_settled(&api);
    let stuck = [first.stuck, last.stuck, last.lost].concat();
    let diary = Diary::read(&rig.cluster.trace.lines());
    let lost_applies = audit::lost_applies(&api, &applies, &diary, &stuck);
    let repeats = diary.unasked_repeats(&leaves);
    let history = History::read(&api);
    let hits = diary.hits();

    say(&format!(
        "soak: {faults} faults, seed {seed}, {RESOURCES} resources
  applies acknowledged                      {}, of which {} had to be sent again
  tasks started                             {}, of which {} never ended
  faults that hit running tasks             {} (scheduler {}, runners {}, links {})
  onLost: retry attempts interrupted        {}
  Lost tasks abandoned on request           {}, of which {} after the last fault
  log lines read back                       {}, of {} attempts; {} more marked as cut
  acknowledged applies lost                 {}
  unasked repeats of an onLost: wait task   {}
  log lines lost or doubled without a mark  {}
  resources stuck other than Lost           {}",
        applies.acknowledged,
        applies.sent_again,
        diary.started(),
        diary.unended(),
        hits.scheduler + hits.runners + hits.links,
        hits.scheduler,
        hits.runners,
        hits.links,
        history.moved,
        leaves.len(),
        first.lost.len(),
        history.logs.kept,
        history.attempts,
        history.logs.marked,
        lost_applies.len(),
        repeats.len(),
        history.logs.unmarked(),
        stuck.len(),
    ));
    let findings = [lost_applies, repeats, history.flawed_logs, stuck].concat();
    assert!(findings.is_empty(), "seed {seed}: {findings:#?}");
    rig.assert_all_run();

    let evidence = [hits.scheduler, hits.runners, hits.links, diary.unended()];
    assert!(
        !evidence.contains(&0) && applies.sent_again > 0 && history.logs.kept > 0,
        "the faults missed the work, so this run shows nothing"
    );
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| {
        let number = text.parse();
        number.unwrap_or_else(|_| panic!("{name} must be a whole number, not `{text}`"))
    })
}

/// Prints even in a test that passes.
fn say(text: &str) {
    writeln!(io::stderr(), "{text}").unwrap();
}

/// Ends the load after a panic too.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// All that a fault can strike.
struct Rig {
    cluster: Cluster,
    runner_links: [Proxy; RUNNERS.len()],
    client_link: Proxy,
}

impl Rig {
    fn start() -> Self {
        let mut cluster = Cluster::with(&["--lease", &format!("{}ms", LEASE.as_millis())], []);
        let runner_links = RUNNERS.map(|name| {
            let link = Proxy::to(cluster.scheduler.address());
            cluster.add_runner(RunnerSetup::named(name).slots(32).scheduler(link.url()));
            link
        });
        Self { client_link: Proxy::to(cluster.scheduler.address()), cluster, runner_links }
    }

    fn inflict(&mut self, Fault { target, harm }: Fault) {
        diary::note_fault(&self.cluster.trace, target);
        match harm {
            Harm::Kill => self.running(target).kill(),
            Harm::Freeze => self.running(target).signal(Signal::SIGSTOP),
            Harm::Cut => self.link(target).set(Flow::Cut),
            Harm::Delay => self.link(target).set(Flow::Stalled),
            Harm::LoseAnswers => self.link(target).set(Flow::OneWay),
        }
    }

    fn heal(&mut self, Fault { target, harm }: Fault) {
        match (harm, target) {
            (Harm::Kill, Target::Runner(index)) => self.cluster.runners[index].restart(),
            (Harm::Kill, _) => self.cluster.scheduler.restart(),
            (Harm::Freeze, _) => self.running(target).signal(Signal::SIGCONT),
            (Harm::Cut | Harm::Delay, _) => self.link(target).set(Flow::Open),
            (Harm::LoseAnswers, _) => {
                self.link(target).set(Flow::Cut);
                self.link(target).set(Flow::Open);
            }
        }
    }

    fn assert_all_run(&mut self) {
        self.running(Target::Scheduler);
        for index in 0..RUNNERS.len() {
            self.running(Target::Runner(index));
        }
    }

    /// A restart must not hide that a service had exited by itself.
    fn running(&mut self, target: Target) -> &mut Process {
        let process: &mut Process = match target {
            Target::Runner(index) => &mut self.cluster.runners[index],
            _ => &mut self.cluster.scheduler,
        };
        assert!(process.is_running(), "{target:?} exited by itself:\n{}", process.stderr());
        process
    }

    fn link(&self, target: Target) -> &Proxy {
        match target {
            Target::RunnerLink(index) => &self.runner_links[index],
            _ => &self.client_link,
        }
    }
}
