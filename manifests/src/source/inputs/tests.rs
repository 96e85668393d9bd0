use std::fs;

use serde_json::json;

use super::*;

/// Asserts that a task reads exactly the files whose names start with `+` here. A file's text
/// follows its name after a space.
#[track_caller]
fn assert_reads(kind: Kind, spec: Value, files: &[&str]) {
    let root = tempfile::tempdir().unwrap();
    let mut expected = BTreeSet::new();
    for line in files {
        let (name, text) = line.split_once(' ').unwrap_or((line, "text"));
        expected.extend(name.strip_prefix('+').map(PathBuf::from));
        let path = root.path().join(name.trim_start_matches('+'));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let task = Task { kind, spec, artifacts: vec!["./made".into()] };
    assert_eq!(Inputs::of(root.path(), &[task]).files, expected);
}

#[test]
fn terraform_reads_variables_state_overrides_and_what_its_code_names() {
    let spec = json!({
        "path": "envs/{{ deps.x.outputs.env }}",
        "varFiles": ["../common.tfvars"],
        "env": {"TF_CLI_ARGS_plan": "-var-file=extra.tfvars"},
    });
    let files = [
        "+envs/a/main.tf module \"m\" { source = \"../../m\" }\nx = file(\"${path.module}/key.pem\")\n\
         output_path = \"out.zip\"\nsource_dir = \"../../made\"\n# file(\"debug.log\")",
        "+envs/a/key.pem",
        "+envs/a/override.tf",
        "+envs/a/terraform.tfvars",
        "+envs/a/z.auto.tfvars.json",
        "+envs/a/extra.tfvars",
        "+envs/a/.terraform.lock.hcl",
        "+envs/a/terraform.tfstate",
        "+envs/a/terraform.tfstate.d/prod/terraform.tfstate",
        "+envs/common.tfvars",
        "+m/main.tofu for_each = fileset(path.module, \"users/**/*.{yaml,yml}\")",
        "+m/users/ops/a.yaml",
        "m/terraform.tfvars",
        "made/function.py",
        "envs/a/debug.log",
        "envs/a/out.zip",
        "envs/a/staging.tfvars",
        "envs/a/terraform.tfstate.backup",
        "envs/b/terraform.tfstate ",
    ];
    assert_reads(Kind::Terraform, spec, &files);
}

#[test]
fn helm_reads_dependencies_and_other_files_only_for_a_template_that_can() {
    let files = [
        "+prod.yaml",
        "+app/Chart.yaml dependencies: [{repository: 'file://../lib'}]",
        "+app/Chart.lock",
        "+app/charts/db-1.0.0.tgz",
        "+app/templates/secret.yaml",
        "app/templates/.secret.yaml.swp",
        "app/app-1.0.0.tgz",
        "+lib/Chart.yaml",
        "+lib/.helmignore notes/",
        "+lib/templates/a.yaml {{ .Files.Get .Values.file }}",
        "+lib/conf/key.pem",
        "lib/notes/todo.txt",
    ];
    assert_reads(Kind::Helm, json!({"chart": "./app", "valuesFiles": ["prod.yaml"]}), &files);
    assert_reads(
        Kind::Helm,
        json!({"chart": "app", "repo": "https://a.test"}),
        &["app/Chart.yaml"],
    );
}

#[test]
fn apply_reads_a_folders_manifests_or_what_its_kustomization_names() {
    let files = [
        "+plain/secret.yaml",
        "plain/notes.txt",
        "+prod/kustomization.yaml resources: [../base]\nsecretGenerator:\n- files: [key=tls.key]",
        "+prod/tls.key",
        "prod/rendered.yaml",
        "+base/Kustomization resources:\n- ../prod\nconfigMapGenerator:\n- envs:\n  - .env",
        "+base/.env",
    ];
    assert_reads(Kind::Apply, json!({"resources": ["plain", "prod/"]}), &files);
}

#[test]
fn ansible_reads_variables_roles_and_what_its_settings_and_plays_name() {
    let files = [
        "+ansible.cfg [defaults]\nroles_path = galaxy:/etc/roles\nlog_path = ansible.log\n\
         inventory = prod/hosts\nvault_password_file = .vault",
        "+.vault",
        "+galaxy/web/tasks/main.yml",
        "+prod/hosts",
        "+prod/host_vars/db.yml",
        "+plays/site.yml - import_playbook: ../db/db.yml\n- name: write report.txt\n  vars_files:\n\
         - 'secret-{{ env }}.yml'\n  copy:\n    src: dist\n    dest: report.txt",
        "+plays/secret-prod.yml",
        "+plays/dist/index.html",
        "+plays/group_vars/all/vault.yml",
        "+plays/filter_plugins/own.py",
        "+db/db.yml",
        "+db/roles/db/defaults/main.yml",
        "db/roles/db/.tox/log",
        "plays/filter_plugins/__pycache__/own.pyc",
        "plays/report.txt",
        "ansible.log",
    ];
    assert_reads(Kind::Ansible, json!({"playbook": "plays/site.yml"}), &files);
}

#[test]
fn a_script_reads_what_it_names_and_does_not_write_first() {
    let script = ". ./.env; rm -f *.log; date >stamp; cat stamp\nls *\n./up.sh";
    let files = [
        "+w/.env",
        "+w/up.sh cd infra && tofu apply",
        "+w/infra/terraform.tfstate",
        "w/debug.log",
        "w/stamp",
    ];
    assert_reads(Kind::Exec, json!({"workdir": "w", "script": script}), &files);
}
