//! Other tools' files, converted and run.

mod curator;
mod databricks;
mod exported;
mod hub;
mod instances;
mod kudo;
mod moving;
mod reading;
mod terraform;

use windlass_tests::{Cli, Sandbox, repository};

/// The text of one of `files/`.
fn sample(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/e2e/import/files").join(name)).unwrap()
}

/// `text`, with the first `old` replaced. It must be there.
#[track_caller]
fn edited(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "no `{old}` in:\n{text}");
    text.replacen(old, new, 1)
}

/// Asserts that what `import` prints for `arguments` is what an apply of them has stored.
#[track_caller]
fn assert_prints_what_is_stored(cli: &Cli, sandbox: &Sandbox, arguments: &str) {
    sandbox.write("printed.yaml", cli.run(&format!("import {arguments}")).succeeds().stdout);
    cli.run("diff -f printed.yaml").succeeds().never_says("warning");
}
