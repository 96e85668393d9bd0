//! Objects of kinds that the cluster no longer serves. Helm neither upgrades nor uninstalls a
//! release whose stored manifest has one, so the manifest is brought up to date first.

use serde_json::json;

use super::{objects, release::HookEvent, store::History, task::Task};
use crate::{attempt::DriverError, drivers::kubernetes::object::Object};

/// Updates the revisions with which Helm compares the next one.
pub async fn update_manifests(task: &mut Task<'_>, history: &History) -> Result<(), DriverError> {
    let Some(latest) = history.latest().map(|entry| entry.number) else {
        return Ok(());
    };
    for number in history.deployed_before(latest).into_iter().chain([latest]) {
        let mut revision = task.read(number).await?;
        let mut manifest = String::new();
        for document in split(revision.release.manifest()) {
            manifest += updated(task, document).await?.as_deref().unwrap_or(document);
        }
        if manifest != revision.release.manifest() {
            revision.release.set_manifest(manifest);
            task.write(&mut revision).await?;
        }
    }
    Ok(())
}

/// Drops the hooks that an uninstall could not make.
pub async fn drop_delete_hooks(task: &mut Task<'_>, number: u64) -> Result<(), DriverError> {
    let (mut revision, mut has_changed) = (task.read(number).await?, false);
    for event in [HookEvent::PreDelete, HookEvent::PostDelete] {
        for hook in revision.release.hooks_of(event) {
            if updated(task, &hook.manifest).await?.is_some_and(|left| left.is_empty()) {
                revision.release.remove_hook(&hook);
                has_changed = true;
            }
        }
    }
    if has_changed { task.write(&mut revision).await } else { Ok(()) }
}

/// What takes the place of `document`, if it has an object that is not served. One whose kind has
/// moved to another version still exists, and has to stay in the release.
async fn updated(task: &mut Task<'_>, document: &str) -> Result<Option<String>, DriverError> {
    // What only Helm can read is left to Helm.
    if objects::documents(document).is_err() {
        return Ok(None);
    }
    let (mut text, mut has_changed) = (String::new(), false);
    for Object { id, mut body } in objects::parse(&mut task.api, document).await? {
        let current = task.api.current_version(&id).await;
        let Some(current) = current.map_err(|error| error.error("look up", &id))? else {
            let line = format!("{id} is left out: the cluster no longer has its kind");
            task.context.log.line(&line).await;
            has_changed = true;
            continue;
        };
        has_changed |= current.api_version != id.api_version;
        body["apiVersion"] = json!(current.api_version);
        if let Some(namespace) = current.namespace {
            body["metadata"]["namespace"] = json!(namespace);
        }
        text += &format!("---\n{body}\n");
    }
    Ok(has_changed.then_some(text))
}

/// The documents of a manifest, each with the `---` before it. Together they are the manifest.
pub fn split(manifest: &str) -> Vec<&str> {
    let starts = manifest.match_indices("\n---\n").map(|(at, _)| at + 1);
    let ends = starts.chain([manifest.len()]);
    ends.scan(0, |start, end| Some(&manifest[std::mem::replace(start, end)..end])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_is_split_only_between_documents() {
        let documents = ["---\n# Source: a\ntext: |\n  ---\n  more\n", "---\nkind: B\n"];
        assert_eq!(split(&documents.concat()), documents);
    }
}
