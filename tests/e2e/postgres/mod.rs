//! Schedulers on PostgreSQL: `docs/postgresql.md`.

mod failover;
mod hangs;
mod keys;
mod moving;
mod starting;

use serde_json::json;
use windlass_tests::{Cli, Sandbox, resource};

const SUITE: &str = "PostgreSQL";

/// Applies `app`, which has a Secret, a source and a log. Each run records `hello hunter22`.
fn apply_app(sandbox: &Sandbox, cli: &Cli) {
    cli.apply("{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {key: hunter22}}");
    sandbox.write("site/page", "hello");
    let task = json!({"name": "work", "kind": "Exec", "spec": {
        "script": r#"echo logged; record "$(cat page)" "$KEY""#,
        "env": {"KEY": "{{ secrets.db.key }}"},
    }});
    let spec = json!({"source": {"path": "site"}, "tasks": [task]});
    cli.apply_and_wait(&resource("app", &spec.to_string())).succeeds();
    cli.run("logs app work -f").says("logged");
    assert_eq!(sandbox.trace().take(), ["hello hunter22"]);
}

/// Checks that all of `app` is still there. Its runner must be one that has not cached the source.
fn assert_app_is_whole(sandbox: &Sandbox, cli: &Cli) {
    cli.run("logs app work").says("logged");
    cli.run("retry app --from work --wait").succeeds();
    cli.run("logs app work -f").says("logged");
    assert_eq!(sandbox.trace().take(), ["hello hunter22"]);
}
