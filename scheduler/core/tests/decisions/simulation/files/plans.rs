//! Random plans, of tasks that leave nothing in the outside world.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::simulation::dice::{one_in, pick};

pub const FILLERS: [&str; 3] = ["t0", "t1", "t2"];

#[derive(Clone, PartialEq)]
pub struct Filler {
    kind: &'static str,
    input: &'static str,
    attempts: u32,
    backoff: &'static str,
    pub continue_on_error: bool,
    /// Its `when` is false while the parameter `p` is 1.
    pub conditional: bool,
    /// One further field, with its value.
    extra: Option<(&'static str, Value)>,
}

impl Filler {
    pub fn draw(rng: &mut Rng, approvals: bool) -> Self {
        let inputs = ["x", "{{ params.p }}", "{{ outputs.o | default(0) }}", "{{ secrets.s.k }}"];
        Self {
            kind: match approvals && one_in(rng, 3) {
                true => "Approval",
                false => pick(rng, &["Dummy", "Exec"]),
            },
            input: pick(rng, &inputs),
            attempts: rng.u32(1..4),
            backoff: pick(rng, &["1s", "40s"]),
            continue_on_error: one_in(rng, 8),
            conditional: one_in(rng, 8),
            extra: match rng.u32(..8) {
                0 => Some(("runnerSelector", json!({"zone": "eu"}))),
                1 => Some(("timeout", json!("20s"))),
                2 | 3 => Some(("sensitive", json!(["o"]))),
                _ => None,
            },
        }
    }

    pub fn json(&self, name: &str) -> Value {
        let mut task = json!({"name": name, "kind": self.kind});
        match self.kind {
            "Approval" => {
                task["spec"] = json!({"message": self.input});
                return task;
            }
            "Exec" => task["spec"] = json!({"command": ["echo", self.input]}),
            _ => {}
        }
        task["retry"] = json!({"attempts": self.attempts, "backoff": self.backoff});
        if self.continue_on_error {
            task["continueOnError"] = true.into();
        }
        if self.conditional {
            task["when"] = "params.p != 1".into();
        }
        if let Some((field, value)) = &self.extra {
            task[field] = value.clone();
        }
        task
    }
}

/// A plan, a phase or a step.
#[derive(Clone, PartialEq)]
pub struct Level<T> {
    /// How many of its members may run at once.
    pub width: u32,
    pub members: Vec<(&'static str, T)>,
}

pub type Step = Level<()>;
pub type Phase = Level<Step>;

impl<T> Level<T> {
    fn draw(rng: &mut Rng, names: &[&'static str], mut member: impl FnMut(&mut Rng) -> T) -> Self {
        let width = pick(rng, &[1, 1, 1, 2, u32::MAX, u32::MAX]);
        Self { width, members: names.iter().map(|name| (*name, member(rng))).collect() }
    }

    pub fn member(&self, name: &str) -> &T {
        &self.members.iter().find(|(it, _)| *it == name).unwrap().1
    }

    fn json(&self, field: &str, member: impl Fn(&str, &T) -> Value) -> Value {
        let mut level = json!({});
        level[field] = self.members.iter().map(|(name, it)| member(name, it)).collect();
        if self.width > 1 {
            level["strategy"] = "parallel".into();
        }
        if self.width == 2 {
            level["maxParallel"] = 2.into();
        }
        level
    }
}

/// A phase of one step.
pub fn phase(tasks: impl IntoIterator<Item = &'static str>, width: u32) -> Phase {
    let step = Step { width, members: tasks.into_iter().map(|task| (task, ())).collect() };
    Phase { width: 1, members: vec![("s0", step)] }
}

#[derive(Clone, PartialEq)]
pub struct Plan {
    pub phases: Level<Phase>,
    /// `setup` and the hooks.
    pub sections: Vec<(&'static str, Vec<&'static str>)>,
}

impl Plan {
    /// It has at least `least` phases.
    pub fn draw(rng: &mut Rng, least: usize) -> Self {
        let step = |rng: &mut Rng| {
            let tasks = fillers(rng);
            Step::draw(rng, &tasks, |_| ())
        };
        let phase = |rng: &mut Rng| {
            let count = 1 + usize::from(one_in(rng, 6));
            Phase::draw(rng, &["s0", "s1"][..count], step)
        };
        let count = least + usize::from(one_in(rng, 3));
        let phases = Level::draw(rng, &["p0", "p1"][..count], phase);
        let mut sections = Vec::new();
        for section in ["setup", "prehook", "posthook", "finally"] {
            sections.extend(one_in(rng, 7).then(|| (section, fillers(rng))));
        }
        Self { phases, sections }
    }

    pub fn of(task: &'static str) -> Self {
        let phases = Level { width: 1, members: vec![("p0", phase([task], 1))] };
        Self { phases, sections: Vec::new() }
    }

    pub fn redraw_posthook(&mut self, rng: &mut Rng) {
        self.sections.retain(|(section, _)| *section != "posthook");
        self.sections.push(("posthook", fillers(rng)));
    }

    pub fn has(&self, task: &str) -> bool {
        let steps = self.phases.members.iter().flat_map(|(_, phase)| &phase.members);
        let work = steps.flat_map(|(_, step)| &step.members).map(|(name, ())| name);
        work.chain(self.sections.iter().flat_map(|(_, tasks)| tasks)).any(|it| *it == task)
    }

    pub fn json(&self) -> Value {
        let named = |name: &str, mut level: Value| {
            level["name"] = name.into();
            level
        };
        let step = |name: &str, it: &Step| named(name, it.json("tasks", |task, ()| task.into()));
        let mut plan = self.phases.json("phases", |name, it| named(name, it.json("steps", step)));
        for (section, tasks) in &self.sections {
            plan[section] = json!(tasks);
        }
        plan
    }
}

/// Some different tasks.
fn fillers(rng: &mut Rng) -> Vec<&'static str> {
    let mut names = FILLERS;
    rng.shuffle(&mut names);
    names[..pick(rng, &[1, 1, 1, 1, 2, 2, 3])].to_vec()
}
