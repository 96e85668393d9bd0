//! Reaching AWX, finding a template, and what a launch gives it.

use serde_json::json;
use windlass_tests::{Cluster, Process, resource, tool};

use super::{
    launch, launch_with,
    server::{Awx, TOKEN},
    start,
};

#[test]
fn hooks_written_for_cluster_curator_launch_their_templates() {
    let Some((cluster, awx)) = start(json!({"templates": [
        {"name": "Demo + Job/1?", "ask": ["extra_vars", "job_tags", "skip_tags"],
         "artifacts": {"ticket": {"id": 7}}},
        {"name": "2024", "nodes": ["Demo + Job/1?"]},
    ]})) else {
        return;
    };
    let spec = "
  params: {text: '{{ 6*7 }}'}
  plans:
    install:
      towerAuthSecret: tower
      prehook:
        - name: Demo + Job/1?
          extra_vars: {count: 3, version: '1.10', text: '{{ params.text }}'}
          job_tags: a,b
          skip_tags: c
      posthook:
        - {name: Demo + Job/1?, extra_vars: {ticket: '{{ outputs.ticket }}'}}
        - {name: 2024, type: Workflow}";
    cluster.apply_and_wait(&resource("app", spec)).succeeds();

    let mut first = awx.job(100);
    let facts = first["extra_vars"]["windlass"].take();
    let variables = json!({"count": 3, "version": "1.10", "text": "{{ 6*7 }}", "windlass": null});
    assert_eq!(first["extra_vars"], variables);
    assert_eq!([&first["job_tags"], &first["skip_tags"]], ["a,b", "c"]);
    assert_eq!(facts["resource"]["name"], "app");
    assert_eq!(facts["run"]["plan"], "install");
    assert_eq!(facts["task"]["section"], "prehook");
    assert_eq!(awx.job(101)["extra_vars"]["ticket"], json!({"id": 7}));
    let url = format!("{}/#/jobs/workflow/102/output", awx.url);
    assert_eq!(cluster.describe("app").outputs()["awx_job_url"], url);
    cluster.run("logs app").says(&url).never_says(TOKEN);
}

#[test]
fn a_launch_that_the_template_would_not_take_whole_is_never_sent() {
    let survey = json!([{"variable": "size", "type": "integer", "required": true, "default": 1}]);
    let Some((cluster, awx)) = start(json!({
        "inventories": [{"name": "Prod"}],
        "templates": [
            {"name": "Plain"},
            {"name": "Flow", "nodes": ["Plain"]},
            {"name": "Survey", "survey": survey},
            {"name": "Prompting", "passwords": ["ssh_password"], "defaults": {"inventory": null}},
        ],
    })) else {
        return;
    };
    let cases = [
        (
            json!({"template": "Plain", "limit": "web1", "job_tags": "a", "skip_tags": "b",
                   "inventory": "Prod", "extra_vars": {"x": 1}}),
            &["ask_limit", "ask_tags", "ask_skip_tags", "ask_inventory", "ask_variables"][..],
        ),
        (
            json!({"template": "Flow", "type": "Workflow", "job_tags": "a"}),
            &["would ignore `job_tags`"],
        ),
        (
            json!({"template": "Survey", "extra_vars": {"size": 2, "other": 1}}),
            &["would ignore the `extra_vars` other:"],
        ),
        (json!({"template": "Survey"}), &["survey requires `size`"]),
        (
            json!({"template": "Survey", "extra_vars": {"size": "2"}}),
            &["400", "variables_needed_to_start: Value 2 for 'size' expected"],
        ),
        (json!({"template": "Prompting"}), &["password `ssh_password`", "no inventory"]),
        (json!({"template": "Flow"}), &["no job template `Flow`"]),
    ];
    for (index, (spec, causes)) in cases.into_iter().enumerate() {
        let name = format!("app{index}");
        let manifest = launch_with(&name, spec, json!({"retry": {"attempts": 3}}));
        cluster.apply_and_wait(&manifest).fails();
        let status = cluster.describe(&name);
        let message = status.message();
        assert!(causes.iter().all(|it| message.contains(it)), "{message}");
        assert_eq!(status.task("job")["attempts"].as_array().unwrap().len(), 1);
    }
    assert_eq!(awx.launches(), 0);
}

#[test]
fn survey_answers_and_the_templates_own_values_need_no_prompt() {
    let Some((cluster, awx)) = start(json!({"templates": [{
        "name": "Survey",
        "survey": [{"variable": "size", "type": "integer"}],
        "defaults": {"limit": "web", "extra_vars": {"zone": "eu"}},
    }]})) else {
        return;
    };
    let variables = json!({"size": 2, "zone": "eu"});
    let spec = json!({"template": "Survey", "limit": "web", "extra_vars": variables});
    cluster.apply_and_wait(&launch("app", spec)).succeeds();
    assert_eq!(awx.job(100)["extra_vars"], variables);
}

#[test]
fn a_job_that_started_without_a_field_after_all_is_cancelled() {
    let template = json!({"name": "Edited", "claims": ["limit"], "gate": "never"});
    let Some((cluster, _awx)) = start(json!({"templates": [template]})) else {
        return;
    };
    let manifest = launch("app", json!({"template": "Edited", "limit": "web1"}));
    let shown = cluster.apply_and_wait(&manifest).fails();
    shown.says("started without limit");
    assert_eq!(cluster.trace.count("cancel Edited"), 1);
}

#[test]
fn an_ambiguous_name_is_refused_until_the_organization_is_given() {
    let Some((cluster, awx)) = start(json!({
        "inventories": [{"name": "Prod", "organization": "Old"}, {"name": "Prod", "organization": "New"}],
        "templates": [
            {"name": "Deploy", "organization": "Old"},
            {"name": "Deploy", "organization": "New", "ask": ["inventory"]},
        ],
    })) else {
        return;
    };
    let shown = cluster.apply_and_wait(&launch("app", json!({"template": "Deploy"})));
    shown.fails().says("ambiguous").says("Old, New");
    let spec = json!({"template": "Deploy", "organization": "New", "inventory": "Prod"});
    cluster.apply_and_wait(&launch("app", spec)).succeeds();
    assert_eq!((awx.launches(), &awx.job(100)["inventory"]), (1, &json!(52)));
}

#[test]
fn a_gateway_is_discovered_and_a_password_serves_as_well_as_a_token() {
    let config = json!({"gateway": true, "templates": [{"name": "Deploy"}]});
    let Some((cluster, awx)) = start(config) else {
        return;
    };
    cluster.apply(&awx.secret_with(json!({"username": "ops", "password": "wr0ng"})));
    let shown = cluster.apply_and_wait(&launch("app", json!({"template": "Deploy"})));
    shown.fails().says("401").says("credentials");
    cluster.apply(&awx.secret_with(json!({"username": "ops", "password": "pa55word\n"})));
    cluster.run("retry app --wait").succeeds();
    let url = format!("{}/execution/jobs/playbook/100/output", awx.url);
    assert_eq!(cluster.describe("app").outputs()["awx_job_url"], url);
}

#[test]
fn the_secret_may_give_the_prefix_and_must_give_credentials() {
    let config = json!({"hide_root": true, "templates": [{"name": "Deploy"}]});
    let Some((cluster, awx)) = start(config) else {
        return;
    };
    let shown = cluster.apply_and_wait(&launch("app", json!({"template": "Deploy"})));
    shown.fails().says("404 Not Found to GET /api/");
    cluster.apply(&awx.secret_with(json!({})));
    let shown = cluster.run("retry app --wait").fails();
    shown.says("the Secret `tower` needs a `token`");
    cluster.apply(&awx.secret_with(json!({"token": TOKEN, "apiPrefix": "api/v2"})));
    cluster.run("retry app --wait").succeeds();
}

#[test]
fn a_certificate_is_trusted_only_through_its_ca() {
    let Some(openssl) = tool("openssl", "TLS") else {
        return;
    };
    let cluster = Cluster::start();
    let mut command = cluster.sandbox.command(openssl);
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
        -subj /CN=awx -addext subjectAltName=IP:127.0.0.1 \
        -keyout awx.key -out awx.pem";
    command.args(arguments.split_whitespace());
    let mut process = Process::spawn(&cluster.sandbox, &mut command);
    process.finish().succeeds();
    let config =
        json!({"certificate": "awx.pem", "key": "awx.key", "templates": [{"name": "Deploy"}]});
    let Some(awx) = Awx::start(&cluster.sandbox, &config) else {
        return;
    };
    let manifest = awx.secret() + &launch("app", json!({"template": "Deploy"}));
    cluster.apply_and_wait(&manifest).fails().says("not trusted");
    assert_eq!(awx.launches(), 0);

    let ca = cluster.sandbox.read("awx.pem");
    let manifest = launch("own", json!({"template": "Deploy", "ca": ca}));
    cluster.apply_and_wait(&manifest).succeeds();
    cluster.apply(&awx.secret_with(json!({"token": TOKEN, "ca": ca})));
    cluster.run("retry app --wait").succeeds();
}

#[test]
fn a_workflow_is_launched_only_if_every_playbook_in_it_takes_the_fields() {
    let ask = ["limit", "job_tags"];
    let mut many = vec!["Gate"; 200];
    many.push("Inner");
    let Some((cluster, awx)) = start(json!({"templates": [
        {"name": "Asks", "ask": ask},
        {"name": "Deaf", "ask": ["job_tags"]},
        {"name": "Same", "defaults": {"limit": "web1"}},
        {"name": "Gate", "node_type": "workflow_approval"},
        {"name": "Sync", "node_type": "inventory_update"},
        {"name": "Inner", "ask": ask, "nodes": ["Asks", "Deaf"]},
        {"name": "Outer", "ask": ask, "nodes": many},
        {"name": "Sound", "ask": ask, "nodes": ["Gate", "Sync", "Asks", "Same"]},
    ]})) else {
        return;
    };
    let flow = |name, tags| {
        launch(
            "app",
            json!({"template": name, "type": "Workflow", "limit": "web1", "job_tags": tags}),
        )
    };
    let shown = cluster.apply_and_wait(&flow("Outer", "")).fails();
    shown.says("its node `Deaf` in `Inner` would ignore `limit`");
    let shown = cluster.apply_and_wait(&flow("Sound", "a")).fails();
    shown.says("its node `Same` would ignore `job_tags`");
    assert_eq!(awx.launches(), 0);
    cluster.apply_and_wait(&flow("Sound", "")).succeeds();
    assert_eq!([101, 102].map(|id| awx.job(id)["limit"].clone()), ["web1"; 2]);
}

#[test]
fn a_job_found_after_a_lost_reply_is_cancelled_if_it_lacks_a_field() {
    let Some((cluster, _awx)) = start(json!({
        "templates": [{"name": "Edited", "ask": ["extra_vars", "job_tags"], "claims": ["limit"], "gate": "never"}],
        "faults": [{"call": "POST .*launch", "answers": ["drop"]}],
    })) else {
        return;
    };
    let spec = json!({"template": "Edited", "limit": "web1", "job_tags": "a"});
    let shown = cluster.apply_and_wait(&launch("app", spec)).fails();
    shown.says("started without limit,");
    assert_eq!(cluster.trace.count("cancel Edited"), 1);
}

#[test]
fn a_field_that_a_template_leaves_with_no_value_launches_nothing() {
    let template = json!({"name": "Deploy", "ask": ["limit", "job_tags", "inventory"]});
    let Some((cluster, awx)) = start(json!({"templates": [template]})) else {
        return;
    };
    for (index, field) in ["limit", "job_tags", "inventory"].into_iter().enumerate() {
        for (sort, value) in [("null", "{{ none }}"), ("empty", "{{ '' }}")] {
            let spec = json!({"template": "Deploy", field: value});
            let shown = cluster.apply_and_wait(&launch(&format!("{sort}{index}"), spec));
            shown.fails().says(&format!("`{field}` is ")).says("which would mean");
        }
    }
    assert_eq!(awx.launches(), 0);
}
