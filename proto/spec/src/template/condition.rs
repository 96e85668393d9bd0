//! An expression over a live Kubernetes object.

use std::sync::LazyLock;

use minijinja::value::Rest;
use minijinja::{Environment, ErrorKind, State, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::isolation::{Job, delegate};
use super::jinja::{ENGINE, Scope, Template, explain, to_json};
use super::{comparison, is_true};

/// An object's status fills in over time, so here a missing field is no error.
static LENIENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut engine = ENGINE.clone();
    engine.set_undefined_behavior(UndefinedBehavior::Chainable);
    // Otherwise two counts that are both missing would be equal.
    engine.add_function(
        comparison::FUNCTION,
        |state: &mut State, chain: Rest<minijinja::Value>| {
            if chain.iter().any(minijinja::Value::is_undefined) {
                return Ok(false);
            }
            comparison::compare(state, chain)
        },
    );
    engine.add_function("condition", |state: &mut State, name: &str| {
        let conditions = || state.lookup("status")?.get_attr("conditions").ok()?.try_iter().ok();
        let named = |entry: &minijinja::Value| {
            entry.get_attr("type").is_ok_and(|found| found.as_str() == Some(name))
        };
        conditions().and_then(|mut entries| entries.find(named)).unwrap_or_default()
    });
    engine
});

/// A Jinja expression, such as `status.phase == "Done"`, that is known to be sound.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ObjectCondition {
    /// With its comparisons turned into calls.
    expression: String,
}

impl ObjectCondition {
    /// Takes the expression without braces.
    pub fn compile(expression: &str) -> Result<Self, String> {
        let source = format!("{{{{ {expression} }}}}");
        if !Template::compile(&source)?.is_whole() {
            return Err("expected one expression, such as `status.phase == \"Done\"`".into());
        }
        let twin = comparison::twin(&source, ENGINE.syntax());
        let inner = twin.as_deref().and_then(|twin| twin.strip_prefix("{{")?.strip_suffix("}}"));
        Ok(Self { expression: inner.unwrap_or(expression).to_owned() })
    }

    /// The names are the keys of `context` and of `object`, and `object` itself. A comparison with
    /// a missing field is false.
    pub fn holds(&self, object: &Value, context: &Value) -> Result<bool, String> {
        let job = || Job::Condition { condition: self.clone(), object: object.clone() };
        if let Some(answer) = delegate(job, context) {
            return answer?;
        }
        let mut names = context.as_object().cloned().unwrap_or_default();
        names.extend(object.as_object().cloned().unwrap_or_default());
        names.insert("object".into(), object.clone());
        let expression = LENIENT.compile_expression(&self.expression).map_err(explain)?;
        match expression.eval(Scope::new(&names.into()).0) {
            Ok(value) if value.is_undefined() => Ok(false),
            Ok(value) => Ok(to_json(&value).map_or(value.is_true(), |value| is_true(&value))),
            // Filters and arithmetic name the type that they cannot take.
            Err(error)
                if error.kind() == ErrorKind::UndefinedError
                    || error.detail().is_some_and(|detail| detail.contains("undefined")) =>
            {
                Ok(false)
            }
            Err(error) => Err(explain(error)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn holds(expression: &str) -> Result<bool, String> {
        let object = json!({
            "spec": {"replicas": 3},
            "status": {"phase": "Done", "ready": 3, "history": [{"state": "Completed"}],
                       "conditions": [{"type": "Failing", "status": "False"}]},
        });
        ObjectCondition::compile(expression)?.holds(&object, &json!({"params": {"phase": "Done"}}))
    }

    #[test]
    fn a_condition_reads_the_object_and_the_context() {
        for expression in [
            "status.phase == params.phase",
            "object.status.ready >= spec.replicas",
            "status.history[0].state in ['Completed']",
            "condition('Failing').status == 'False'",
            "status.history | selectattr('state', 'eq', 'Completed') | list | length > 0",
        ] {
            assert_eq!(holds(expression), Ok(true), "{expression}");
        }
        assert_eq!(holds("condition('Failing').status"), Ok(false));
    }

    #[test]
    fn nothing_holds_of_a_missing_field() {
        for expression in [
            "status.a.b",
            "status.a == status.b",
            "status.a != 'Failed'",
            "status.a < 1",
            "status.a + 1 > 0",
            "status.a | length > 0",
            "status.history[4].state == 'Completed'",
            "condition('Ready').status == 'True'",
        ] {
            assert_eq!(holds(expression), Ok(false), "{expression}");
        }
        assert_eq!(holds("status.a == 1 or status.ready == 3"), Ok(true));
        // Kubernetes leaves an empty list out.
        assert_eq!(holds("status.a | length == 0"), Ok(true));
        assert_eq!(holds("status.a | default(0) < 1"), Ok(true));
    }

    #[test]
    fn a_mistake_is_an_error_and_not_a_long_wait() {
        assert!(holds("status.ready == '3'").unwrap_err().contains("compared with a number"));
        assert!(holds("status.phase ==").unwrap_err().contains("not a valid template"));
        assert!(holds("status | shout").unwrap_err().contains("unknown filter"));
    }
}
