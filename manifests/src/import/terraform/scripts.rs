//! terraform-operator's `taskOptions`: the scripts around Terraform, and every task's environment.

use serde_json::{Value, json};

use super::{NO_POD, inputs::Inputs, source::Located};
use crate::import::{
    Field, literal,
    term::{Layers, Term},
};

/// Stages that the operator always runs, and that one `Terraform` task stands for.
const BUILT_IN: [&str; 4] = ["setup", "init", "plan", "apply"];
/// Stages that run a script, in order, with the section of a plan that each falls in. A retry mark
/// skips `preinit`, as it does a plan's `setup`.
const SCRIPTED: [(&str, &str); 6] = [
    ("preinit", "setup"),
    ("postinit", "prehook"),
    ("preplan", "prehook"),
    ("postplan", "prehook"),
    ("preapply", "prehook"),
    ("postapply", "posthook"),
];
const DELETE: &str = "-delete";
const EVERY: &str = "*";

/// The operator's variables that a script still gets as facts of its resource.
const FACTS: [(&str, &str); 3] = [
    ("TFO_RESOURCE", "resource.name"),
    ("TFO_NAMESPACE", "resource.namespace"),
    ("TFO_GENERATION", "resource.generation"),
];

pub struct Stages<'a> {
    inputs: &'a Inputs<'a>,
    /// Each entry of `taskOptions`, with the stages that it is for.
    options: Vec<(Vec<String>, Field)>,
    /// The environment of every stage.
    shared: Layers,
}

impl<'a> Stages<'a> {
    pub fn read(spec: &Field, inputs: &'a Inputs<'a>, shared: Layers) -> Self {
        let stages = BUILT_IN.into_iter().chain(SCRIPTED.map(|(stage, _)| stage));
        let known: Vec<_> =
            stages.flat_map(|it| [it.to_owned(), format!("{it}{DELETE}")]).collect();
        let stage = |field: &Field| {
            let name = field.required().text()?.to_ascii_lowercase();
            if name != EVERY && !known.contains(&name) {
                field.refuse(format!("expected `*`, or one of {}", known.join(", ")));
            }
            Some(name)
        };
        let option = |option: Field| {
            for key in ["resources", "labels", "annotations", "policyRules"] {
                option.get(key).leave_out(NO_POD);
            }
            for key in ["volumes", "volumeMounts"] {
                option.get(key).unsupported(format_args!("{NO_POD}; set the runner up instead"));
            }
            (option.get("for").required().items().iter().filter_map(stage).collect(), option)
        };
        let options = spec.get("taskOptions").items().into_iter().map(option).collect();
        Self { inputs, options, shared }
    }

    /// The `retry` and the `env` of the one task that stands for all the built-in stages.
    pub fn terraform(&self) -> (Value, Value) {
        let is_built_in = |stage: &str| BUILT_IN.contains(&stage.trim_end_matches(DELETE));
        let mut env = self.shared.clone();
        let mut chosen = Vec::new();
        for (stages, option) in &self.options {
            if !stages.iter().any(|stage| stage == EVERY || is_built_in(stage)) {
                continue;
            }
            option.get("script").unsupported("a script cannot replace setup, init, plan or apply");
            if stages.iter().all(|stage| stage.ends_with(DELETE)) {
                for key in ["env", "envFrom"] {
                    option.get(key).unsupported("a deletion has the environment of the last apply");
                }
            }
            chosen.push(option);
            self.inputs.env_from(option, &mut env);
        }
        // Kubernetes lets any `env` win over any `envFrom`.
        let mut seen: Vec<(String, Term)> = Vec::new();
        for (name, term, place) in chosen.iter().flat_map(|option| self.inputs.env(option)) {
            if seen.iter().any(|(other, value)| *other == name && *value != term) {
                place.unsupported(format!("init, plan and apply share one value of `{name}`"));
            }
            seen.push((name.clone(), term.clone()));
            env.set(name, term);
        }
        (retry(&chosen), env.into_term().template)
    }

    /// The sections of the plan that applies, or of the one that deletes.
    pub fn hooks(&self, deleting: bool, module: &Located) -> Value {
        let mut plan = json!({});
        for (stage, section) in SCRIPTED {
            let name = [stage, if deleting { DELETE } else { "" }].concat();
            let Some(mut task) = self.script(&name) else { continue };
            task["spec"]["workdir"] = module.path();
            // The operator's stages share a volume, so what a script writes reaches Terraform.
            if section != "posthook" {
                task["artifacts"] = json!([module.path.as_deref().unwrap_or(".")]);
            }
            match plan[section].as_array_mut() {
                Some(tasks) => tasks.push(task),
                None => plan[section] = json!([task]),
            }
        }
        plan
    }

    fn script(&self, stage: &str) -> Option<Value> {
        let named = |name: &str| {
            let name = name.to_owned();
            self.options.iter().filter(move |(stages, _)| stages.contains(&name)).map(|it| &it.1)
        };
        let own: Vec<_> = named(stage).collect();
        let chosen: Vec<_> = named(EVERY).chain(own.iter().copied()).collect();
        // The operator writes `script: {}` into every entry that has none.
        let mut scripts = own.iter().map(|it| it.get("script")).filter(|it| !it.is_empty());
        let mut env = self.shared.clone();
        chosen.iter().for_each(|option| self.inputs.env_from(option, &mut env));
        for (name, term, _) in chosen.iter().flat_map(|option| self.inputs.env(option)) {
            env.set(name, term);
        }
        let retry = retry(&chosen);
        let Some(script) = scripts.next() else {
            own.first()?.get("for").remark(format!("`{stage}` has no script, and is left out"));
            return None;
        };
        scripts.for_each(|again| again.refuse(format!("`{stage}` has a script already")));
        let text = self.text(&script)?;
        check_needs(stage, &text, &script);
        for name in words(&text).filter(|word| word.starts_with("TFO_")) {
            match operators_variable(name, stage) {
                Some(term) => drop(env.set(name.into(), term)),
                None => script.unsupported(format!(
                    "the script reads `{name}`, which only the operator sets"
                )),
            }
        }
        let mut spec = json!({"env": env.into_term().template});
        if text.starts_with("#!") {
            spec["script"] = text.into();
        } else if text.contains("{{") {
            // In a `script`, what looks like one of our own templates would be refused as a slip.
            spec["command"] = literal(json!(["bash", "-c", text]));
        } else {
            spec["script"] = format!("#!/usr/bin/env bash\n{text}").into();
        }
        Some(json!({"name": stage, "kind": "Exec", "retry": retry, "spec": spec}))
    }

    fn text(&self, script: &Field) -> Option<String> {
        script.get("source").unsupported("no script is downloaded; put it under `inline`");
        let selector = script.get("configMapSelector");
        if let Some(text) = script.get("inline").filled() {
            selector.leave_out("`inline` wins");
            return Some(text);
        }
        if !selector.is_given() {
            if !script.get("source").is_given() {
                script.refuse("give `inline` or `configMapSelector`");
            }
            return None;
        }
        let key = selector.get("key").required().text();
        let (files, key) = self.inputs.files(&selector).zip(key)?;
        let found = files.into_iter().find(|(name, _)| *name == key);
        if found.is_none() {
            selector.get("key").refuse(format!("the ConfigMap has no key `{key}`"));
        }
        found.map(|(_, text)| text)
    }
}

fn words(script: &str) -> impl Iterator<Item = &str> {
    script.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

fn operators_variable(name: &str, stage: &str) -> Option<Term> {
    Some(match name {
        "TFO_TASK" => Term::fixed(stage.into()),
        "TFO_MAIN_MODULE" => Term::fixed(".".into()),
        _ => Term::expression(FACTS.iter().find(|(known, _)| *known == name)?.1.into()),
    })
}

/// Tells of a script that needs what Terraform left on the operator's volume.
fn check_needs(stage: &str, text: &str, place: &Field) {
    if stage.starts_with("postplan") || stage.starts_with("preapply") {
        if words(text).any(|word| word == "tfplan") {
            place.unsupported("plan and apply are one task, so no script can read the plan");
        } else {
            place.remark(format!("`{stage}` runs before the plan, as plan and apply are one task"));
        }
    }
    let commands = text.lines().flat_map(|line| line.split(['|', ';', '&', '(', '`']));
    if commands.into_iter().any(|command| command.trim_start().starts_with("terraform ")) {
        place.remark("the script calls `terraform`, in a folder that `init` has not prepared");
    }
}

/// The operator tries nothing again, but for a pod's `restartPolicy`.
fn retry(options: &[&Field]) -> Value {
    let policies = options
        .iter()
        .filter_map(|option| option.get("restartPolicy").choice(&["Never", "OnFailure", "Always"]));
    let restarts = policies.filter(|policy| *policy != "Never").count() > 0;
    json!({"attempts": if restarts { 5 } else { 1 }})
}
