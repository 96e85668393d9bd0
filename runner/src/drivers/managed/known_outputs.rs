//! How a script is given the outputs of the scripts before it.

use serde_json::Value;
use windlass_spec::JsonMap;

use crate::{
    attempt::{DriverError, Workspace},
    process::Variables,
};

/// Begins the name of each variable that holds an output.
pub(super) const KNOWN_OUTPUT: &str = "WINDLASS_OUT_";
/// The system starts no program with a variable of this size, name included.
const VARIABLE_BYTES: usize = 128 << 10;
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];

#[derive(Default)]
pub(super) struct KnownOutputs {
    pub variables: Variables,
    /// The names of those that no environment can hold. `NAME_FILE` names a file with each.
    in_files: Vec<String>,
}

impl KnownOutputs {
    /// `db-host` becomes `WINDLASS_OUT_DB_HOST`. A value that is not text is given as JSON.
    pub fn lay_out(outputs: &JsonMap, workspace: &Workspace) -> Result<Self, DriverError> {
        let mut known = Self::default();
        for (key, value) in outputs {
            let key = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let name = format!("{KNOWN_OUTPUT}{}", key.to_ascii_uppercase());
            let text = match value {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            if name.len() + text.len() + 2 <= VARIABLE_BYTES && !text.contains('\0') {
                known.variables.insert(name.into(), text.into());
            } else {
                let file =
                    workspace.write_aside(&format!("known-{}", known.in_files.len()), &text)?;
                known.variables.insert(format!("{name}_FILE").into(), file.into());
                known.in_files.push(name);
            }
        }
        Ok(known)
    }

    /// Has a shell script read the files into variables of its own. Its lines keep their numbers.
    pub fn prepare(&self, script: &str) -> String {
        let is_shell = |word: &str| SHELLS.contains(&word.rsplit('/').next().unwrap_or(word));
        let (head, body) = match script.split_once('\n').unwrap_or((script, "")) {
            (line, _) if !line.starts_with("#!") => (String::new(), script),
            (line, body) if line.split_whitespace().any(is_shell) => (format!("{line}\n"), body),
            _ => return script.to_owned(),
        };
        // The dot keeps the line ends that the shell would strip.
        let read =
            |name| format!(r#"{name}=$(cat "${name}_FILE"; echo .); {name}=${{{name}%.}}; "#);
        format!("{head}{}{body}", self.in_files.iter().map(read).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shell_script_is_changed_and_only_within_its_first_line() {
        let known = KnownOutputs { in_files: vec!["A".into()], ..KnownOutputs::default() };
        let read = r#"A=$(cat "$A_FILE"; echo .); A=${A%.}; "#;
        assert_eq!(known.prepare("x\ny"), format!("{read}x\ny"));
        assert_eq!(
            known.prepare("#!/usr/bin/env bash\nx"),
            format!("#!/usr/bin/env bash\n{read}x")
        );
        assert_eq!(known.prepare("#!/bin/python3\nx"), "#!/bin/python3\nx");
    }
}
