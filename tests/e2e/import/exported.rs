//! Objects that a controller has worked on, and what `kubectl get -o yaml` makes of them.

use windlass_tests::Sandbox;

use super::{edited, sample};

const LIST: &str = r##"apiVersion: v1
items:
- apiVersion: infra.contrib.fluxcd.io/v1alpha2
  kind: Terraform
  metadata: {name: shop, namespace: flux-system, uid: a, finalizers: [b]}
  spec:
    destroy: false
    parallelism: 0
    path: ./infra/shop
    runnerPodTemplate: {metadata: {}, spec: {}}
    serviceAccountName: tf-runner
    sourceRef: {kind: GitRepository, name: all}
    workspace: default
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: GitRepository
  metadata: {name: all, namespace: flux-system}
  spec: {url: "https://git.example.com/a", provider: generic, ignore: "# Only this\n/*\n!/infra/\n"}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: tf-runner}}
- {apiVersion: v1, kind: Secret, type: Opaque, metadata: {name: db, uid: c}, data: {a: Yg==}}
kind: List
metadata: {resourceVersion: ""}
"##;
const STATE: &str = "`kubectl get secret tfstate-";

#[test]
fn a_list_stands_for_its_items_which_keep_their_lines() {
    let cli = Sandbox::new().cli();
    (cli.feed("validate -f -", LIST).succeeds())
        .says("2 documents are valid")
        .says("<stdin>:11:5: spec.serviceAccountName: left out");
    for rules in ["!/other/", "!/infra/shop/main.tf", r"!/infra/\n*.tfvars"] {
        let hiding = edited(LIST, "!/infra/", rules);
        cli.feed("validate -f -", hiding).is_refused().says("spec.ignore: cannot be carried over");
    }
}

#[test]
fn every_object_whose_state_would_be_left_behind_says_so() {
    let cli = Sandbox::new().cli();
    let import = |text: &str| cli.feed("import -f -", text).succeeds();
    import(LIST).says("`kubectl get secret tfstate-default-shop -n flux-system -o yaml`");
    import(&edited(LIST, "destroy: false", "backendConfig: {disable: true}")).never_says(STATE);
    let operator = sample("terraform-operator.yaml");
    import(&operator).says(STATE);
    import(&format!("{operator}  backend: in_cluster_config = true\n"))
        .never_says(STATE)
        .says("only on a runner in that cluster");
}

#[test]
fn an_upgrade_that_the_curator_has_run_is_not_run_again() {
    let cli = Sandbox::new().cli();
    for (status, tuple, runs) in [
        ("True", "4.16.1;stable-4.16;", false),
        ("True", "4.16.1;stable-4.16;;;", false),
        ("False", "4.16.1;stable-4.16;", true),
        ("True", "4.16.10;stable-4.16;", true),
        ("True", "4.16.1;stable-4.16;https://example.com", true),
    ] {
        let text = format!(
            "{}status:\n  conditions:\n  - {{type: clustercurator-job, status: '{status}', \
             message: 'curator-job-a DesiredCuration: upgrade Version ({tuple})'}}\n",
            sample("cluster-curator.yaml")
        );
        let output = cli.feed("import -f -", text).succeeds();
        assert_eq!(output.stdout.contains("plan: upgrade"), runs, "{status} {tuple}");
        assert_eq!(output.stderr.contains("has run this upgrade"), !runs, "{status} {tuple}");
    }
}

#[test]
fn terraform_operators_empty_fields_earlier_names_and_precedence_are_read() {
    let cli = Sandbox::new().cli();
    let import = |spec: &str| {
        let text = format!("{{kind: Terraform, metadata: {{name: a}}, spec: {{{spec}}}}}");
        cli.feed("import -f -", text).succeeds()
    };
    import("terraformModule: {address: 'https://git.example.com/a'}, customBackend: b")
        .says("url: https://git.example.com/a")
        .says("backend_override.tf: b");
    import("terraformModule: {inline: a, source: ./b}, outputsToOmit: [key]")
        .says("main.tf: a")
        .says("terraformModule.source: left out")
        .says("sensitive:\n        - key");
    import(
        "terraformModule: {inline: a}, taskOptions: [{for: [preinit], script: {}}, \
         {for: [preinit], script: {inline: make}}]",
    )
    .says("name: preinit");
}

#[test]
fn what_flux_would_substitute_needs_a_value_unless_the_object_is_exported() {
    let cli = Sandbox::new().cli();
    let exported = edited(LIST, "./infra/shop", "./infra/${STAGE}");
    let written = edited(&exported, "uid: a, ", "");
    cli.feed("import -f -", &exported).succeeds().says("path: infra/${STAGE}");
    cli.feed("import -f -", &written).is_refused().says("<stdin>:9:11").says("--param STAGE=VALUE");
    cli.feed("import -f - --param STAGE=live", &written).succeeds().says("path: infra/live");
}
