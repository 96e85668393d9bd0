//! What one resource's file declares, in the terms of the outside world.
//!
//! Every plan that deploys has all the tasks that put something out. So whichever of those plans
//! the core chooses, the oracle knows what must be out there once the resource is Ready.

use std::collections::BTreeMap;

use windlass_core::Name;

use super::plans::{Filler, Plan, phase};

/// The `Managed` tasks, in plan order. Each has two names, between which it may be renamed.
pub const MACHINES: [[&str; 2]; 2] = [["net", "lan"], ["db", "sql"]];
/// The `Apply` tasks.
pub const APPLIERS: [&str; 3] = ["k0", "k1", "k2"];
/// The one of those that only the plan `extra` has.
pub const SIDE_APPLIER: usize = 2;
/// The task that puts out the parameter `p`, the source, and the addresses of databases.
pub const RELEASE: &str = "release";
/// The task that puts out the parameter `q`, which triggers the plan `scale`.
pub const RESIZE: &str = "resize";

pub(super) const DEPLOYING: [&str; 4] = ["deploy", "install", "update", "upgrade"];

#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    Undeclared,
    /// Under the first or the second of its names.
    Named(usize),
    Destroyed,
    Orphaned,
}

#[derive(Clone, PartialEq)]
pub struct Manifest {
    /// Its place among the files, which a rename keeps.
    pub slot: usize,
    pub namespace: &'static str,
    pub name: &'static str,
    pub previous_name: Option<&'static str>,
    pub body: Body,
    /// The version of the Blueprint that holds `body`, if one does.
    pub blueprint: Option<u32>,
    pub p: u32,
    pub q: u32,
    pub plan: Option<&'static str>,
    pub automatic: bool,
    pub suspend: bool,
    pub started: Option<bool>,
    pub prevent_destroy: bool,
    pub git: bool,
    pub rerun_on_secret: bool,
    /// `limit` and `haltAfterFailures`.
    pub group: Option<(u32, u32)>,
    pub drift: &'static str,
    pub interval: &'static str,
    pub mark: Option<String>,
    pub operation: Option<String>,
}

/// Tasks, plans and checks.
#[derive(Clone, PartialEq)]
pub struct Body {
    pub dependency: Option<&'static str>,
    /// `release` reads the address of its dependency's database.
    pub reads_dependency: bool,
    /// Stands for the text of the task `release`.
    pub edition: u32,
    pub machines: [Machine; 2],
    /// The parts that each of `APPLIERS` declares, as bits. With none, the spec lacks the task.
    pub parts: [u64; 3],
    /// `k1` has `continueOnError`.
    pub tolerant: bool,
    pub resizes: bool,
    pub fillers: [Filler; 3],
    /// The random part of each plan.
    pub plans: BTreeMap<&'static str, Plan>,
    pub needs_running: bool,
    /// Whether each check is continuous.
    pub checks: Vec<bool>,
}

impl Manifest {
    pub fn full_name(&self) -> Name {
        Name::new(self.namespace, self.name)
    }

    pub fn depends_on(&self, other: &Self) -> bool {
        self.namespace == other.namespace && self.body.dependency == Some(other.name)
    }

    /// Whether a change runs nothing until a person asks.
    pub fn is_manual(&self) -> bool {
        !self.automatic && self.plan.is_none()
    }
}

impl Body {
    /// Its `Managed` tasks, by their place in `MACHINES`.
    pub fn machine_tasks(&self) -> impl Iterator<Item = (usize, &'static str)> {
        self.machines.iter().enumerate().filter_map(|(at, machine)| match machine {
            Machine::Named(name) => Some((at, MACHINES[at][*name])),
            _ => None,
        })
    }

    pub fn has_machine(&self, at: usize) -> bool {
        matches!(self.machines[at], Machine::Named(_))
    }

    /// The `Apply` tasks of the plans that deploy, with their parts.
    pub fn appliers(&self) -> impl Iterator<Item = (&'static str, u64)> {
        APPLIERS.into_iter().zip(self.parts).take(SIDE_APPLIER).filter(|(_, parts)| *parts != 0)
    }

    pub fn all_parts(&self) -> u64 {
        self.parts.iter().fold(0, |all, parts| all | parts)
    }

    /// Its plans in full.
    pub(super) fn whole_plans(&self) -> BTreeMap<&'static str, Plan> {
        let mut plans = self.plans.clone();
        for (_, plan) in plans.iter_mut().filter(|(name, _)| DEPLOYING.contains(name)) {
            let machines = self.machine_tasks().map(|(_, task)| task);
            let owners: Vec<_> = machines.chain(self.appliers().map(|(task, _)| task)).collect();
            plan.phases.width = 1;
            if !owners.is_empty() {
                plan.phases.members.insert(0, ("own", phase(owners, 1)));
            }
            let work = [RELEASE].into_iter().chain(self.resizes.then_some(RESIZE));
            plan.phases.members.push(("work", phase(work, u32::MAX)));
        }
        if self.resizes {
            plans.insert("scale", Plan::of(RESIZE));
        }
        if self.parts[SIDE_APPLIER] != 0 {
            plans.insert("extra", Plan::of(APPLIERS[SIDE_APPLIER]));
        }
        plans
    }
}
