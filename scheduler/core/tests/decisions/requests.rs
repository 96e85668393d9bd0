//! Commands and reports, briefly.

use std::time::Duration;

use serde_json::Value;
use windlass_core::*;
use windlass_spec::{Input, Kind, Labels, parse};

pub fn name(name: &str) -> Name {
    match name.split_once('/') {
        Some((namespace, name)) => Name::new(namespace, name),
        None => Name::new("default", name),
    }
}

pub fn apply(text: &str, dry_run: bool) -> Action {
    let parsed = parse(&[Input { name: "test.yaml", bytes: text.as_bytes() }], &Labels::new());
    let parsed =
        parsed.unwrap_or_else(|problems| panic!("{}\nin\n{text}", Refusal::Documents(problems)));
    let submit = |parsed: windlass_spec::Parsed| Submitted {
        document: parsed.document,
        origin: parsed.origin,
        upload: None,
        etag: None,
    };
    Action::Apply {
        documents: parsed.into_iter().map(submit).collect(),
        pruned: Vec::new(),
        dry_run,
    }
}

pub fn annotate(resource: &str, key: &str, value: &str) -> Action {
    let annotations = Labels::from([(key.into(), value.into())]);
    Action::Patch(name(resource), Patch { annotations, ..Patch::default() })
}

pub fn retry_posthook(resource: &str, hook: &str, id: Option<String>) -> Action {
    let operation = windlass_spec::Operation { retry_posthook: Some(hook.into()), id };
    Action::Patch(name(resource), Patch { operation: Some(operation), ..Patch::default() })
}

pub fn cancel(resource: &str, abandon: bool) -> Action {
    Action::Cancel {
        name: name(resource),
        run: None,
        reason: String::new(),
        abandon,
        keep_finally: false,
    }
}

pub fn trigger(resource: &str, plan: &str, reason: &str) -> Action {
    Action::Trigger { name: name(resource), plan: plan.into(), reason: reason.into() }
}

pub fn profile(name: &str, slots: u32, labels: &[(&str, &str)]) -> Profile {
    Profile {
        name: name.into(),
        labels: labels.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect(),
        kinds: Kind::ALL.iter().map(ToString::to_string).collect(),
        capabilities: Kind::ALL
            .into_iter()
            .flat_map(windlass_spec::capabilities)
            .chain([
                windlass_spec::PREVIEW_CAPABILITY.into(),
                windlass_spec::INPUTS_CAPABILITY.into(),
            ])
            .collect(),
        tools: Default::default(),
        slots,
        git: true,
        namespaces: Namespaces::All,
        version: "1".into(),
        instance: None,
    }
}

pub fn done(outputs: Value) -> Ending {
    let outputs = outputs.as_object().cloned().unwrap_or_default();
    Ending::Done {
        outputs,
        tainted: Vec::new(),
        artifacts: None,
        observation: None,
        inputs_digest: None,
    }
}

pub fn failed(fatal: bool) -> Ending {
    let failure = Failure { message: "it broke".into(), fatal, ..Failure::default() };
    Ending::Failed { failure, retry_after: Duration::ZERO }
}

pub fn snapshot(content: &str, commit: &str) -> Snapshot {
    Snapshot { digest: Digest(format!("sha256:{content}")), commit: Some(commit.into()), log: None }
}

pub fn rollback(resource: &str, to: Option<u32>) -> Action {
    let wanted = RevisionRef { generation: to.map(Generation), run: None };
    Action::Rollback {
        name: name(resource),
        to: wanted,
        seen: RevisionRef::default(),
        reason: String::new(),
    }
}

pub fn promote(resource: &str, verdict: Verdict) -> Action {
    Action::Promote(name(resource), Promote { verdict, ..Promote::default() })
}

/// Of the namespace `default`.
pub fn freeze(selector: &str, until: Option<Time>) -> Action {
    let (namespace, selector) =
        (Some("default".into()), (selector.into(), selector.parse().unwrap()));
    Action::Freeze(Freeze {
        id: 0,
        namespace,
        selector,
        reason: "holidays".into(),
        until,
        created: Default::default(),
    })
}
