//! Clients that make random requests, and make them again when they get no answer.

use std::{ops::Bound, rc::Rc};

use fastrand::Rng;
use windlass_core::*;

use super::{
    dice::{one_in, pick},
    files::{Editor, FILLERS, Features, File, Manifest, RELEASE, RESIZE, secret},
};
use crate::requests::{annotate, cancel, retry_posthook, trigger};

/// A command, with what it declares.
pub struct Request {
    id: u32,
    /// An apply lists no documents: they are those of `files` and `secrets`.
    pub action: Action,
    pub files: Vec<Rc<File>>,
    /// The versions of Secrets, by namespace.
    pub secrets: Vec<(&'static str, u32)>,
    /// It has been carried out already, though its client does not know.
    pub is_repeat: bool,
}

impl Request {
    pub fn command(&self) -> Command {
        let mut action = self.action.clone();
        if let Action::Apply { documents, .. } = &mut action {
            documents.extend(self.secrets.iter().map(|(namespace, it)| secret(namespace, *it)));
            documents.extend(self.files.iter().flat_map(|file| file.submit()));
        }
        let id = RequestId { id: self.id.to_string(), fingerprint: String::new() };
        Command { request: Some(id), requester: "someone".into(), action }
    }
}

pub struct Client {
    features: Features,
    editor: Editor,
    /// Each file as it was last accepted, and as it was before that.
    files: Vec<Rc<File>>,
    earlier: Vec<Rc<File>>,
    asked: u32,
    /// What it does next, from the last.
    agenda: Vec<Request>,
}

impl Client {
    pub fn new(rng: &mut Rng, features: Features) -> Self {
        let mut editor = Editor::new(features);
        let files = editor.first_files(rng);
        Self { features, editor, earlier: files.clone(), files, asked: 0, agenda: Vec::new() }
    }

    pub fn request(&mut self, action: Action) -> Request {
        self.asked += 1;
        Request { id: self.asked, action, files: Vec::new(), secrets: Vec::new(), is_repeat: false }
    }

    /// Applies all files, with the Secret of each namespace.
    pub fn first_apply(&mut self) -> Request {
        let mut secrets = vec![("default", 0)];
        secrets.extend(self.files.iter().any(|it| it.namespace == "other").then_some(("other", 1)));
        self.apply(self.files.clone(), secrets, false)
    }

    /// Applies all files, with none of them suspended.
    pub fn apply_all(&mut self) -> Request {
        let wake = |file: &Rc<File>| match file.suspend {
            true => File::new(Manifest { suspend: false, ..Manifest::clone(file) }),
            false => file.clone(),
        };
        self.apply(self.files.iter().map(wake).collect(), Vec::new(), false)
    }

    pub fn accepted(&mut self, request: &Request) {
        for file in &request.files {
            if !Rc::ptr_eq(file, &self.files[file.slot]) {
                self.earlier[file.slot] =
                    std::mem::replace(&mut self.files[file.slot], file.clone());
            }
        }
    }

    /// Has a request that got no answer made again, before any other.
    pub fn repeat(&mut self, request: Request) {
        self.agenda.push(request);
    }

    pub fn outstanding(&mut self) -> Option<Request> {
        self.agenda.pop()
    }

    /// A request about one of the files. A person looks at `fleet` first, most of the time.
    pub fn draw(&mut self, rng: &mut Rng, fleet: &Fleet) -> Request {
        let file = self.files[rng.usize(..self.files.len())].clone();
        let (name, slot) = (file.full_name(), file.slot);
        let target = &format!("{}/{}", file.namespace, file.name);
        // Each request has a reason of its own, by which its run is known.
        let unique = format!("request-{}", self.asked);
        let Ok(resource) = fleet.resource(&name) else {
            return self.apply(vec![file], Vec::new(), false);
        };
        let needed = || fleet.outlines(Bound::Unbounded).map(Outline::resource).find_map(help);
        let action = match rng.u32(..34) {
            _ if resource.failed_run().is_some() && one_in(rng, 3) => retry(rng, name, unique),
            _ if self.features.deletions && one_in(rng, 8) => return self.delete(rng, slot),
            _ if one_in(rng, 5)
                && let Some(action) = needed() =>
            {
                action
            }
            0..12 => {
                let files = self.editor.edit(rng, &self.files, slot);
                return self.apply(files, Vec::new(), false);
            }
            12..15 => {
                let file = self.editor.revert(&file, &self.earlier[slot]);
                return self.apply(vec![file], Vec::new(), false);
            }
            15 => return self.apply(vec![file], Vec::new(), rng.bool()),
            16 => return self.apply(Vec::new(), vec![(file.namespace, self.asked + 1)], false),
            17 | 18 => cancel(target, rng.bool()),
            19 | 20 => retry(rng, name, unique),
            21..25 => trigger(target, rng.choice(file.plans.keys()).unwrap(), &unique),
            25 => annotate(target, "windlass/retry", &unique),
            26 => retry_posthook(target, "deployPosthook", None),
            27 | 28 if self.features.approvals || self.features.machines => {
                let task = one_in(rng, 4).then(|| pick(rng, &FILLERS).into());
                Action::Answer(name, Answer { granted: !one_in(rng, 4), task, ..Answer::default() })
            }
            29 if rng.bool() => Action::Suspend(name),
            29 => Action::Resume(name),
            30 if self.features.group.is_some() => Action::ResumeGroup("g".into()),
            31 if self.features.machines => Action::Observe(name),
            32 | 33 if self.features.machines => Action::Sync(name),
            _ => {
                let files = self.editor.edit(rng, &self.files, slot);
                return self.apply(files, Vec::new(), false);
            }
        };
        self.request(action)
    }

    /// Deletes one resource, or all of them from the last.
    fn delete(&mut self, rng: &mut Rng, slot: usize) -> Request {
        for slot in if one_in(rng, 3) { slot..slot + 1 } else { 0..self.files.len() } {
            let (name, orphan) = (self.files[slot].full_name(), one_in(rng, 6));
            let request = self.request(Action::Delete { name, etag: None, orphan });
            self.agenda.push(request);
        }
        self.agenda.pop().unwrap()
    }

    fn apply(
        &mut self,
        files: Vec<Rc<File>>,
        secrets: Vec<(&'static str, u32)>,
        dry_run: bool,
    ) -> Request {
        Request {
            files,
            secrets,
            ..self.request(Action::Apply { documents: Vec::new(), pruned: Vec::new(), dry_run })
        }
    }
}

fn retry(rng: &mut Rng, name: Name, reason: String) -> Action {
    let starts = ["t0", "t1", RELEASE, RESIZE, "phases", "posthook", "finally"];
    let skips = ["t0", "t1", "k0", "k1", RELEASE];
    let retry = Retry {
        run: None,
        from: rng.bool().then(|| pick(rng, &starts).into()),
        skip: Vec::from_iter(one_in(rng, 5).then(|| pick(rng, &skips).into())),
        id: one_in(rng, 4).then(|| "once".into()),
        abandon: rng.bool(),
        reason,
    };
    Action::Retry(name, retry)
}

/// What a person would do for a resource that waits for one.
pub fn help(resource: &Resource) -> Option<Action> {
    let (metadata, status) = (resource.metadata(), resource.status());
    let name = || Name::new(&metadata.namespace, &metadata.name);
    let cancel = |abandon| Action::Cancel {
        name: name(),
        run: None,
        reason: String::new(),
        abandon,
        keep_finally: false,
    };
    if status.held_by_restore {
        return Some(Action::ResumeAll);
    }
    let run = resource.last_run().filter(|run| run.header.ended.is_none());
    let waiting = run.iter().flat_map(|run| run.rows.values()).find_map(|row| match &row.state {
        TaskState::Approval { digest, .. } => {
            let answer =
                Answer { granted: true, digest: Some(digest.0.clone()), ..Answer::default() };
            Some(Action::Answer(name(), answer))
        }
        TaskState::Lost { .. } => Some(cancel(true)),
        // It may be keeping its group's only slot.
        TaskState::Held if status.activity == Activity::Blocked => Some(cancel(false)),
        _ => None,
    });
    waiting.or_else(|| {
        status.conditions.iter().find_map(|condition| match (condition.kind, &*condition.reason) {
            (ConditionType::Suspended, "Suspended") if resource.deleting().is_none() => {
                Some(Action::Resume(name()))
            }
            (_, "DeleteFailed") if !resource.lifecycle().prevent_destroy => {
                Some(Action::Retry(name(), Retry::default()))
            }
            (_, "GroupHalted") => Some(Action::ResumeGroup("g".into())),
            _ => None,
        })
    })
}
