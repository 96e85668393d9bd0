//! Every example has a test that runs it.

use std::{collections::BTreeSet, fs};

use windlass_tests::{Sandbox, repository};

/// Each entry of `examples/`, and the file of the test that runs it. A manifest's source is the
/// folder of the same name.
const TESTS: [(&str, &str); 11] = [
    ("approval.yaml", "examples.rs"),
    ("cluster-upgrade.yaml", "ansible/mod.rs"),
    ("company", "gitops/company.rs"),
    ("dependencies.yaml", "examples.rs"),
    ("fleet.yaml", "examples.rs"),
    ("kubernetes", "kubernetes/example.rs"),
    ("managed-server.yaml", "lifecycle/managed.rs"),
    ("python-client", "manual/recipes.rs"),
    ("quickstart.yaml", "quickstart.rs"),
    ("stack", "gitops/applying.rs"),
    ("terraform", "terraform/modules.rs"),
];

#[test]
fn every_example_is_valid_and_has_a_test_that_runs_it() {
    let folder = repository().join("examples");
    let entries = fs::read_dir(&folder).unwrap();
    let found: BTreeSet<String> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .filter(|name| !name.starts_with('.') && !folder.join(format!("{name}.yaml")).exists())
        .collect();
    assert_eq!(found, TESTS.map(|(example, _)| example.to_owned()).into());

    let cli = Sandbox::new().cli();
    for (example, test) in TESTS {
        cli.run_with("validate -f", &[folder.join(example).to_str().unwrap()]).succeeds();
        let source = fs::read_to_string(repository().join("tests/e2e").join(test)).unwrap();
        let uses = [format!("examples/{example}"), format!("\"{example}\"")];
        assert!(uses.iter().any(|it| source.contains(it)), "{test} does not run {example}");
    }
}
