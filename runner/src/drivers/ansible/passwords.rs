//! The passwords that a project's `ansible.cfg` tells Ansible to prompt for.

use windlass_spec::AnsibleSpec;

use super::{
    settings::{ASK_BECOME_PASSWORD, ASK_PASSWORD, ASK_VAULT_PASSWORD, Setting},
    tools::Tools,
};
use crate::attempt::DriverError;

const LOGIN_VARIABLES: [&str; 3] = ["ansible_password", "ansible_ssh_pass", "ansible_ssh_password"];
const BECOME_VARIABLES: [&str; 3] =
    ["ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"];

/// Switches off each prompt that the task answers, and refuses any other.
pub fn answer_prompts(spec: &AnsibleSpec, tools: &mut Tools) -> Result<(), DriverError> {
    let gives = |names: &[&str]| names.iter().any(|name| spec.extra_vars.contains_key(*name));
    let prompts: [(Setting, bool, &str); 3] = [
        (ASK_VAULT_PASSWORD, spec.vault_password.is_some(), "`vaultPassword`"),
        (
            ASK_PASSWORD,
            spec.ssh_key.is_some() || gives(&LOGIN_VARIABLES),
            "`sshKey` or `extra_vars.ansible_password`",
        ),
        (ASK_BECOME_PASSWORD, gives(&BECOME_VARIABLES), "`extra_vars.ansible_become_password`"),
    ];
    for (setting, is_answered, answer) in prompts {
        if tools.settings.chosen(&setting).is_none_or(|asks| *asks != true) {
            continue;
        }
        let variable = setting.variable;
        if !is_answered {
            return Err(DriverError::fatal(format!(
                "Ansible is set to prompt for a password: give {answer}, \
                 or put `{variable}: \"false\"` in `env` if it needs none"
            )));
        }
        tools.variables.insert(variable.into(), "false".into());
    }
    Ok(())
}
