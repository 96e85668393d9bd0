//! Templates that the engine's own count of steps does not bound.

use serde_json::json;
use windlass_tests::{Cluster, Kubernetes, RunnerSetup, resource};

const DOUBLED: &str = "{% set n = namespace(a=[1], b=[1]) %}{% for i in range(50) %}\
    {% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}{% endfor %}{{ n.a == n.b }}";
const CIRCULAR: &str = "{% set n = namespace(x=1) %}{% set n.x = n %}{{ n | pprint }}";
const VAST: &str = "[[1]] | tojson(indent=3000000000)";

#[test]
fn a_template_over_the_limits_fails_its_own_task_or_check_also_after_a_restart() {
    let mut cluster = Cluster::with(&[], [RunnerSetup::named("a")]);
    let env = |text: &str| json!({"tasks": [{"name": "t", "kind": "Exec", "spec": {"script": "true", "env": {"V": text}}}]});
    for (name, spec) in [
        ("time", env(DOUBLED)),
        ("stack", env(CIRCULAR)),
        ("when", json!({"tasks": [{"name": "t", "kind": "Dummy", "when": VAST}]})),
        ("check", json!({"healthChecks": [{"name": "c", "exec": ["echo", CIRCULAR]}]})),
    ] {
        cluster.apply_and_wait(&resource(name, &spec.to_string())).fails().says("over the limit");
    }
    cluster.scheduler.restart();
    cluster
        .apply_and_wait(&resource("sound", &env("{{ [1, 2] | join('-') }}").to_string()))
        .succeeds();
}

#[test]
fn a_template_file_over_the_limits_does_not_end_its_runner() {
    let Some(kube) = Kubernetes::start("template-limits") else { return };
    let mut cluster = Cluster::with(&[], [kube.runner("a")]);
    let task =
        json!({"name": "t", "kind": "Apply", "spec": {"resources": ["a.yaml"], "engine": "jinja"}});
    let spec =
        json!({"source": {"files": {"a.yaml": format!("a: {{{{ {VAST} }}}}")}}, "tasks": [task]});
    cluster.apply_and_wait(&resource("app", &spec.to_string())).fails().says("over the limit");
    assert!(cluster.runner("a").is_running());
}

#[test]
fn a_syntax_error_far_into_one_line_is_refused_like_any_other() {
    let message = format!("{}{{{{ a ? }}}}", "x".repeat(70_000));
    let spec = format!("{{tasks: [{{name: t, kind: Approval, spec: {{message: '{message}'}}}}]}}");
    windlass_tests::Sandbox::new().cli().feed("validate -f -", resource("a", &spec)).is_refused();
}
