//! A package's tasks, in either of KUDO's forms.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use windlass_spec::{API_VERSION, JsonMap};

use super::package::Package;
use super::parameters::Parameters;
use super::templates::Templates;
use crate::import::{Field, literal, notes::did_you_mean, print};

const KINDS: [&str; 6] = ["Apply", "Delete", "Toggle", "Pipe", "Dummy", "KudoOperator"];

pub(super) struct Tasks<'a> {
    tasks: Vec<Task>,
    /// For a task that a step deletes, the name of the task that does so.
    deleters: BTreeMap<String, String>,
    templates: Templates<'a>,
}

struct Task {
    name: String,
    /// `None` once it has been refused.
    kind: Option<&'static str>,
    resources: Vec<String>,
    /// The fields that only its kind has.
    spec: Value,
}

impl<'a> Tasks<'a> {
    /// `child` finds the package that the `spec` of a `KudoOperator` task names.
    pub(super) fn read(
        field: &Field,
        parameters: &Parameters,
        templates: Templates<'a>,
        child: &dyn Fn(&Field) -> Option<&'a Package>,
    ) -> Self {
        let mut tasks = Self { tasks: Vec::new(), deleters: BTreeMap::new(), templates };
        if field.is_map() {
            for (name, entry) in field.entries() {
                if entry.get("resources").items().is_empty() {
                    // This form had no Dummy, and a task with no templates served as one.
                    let (kind, spec) = (Some("Dummy"), json!({}));
                    tasks.tasks.push(Task { name, kind, resources: Vec::new(), spec });
                } else {
                    tasks.add(name, Some("Apply"), &entry, parameters);
                }
            }
            return tasks;
        }
        for entry in field.items() {
            let name = entry.get("name").required().text().unwrap_or_default();
            if tasks.find(&name).is_some() {
                entry.get("name").refuse(format!("duplicate task `{name}`"));
            }
            let spec = entry.get("spec");
            match entry.get("kind").required().choice(&KINDS) {
                Some("KudoOperator") => tasks.add_child(name, &spec, child(&spec)),
                kind => tasks.add(name, kind, &spec, parameters),
            }
        }
        tasks
    }

    /// A task that applies the other package's Resource, from a file that is written for it.
    fn add_child(&mut self, name: String, spec: &Field, package: Option<&Package>) {
        let path = format!("children/{}.yaml", self.tasks.len());
        let own_name = spec.get("instanceName").filled().map(|it| literal(it.into()));
        if let Some(package) = package {
            let instance = own_name
                .unwrap_or_else(|| format!("{{{{ resource.name }}}}-{}", package.name).into());
            let (metadata, spec) =
                (json!({"name": instance}), json!({"blueprint": literal(package.reference())}));
            let child = json!({"apiVersion": API_VERSION, "kind": "Resource", "metadata": metadata, "spec": spec});
            self.templates.add_own(path.clone(), print::document(&child).unwrap_or_default());
        }
        let file = spec.get("parameterFile");
        let spec = json!({"path": path, "paramsFile": file.filled().and_then(|_| self.templates.add(&file))});
        self.tasks.push(Task { name, kind: Some("Manifests"), resources: Vec::new(), spec });
    }

    fn add(
        &mut self,
        name: String,
        kind: Option<&'static str>,
        spec: &Field,
        parameters: &Parameters,
    ) {
        let listed = spec.get("resources");
        let mut resources = Vec::new();
        if matches!(kind, Some("Apply" | "Delete" | "Toggle")) {
            let items = listed.items();
            if items.is_empty() {
                listed.refuse("name at least one template");
            }
            resources.extend(items.iter().filter_map(|item| self.templates.add(item)));
        } else if kind.is_some() {
            listed.leave_out("this kind of task applies no templates");
        }
        let spec = match kind {
            // KUDO never prunes, and a name may be made of the plan's.
            Some("Apply") => json!({"prune": false}),
            Some("Delete") => json!({}),
            Some("Toggle") => json!({"prune": false, "parameter": toggle(spec, parameters)}),
            Some("Pipe") => {
                let files: Vec<_> = spec.get("pipe").required().items().iter().map(piped).collect();
                json!({"pod": self.templates.add(&spec.get("pod")), "pipe": files})
            }
            Some(_) => dummy(spec),
            None => {
                spec.ignore();
                Value::Null
            }
        };
        self.tasks.push(Task { name, kind, resources, spec });
    }

    /// The name of the task that a step's entry stands for. `delete` is the older form's way to
    /// remove a task's objects.
    pub(super) fn named(&mut self, entry: &Field, delete: bool) -> Option<String> {
        let name = entry.required().text()?;
        let Some(task) = self.find(&name) else {
            let names = self.tasks.iter().map(|task| &task.name);
            let advice = did_you_mean(&name, names).unwrap_or_default();
            entry.refuse(format!("unknown task `{name}`{advice}"));
            return None;
        };
        match task.kind {
            Some("Apply") if delete => {}
            Some(kind @ ("Toggle" | "Pipe" | "Manifests")) if delete => {
                entry.refuse(format!("a step with `delete: true` cannot run a {kind} task"));
                return None;
            }
            _ => return Some(name),
        }
        if !self.deleters.contains_key(&name) {
            let resources = task.resources.clone();
            let mut deleter = format!("delete-{name}");
            while self.find(&deleter).is_some() {
                deleter += "-objects";
            }
            self.deleters.insert(name.clone(), deleter.clone());
            self.tasks.push(Task {
                name: deleter,
                kind: Some("Delete"),
                resources,
                spec: json!({}),
            });
        }
        self.deleters.get(&name).cloned()
    }

    fn find(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.name == name)
    }

    /// The native tasks, whose templates all get `vars`, and the files that they name.
    pub(super) fn finish(self, vars: &JsonMap) -> (Vec<Value>, BTreeMap<String, String>) {
        let applied = |task: &Task, kinds: &[&str]| -> Vec<String> {
            let paths = task.resources.iter().filter(|_| task.kind != Some("Delete"));
            paths.filter(|path| self.templates.may_hold(path, kinds)).cloned().collect()
        };
        let configuration: BTreeSet<_> =
            self.tasks.iter().flat_map(|task| applied(task, &["ConfigMap", "Secret"])).collect();
        let native = |task: &Task| {
            let mut spec = literal(task.spec.clone());
            if let (Value::Object(spec), false) = (&mut spec, task.kind == Some("Dummy")) {
                let mut vars = vars.clone();
                let has_pods =
                    !applied(task, &["Deployment", "StatefulSet", "DaemonSet"]).is_empty();
                if has_pods && !configuration.is_empty() {
                    vars.insert("Configuration".into(), json!(configuration));
                }
                if !task.resources.is_empty() {
                    spec.insert("resources".into(), literal(json!(task.resources)));
                }
                if task.kind == Some("Manifests") {
                    spec.insert("engine".into(), "jinja".into());
                } else {
                    spec.insert("engine".into(), "go".into());
                    spec.insert("namespace".into(), "{{ resource.namespace }}".into());
                }
                spec.insert("vars".into(), literal(vars.into()));
            }
            json!({"name": task.name, "kind": task.kind, "spec": spec})
        };
        let tasks = self.tasks.iter().map(native).collect();
        (tasks, self.templates.finish())
    }
}

fn toggle(spec: &Field, parameters: &Parameters) -> Option<String> {
    let field = spec.get("parameter");
    let name = field.required().text()?;
    if !parameters.has(&name) {
        field.refuse(format!("params.yaml declares no parameter `{name}`"));
    }
    Some(name)
}

fn piped(entry: &Field) -> Value {
    let mut piped = json!({
        "kind": entry.get("kind").required().choice(&["Secret", "ConfigMap"]),
        "key": entry.get("key").required().text(),
    });
    match (entry.get("file").filled(), entry.get("envFile").filled()) {
        (Some(file), None) => piped["file"] = file.into(),
        (None, Some(file)) => piped["envFile"] = file.into(),
        _ => entry.refuse("give either `file` or `envFile`"),
    }
    piped
}

/// KUDO's `done` is false unless it is given.
fn dummy(spec: &Field) -> Value {
    let [want_err, fatal, done] = ["wantErr", "fatal", "done"].map(|key| spec.get(key).is_true());
    json!({"wantErr": want_err, "fatal": fatal, "done": done})
}
