//! Random manifests, and random edits of them.

use std::{collections::BTreeMap, rc::Rc};

use fastrand::Rng;

use super::{
    documents::File,
    manifest::{Body, DEPLOYING, Machine, Manifest},
    plans::{Filler, Plan},
};
use crate::simulation::dice::{one_in, pick};

/// What a schedule makes use of. One that leaves most out goes deeper into the rest.
#[derive(Clone, Copy)]
pub struct Features {
    pub machines: bool,
    pub parts: bool,
    pub git: bool,
    pub approvals: bool,
    pub deletions: bool,
    pub restores: bool,
    /// The `limit` of the one concurrency group.
    pub group: Option<u32>,
    dependencies: bool,
    manual: bool,
}

impl Features {
    pub fn draw(rng: &mut Rng) -> Self {
        Self {
            machines: one_in(rng, 3),
            parts: one_in(rng, 3),
            git: one_in(rng, 4),
            approvals: one_in(rng, 3),
            deletions: one_in(rng, 3),
            restores: one_in(rng, 8),
            group: one_in(rng, 4).then(|| rng.u32(1..3)),
            dependencies: !one_in(rng, 3),
            manual: one_in(rng, 5),
        }
    }
}

pub struct Editor {
    features: Features,
    /// Gives each new part, edition, mark and version of a Blueprint a number of its own.
    counter: u32,
}

impl Editor {
    pub fn new(features: Features) -> Self {
        Self { features, counter: 0 }
    }

    pub fn first_files(&mut self, rng: &mut Rng) -> Vec<Rc<File>> {
        let mut files: Vec<Rc<File>> = Vec::new();
        for slot in 0..pick(rng, &[1, 1, 2, 2, 3]) {
            let mut manifest = self.draw(rng, slot);
            if slot > 0 && self.features.dependencies {
                manifest.body.dependency = Some(files[pick(rng, &[0, slot - 1, slot - 1])].name);
            } else if slot == 1 && rng.bool() {
                (manifest.namespace, manifest.name) = ("other", files[0].name);
            }
            files.push(File::new(manifest));
        }
        files
    }

    fn draw(&mut self, rng: &mut Rng, slot: usize) -> Manifest {
        let Features { machines, parts, git, approvals, deletions, group, manual, .. } =
            self.features;
        let mut plans = BTreeMap::from([("deploy", Plan::draw(rng, usize::from(approvals)))]);
        let cleanup = if deletions { 2 } else { 12 };
        for (name, odds) in
            [("install", 8), ("update", 8), ("upgrade", 8), ("backup", 4), ("cleanup", cleanup)]
        {
            plans.extend(one_in(rng, odds).then(|| (name, plan(rng, name))));
        }
        let body = Body {
            dependency: None,
            reads_dependency: machines,
            edition: 0,
            machines: [one_in(rng, 4), !one_in(rng, 4)]
                .map(|has| if has && machines { Machine::Named(0) } else { Machine::Undeclared }),
            parts: [!one_in(rng, 4), one_in(rng, 3), false]
                .map(|has| if has && parts { self.part() } else { 0 }),
            tolerant: one_in(rng, 4),
            resizes: one_in(rng, 3),
            fillers: [(); 3].map(|()| Filler::draw(rng, approvals)),
            plans,
            needs_running: rng.bool(),
            checks: checks(rng),
        };
        Manifest {
            slot,
            namespace: "default",
            name: ["a", "b", "c"][slot],
            previous_name: None,
            body,
            blueprint: one_in(rng, 5).then_some(0),
            p: 0,
            q: 0,
            plan: None,
            automatic: !(manual && rng.bool()),
            suspend: false,
            started: started(rng),
            prevent_destroy: deletions && one_in(rng, 6),
            git: git && !one_in(rng, 4),
            rerun_on_secret: one_in(rng, 4),
            group: group.filter(|_| !one_in(rng, 4)).map(|limit| (limit, rng.u32(1..3))),
            drift: pick(rng, &["report", "correct", "correct", "ignore"]),
            interval: pick(rng, &["30s", "2m"]),
            mark: None,
            operation: None,
        }
    }

    /// Makes one edit, and gives the files that it changes, which are applied together.
    pub fn edit(&mut self, rng: &mut Rng, files: &[Rc<File>], slot: usize) -> Vec<Rc<File>> {
        let mut edited = vec![Manifest::clone(&files[slot])];
        let manifest = &mut edited[0];
        if self.features.parts && rng.bool() {
            let other = &files[rng.usize(..files.len())];
            edited.extend((other.slot != slot).then(|| Manifest::clone(other)));
            self.edit_parts(rng, &mut edited);
        } else if self.features.machines && one_in(rng, 3) {
            edit_machines(rng, manifest);
        } else if manifest.previous_name.is_none() && one_in(rng, 16) {
            let name = ["x", "y", "z"][slot];
            (manifest.previous_name, manifest.name) = (Some(manifest.name), name);
            for dependant in files.iter().filter(|it| it.depends_on(&files[slot])) {
                let mut dependant = Manifest::clone(dependant);
                dependant.body.dependency = Some(name);
                edited.push(dependant);
            }
        } else {
            self.edit_spec(rng, manifest);
        }
        edited.into_iter().map(|it| self.save(&files[it.slot], it)).collect()
    }

    /// Takes a file back to an `earlier` text, but for its mark and the names of resources.
    pub fn revert(&mut self, file: &File, earlier: &Rc<File>) -> Rc<File> {
        if (file.name, file.body.dependency) == (earlier.name, earlier.body.dependency)
            && file.mark == earlier.mark
        {
            return earlier.clone();
        }
        let mut manifest = Manifest::clone(earlier);
        (manifest.name, manifest.previous_name) = (file.name, file.previous_name);
        (manifest.body.dependency, manifest.mark) = (file.body.dependency, file.mark.clone());
        self.save(earlier, manifest)
    }

    fn save(&mut self, old: &File, mut new: Manifest) -> Rc<File> {
        if new.body != old.body {
            new.blueprint = new.blueprint.map(|_| self.unique());
        }
        File::new(new)
    }

    fn edit_spec(&mut self, rng: &mut Rng, manifest: &mut Manifest) {
        let body = &mut manifest.body;
        match rng.u32(..18) {
            0..4 => manifest.p = (manifest.p + rng.u32(1..3)) % 3,
            4 | 5 => manifest.q = (manifest.q + rng.u32(1..3)) % 3,
            6 => body.edition = self.unique(),
            7 => body.fillers[rng.usize(..3)] = Filler::draw(rng, self.features.approvals),
            8 => {
                let name = pick(rng, &["deploy", "deploy", "update", "upgrade", "backup"]);
                body.plans.insert(name, plan(rng, name));
            }
            9 => body.plans.get_mut("deploy").unwrap().redraw_posthook(rng),
            10 => body.checks = checks(rng),
            11 => {
                let mark = format!("request{}{}", self.unique(), pick(rng, &["", "/setup"]));
                manifest.mark = (!one_in(rng, 4)).then_some(mark);
            }
            12 => manifest.operation = rng.bool().then(|| format!("request{}", self.unique())),
            13 => {
                let plan = pick(rng, &["backup", "deploy", "update", "none"]);
                manifest.plan = body.plans.contains_key(plan).then_some(plan);
            }
            14 if self.features.manual => manifest.automatic ^= true,
            15 | 16 if self.features.deletions => manifest.prevent_destroy ^= true,
            _ => manifest.suspend = !manifest.suspend && rng.bool(),
        }
    }

    /// Adds or drops a part of the first manifest, or moves it to a task of the last.
    fn edit_parts(&mut self, rng: &mut Rng, manifests: &mut [Manifest]) {
        let (from, to) = (rng.usize(..3), pick(rng, &[0, 0, 1, 1, 2]));
        let parts = &mut manifests[0].body.parts;
        let from = (0..3).map(|at| (from + at) % 3).find(|at| parts[*at] != 0);
        let Some(from) = from.filter(|_| !one_in(rng, 5)) else {
            return parts[to] |= self.part();
        };
        let part = 1 << parts[from].trailing_zeros();
        parts[from] &= !part;
        match rng.u32(..5) {
            0 => return,
            1 | 2 => parts[from] |= self.part(),
            _ => {}
        }
        manifests.last_mut().unwrap().body.parts[to] |= part;
    }

    fn part(&mut self) -> u64 {
        1 << (self.unique() % 48)
    }

    fn unique(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }
}

fn edit_machines(rng: &mut Rng, manifest: &mut Manifest) {
    if one_in(rng, 3) {
        return manifest.started = started(rng);
    }
    let machine = &mut manifest.body.machines[rng.usize(..2)];
    *machine = match *machine {
        Machine::Named(name) => pick(
            rng,
            &[Machine::Named(1 - name), Machine::Destroyed, Machine::Destroyed, Machine::Orphaned],
        ),
        _ => Machine::Named(0),
    };
}

fn plan(rng: &mut Rng, name: &str) -> Plan {
    Plan::draw(rng, usize::from(!DEPLOYING.contains(&name)))
}

fn started(rng: &mut Rng) -> Option<bool> {
    pick(rng, &[Some(true), Some(false), None, None])
}

fn checks(rng: &mut Rng) -> Vec<bool> {
    (0..pick(rng, &[0, 0, 0, 0, 1, 2])).map(|_| rng.bool()).collect()
}
