//! Retries that are declared: marks, and `operation`.

use windlass_spec::{Labels, Operation};

use super::{Resource, ResourceRecord, retry::RetryRequest};
use crate::{Cause, MARKS, Section, StopReason, run::rerun::Start};

impl Resource {
    /// Turns marks that differ from the stored ones into one retry, and says why.
    pub(super) fn take_marks(
        &self,
        record: &mut ResourceRecord,
        requester: &str,
    ) -> Option<String> {
        // Before the first run there is nothing to repeat.
        self.applied.as_ref().filter(|_| record.deleting.is_none())?;
        let (old, new) = (&self.record.metadata, &record.metadata);
        let slots = [(&old.labels, &new.labels), (&old.annotations, &new.annotations)];
        let fired: Vec<_> = (slots.iter())
            .flat_map(|(old, new)| {
                MARKS.iter().filter_map(|key| {
                    new.get_key_value(*key).filter(|(key, value)| old.get(*key) != Some(value))
                })
            })
            .collect();
        let (key, value) = fired.first()?;
        let setup =
            fired.iter().any(|(_, value)| value.ends_with("/setup") || value.ends_with(".setup"))
                || record.retry.as_ref().is_some_and(|retry| retry.start == Start::Setup);
        let reason = format!("{key}={value}");
        let start = if setup { Start::Setup } else { Start::AfterSetup };
        // What a waiting retry was told to leave out stays out.
        let skip = record.retry.take().map(|retry| retry.skip).unwrap_or_default();
        record.retry = Some(Box::new(RetryRequest {
            skip,
            ..RetryRequest::new(start, Cause::Mark, &reason, requester)
        }));
        Some(format!("the mark {reason} asks for a retry"))
    }

    /// Turns an operation into a retry, and says so or why not.
    pub(super) fn take_operation(
        &self,
        record: &mut ResourceRecord,
        operation: &Operation,
        requester: &str,
    ) -> Option<String> {
        let hook = operation.retry_posthook.as_ref().filter(|_| record.deleting.is_none())?;
        // An id is used up even if it starts nothing, or a file in git would fire it much later.
        if let Some(id) = &operation.id
            && !record.fired.insert(id.clone())
        {
            return Some(format!("operation `{id}` has been seen before"));
        }
        if record.operation.is_some() {
            return Some("an operation is under way already".into());
        }
        if let Err(why) = self.check_failed_posthook(hook) {
            record.notice = format!("`retryPosthook: {hook}` started nothing: {why}");
            return Some(record.notice.clone());
        }
        let reason = format!("retryPosthook: {hook}");
        record.operation = Some(operation.clone());
        record.retry.get_or_insert_with(|| {
            Box::new(RetryRequest::new(Start::Posthook, Cause::Operation, &reason, requester))
        });
        Some(format!("`{reason}` resumes the posthook"))
    }

    fn check_failed_posthook(&self, hook: &str) -> Result<(), String> {
        let run = self.applied.as_ref().ok_or("nothing has run yet")?;
        let number = run.number();
        if run.is_active() {
            return Err(format!("run {number} is still active"));
        }
        let cancelled = matches!(run.header().stop_reason, Some(StopReason::Cancelled(_)))
            && run.phases_passed();
        let undone = || {
            run.tasks()
                .find(|(_, row)| !row.is_some_and(|row| row.is_cleared()))
                .map(|(instance, _)| instance)
        };
        let instance = if cancelled { undone() } else { run.failed_instance() };
        let instance = instance.filter(|instance| instance.section == Section::Posthook);
        let plan = &*instance.ok_or_else(|| format!("no posthook failed in run {number}"))?.plan;

        let lower = hook.to_ascii_lowercase();
        let named = lower.strip_suffix("posthook").unwrap_or(&lower);
        let has = |plan: &str| run.spec().resolved.plans.contains_key(plan);
        let stood_in = match named {
            "install" => !has("install") && plan == "deploy",
            "upgrade" => {
                !has("upgrade") && (plan == "update" || plan == "deploy" && !has("update"))
            }
            _ => false,
        };
        match stood_in || plan.eq_ignore_ascii_case(named) {
            true => Ok(()),
            false => Err(format!("the posthook that failed in run {number} is `{plan}Posthook`")),
        }
    }
}

/// Brings `stored` from the previous apply's labels to this one's. What a patch has set stays
/// unless the file names it, and a mark that the file only repeats is left as it is, so that a
/// loop that applies the file neither fires it nor undoes a patch.
pub(super) fn merge(stored: &mut Labels, previous: &Labels, new: &Labels) {
    stored.retain(|key, _| new.contains_key(key) || !previous.contains_key(key));
    for (key, value) in new {
        if !(MARKS.contains(&key.as_str()) && previous.get(key) == Some(value)) {
            stored.insert(key.clone(), value.clone());
        }
    }
}
