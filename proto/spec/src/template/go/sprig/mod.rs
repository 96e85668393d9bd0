//! The Sprig functions, as in version 2.22, which KUDO has, with the additions of version 3 that
//! Helm made common.

mod ciphers;
mod collections;
mod dates;
mod encodings;
mod locations;
mod logic;
mod numbers;
mod prose;
mod strings;
mod versions;

use std::sync::{Arc, LazyLock};

pub(super) use encodings::sha256;
use gotmpl::{FuncMap, TemplateError, Value, ValueFunc};

use super::arguments::{Arguments, Outcome, check_result};
use crate::suggest::advice;

/// A name, the most arguments that it takes, and what it does.
type Function = (&'static str, usize, fn(&Arguments) -> Outcome);
const MANY: usize = usize::MAX;

/// Those that the engine has, and that are not replaced here.
const BUILT_IN: [&str; 16] = [
    "and", "or", "not", "eq", "ne", "lt", "le", "gt", "ge", "len", "index", "slice", "call",
    "html", "js", "urlquery",
];
/// Beginnings of the names of those that give another result each time.
const UNSTABLE: [&str; 10] =
    ["rand", "uuid", "now", "ago", "gen", "shuffle", "htpasswd", "bcrypt", "encryptAES", "getHost"];

/// Those that have a twin such as `mustFirst`, which differs only in how Go reports its errors.
const WITH_MUST: &str = "append chunk compact deepCopy first fromJson has initial last merge \
    mergeOverwrite prepend push regexFind regexFindAll regexMatch regexReplaceAll \
    regexReplaceAllLiteral regexSplit rest reverse toJson toPrettyJson toRawJson uniq without";

pub(super) static FUNCTIONS: LazyLock<FuncMap> = LazyLock::new(|| {
    let tables = [
        ciphers::FUNCTIONS,
        collections::FUNCTIONS,
        dates::FUNCTIONS,
        encodings::FUNCTIONS,
        locations::FUNCTIONS,
        logic::FUNCTIONS,
        numbers::FUNCTIONS,
        prose::FUNCTIONS,
        strings::FUNCTIONS,
        versions::FUNCTIONS,
    ];
    let entry = |&(name, most, body): &Function| {
        let function: ValueFunc = Arc::new(move |values: &[Value]| {
            let outcome = if values.len() > most {
                Err(format!("it takes {most} arguments, and was given {}", values.len()))
            } else {
                body(&Arguments(values))
            };
            let checked = outcome.and_then(|value| check_result(&value, 0).map(|_| value));
            checked.map_err(|message| TemplateError::Exec(format!("`{name}`: {message}")))
        });
        (name.to_owned(), function)
    };
    let mut functions: FuncMap = tables.into_iter().flatten().map(entry).collect();
    for name in WITH_MUST.split_whitespace() {
        let twin = format!("must{}{}", name[..1].to_uppercase(), &name[1..]);
        functions.extend(functions.get(name).cloned().map(|function| (twin, function)));
    }
    functions
});

pub(super) fn check_name(name: &str) -> Result<(), String> {
    if BUILT_IN.contains(&name) || FUNCTIONS.contains_key(name) {
        return Ok(());
    }
    if UNSTABLE.iter().any(|start| name.starts_with(start)) {
        return Err(format!(
            "the function `{name}` is not available, since a template must give the same objects \
             each time: make the value in a Pipe task, or pass it as a parameter"
        ));
    }
    Err(format!("unknown function `{name}`{}", advice(name, FUNCTIONS.keys())))
}
