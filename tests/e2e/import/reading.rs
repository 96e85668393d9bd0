//! What holds for every format: how it is found, and what becomes of a field with no counterpart.

use windlass_tests::{Sandbox, resource};

use super::{edited, sample};

const SAMPLES: [&str; 4] =
    ["tofu-controller.yaml", "terraform-operator.yaml", "cluster-curator.yaml", "databricks.yml"];

/// A tofu-controller object whose spec has `fields` too, from line 6 on.
fn terraform(fields: &str) -> String {
    format!(
        "apiVersion: infra.contrib.fluxcd.io/v1alpha2\nkind: Terraform\nmetadata: {{name: a}}\n\
         spec:\n  approvePlan: auto\n  {fields}\n"
    )
}

#[test]
fn formats_mix_in_a_folder_a_file_and_standard_input_and_the_output_is_a_manifest() {
    let sandbox = Sandbox::new();
    let cli = sandbox.cli();
    let native = resource("own", "{params: {v: 1.10}, tasks: [{name: t, kind: Dummy}]}");
    sandbox.write("all/own.yaml", &native);
    let mut joined = native;
    for name in SAMPLES {
        sandbox.write(&format!("all/{name}"), sample(name));
        joined += &format!("---\n{}", sample(name));
    }
    cli.run("validate -f all").succeeds().says("7 documents are valid");
    let printed = cli.feed("import -f -", &joined).succeeds().says("v: \"1.10\"").stdout;
    let again = cli.feed("import -f -", &printed).succeeds();
    assert_eq!((again.stdout, again.stderr), (printed, String::new()));
}

#[test]
fn keys_match_in_any_case_and_a_document_with_no_name_takes_its_files() {
    let sandbox = Sandbox::new();
    let cli = sandbox.cli();
    let plain = "kind: Terraform\nspec: {approvePlan: auto, vars: [{name: Size, value: 1}]}";
    let other = "Kind: terraform\nSPEC: {approve_plan: Auto, Vars: [{Name: Size, Value: 1}]}";
    let [plain, other] = [plain, other].map(|text| {
        sandbox.write("my db.yaml", text);
        cli.run_with("import -f", &["my db.yaml"]).succeeds().says("name: my-db").says("Size: 1")
    });
    assert_eq!(plain.stdout, other.stdout);
    cli.feed("import -f -", "kind: Terraform").is_refused().says("metadata.name: missing");
}

#[test]
fn a_field_that_is_left_out_is_named_with_its_line() {
    let cli = Sandbox::new().cli();
    let output = cli.feed("import -f -", terraform("serviceAccountName: tf")).succeeds();
    assert!(output.stderr.contains("warning: <stdin>:6:3: spec.serviceAccountName: left out"));
    assert!(!output.stdout.contains("serviceAccountName"));
}

#[test]
fn what_would_change_the_work_is_refused_with_its_line() {
    let cli = Sandbox::new().cli();
    for (fields, message) in [
        ("destroy: true", "6:3: spec.destroy: cannot be carried over"),
        ("webhooks: [{url: 'http://policy'}]", "6:14: spec.webhooks[0].testExpression: missing"),
        ("tragets: [a]", "6:3: spec.tragets: unknown key; did you mean `targets`?"),
        ("vars: [{name: a, valu: 1}]", "6:20: spec.vars[0].valu: unknown key"),
        ("approve_plan: ''", "6:3: spec.approve_plan: duplicate key"),
        ("suspend: perhaps", "6:3: spec.suspend: expected true or false"),
        ("vars: {a: 1}", "6:3: spec.vars: expected a list"),
        ("dependsOn: [{name: b, namespace: other}]", "6:25: spec.dependsOn[0].namespace"),
        ("sourceRef: {kind: GitRepository, name: b}", "6:36: spec.sourceRef.name: the GitRepo"),
        ("values: {a: '${{ now }}'}", "6:12: spec.values.a: cannot be carried over"),
        ("healthChecks: [{name: a, type: httpPost, url: b}]", "6:28: once converted, spec.health"),
        ("path: [", "not valid YAML"),
    ] {
        for command in ["import", "validate"] {
            let output = cli.feed(&format!("{command} -f -"), terraform(fields)).is_refused();
            assert_eq!(output.says(message).stdout, "");
        }
    }
    let [_, operator, curator, bundle] = SAMPLES.map(sample);
    for (text, old, new, message) in [
        (&operator, "[postapply]", "[apply]", "30:7: spec.taskOptions[2].script: cannot be"),
        (&operator, "$TFO_TASK", "$TFO_GENERATION_PATH", "reads `TFO_GENERATION_PATH`"),
        (&operator, "v1beta1", "v2", "1:1: apiVersion: expected one of"),
        (&curator, "Curation: upgrade", "Curation: scale", "7:3: spec.desiredCuration: expected"),
        (
            &curator,
            "kind: ClusterCurator",
            "kind: ClusterCurater",
            "2:1: kind: expected ClusterCurator",
        ),
        (&bundle, "targets:", "workspace: {hots: a}\ntargets:", "did you mean `host`?"),
        (&curator, "channel", "overrideJob", "17:5: spec.upgrade.overrideJob"),
        (&bundle, "${var.workers}", "${var.worker}", "19:7: resources.clusters.etl.num_workers"),
        (&bundle, "${bundle.name}", "${var.label}", "8:3: variables.label: `label` is defined by"),
        (
            &bundle,
            "${bundle.name}",
            "${workspace.current_user.userName}",
            "--param workspace.current_user.userName=VALUE",
        ),
        (&bundle, "default: 2", "lookup: {cluster: a}", "give one with --param workers=VALUE"),
        (&bundle, "default: true", "default: false", "give --target with one of dev, prod"),
    ] {
        cli.feed("import -f -", edited(text, old, new)).is_refused().says(message);
    }
}

#[test]
fn a_native_document_among_foreign_ones_keeps_its_own_lines_in_errors() {
    let text = terraform("path: .") + &resource("own", "{tasks: [{name: t, kind: Dumy}]}");
    let output = Sandbox::new().cli().feed("validate -f -", text).is_refused();
    output.says("<stdin>:11:26: spec.tasks[0].kind: unknown kind `Dumy`");
}

#[test]
fn a_native_document_among_foreign_ones_keeps_its_meaning() {
    let spec =
        "{Params: {a: ~}, tasks: [{name: t, kind: exec, spec: {command: env, env: {B: , C: ~}}}]}";
    let text = terraform("path: .") + &resource("own", spec);
    let output = Sandbox::new().cli().feed("import -f - --param d=4", text).succeeds();
    output.says("a: null\n    d: 4\n").says("B: \"\"\n").says("C: \"~\"\n");
}

#[test]
fn a_module_address_is_split_into_repository_folder_and_ref() {
    let cli = Sandbox::new().cli();
    let object = |source: &str| {
        format!(
            "{{kind: Terraform, metadata: {{name: a}}, spec: {{terraformModule: {{source: '{source}'}}}}}}"
        )
    };
    for (source, url) in [
        ("git::https://git.example.com/a.git//envs/b?ref=v1", "https://git.example.com/a.git"),
        ("git@git.example.com:org/a.git//envs/b?ref=v1&depth=1", "git@git.example.com:org/a.git"),
        ("github.com/org/a//envs/b?ref=v1", "https://github.com/org/a"),
    ] {
        let output = cli.feed("import -f -", object(source)).succeeds();
        output.says(&format!("url: {url}\n")).says("ref: v1\n").says("path: envs/b\n");
    }
    for source in ["org/vpc/aws", "s3::https://bucket.example.com/a", "https://example.com/a.zip"] {
        cli.feed("import -f -", object(source)).is_refused().says("from git or from a folder");
    }
}

#[test]
fn a_document_with_neither_kind_nor_version_is_known_by_its_fields() {
    let sandbox = Sandbox::new();
    let plans = "plans: {deploy: {phases: [{name: a, steps: [{name: b, tasks: [c]}]}]}}";
    let package = format!("tasks: {{c: {{resources: [c.yaml]}}}}\n{plans}");
    sandbox.write("templates/c.yaml", "kind: ConfigMap\n");
    for (text, sign) in [
        ("spec: {approvePlan: auto}", "drift: correct"),
        ("Spec: {TerraformModule: {inline: a}}", "main.tf: a"),
        (
            "spec: {desiredCuration: install, install: {prehook: [{name: a}]}}",
            "Secret: toweraccess",
        ),
        (&package, "templates/c.yaml"),
    ] {
        sandbox.write("short.yaml", text);
        sandbox.cli().run("import -f short.yaml").succeeds().says("name: short\n").says(sign);
    }
    sandbox.write("queue/operator.yaml", format!("tasks: {{c: {{resources: }}}}\n{plans}"));
    sandbox.cli().run("import -f queue").succeeds().says("name: queue\n").says("so it is 0.0.0");
}

#[test]
fn a_target_is_refused_where_there_is_no_bundle() {
    let output = Sandbox::new().cli().feed("validate -f - --target prod", terraform("path: ."));
    output.is_refused().says("--target is for a Databricks bundle");
}
