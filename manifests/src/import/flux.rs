//! The `${NAME}` that a Flux Kustomization replaces before an object reaches its cluster.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use windlass_spec::{
    Labels, Position, Problem,
    tree::{Content, Entry, Node},
};

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// Terraform's `${var.x}` and the controller's `${{ .x }}` do not match. `$$` stands for one `$`.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$\{|\$\{([A-Za-z_]\w*)(?:(:?[-=])[^}]*|([:/#%^,])[^}]*)?\}")
        .expect("the pattern is valid")
});

/// The object with each variable replaced, and a problem for each that has no value. `None` if it
/// names none, or if Flux would leave it as it is.
pub fn substitute(file: &str, root: &Node, values: &Labels) -> Option<(Node, Vec<Problem>)> {
    let metadata = |key| Some(&root.field("metadata")?.value.field(key)?.value);
    let is_off =
        |key| metadata(key).and_then(|it| it.field(SWITCH)?.value.text()) == Some("disabled");
    let is_exported = metadata("uid").or(metadata("resourceVersion")).is_some();
    if is_exported || is_off("annotations") || is_off("labels") {
        return None;
    }
    let mut pass = Pass { file, values, has_found: false, problems: Vec::new() };
    let root = pass.node(root);
    pass.has_found.then_some((root, pass.problems))
}

struct Pass<'a> {
    file: &'a str,
    values: &'a Labels,
    has_found: bool,
    problems: Vec<Problem>,
}

impl Pass<'_> {
    fn node(&mut self, node: &Node) -> Node {
        let content = match &node.content {
            Content::Scalar { text, plain } => {
                let text = VARIABLE.replace_all(text, |found: &Captures| self.value(found, node));
                Content::Scalar { text: text.as_ref().into(), plain: *plain }
            }
            Content::List(items) => Content::List(items.iter().map(|it| self.node(it)).collect()),
            Content::Map(entries) => {
                Content::Map(entries.iter().map(|it| self.entry(it)).collect())
            }
        };
        Node { content, ..node.clone() }
    }

    /// The controller has no checks that run a command, so a variable in one is its shell's.
    fn entry(&mut self, entry: &Entry) -> Entry {
        let is_command = matches!(&*entry.key, "exec" | "command");
        Entry {
            value: if is_command { entry.value.clone() } else { self.node(&entry.value) },
            ..entry.clone()
        }
    }

    fn value(&mut self, found: &Captures, at: &Node) -> String {
        let Some(name) = found.get(1).map(|it| it.as_str()) else { return "${".into() };
        self.has_found = true;
        let message = match (self.values.get(name), found.get(3)) {
            (Some(value), None) => return value.clone(),
            (_, Some(_)) => {
                format!("Flux would compute something from `{name}` here: write the result out")
            }
            (None, None) => format!(
                "Flux would replace `${{{name}}}` here: give --param {name}=VALUE, or if it is meant as text, \
                 annotate the object with `{SWITCH}: disabled`"
            ),
        };
        let position =
            Position { file: self.file.into(), line: at.spot.line, column: at.spot.column };
        self.problems.push(Problem { position: Some(position), field: String::new(), message });
        found[0].into()
    }
}
