//! Evaluating templates where they cannot take the caller with them.
//!
//! The engine counts its steps, but one step can compare lists that share their items 2^45 times,
//! or print a value that holds itself. So a program installs an [`Evaluator`] that runs [`evaluate`]
//! under the system's limits. Only templates that do no more than look values up are spared that.

use std::sync::OnceLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Fields, GoDialect, ObjectCondition, TemplateFile, Templates};
use crate::{Engine, Kind};

/// Has [`evaluate`] answer a request within its allowance, or says why it did not.
pub type Evaluator = fn(request: &str, allowance: Allowance) -> Result<String, String>;

/// What one evaluation may take.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    /// Of the processor.
    pub time: Duration,
    /// If all other decisions wait for it, the namespace whose time it uses.
    pub namespace: Option<&'a str>,
}

static EVALUATOR: OnceLock<Evaluator> = OnceLock::new();

/// Sets the process's evaluator. Without one, templates are evaluated in place.
pub fn isolate_templates(evaluator: Evaluator) {
    EVALUATOR.get_or_init(|| evaluator);
}

/// What is to be done with a context.
#[derive(Serialize, Deserialize)]
pub(super) enum Job {
    Spec { kind: Kind, spec: Value, fields: Fields },
    When { expression: String },
    Condition { condition: ObjectCondition, object: Value },
    File { name: String, text: String, engine: Option<Engine> },
    Manifests { name: String, text: String },
    GoText { name: String, text: String, dialect: GoDialect },
}

/// The answer of the evaluator to a job, or `None` if this process has none.
pub(super) fn delegate<T: DeserializeOwned>(
    job: impl FnOnce() -> Job,
    context: &Value,
) -> Option<Result<T, String>> {
    let evaluator = EVALUATOR.get()?;
    let job = job();
    let request = json!([job, context]).to_string();
    // The scheduler waits for a spec. A runner renders a file on a thread of its own.
    let seconds = if matches!(job, Job::File { .. } | Job::Manifests { .. } | Job::GoText { .. }) {
        20
    } else {
        1
    };
    let time = Duration::from_secs(seconds + (request.len() >> 20) as u64);
    let holds_up_others = matches!(job, Job::Spec { .. } | Job::When { .. });
    let namespace =
        holds_up_others.then(|| context["resource"]["namespace"].as_str().unwrap_or_default());
    let answer = evaluator(&request, Allowance { time, namespace });
    Some(answer.and_then(|it| serde_json::from_str(&it).map_err(|_| TOO_DEEP.into())))
}

const TOO_DEEP: &str = "the template's values are nested too deeply";

/// Answers what an [`Evaluator`] was asked, in one line.
pub fn evaluate(request: &str) -> String {
    let Ok((job, context)) = serde_json::from_str::<(Job, Value)>(request) else {
        return String::new();
    };
    let answer = match job {
        Job::Spec { kind, spec, fields } => Templates::compile(kind, &spec, "", None)
            .map(|templates| json!(templates.render(&spec, &context, fields))),
        Job::When { expression } => {
            Templates::compile(Kind::Dummy, &json!({}), "", Some(&expression))
                .map(|templates| json!(templates.enabled(&context)))
        }
        Job::Condition { condition, object } => Ok(json!(condition.holds(&object, &context))),
        Job::File { name, text, engine } => {
            Ok(json!(TemplateFile { name: &name, text: &text }.render(engine, &context)))
        }
        Job::GoText { name, text, dialect } => {
            Ok(json!(TemplateFile { name: &name, text: &text }.render_go(dialect, &context)))
        }
        Job::Manifests { name, text } => {
            Ok(json!(TemplateFile { name: &name, text: &text }.render_manifests(&context)))
        }
    };
    // The caller has compiled the same text.
    answer.unwrap_or_default().to_string()
}
