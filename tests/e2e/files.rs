//! Sources and artifacts.

use windlass_tests::{Cluster, resource};

#[test]
fn an_uploaded_folder_lacks_what_is_ignored_and_its_content_is_a_change() {
    let cluster = Cluster::start();
    let sandbox = &cluster.sandbox;
    let spec = "{source: {path: .}, tasks: [{name: t, kind: Exec, spec: {command: ./list.sh}}]}";
    sandbox.write("shop/app.yaml", resource("app", spec));
    sandbox.write_program(
        "shop/list.sh",
        "#!/bin/sh\nrecord $(find . -type f | LC_ALL=C sort) $(cat conf/version)\n",
    );
    sandbox.write("shop/.gitignore", "*.log\nbuild/\n");
    sandbox.write("shop/conf/version", "one");
    for ignored in ["debug.log", "conf/old.log", "build/out", ".git/HEAD", ".terraform/lock"] {
        sandbox.write(&format!("shop/{ignored}"), "ignored");
    }
    let apply = || cluster.run("apply -f shop/app.yaml --wait").succeeds();
    apply();
    assert_eq!(cluster.trace.take(), ["./.gitignore ./conf/version ./list.sh one"]);

    sandbox.write("shop/debug.log", "more");
    sandbox.write("shop/conf/version", "one");
    apply().says("unchanged");
    sandbox.write("shop/conf/version", "two");
    apply();
    assert_eq!(cluster.trace.take(), ["./.gitignore ./conf/version ./list.sh two"]);
}

#[test]
fn a_workspace_is_fresh_but_for_artifacts_which_cross_runners() {
    let cluster = Cluster::start();
    let spec = r#"
  source: {files: {src/page.txt: draft}}
  tasks:
    - name: build
      kind: Exec
      runnerSelector: {name: a}
      artifacts: [dist]
      spec:
        script: |
          mkdir -p dist/bin
          head -c 3000000 /dev/urandom > dist/big
          cp dist/big "$SANDBOX/big"
          printf '#!/bin/sh\nrecord built on %s, run on $RUNNER\n' "$RUNNER" > dist/bin/tool
          chmod +x dist/bin/tool
          echo spoiled > src/page.txt
          touch litter
    - name: use
      kind: Exec
      runnerSelector: {name: b}
      spec: {script: 'cmp dist/big "$SANDBOX/big"; dist/bin/tool'}
    - name: look
      kind: Exec
      runnerSelector: {name: a}
      spec: {script: record $(ls) $(cat src/page.txt)}"#;
    cluster.apply_and_wait(&resource("app", spec)).succeeds();
    assert_eq!(cluster.trace.lines(), ["built on a, run on b", "dist src draft"]);
}

#[test]
fn a_missing_source_or_artifact_is_named() {
    let cluster = Cluster::start();
    let source = "{source: {path: ./nowhere}, tasks: [{name: t, kind: Dummy}]}";
    cluster.feed("apply -f -", resource("app", source)).is_refused().says("nowhere");
    let artifact =
        "{tasks: [{name: t, kind: Exec, artifacts: [report.txt], spec: {command: 'true'}}]}";
    cluster.apply_and_wait(&resource("app", artifact)).fails().says("report.txt");
}

#[test]
fn an_ignore_file_is_obeyed_or_else_refused_by_name() {
    let cluster = Cluster::start();
    let sandbox = &cluster.sandbox;
    let list = "{name: t, kind: Exec, spec: {script: record $(find . -type f)}}";
    sandbox.write(
        "app.yaml",
        resource("app", &format!("{{source: {{path: repo/shop}}, tasks: [{list}]}}")),
    );
    for name in [".git/HEAD", "shop/kept", "shop/debug.log", "shop/conf/secrets.yaml"] {
        sandbox.write(&format!("repo/{name}"), "");
    }
    // Git takes the first line, which is no pattern, to match nothing.
    sandbox.write("repo/.gitignore", "build\\\n*.log\n");

    let rules = "\u{feff}secrets.yaml\r\n";
    let utf16: Vec<u8> = rules.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for folder in ["repo", "repo/shop", "repo/shop/conf"] {
        let file = format!("{folder}/.windlassignore");
        sandbox.write(&file, &utf16);
        cluster.run("apply -f app.yaml").is_refused().says(&file).says("save it as UTF-8");
        sandbox.write(&file, rules);
    }
    cluster.run("apply -f app.yaml --wait").succeeds();
    assert_eq!(cluster.trace.lines(), ["./kept"]);
}

#[test]
fn an_ignored_file_that_a_stored_blueprints_task_would_load_is_refused_until_it_is_decided() {
    let cluster = Cluster::start();
    let sandbox = &cluster.sandbox;
    cluster.apply(
        "{apiVersion: windlass/v1, kind: Blueprint, metadata: {name: infra}, spec: {version: '1', \
         parameters: [{name: env}], \
         tasks: [{name: t, kind: Terraform, spec: {path: 'envs/{{ params.env }}'}}]}}",
    );
    let spec =
        "{blueprint: {name: infra, version: '1'}, params: {env: prod}, source: {path: shop}}";
    sandbox.write("app.yaml", resource("app", spec));
    sandbox.write("shop/.gitignore", "*.tfstate\n*.tfvars\n");
    for name in ["prod/terraform.tfstate", "prod/terraform.tfvars", "dev/terraform.tfvars"] {
        sandbox.write(&format!("shop/envs/{name}"), "{}");
    }
    let refusal = cluster.run("apply -f app.yaml").is_refused().says("windlass state push");
    refusal.says("prod/terraform.tfstate").says("prod/terraform.tfvars").never_says("dev/");
    assert!(cluster.items("get").is_empty());

    sandbox.write("shop/.windlassignore", "*.tfstate\n!/envs/prod/terraform.tfvars\n");
    cluster.run("apply -f app.yaml --dry-run").succeeds();
}
