//! Whether a live object is ready at its latest generation.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use windlass_spec::ObjectCondition;

use super::object::ObjectRef;

#[derive(Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Waiting(String),
    Failed(String),
}

use Readiness::{Failed, Ready, Waiting};

/// A task's own rules. Each expression comes with its source, for messages.
pub struct Rules {
    pub wait_for: Option<(ObjectCondition, String)>,
    pub fail_when: Option<(ObjectCondition, String)>,
    pub scope: Value,
}

impl Rules {
    /// `waitFor` adds to the rule of a built-in kind, and replaces the guess about any other.
    pub fn judge(&self, id: &ObjectRef, live: &Value) -> Readiness {
        if is_behind(live) {
            return judge(id, live);
        }
        let holds = |field: &str, condition: &ObjectCondition| {
            condition
                .holds(live, &self.scope)
                .map_err(|error| Failed(format!("`{field}` cannot be evaluated: {error}")))
        };
        if let Some((condition, source)) = &self.fail_when {
            match holds("failWhen", condition) {
                Ok(false) => {}
                Ok(true) => return Failed(format!("`failWhen` holds{}: {source}", remarks(live))),
                Err(failed) => return failed,
            }
        }
        let Some((condition, source)) = &self.wait_for else {
            return judge(id, live);
        };
        match (id.built_in().map_or(Ready, |_| judge(id, live)), holds("waitFor", condition)) {
            (Ready, Ok(true)) => Ready,
            (Ready, Ok(false)) => {
                Waiting(format!("`waitFor` does not hold yet{}: {source}", remarks(live)))
            }
            (Ready, Err(verdict)) | (verdict, _) => verdict,
        }
    }
}

pub fn judge(id: &ObjectRef, live: &Value) -> Readiness {
    let (spec, status) = (&live["spec"], &live["status"]);
    let rolls =
        matches!(id.built_in(), Some("Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"));
    if is_behind(live) || rolls && status["observedGeneration"].is_null() {
        return Waiting(format!(
            "its controller has yet to see generation {}",
            live["metadata"]["generation"]
        ));
    }
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    let short = |field: &str, wanted: i64, state: &str| {
        (count(field) < wanted).then(|| format!("{} of {wanted} pods are {state}", count(field)))
    };
    let rolling = spec["updateStrategy"]["type"] != "OnDelete";
    let unless = |ready: bool, why: &str| (!ready).then(|| why.to_owned());
    let lacking = match id.built_in() {
        Some("Deployment") => short("updatedReplicas", replicas, "updated")
            .or_else(|| {
                unless(count("replicas") <= count("updatedReplicas"), "old pods are still there")
            })
            .or_else(|| short("availableReplicas", replicas, "available"))
            .map(|why| {
                match condition(live, "ReplicaFailure", "True").or(condition(
                    live,
                    "Progressing",
                    "False",
                )) {
                    Some(cause) => format!("{why}; {cause}"),
                    None => why,
                }
            }),
        Some("StatefulSet") => {
            let held_back =
                spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
            short("readyReplicas", replicas, "ready")
                .or_else(|| {
                    short("updatedReplicas", replicas - held_back, "updated").filter(|_| rolling)
                })
                .or_else(|| unless(count("replicas") <= replicas, "surplus pods are still there"))
        }
        Some("DaemonSet") => {
            let nodes = count("desiredNumberScheduled");
            (short("updatedNumberScheduled", nodes, "updated").filter(|_| rolling))
                .or_else(|| short("numberAvailable", nodes, "available"))
        }
        Some("ReplicaSet") => short("availableReplicas", replicas, "available"),
        Some("Job") => {
            if let Some(cause) = condition(live, "Failed", "True") {
                return Failed(cause);
            }
            let over = spec["suspend"] == true || condition(live, "Complete", "True").is_some();
            unless(over, "it has not completed")
        }
        Some("Pod") => match status["phase"].as_str().unwrap_or("Pending") {
            "Succeeded" => None,
            "Failed" => return Failed(format!("its phase is Failed{}", containers(status))),
            "Running" if condition(live, "Ready", "True").is_some() => None,
            phase => Some(format!("it is {phase}, and not ready{}", containers(status))),
        },
        Some("Service") => {
            let listed = |list: &Value| list.as_array().is_some_and(|it| !it.is_empty());
            let reachable =
                listed(&status["loadBalancer"]["ingress"]) || listed(&spec["externalIPs"]);
            unless(spec["type"] != "LoadBalancer" || reachable, "its load balancer has no address")
        }
        Some("CustomResourceDefinition") => {
            if let Some(cause) = condition(live, "NamesAccepted", "False") {
                return Failed(cause);
            }
            unless(condition(live, "Established", "True").is_some(), "it is not established")
        }
        Some("APIService") => {
            unless(condition(live, "Available", "True").is_some(), "it is not available")
        }
        Some(_) => None,
        None => return by_conditions(live),
    };
    let is_overdue = id.built_in() == Some("Deployment")
        && conditions(live).any(|it| it["reason"] == "ProgressDeadlineExceeded");
    match lacking {
        None => Ready,
        Some(why) if is_overdue => Failed(format!("ProgressDeadlineExceeded: {why}")),
        Some(why) => Waiting(why),
    }
}

fn by_conditions(live: &Value) -> Readiness {
    let generation = live["metadata"]["generation"].as_i64();
    let named = |name: &str| conditions(live).find(|it| it["type"] == name);
    let is_stale =
        |it: &Value| it["observedGeneration"].as_i64().is_some_and(|seen| Some(seen) < generation);
    let holding = |name: &str| named(name).filter(|it| it["status"] == "True" && !is_stale(it));
    if let Some(stalled) = holding("Stalled") {
        return Failed(describe(stalled));
    }
    match (holding("Reconciling"), named("Ready").or(named("Available"))) {
        (Some(busy), _) => Waiting(describe(busy)),
        (_, Some(ready)) if is_stale(ready) => {
            Waiting("its conditions are of an earlier generation".into())
        }
        (_, Some(ready)) if ready["status"] != "True" => Waiting(describe(ready)),
        _ => Ready,
    }
}

/// Whether it was made less than `timeout` ago, and has no status yet.
pub fn is_unreported(live: &Value, timeout: Duration) -> bool {
    let made = live["metadata"]["creationTimestamp"].as_str().and_then(|it| it.parse().ok());
    live["status"].as_object().is_none_or(|status| status.is_empty())
        && made.is_some_and(|made| Timestamp::now().duration_since(made).unsigned_abs() < timeout)
}

/// Whether its status is about an earlier spec.
fn is_behind(live: &Value) -> bool {
    let seen = live["status"]["observedGeneration"].as_i64();
    seen.zip(live["metadata"]["generation"].as_i64()).is_some_and(|(seen, latest)| seen < latest)
}

fn conditions(live: &Value) -> impl Iterator<Item = &Value> {
    live["status"]["conditions"].as_array().into_iter().flatten()
}

/// The description of a condition, if it has that status.
pub fn condition(live: &Value, name: &str, status: &str) -> Option<String> {
    conditions(live).find(|it| it["type"] == name && it["status"] == status).map(describe)
}

fn describe(condition: &Value) -> String {
    let text = |key: &str| condition[key].as_str().unwrap_or_default();
    let said = [text("message"), text("reason")].into_iter().find(|it| !it.is_empty());
    format!(
        "{}={}{}",
        text("type"),
        text("status"),
        said.map(|it| format!(" ({it})")).unwrap_or_default()
    )
}

/// What the object's true conditions have to say.
fn remarks(live: &Value) -> String {
    let said = conditions(live).filter(|it| it["status"] == "True" && it["message"].is_string());
    said.map(|it| format!(", with {}", describe(it))).collect()
}

/// What is wrong with the first of a pod's containers that has trouble.
fn containers(status: &Value) -> String {
    let lists = [&status["initContainerStatuses"], &status["containerStatuses"]];
    let trouble = lists.into_iter().filter_map(Value::as_array).flatten().find_map(|container| {
        let state = &container["state"];
        let reason = state["waiting"]["reason"].as_str().or(state["terminated"]["reason"].as_str());
        let reason = reason.filter(|it| *it != "Completed")?;
        Some(format!("; container {}: {reason}", container["name"].as_str()?))
    });
    trouble.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_is_ready_only_at_its_latest_generation() {
        let with = |name: &str, status: &str, seen: u32| json!({"conditions": [{"type": name, "status": status, "observedGeneration": seen}]});
        let rolled = |all: u32, updated: u32, available: u32| json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated, "availableReplicas": available, "readyReplicas": available});
        let (three, none) = (json!({"replicas": 3}), json!({}));
        let partitioned =
            json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        let on_delete = json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}});
        let daemons = |updated: u32| json!({"observedGeneration": 2, "desiredNumberScheduled": 2, "updatedNumberScheduled": updated, "numberAvailable": 2});
        let overdue = |seen: u32| json!({"observedGeneration": seen, "conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]});
        for (kind, spec, status, verdict) in [
            ("Deployment", &three, overdue(2), "Failed(\"ProgressDeadlineExceeded"),
            ("Deployment", &three, overdue(1), "yet to see"),
            ("Deployment", &json!({"replicas": 0}), json!({}), "yet to see generation 2"),
            (
                "Deployment",
                &three,
                json!({"observedGeneration": 1, "availableReplicas": 3}),
                "yet to see",
            ),
            ("Deployment", &three, rolled(3, 1, 3), "1 of 3 pods are updated"),
            ("Deployment", &three, rolled(4, 3, 3), "old pods"),
            ("Deployment", &three, rolled(3, 3, 2), "2 of 3 pods are available"),
            ("Deployment", &three, rolled(3, 3, 3), "Ready"),
            ("StatefulSet", &three, rolled(3, 1, 3), "1 of 3 pods are updated"),
            ("StatefulSet", &partitioned, rolled(3, 1, 3), "Ready"),
            ("StatefulSet", &on_delete, rolled(3, 0, 3), "Ready"),
            ("DaemonSet", &none, daemons(1), "1 of 2 pods are updated"),
            ("DaemonSet", &none, daemons(2), "Ready"),
            ("Job", &none, json!({"succeeded": 1}), "not completed"),
            ("Job", &none, with("Complete", "True", 2), "Ready"),
            ("Job", &none, with("Failed", "True", 2), "Failed(\"Failed=True"),
            ("Pod", &none, json!({"phase": "Running"}), "Running, and not ready"),
            ("Pod", &none, json!({"phase": "Succeeded"}), "Ready"),
            ("Service", &json!({"type": "LoadBalancer"}), json!({}), "no address"),
            ("Widget", &none, json!({}), "Ready"),
            ("Widget", &none, with("Ready", "False", 2), "Waiting(\"Ready=False"),
            ("Widget", &none, with("Ready", "True", 1), "earlier generation"),
            ("Widget", &none, with("Reconciling", "True", 2), "Waiting"),
            ("Widget", &none, with("Stalled", "True", 2), "Failed"),
        ] {
            let api_version = if kind == "Widget" { "example.com/v1" } else { "apps/v1" }.into();
            let id =
                ObjectRef { api_version, kind: kind.into(), namespace: None, name: "x".into() };
            let live = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
            let found = format!("{:?}", judge(&id, &live));
            assert!(
                found.contains(verdict) && (verdict == "Ready") == (found == "Ready"),
                "{kind} {live}: {found}"
            );
        }
    }
}
