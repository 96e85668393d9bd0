//! One revision of a release, as Helm stores it and as a dry run prints it.

use std::fmt;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Deployed,
    Superseded,
    Failed,
    PendingInstall,
    PendingUpgrade,
    PendingRollback,
    Uninstalling,
    Uninstalled,
    #[serde(other)]
    Unknown,
}

impl Status {
    /// Whether a Helm is at work on the revision, or was killed while it was.
    pub fn is_pending(self) -> bool {
        use Status::{PendingInstall, PendingRollback, PendingUpgrade, Uninstalling};
        matches!(self, PendingInstall | PendingUpgrade | PendingRollback | Uninstalling)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PostRollback,
    PreDelete,
    PostDelete,
    #[serde(other)]
    Other,
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    /// Its place among all of the release's hooks.
    #[serde(skip)]
    pub index: usize,
    pub kind: String,
    pub name: String,
    pub path: String,
    pub manifest: String,
    pub events: Vec<HookEvent>,
    pub delete_policies: Vec<String>,
    pub output_log_policies: Vec<String>,
    pub last_run: HookRun,
    weight: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HookRun {
    pub phase: String,
}

/// It is kept as JSON, so that what is written back has every field that Helm wrote.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct Release(Value);

impl Release {
    /// `None` unless `json` is a release.
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok().filter(|Self(it)| it["info"].is_object())
    }

    pub fn manifest(&self) -> &str {
        self.0["manifest"].as_str().unwrap_or_default()
    }

    pub fn set_manifest(&mut self, manifest: String) {
        self.0["manifest"] = manifest.into();
    }

    pub fn has_values(&self) -> bool {
        self.0["config"].as_object().is_some_and(|values| !values.is_empty())
    }

    pub fn chart_version(&self) -> Option<&str> {
        self.0["chart"]["metadata"]["version"].as_str()
    }

    /// The texts in the chart's own `crds/`. Helm stores no subchart.
    pub fn crd_files(&self) -> Vec<String> {
        let files = self.0["chart"]["files"].as_array().into_iter().flatten();
        let files =
            files.filter(|it| it["name"].as_str().is_some_and(|it| it.starts_with("crds/")));
        let text = |data: &str| String::from_utf8(BASE64_STANDARD.decode(data).ok()?).ok();
        files.filter_map(|file| text(file["data"].as_str()?)).collect()
    }

    /// Helm 3 knows only the client's way, and records none.
    pub fn is_server_side(&self) -> bool {
        self.0["apply_method"] == "ssa"
    }

    pub fn deployed_at(&self) -> Option<Timestamp> {
        time(&self.0["info"]["last_deployed"])
    }

    /// When a Helm last began a step of its work on it.
    pub fn last_active(&self) -> Option<Timestamp> {
        let hooks = self.stored_hooks().map(|hook| time(&hook["last_run"]["started_at"]));
        hooks.chain([self.deployed_at(), time(&self.0["info"]["deleted"])]).flatten().max()
    }

    pub fn status(&self) -> Status {
        Status::deserialize(&self.0["info"]["status"]).unwrap_or(Status::Unknown)
    }

    pub fn set_status(&mut self, status: Status) {
        self.0["info"]["status"] = json!(status);
    }

    /// Sets what `helm history` says of it.
    pub fn describe(&mut self, description: &str) {
        self.0["info"]["description"] = description.into();
    }

    pub fn hooks(&self) -> Vec<Hook> {
        let read = |(index, hook)| Some(Hook { index, ..Hook::deserialize(hook).ok()? });
        self.stored_hooks().enumerate().filter_map(read).collect()
    }

    /// The hooks of `event`, in the order in which Helm runs them.
    pub fn hooks_of(&self, event: HookEvent) -> Vec<Hook> {
        let mut hooks = self.hooks();
        hooks.retain(|hook| hook.events.contains(&event));
        hooks.sort_by(|a, b| (a.weight, &a.name).cmp(&(b.weight, &b.name)));
        hooks
    }

    /// Records that a hook has not run (with an empty `phase`), has begun or has ended.
    pub fn set_phase(&mut self, hook: &Hook, phase: &str) {
        let now = Timestamp::now().to_string();
        let Some(run) = self.0.pointer_mut(&format!("/hooks/{}/last_run", hook.index)) else {
            return;
        };
        *run = match phase {
            "" => json!({"phase": phase}),
            "Running" => json!({"phase": phase, "started_at": now}),
            _ => json!({"phase": phase, "started_at": run["started_at"], "completed_at": now}),
        };
    }

    pub fn remove_hook(&mut self, hook: &Hook) {
        if let Some(Value::Array(hooks)) = self.0.get_mut("hooks") {
            hooks.retain(|it| it["manifest"] != hook.manifest);
        }
    }

    /// Takes a file out of the chart's templates, with the hooks that were made from it. Says
    /// whether there were any.
    pub fn remove_template(&mut self, path: &str) -> bool {
        if let Some(Value::Array(templates)) = self.0.pointer_mut("/chart/templates") {
            templates.retain(|it| it["name"] != path);
        }
        let made: Vec<_> = self.hooks().into_iter().filter(|it| it.path.ends_with(path)).collect();
        made.iter().for_each(|hook| self.remove_hook(hook));
        !made.is_empty()
    }

    /// Whether it has the chart, the values, the objects and the hooks of `other`.
    pub fn repeats(&self, other: &Self) -> bool {
        let same = |pointer: &str| self.0.pointer(pointer) == other.0.pointer(pointer);
        let hooks = |it: &Self| it.hooks().into_iter().map(|hook| hook.manifest);
        ["name", "version", "appVersion"].iter().all(|it| same(&format!("/chart/metadata/{it}")))
            && same("/manifest")
            && same("/config")
            && hooks(self).eq(hooks(other))
    }

    fn stored_hooks(&self) -> impl Iterator<Item = &Value> {
        self.0["hooks"].as_array().into_iter().flatten()
    }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hooks_run_by_weight_and_then_by_name() {
        let hook = |name: &str, weight: i64, event: &str| json!({"name": name, "weight": weight, "events": ["test", event]});
        let release = Release(json!({"hooks": [
            hook("b", 0, "post-install"),
            hook("other", -9, "pre-rollback"),
            hook("a", 10, "post-install"),
            hook("z", -1, "post-install"),
            {"name": "a", "events": ["post-install"]},
        ]}));
        let hooks = release.hooks_of(HookEvent::PostInstall);
        assert_eq!(hooks.iter().map(|it| it.index).collect::<Vec<_>>(), [3, 4, 0, 2]);
    }

    #[test]
    fn the_start_of_a_hook_shows_that_a_helm_is_at_work() {
        let release = Release(json!({
            "info": {"last_deployed": "2026-01-01T03:00:00.5+02:00", "deleted": ""},
            "hooks": [{"last_run": {"started_at": "2026-01-01T02:00:00Z"}}, {"last_run": {"started_at": ""}}],
        }));
        assert_eq!(release.last_active(), "2026-01-01T02:00:00Z".parse().ok());
    }
}
