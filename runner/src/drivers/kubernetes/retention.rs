//! What keeps an object that no task declares any more.

use serde_json::Value;

use super::{object::ObjectRef, waiter::EarlyEnd, writing::is_terminating};
use crate::attempt::{Context, plan_unless_approved};

pub const HELM_POLICY: &str = "helm.sh/resource-policy";
pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
const FLUX_PRUNE: &str = "kustomize.toolkit.fluxcd.io/prune";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";

/// Why an object would go.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// It has left its task's files.
    Prune,
    /// Its task or its resource is going.
    Deletion,
}

/// The annotation by which an object asks to stay.
pub fn kept_by(live: &Value, occasion: Occasion) -> Option<&'static str> {
    let metadata = &live["metadata"];
    let says = |place: &str, key: &str, word: &str| {
        metadata[place][key].as_str().is_some_and(|it| it.trim().eq_ignore_ascii_case(word))
    };
    let argo = if occasion == Occasion::Prune { "Prune=false" } else { "Delete=false" };
    let flux = ["annotations", "labels"].iter().any(|place| says(place, FLUX_PRUNE, "disabled"));
    let marks = [
        (HELM_POLICY, says("annotations", HELM_POLICY, "keep")),
        (FLUX_PRUNE, flux),
        (ARGO_OPTIONS, has_argo_option(live, argo)),
    ];
    marks.into_iter().find_map(|(key, is_set)| is_set.then_some(key))
}

/// Helm marks what it installs or takes over, and the mark stays after an uninstall that keeps it.
pub fn is_in_a_release(live: &Value) -> bool {
    live["metadata"]["annotations"][HELM_RELEASE].is_string()
}

fn has_argo_option(live: &Value, option: &str) -> bool {
    let options = live["metadata"]["annotations"][ARGO_OPTIONS].as_str().unwrap_or_default();
    options.split(',').any(|it| it.trim() == option)
}

/// Ends the attempt with a request for approval if any of the `doomed` needs one, unless exactly
/// those have been approved.
pub async fn ask(context: &mut Context, doomed: &[(ObjectRef, Value)]) -> Result<(), EarlyEnd> {
    let needs_approval = |(id, live): &&(ObjectRef, Value)| {
        let is_claim = id.built_in() == Some("PersistentVolumeClaim");
        !is_terminating(live) && (is_claim || has_argo_option(live, "Prune=confirm"))
    };
    let names: Vec<_> =
        doomed.iter().filter(needs_approval).map(|(id, _)| id.to_string()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let text = names.join("\n");
    let Some(plan) = plan_unless_approved(context, &text).await? else { return Ok(()) };
    let message = format!("Pruning would delete {}, with any data", names.join(", "));
    Err(EarlyEnd::Propose { message, text, plan })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_tools_mark_keeps_an_object_when_that_tool_would() {
        for (place, key, value, stays) in [
            ("annotations", HELM_POLICY, "keep", [true, true]),
            ("annotations", FLUX_PRUNE, "disabled", [true, true]),
            ("labels", FLUX_PRUNE, "Disabled", [true, true]),
            ("annotations", FLUX_PRUNE, "enabled", [false, false]),
            ("annotations", ARGO_OPTIONS, "Validate=false, Prune=false", [true, false]),
            ("annotations", ARGO_OPTIONS, "Delete=false", [false, true]),
        ] {
            let live = json!({"metadata": {place: {key: value}}});
            let kept = [Occasion::Prune, Occasion::Deletion].map(|it| kept_by(&live, it).is_some());
            assert_eq!(kept, stays, "{key}: {value}");
        }
    }
}
