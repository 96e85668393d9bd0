//! The file `$WINDLASS_OUTPUT`: `KEY=value` lines, or one JSON object.

use std::{
    io::{self, Read},
    path::Path,
    time::Duration,
};

use windlass_spec::{JsonMap, limits::OUTPUTS_BYTES, tree::decode_text};

use crate::process::{self, Reach};

/// How long lines wait for a sensitive output that a task prints just before it reports it.
const SENSITIVE_LINGER: Duration = Duration::from_millis(500);

/// What is wrong with a task's outputs. It never quotes them: they may be sensitive.
#[derive(Debug, thiserror::Error)]
pub enum OutputsError {
    #[error("the outputs are over the limit of 1 MiB; pass large data on as an artifact")]
    TooLarge,
    #[error(
        "the key of an output holds a secret value, and keys are never hidden; write the secret as a value, or rename the key"
    )]
    SecretKey,
    #[error(
        "the output `{0}` holds a value of a Secret with `from`, which must not reach the scheduler; let the task that needs it read the Secret, or list the output under `sensitive` to have it stored"
    )]
    External(String),
    #[error("cannot read $WINDLASS_OUTPUT: {0}")]
    Unreadable(io::Error),
    #[error("$WINDLASS_OUTPUT is not UTF-8 text")]
    NotText,
    #[error(
        "line {0} of $WINDLASS_OUTPUT is not KEY=value; for a value of several lines, write one JSON object"
    )]
    Line(usize),
    #[error("$WINDLASS_OUTPUT starts with `{{` but is not one JSON object: {0}")]
    Json(serde_json::Error),
}

/// How long the lines of a task with these `sensitive` outputs are gathered before they are logged.
pub fn linger(sensitive: &[String]) -> Duration {
    if sensitive.is_empty() { process::LINGER } else { SENSITIVE_LINGER }
}

/// The text of the file, which lies directly in a workspace's folder; empty if the task wrote none.
pub fn read(path: &Path) -> Result<String, OutputsError> {
    // Most tasks leave it as it was made.
    if path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == 0) {
        return Ok(String::new());
    }
    let file = match path.parent().map_or(Reach::MACHINE, Reach::of).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
        opened => opened.map_err(OutputsError::Unreadable)?,
    };
    let mut bytes = Vec::new();
    let read = file.take(OUTPUTS_BYTES as u64 + 1).read_to_end(&mut bytes);
    if read.map_err(OutputsError::Unreadable)? > OUTPUTS_BYTES {
        return Err(OutputsError::TooLarge);
    }
    decode_text(bytes).map_err(|_| OutputsError::NotText)
}

pub fn parse(text: &str) -> Result<JsonMap, OutputsError> {
    if text.trim_start().starts_with('{') {
        return serde_json::from_str(text).map_err(OutputsError::Json);
    }
    let filled = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
    filled.map(|(index, line)| pair(line).ok_or(OutputsError::Line(index + 1))).collect()
}

/// All that can be made out in a file that may be flawed, with each value that a key has had.
pub fn salvage(text: &str) -> Vec<(String, serde_json::Value)> {
    match serde_json::from_str::<JsonMap>(text) {
        Ok(object) => object.into_iter().collect(),
        Err(_) => text.lines().filter_map(pair).collect(),
    }
}

fn pair(line: &str) -> Option<(String, serde_json::Value)> {
    let (key, value) = line.split_once('=')?;
    let is_name = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
    is_name.then(|| (key.to_owned(), value.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn lines_give_text_as_it_is_and_the_last_value_wins() {
        let outputs = parse("port=1\r\n\nurl=a=b \nempty=\nport=08\n").unwrap();
        assert_eq!(Value::Object(outputs), json!({"port": "08", "url": "a=b ", "empty": ""}));
    }

    #[test]
    fn an_object_keeps_its_types() {
        let outputs = parse(" {\"n\": 1, \"list\": [true]}\n").unwrap();
        assert_eq!(Value::Object(outputs), json!({"n": 1, "list": [true]}));
    }

    #[test]
    fn a_flaw_is_located_and_never_quoted() {
        for (text, place) in
            [("a=1\nhunter2\n", "line 2"), ("{\"a\": hunter2}", "line 1"), ("=hunter2", "line 1")]
        {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(place) && !message.contains("hunter2"), "{message}");
        }
    }
}
