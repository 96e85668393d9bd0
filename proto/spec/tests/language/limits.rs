use windlass_spec::limits::*;

use super::*;

fn dummies(count: usize) -> String {
    let tasks: String =
        (0..count).map(|index| format!("  - {{name: t{index}, kind: Dummy}}\n")).collect();
    format!("{HEAD}spec:\n  tasks:\n{tasks}")
}

#[test]
fn an_alias_bomb_is_refused_by_name() {
    let levels: String = (1..12)
        .map(|n| format!("    a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    refused(
        format!("{HEAD}spec:\n  params:\n    a0: &a0 []\n{levels}"),
        "aliases expand the document",
    );
    refused(manifest("params: &a {x: *a}"), "inside the value that it names");
}

#[test]
fn depth_is_limited_through_aliases_too() {
    let nest =
        |depth: usize, inner: &str| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(read(manifest(&format!("params: {{a: {}}}", nest(DOCUMENT_DEPTH - 3, "")))).is_ok());
    for depth in [DOCUMENT_DEPTH - 2, 100_000] {
        refused(manifest(&format!("params: {{a: {}}}", nest(depth, ""))), "limit of 30 levels");
    }
    refused(
        manifest(&format!("params: {{a: &a {}, b: {}}}", nest(20, ""), nest(20, "*a"))),
        "limit of 30 levels",
    );
}

#[test]
fn sizes_are_limited_for_a_document_and_for_an_apply() {
    refused(manifest(&format!("params: {{a: {}}}", "x".repeat(DOCUMENT_BYTES))), "limit of 4 MiB");
    refused(vec![b'#'; APPLY_BYTES + 1], "limit of 64 MiB");
}

#[test]
fn documents_are_limited() {
    let many = |count| {
        (0..count).map(|n| HEAD.replace("shop", &format!("r{n}")) + "---\n").collect::<String>()
    };
    assert_eq!(read(many(APPLY_DOCUMENTS)).unwrap().len(), APPLY_DOCUMENTS);
    refused(many(APPLY_DOCUMENTS + 1), "limit of 10000 documents");
}

#[test]
fn tasks_and_their_uses_are_limited() {
    assert_eq!(resource(&dummies(TASKS)).spec.tasks.len(), TASKS);
    refused(dummies(TASKS + 1), "limit of 10000 tasks a resource");
    let steps: String =
        (0..=TASKS).map(|n| format!("      - {{name: s{n}, tasks: [t0]}}\n")).collect();
    refused(
        dummies(1) + "  plans:\n   deploy:\n    phases:\n    - name: p\n      steps:\n" + &steps,
        "limit of 10000 tasks a plan",
    );
}

#[test]
fn a_flood_of_problems_is_cut_and_says_so() {
    let problems = refused(dummies(1000).replace("Dummy", "Dumy"), "only the first 200 problems");
    assert_eq!(problems.lines().count(), PROBLEMS + 1);
}

#[test]
fn no_template_overflows_the_stack() {
    let message = |text: String| {
        manifest(&format!("tasks: [{{name: a, kind: Approval, spec: {{message: '{text}'}}}}]"))
    };
    let long = |part: &str| part.repeat(5000);
    for text in [
        format!("{{{{ 1{} }}}}", long("+run.id")),
        format!("{{{{ run{} }}}}", long(".a")),
        format!("{{{{ {}1 }}}}", long("not ")),
        format!("{{{{ {}1{} }}}}", long("("), long(")")),
        format!("{{{{ {}1{} }}}}", "(".repeat(199), ")".repeat(199)),
        format!("{}{}", long("{% if run %}"), long("{% endif %}")),
        format!("{{% if run %}}{}{{% endif %}}", long("{% elif run %}")),
    ] {
        refused(message(text), "spec.tasks[0].spec.message");
    }
    let depth = TEMPLATE_DEPTH;
    for text in [
        format!("{{{{ run.id{} }}}}", "|trim".repeat(EXPRESSION_OPERATORS - 2)),
        format!("{{{{ {}{}run{} }}}}", "(".repeat(depth), "not ".repeat(60), ")".repeat(depth)),
        format!(
            "{}{{{{ {}run }}}}{}",
            "{% if run %}".repeat(depth),
            "not ".repeat(90),
            "{% endif %}".repeat(depth)
        ),
        "{% set a = 1 %}{% if a %}{% endif %}".repeat(100),
    ] {
        read(message(text)).unwrap();
    }
}
