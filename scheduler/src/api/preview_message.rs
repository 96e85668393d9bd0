//! Previews as messages.

use windlass_core::{
    ChangeAction, DocumentPreview, Forecast, ObjectChange, Outlook, Pruning, TaskPreview,
};
use windlass_proto::v1::{self, object_change::Action, task_preview};

use super::apply;
use crate::sessions::verb;

pub(super) fn document(it: DocumentPreview) -> v1::DocumentPreview {
    let pruned = match it.pruned {
        None => v1::Disposal::Unspecified,
        Some(Pruning::Orphan) => v1::Disposal::Orphan,
        Some(Pruning::Destroy) => v1::Disposal::Destroy,
    };
    v1::DocumentPreview {
        result: Some(v1::ApplyResult {
            error: it.error.unwrap_or_default(),
            ..apply::result(it.applied)
        }),
        pruned: pruned.into(),
        owner: it.parent.map(|name| name.to_string()).unwrap_or_default(),
        tasks: it.tasks.into_iter().map(task).collect(),
    }
}

fn task(TaskPreview { instance, outlook }: TaskPreview) -> v1::TaskPreview {
    let (outlook, message, forecast) = match outlook {
        Outlook::Forecast(it) => (task_preview::Outlook::Known, String::new(), Some(forecast(it))),
        Outlook::WouldRun(command) => (task_preview::Outlook::WouldRun, command, None),
        Outlook::Skipped => (task_preview::Outlook::Skipped, String::new(), None),
        Outlook::Unchanged => (task_preview::Outlook::Unchanged, String::new(), None),
        Outlook::Unknown(value) => (task_preview::Outlook::Unknown, value, None),
        Outlook::Failed(cause) => (task_preview::Outlook::Failed, cause, None),
    };
    v1::TaskPreview {
        name: instance.name,
        kind: instance.kind.to_string(),
        plan: instance.plan.to_string(),
        section: instance.section.name().to_owned(),
        verb: verb(instance.verb).into(),
        outlook: outlook.into(),
        message,
        forecast,
    }
}

fn forecast(it: Forecast) -> v1::Forecast {
    v1::Forecast { changes: it.changes.into_iter().map(change).collect(), text: it.text }
}

fn change(it: ObjectChange) -> v1::ObjectChange {
    let action = match it.action {
        ChangeAction::Keep => Action::Keep,
        ChangeAction::Create => Action::Create,
        ChangeAction::Update => Action::Update,
        ChangeAction::Replace => Action::Replace,
        ChangeAction::Delete => Action::Delete,
        ChangeAction::Prune => Action::Prune,
    };
    v1::ObjectChange {
        action: action.into(),
        object: it.object,
        fields: it.fields.into_iter().map(apply::field_change).collect(),
        part: String::new(),
    }
}
