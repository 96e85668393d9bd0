//! What a managed object's task was last given, and what it is given when it is next acted on.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{context::Context, outputs::OutputTable};
use crate::model::{Digest, Generation, Output, Outputs, RunNumber, spells};

/// What a managed object's task was last given.
#[derive(Clone, PartialEq)]
pub(crate) struct Attempted {
    pub generation: Generation,
    /// The task's name in that generation.
    pub task: String,
    /// The plan that applies the spec with it; `None` if it has only been run by hand.
    pub plan: Option<String>,
    /// All but Secrets, which are read at each attempt.
    pub context: Context,
    /// The task that each of the context's `outputs` came from. Several may have one of that name.
    pub providers: BTreeMap<String, String>,
    pub archives: Vec<Digest>,
    pub checksum: Digest,
}

/// Which of the outputs that a task was given are taken as they are now.
#[derive(Clone, Copy)]
pub(crate) enum Refresh {
    /// A plan applies it, and has only just given them.
    Nothing,
    /// The sensitive ones. Any other may by now name the successor of what is to be removed.
    Credentials,
    All,
    /// All, and what the `cleanup` of this run has output goes before any other of that name.
    Deletion(RunNumber),
}

/// The outputs as they are now, and which of them to take.
#[derive(Clone, Copy)]
pub(crate) struct CurrentOutputs<'a> {
    pub table: &'a OutputTable,
    pub deps: &'a BTreeMap<String, Outputs>,
    pub refresh: Refresh,
}

impl Attempted {
    /// The context for an attempt of the task `reader`. An output that is gone stays as it was.
    pub fn context_now(&self, reader: &str, now: CurrentOutputs) -> Context {
        let CurrentOutputs { table, deps, refresh } = now;
        let mut context = self.context.clone();
        let is_taken = |output: &Output| match refresh {
            Refresh::Nothing => false,
            Refresh::Credentials => output.sensitive,
            Refresh::All | Refresh::Deletion(_) => true,
        };
        let current = |task: &str, key: &str| {
            let (_, outputs) = table.of_task(task).filter(|(name, _)| *name != reader)?;
            outputs.get(key).filter(is_taken)
        };
        let given = &self.context.values;
        for key in keys(&given["outputs"]) {
            let output = self.provider(key, table, refresh).and_then(|task| current(task, key));
            context.put(&["outputs"], output);
        }
        for task in keys(&given["tasks"]) {
            let outputs = keys(&given["tasks"][task]["outputs"]).filter_map(|it| current(task, it));
            context.put(&["tasks", task, "outputs"], outputs);
        }
        // Any other new output of a dependency is a change, which only a plan may carry out.
        let is_taken = |output: &Output| {
            is_taken(output) && (output.sensitive || matches!(refresh, Refresh::Deletion(_)))
        };
        for spelled in keys(&given["deps"]) {
            let near = || deps.iter().find(|(name, _)| spells(spelled, name)).map(|(_, it)| it);
            let known = deps.get(spelled).or_else(near);
            let outputs = keys(&given["deps"][spelled]["outputs"]).filter_map(|it| known?.get(it));
            context.put(&["deps", spelled, "outputs"], outputs.filter(is_taken));
        }
        context
    }

    fn provider<'a>(
        &'a self,
        key: &str,
        table: &'a OutputTable,
        refresh: Refresh,
    ) -> Option<&'a str> {
        let mut all = table.providers(key);
        match (all.next(), refresh, self.providers.get(key)) {
            (Some(((run, _), task)), Refresh::Deletion(own), _) if *run == own => Some(task),
            (_, _, Some(task)) => Some(task),
            // Format 1 does not say, so only a task that has no rival will do.
            (latest, _, None) => latest.filter(|_| all.next().is_none()).map(|(_, task)| &**task),
        }
    }
}

fn keys(value: &Value) -> impl Iterator<Item = &String> {
    value.as_object().into_iter().flat_map(|object| object.keys())
}

/// The task that each of a context's `outputs` comes from.
pub(crate) fn providers(context: &Context, table: &OutputTable) -> BTreeMap<String, String> {
    let provider = |key: &String| Some((key.clone(), table.providers(key).next()?.1.clone()));
    keys(&context.values["outputs"]).filter_map(provider).collect()
}
