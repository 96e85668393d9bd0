//! `examples/company`, with the real tools.

use std::{collections::BTreeMap, env, fs, os::unix::fs::symlink};

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, files_under, repository, tool, until};

use super::{deploy, outline};
use crate::git::Origin;

/// The number of each resource's last run.
fn runs(cluster: &Cluster) -> BTreeMap<String, Value> {
    let run = |it: Value| {
        let name = |field: &str| it["metadata"][field].as_str().unwrap().to_owned();
        (
            format!("{}/{}", name("namespace"), name("name")),
            it["status"]["lastRun"]["number"].clone(),
        )
    };
    cluster.items("get -A").into_iter().map(run).collect()
}

fn have_run(cluster: &Cluster, before: &BTreeMap<String, Value>) -> Vec<String> {
    runs(cluster)
        .into_iter()
        .filter(|(name, run)| before.get(name) != Some(run))
        .map(|it| it.0)
        .collect()
}

#[test]
fn a_company_previews_a_branch_merges_it_and_gets_what_it_was_shown() {
    let needed = ["tofu", "helm", "kubectl", "ansible-playbook"];
    let [Some(tofu), Some(helm), Some(kubectl), Some(ansible)] =
        needed.map(|it| tool(it, "company"))
    else {
        return;
    };
    let Some(kube) = Kubernetes::start("company") else { return };
    let mut cluster = Cluster::with(&[], []);
    let sandbox = cluster.sandbox.clone();
    let Some(origin) = Origin::create(&sandbox) else { return };
    for (name, program) in [("tofu", tofu), ("helm", helm), ("kubectl", kubectl)] {
        symlink(program, sandbox.path(&format!("bin/{name}"))).unwrap();
    }
    let folders = [sandbox.path("bin"), ansible.parent().unwrap().into()];
    let path =
        format!("{}:{}", env::join_paths(folders).unwrap().display(), env::var("PATH").unwrap());
    cluster.add_runner(kube.runner("a").env("PATH", &path));
    let example = repository().join("examples/company");
    for file in files_under(&example) {
        let text = fs::read_to_string(&file)
            .unwrap()
            .replace("folder: /tmp", &format!("folder: {}", sandbox.root().display()));
        sandbox.write(&format!("origin/{}", file.strip_prefix(&example).unwrap().display()), text);
    }
    let edit = |file: &str, old: &str, new: &str| {
        let text = sandbox.read(&format!("origin/{file}"));
        assert!(text.contains(old), "{file} lacks {old}");
        origin.commit(file, &text.replace(old, new))
    };
    let data = |environment: &str, name: &str| {
        let namespace = format!("--namespace=company-{environment}");
        let found = kube.kubectl(&[
            "get",
            name,
            &namespace,
            "--ignore-not-found",
            "-o",
            "jsonpath={.data}",
        ]);
        serde_json::from_str::<Value>(&found.succeeds().stdout).ok()
    };

    origin.commit("README", "");
    let flags = "--name platform --path envs --namespaces dev,staging,prod --interval 1h";
    cluster.run(&format!("follow {} {flags}", origin.path())).succeeds();
    // In steps, so that no single wait is long.
    for name in ["prod network", "dev database", "staging database", "prod routes"] {
        until(name, || cluster.run(&format!("wait -n {name} --timeout 5s")).code == Some(0));
    }
    deploy(&cluster, &origin).succeeds();
    assert_eq!(runs(&cluster).len(), 1 + 3 * 5 + 1 + 20);
    assert_eq!(data("prod", "configmap/tenant-oak"), Some(json!({"seats": "20"})));
    cluster.run("describe shop -n dev").succeeds().says("dev/environment");

    origin.git("checkout -b change");
    edit("envs/dev.yaml", "10.0.0.0", "10.9.0.0");
    edit("envs/staging.yaml", "small", "large");
    edit("envs/prod.yaml", "1.4", "1.5");
    origin.git("checkout main");
    edit("envs/tenants.yaml", "oak, seats: 20", "oak, seats: 25");
    deploy(&cluster, &origin).succeeds();
    let before = runs(&cluster);
    let shown = cluster
        .run("preview platform --ref change -o json")
        .is_refused()
        .never_says("postgres://")
        .json();
    assert_eq!(
        outline(&shown),
        [
            "dev/database server: Unknown",
            "dev/database configure: Unknown",
            "dev/network vpc: Replace terraform_data.vpc",
            "dev/shop release: Unknown",
            "prod/shop release: Update ConfigMap company-prod/shop",
            "staging/database server: Update terraform_data.server",
            "staging/database configure: Update localhost: Limit its connections",
            "staging/shop release: Update Secret company-staging/shop",
        ]
    );
    let item = |name: &str| {
        let is_it = |it: &&Value| {
            name == format!(
                "{}/{}",
                it["namespace"].as_str().unwrap(),
                it["name"].as_str().unwrap()
            )
        };
        shown["items"].as_array().unwrap().iter().find(is_it)
    };
    let fields = |name| item(name).unwrap()["tasks"][0]["changes"][0]["fields"].clone();
    assert_eq!(
        fields("prod/shop"),
        json!([{"path": "data.version", "before": "1.4", "after": "1.5"}])
    );
    assert_eq!(
        fields("staging/shop"),
        json!([{"path": "data.url", "before": "***", "after": "***"}])
    );
    assert!(have_run(&cluster, &before).is_empty());
    assert_eq!(data("prod", "configmap/shop"), Some(json!({"version": "1.4"})));
    assert_eq!(sandbox.read("company-staging.conf"), "max_connections = 50\n");

    origin.git("merge change --no-edit");
    cluster.run("sync platform").succeeds();
    cluster.until_task("network -n dev", "vpc", "Waiting");
    cluster.run("approve network -n dev").succeeds();
    deploy(&cluster, &origin).succeeds();
    // A run that waited for an unknown value may turn out to be needless. No other may differ.
    let mut foretold: Vec<_> =
        before.keys().filter(|it| item(it).is_some() && *it != "dev/shop").cloned().collect();
    foretold.sort();
    assert_eq!(have_run(&cluster, &before), foretold);
    assert_eq!(data("prod", "configmap/shop"), Some(json!({"version": "1.5"})));
    assert_eq!(sandbox.read("company-staging.conf"), "max_connections = 500\n");
    cluster.run("preview platform --ref change").succeeds().says("No changes");

    let before = runs(&cluster);
    edit("envs/dev.yaml", "kind: Manifests", "kind: Manifest");
    edit("envs/tenants.yaml", "            - {name: elm, seats: 30}\n", "");
    deploy(&cluster, &origin).fails().says("envs/dev.yaml:");
    assert_eq!(have_run(&cluster, &before), ["default/platform"]);
    assert!(data("prod", "configmap/tenant-elm").is_some());

    origin.git("checkout -b fix");
    edit("envs/dev.yaml", "kind: Manifest", "kind: Manifests");
    let comment =
        cluster.run("preview platform --ref fix -o markdown").fails().says("1 to destroy");
    assert!(
        comment
            .stdout
            .split("<details>")
            .next()
            .unwrap()
            .contains("- ConfigMap company-prod/tenant-elm")
    );
    origin.git("checkout main");
    origin.git("merge fix");
    deploy(&cluster, &origin).succeeds();
    assert_eq!(have_run(&cluster, &before), ["default/platform", "prod/tenants"]);
    assert_eq!(
        (runs(&cluster).len(), data("prod", "configmap/tenant-elm")),
        (before.len() - 1, None)
    );
}
