//! The outside world: what tasks have really made, put out and destroyed.
//!
//! It learns only from runners, and is never restored from a backup.

mod machines;
mod parts;

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_core::*;
use windlass_spec::Kind;

pub use self::machines::machine_of;
use self::{machines::Machines, parts::Parts};
use super::files::{APPLIERS, MACHINES, RELEASE, RESIZE};

#[derive(Default)]
pub struct World {
    pub machines: Machines,
    pub parts: Parts,
    /// The head of the git repository.
    pub commit: u32,
    /// By resource and by the first name of a task that puts something out.
    deployed: BTreeMap<(Uid, &'static str), Deployed>,
}

/// What a task was last started with.
#[derive(Debug)]
pub struct Deployed {
    pub given: Given,
    /// It has succeeded with that.
    pub succeeded: bool,
}

/// The values in an assignment. Each task has only some.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Given {
    pub p: Option<u64>,
    pub q: Option<u64>,
    pub edition: Option<u64>,
    pub parts: Option<u64>,
    /// The version of the Secret.
    pub key: Option<u64>,
    /// The version of the repository's files.
    pub content: Option<u64>,
    /// The address of its resource's database.
    pub db: Option<u64>,
    /// The address of its dependency's.
    pub upstream: Option<u64>,
}

impl Given {
    pub fn of(assignment: &Assignment) -> Self {
        let env = &assignment.spec["env"];
        let source = assignment.workspace.as_ref().and_then(|it| it.archives.first());
        Self {
            p: number(&env["P"]),
            q: number(&env["Q"]),
            edition: number(&env["EDITION"]),
            parts: number(&assignment.spec["resources"][0]),
            key: number(&env["KEY"]),
            content: source.map(content_of),
            db: number(&env["DB"]),
            upstream: number(&env["UPSTREAM"]),
        }
    }
}

fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.trim_start_matches("hunter").parse().ok())
}

/// The version of the repository's files at a commit. Every other commit changes them.
pub fn content_at(commit: u32) -> u64 {
    u64::from(commit / 2)
}

pub fn content_of(archive: &Digest) -> u64 {
    archive.0.trim_start_matches("sha256:").parse().unwrap()
}

impl World {
    pub fn deployed(&self, resource: Uid, task: &str) -> Option<&Deployed> {
        self.deployed.get(&(resource, first_name(task)?))
    }

    pub fn has_objects(&self, resource: Uid) -> bool {
        self.machines.of(resource).next().is_some() || self.parts.of(resource).next().is_some()
    }

    /// An attempt begins. Half of them do their work at once, and so even if they then fail.
    pub fn start(&mut self, assignment: &Assignment) {
        if let Some(key) = deployed_key(assignment) {
            let given = Given::of(assignment);
            let succeeded = self.deployed.get(&key).is_some_and(|old| {
                let [old_given, given] = [old.given, given].map(|it| Given { key: None, ..it });
                old.succeeded && old_given == given
            });
            self.deployed.insert(key, Deployed { given, succeeded });
        }
        if assignment.id.nonce.is_multiple_of(2) && self.can_succeed(assignment) {
            self.act(assignment);
        }
    }

    pub fn succeed(&mut self, assignment: &Assignment) {
        self.act(assignment);
        if let Some(deployed) = deployed_key(assignment).and_then(|it| self.deployed.get_mut(&it)) {
            deployed.succeeded = true;
        }
    }

    pub fn can_succeed(&self, assignment: &Assignment) -> bool {
        assignment.kind != Kind::Managed || self.machines.allow(assignment)
    }

    /// What an attempt finds of its object, if it has one.
    pub fn observe(&self, assignment: &Assignment) -> Option<Observation> {
        match assignment.kind {
            Kind::Managed => Some(self.machines.observe(assignment)),
            Kind::Apply => Some(self.parts.observe(assignment)),
            _ => None,
        }
    }

    fn act(&mut self, assignment: &Assignment) {
        match assignment.kind {
            Kind::Managed => self.machines.act(assignment),
            Kind::Apply => self.parts.act(assignment),
            _ => return,
        }
        if assignment.task.verb == Verb::Destroy {
            let task = first_name(&assignment.task.name).unwrap();
            self.deployed.remove(&(assignment.id.task.resource, task));
        }
    }
}

fn deployed_key(assignment: &Assignment) -> Option<(Uid, &'static str)> {
    let task = first_name(&assignment.task.name).filter(|_| assignment.task.verb == Verb::Apply)?;
    Some((assignment.id.task.resource, task))
}

fn first_name(task: &str) -> Option<&'static str> {
    let other = || APPLIERS.into_iter().chain([RELEASE, RESIZE]).find(|it| *it == task);
    machine_of(task).map(|at| MACHINES[at][0]).or_else(other)
}
