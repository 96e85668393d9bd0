//! tofu-controller's `healthChecks`.

use serde_json::{Value, json};

use super::inputs::renaming;
use crate::import::{
    Field,
    placeholders::{self, GO},
    term::{Term, member},
};

/// Fields that mean the same in a manifest, whose parser checks them.
const FIELDS: [&str; 21] = [
    "type",
    "kind",
    "url",
    "address",
    "headers",
    "ca",
    "expectStatus",
    "expectBody",
    "followRedirects",
    "exec",
    "command",
    "env",
    "service",
    "tls",
    "timeout",
    "probeTimeout",
    "interval",
    "successThreshold",
    "failureThreshold",
    "continuous",
    "runnerSelector",
];

pub fn convert(spec: &Field) -> Vec<Value> {
    // A check reads the Secret of outputs, where they may have other names.
    let written = spec.get("writeOutputsToSecret").get("outputs").texts();
    let renamed: Vec<_> = written.iter().map(|entry| renaming(entry)).collect();
    let check = |check: &Field| {
        let mut converted = json!({"name": check.get("name").required().text()});
        for key in FIELDS {
            converted[key] = template(&check.get(key), matches!(key, "url" | "address"), &renamed);
        }
        // The controller's `timeout` bounds one try, so a try may still take that long.
        if converted["probeTimeout"].is_null() {
            converted["probeTimeout"] = converted["timeout"].clone();
        }
        // Its client follows redirects. A check that names a status is none of its own.
        if converted["url"].is_string()
            && converted["followRedirects"].is_null()
            && converted["expectStatus"].is_null()
        {
            converted["followRedirects"] = true.into();
        }
        converted
    };
    spec.get("healthChecks").items().iter().map(check).collect()
}

/// Early versions wrote `{{.x}}` in a target. In a command that is text, as for `docker inspect`.
fn template(field: &Field, is_target: bool, renamed: &[(&str, &str)]) -> Value {
    let meaning = |delimiters: placeholders::Delimiters, inside: &str| {
        let dotted = inside.strip_prefix('.').filter(|_| delimiters == GO || is_target);
        let named = inside.strip_prefix("output.").or(inside.strip_prefix("outputs."));
        let Some(path) = dotted.or(named).and_then(placeholders::path) else {
            if delimiters == GO {
                field.refuse("cannot be carried over: only `${{ .OUTPUT }}` is converted");
            }
            return None;
        };
        let (name, deeper) = path.split_first()?;
        let original = renamed.iter().find(|(_, alias)| dotted.is_some() && alias == name);
        let output = member("outputs", original.map_or(name, |(original, _)| original));
        Some(deeper.iter().fold(output, |parent, key| member(&parent, key)))
    };
    let kinds = [GO, ("${", "}"), ("{{", "}}")];
    Term::with(field.value(), &mut |text| placeholders::split(&text, &kinds, meaning)).template
}
