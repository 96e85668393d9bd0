//! The variables by which a user steers Terraform: `TF_WORKSPACE` and `TF_CLI_ARGS*`.
//!
//! Each is honoured or refused. Left in the environment as they are, they would reach commands
//! that the user never runs by hand, and could make a plan hide or skip changes.

use std::{collections::BTreeMap, ffi::OsString};

use windlass_spec::{PlanApproval, TerraformSpec};

use crate::{attempt::DriverError, process::Variables};

pub const WORKSPACE: &str = "TF_WORKSPACE";
const ARGUMENTS: &str = "TF_CLI_ARGS";

/// The commands that a task runs, and `destroy`, which it stands in for.
const COMMANDS: [&str; 9] = [
    "init",
    "get",
    "plan",
    "apply",
    "destroy",
    "show",
    "state pull",
    "workspace select",
    "version",
];

/// What becomes of a flag.
enum Use {
    /// It only shapes output that Windlass does not show, or says what Windlass does anyway.
    Moot,
    /// It gives variables, which every command needs alike.
    Variables,
    /// It is passed to these commands.
    Passed(&'static [&'static str]),
    /// It is refused, with this advice.
    Refused(&'static str),
}

/// The flag's use, and whether it takes a value.
fn classify(name: &str, approval: PlanApproval) -> (Use, bool) {
    match name {
        "no-color"
        | "input"
        | "compact-warnings"
        | "consolidate-warnings"
        | "concise"
        | "consolidate-errors"
        | "reconfigure" => (Use::Moot, false),
        "auto-approve" if approval == PlanApproval::Auto => (Use::Moot, false),
        "auto-approve" => (Use::Refused("set `approval: auto` instead"), false),
        "var" | "var-file" => (Use::Variables, true),
        "parallelism" => (Use::Passed(&["plan", "apply"]), true),
        "lock-timeout" => (Use::Passed(&["init", "plan", "apply"]), true),
        "lock" => (Use::Passed(&["init", "plan", "apply"]), false),
        "backend-config" | "plugin-dir" | "lockfile" => (Use::Passed(&["init"]), true),
        "target" => (Use::Refused("use `targets` instead"), true),
        "upgrade" => (Use::Refused("upgrade the lock file by hand, and commit it"), false),
        _ => (Use::Refused("it would change what Windlass plans or reads, so remove it"), false),
    }
}

/// The flags of `TF_CLI_ARGS*`, sorted by the commands that are to get them.
#[derive(Default)]
pub struct ExtraArguments {
    variables: Vec<String>,
    by_command: BTreeMap<&'static str, Vec<String>>,
}

impl ExtraArguments {
    /// Takes them out of `variables`.
    pub fn take(variables: &mut Variables, spec: &TerraformSpec) -> Result<Self, DriverError> {
        let mut extra = Self::default();
        let mut for_plans = None;
        let mut for_others = Vec::new();
        for command in [None].into_iter().chain(COMMANDS.map(Some)) {
            let name = command.map_or(ARGUMENTS.into(), variable_for);
            let Some(text) = variables.remove(&OsString::from(&name)) else {
                continue;
            };
            let given = extra.read(&text.to_string_lossy(), command, spec.approval);
            let given = given.map_err(|cause| DriverError::fatal(format!("`{name}` {cause}")))?;
            match command {
                _ if given.is_empty() => {}
                None => extra.variables = given,
                Some("plan" | "apply") if for_plans.is_none() => for_plans = Some(given),
                Some(_) => for_others.push((name, given)),
            }
        }
        let for_plans = for_plans.unwrap_or_default();
        if let Some((name, _)) = for_others.iter().find(|(_, given)| *given != for_plans) {
            return Err(DriverError::fatal(format!(
                "`{name}` gives other variables than plans get, but all commands of a task share \
                 theirs; use `vars` and `varFiles` instead"
            )));
        }
        extra.variables.extend(for_plans);
        Ok(extra)
    }

    /// Notes the flags in `text`, and returns those that give variables. An error quotes no value.
    fn read(
        &mut self,
        text: &str,
        meant_for: Option<&str>,
        approval: PlanApproval,
    ) -> Result<Vec<String>, String> {
        let mut words = shlex::split(text).ok_or("has a quote that does not end")?.into_iter();
        let mut variables = Vec::new();
        while let Some(word) = words.next() {
            let flag = word.strip_prefix('-').ok_or("has a word that is not a flag")?;
            let flag = flag.trim_start_matches('-');
            let name = flag.split_once('=').map_or(flag, |(name, _)| name);
            let (used, takes_value) = classify(name, approval);
            let mut whole = format!("-{flag}");
            if takes_value && name == flag {
                whole += &format!("={}", words.next().ok_or(format!("gives `-{name}` no value"))?);
            }
            match used {
                Use::Moot => {}
                Use::Variables => variables.push(whole),
                Use::Refused(advice) => return Err(format!("has `-{name}`: {advice}")),
                Use::Passed(commands) => {
                    // By hand, `apply` and `destroy` plan too.
                    let is_meant = |command: &str| match meant_for {
                        Some("apply" | "destroy") => command != "init",
                        meant_for => meant_for.is_none_or(|it| it == command),
                    };
                    let mut commands = commands.iter().filter(|it| is_meant(it)).peekable();
                    commands.peek().ok_or(format!("has `-{name}`, which that command lacks"))?;
                    for command in commands {
                        self.by_command.entry(command).or_default().push(whole.clone());
                    }
                }
            }
        }
        Ok(variables)
    }

    pub fn configures_backend(&self) -> bool {
        let mut flags = self.by_command.get("init").into_iter().flatten();
        flags.any(|flag| flag.starts_with("-backend-config="))
    }

    /// The variable that carries them to `command`. They may hold secrets, and so stay out of the
    /// command line.
    pub fn variable(&self, command: &str, with_variables: bool) -> Option<(OsString, OsString)> {
        let variables = self.variables.iter().filter(|_| with_variables);
        let flags = variables.chain(self.by_command.get(command).into_iter().flatten());
        let quoted: Vec<_> = flags.map(|it| format!("'{}'", it.replace('\'', r"'\''"))).collect();
        (!quoted.is_empty()).then(|| (variable_for(command).into(), quoted.join(" ").into()))
    }
}

fn variable_for(command: &str) -> String {
    format!("{ARGUMENTS}_{}", command.replace(' ', "_"))
}

/// Whether a variable of a task's `env` bears on what is planned.
pub fn shapes_plans(name: &str) -> bool {
    name.starts_with("TF_VAR_") || name.starts_with(ARGUMENTS) || name == WORKSPACE
}

/// The workspace that the task or `variables` name, unless it is the default one.
pub fn take_workspace(
    variables: &mut Variables,
    spec: &TerraformSpec,
) -> Result<Option<String>, DriverError> {
    let named = variables.remove(&OsString::from(WORKSPACE)).filter(|name| !name.is_empty());
    let named = named.map(|name| name.to_string_lossy().into_owned());
    match (spec.workspace.clone(), named) {
        (Some(own), Some(other)) if own != other => Err(DriverError::fatal(format!(
            "`workspace` is `{own}`, but `{WORKSPACE}` is `{other}`; remove one of them"
        ))),
        (own, other) => Ok(own.or(other).filter(|name| name != "default")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn take(given: &[(&str, &str)]) -> Result<ExtraArguments, String> {
        let mut variables = given.iter().map(|(name, text)| (name.into(), text.into())).collect();
        let spec = serde_json::from_value(json!({})).unwrap();
        ExtraArguments::take(&mut variables, &spec).map_err(|error| match error {
            DriverError::Failed(failure) if failure.fatal => failure.message,
            _ => panic!("not fatal"),
        })
    }

    #[test]
    fn each_flag_reaches_the_commands_that_take_it() {
        let extra = take(&[
            ("TF_CLI_ARGS", "-no-color -lock-timeout 5m"),
            ("TF_CLI_ARGS_init", "-backend-config=a.hcl"),
            ("TF_CLI_ARGS_apply", r#"--parallelism=2 -var "a=it's""#),
        ])
        .unwrap();
        let flags = |command, with_variables| {
            let (_, text) = extra.variable(command, with_variables)?;
            shlex::split(text.to_str().unwrap())
        };
        assert_eq!(flags("init", false).unwrap(), ["-lock-timeout=5m", "-backend-config=a.hcl"]);
        let plan = ["-var=a=it's", "-lock-timeout=5m", "-parallelism=2"];
        assert_eq!(flags("plan", true).unwrap(), plan);
        assert_eq!(flags("state pull", true).unwrap(), ["-var=a=it's"]);
        assert_eq!(flags("version", false), None);
    }

    #[test]
    fn a_flag_that_changes_what_a_plan_means_is_refused_without_its_value() {
        for (name, text) in [
            ("TF_CLI_ARGS", "-refresh=false"),
            ("TF_CLI_ARGS_plan", "-destroy"),
            ("TF_CLI_ARGS_plan", "-refresh-only"),
            ("TF_CLI_ARGS_plan", "-target hunter2"),
            ("TF_CLI_ARGS_plan", "-exclude=hunter2"),
            ("TF_CLI_ARGS_plan", "-backend-config=hunter2"),
            ("TF_CLI_ARGS_apply", "-replace=hunter2"),
            ("TF_CLI_ARGS_apply", "-auto-approve"),
            ("TF_CLI_ARGS_apply", "hunter2"),
            ("TF_CLI_ARGS_destroy", "-var a=hunter2"),
            ("TF_CLI_ARGS_init", "-upgrade"),
            ("TF_CLI_ARGS_show", "-json"),
            ("TF_CLI_ARGS_state_pull", "'hunter2"),
        ] {
            let message = take(&[(name, text)]).err().expect(text);
            assert!(message.contains(name) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_workspace_may_be_named_twice_only_alike() {
        let take = |own: Option<&str>, named: &str| {
            let spec = serde_json::from_value(json!({"workspace": own})).unwrap();
            take_workspace(&mut [(WORKSPACE.into(), named.into())].into(), &spec).ok()
        };
        assert_eq!(take(None, "prod"), Some(Some("prod".into())));
        assert_eq!(take(Some("prod"), "prod"), Some(Some("prod".into())));
        assert_eq!(take(None, "default"), Some(None));
        assert_eq!(take(Some("prod"), "test"), None);
    }
}
