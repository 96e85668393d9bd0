//! The files that come with the operator.

use std::fs;

use windlass_tests::{Process, Sandbox, binary, tool};

use crate::deploy::deployed;

#[test]
fn the_crds_are_those_that_the_program_prints() {
    let sandbox = Sandbox::new();
    let printed =
        Process::spawn(&sandbox, sandbox.command(binary("windlass-operator")).arg("--crds"))
            .finish()
            .succeeds();
    let is_current =
        printed.stdout == fs::read_to_string(deployed("kubernetes/operator/crds.json")).unwrap();
    assert!(is_current, "run `windlass-operator --crds > deploy/kubernetes/operator/crds.json`");
}

/// Argo CD itself is not run: the script gets `obj`, and gives its verdict, as it does there.
#[test]
fn argo_cds_check_is_healthy_only_for_a_current_ready() {
    let Some(lua) = tool("lua", "Argo CD's health check") else { return };
    let text = fs::read_to_string(deployed("kubernetes/operator/argocd-health.yaml")).unwrap();
    let script = text.lines().filter(|it| it.starts_with("    ")).collect::<Vec<_>>().join("\n");
    let sandbox = Sandbox::new();
    for (observed, status, reason, more, health) in [
        (2, "True", "AppliedSucceed", "", "Healthy"),
        (1, "True", "AppliedSucceed", "", "Progressing"),
        (2, "Unknown", "Unavailable", "", "Progressing"),
        (2, "Unknown", "Suspended", "", "Suspended"),
        (2, "Unknown", "Progressing", "approvals = {{}}", "Suspended"),
        (2, "False", "InvalidSpec", "", "Degraded"),
        (2, "False", "Deleting", "", "Progressing"),
    ] {
        let ready = format!("{{type = 'Ready', status = '{status}', reason = '{reason}'}}");
        let program = format!(
            "obj = {{metadata = {{generation = 2}}, status = {{observedGeneration = {observed}, conditions = {{{ready}}}, {more}}}}}
             print((function() {script} end)().status)"
        );
        let verdict = Process::spawn(&sandbox, sandbox.command(&lua).args(["-e", &program]))
            .finish()
            .succeeds();
        assert_eq!(verdict.lines(), [health], "{status} {reason}");
    }
}
