//! Objects that several tasks act on. Each task is previewed alone, against what is there now.

use std::collections::BTreeSet;

use crate::model::{ChangeAction, DocumentPreview, ObjectChange, Outlook};

/// What one task drops and another declares is not pruned, and what an earlier task deletes is made again.
pub(super) fn settle_parts(results: &mut [DocumentPreview]) {
    let mut declared = BTreeSet::new();
    for document in results.iter_mut() {
        let mut deleted = BTreeSet::new();
        for change in changes(document).flatten().filter(|it| !it.part.is_empty()) {
            match change.action {
                ChangeAction::Prune => {}
                ChangeAction::Delete => drop(deleted.insert(change.part.clone())),
                _ => {
                    declared.insert(change.part.clone());
                    if deleted.remove(&change.part) {
                        change.action = ChangeAction::Create;
                    }
                }
            }
        }
    }
    for changes in results.iter_mut().flat_map(changes) {
        changes.retain(|it| match it.action {
            ChangeAction::Keep => false,
            ChangeAction::Prune => !declared.contains(&it.part),
            _ => true,
        });
    }
}

fn changes(document: &mut DocumentPreview) -> impl Iterator<Item = &mut Vec<ObjectChange>> {
    document.tasks.iter_mut().filter_map(|task| match &mut task.outlook {
        Outlook::Forecast(forecast) => Some(&mut forecast.changes),
        _ => None,
    })
}
