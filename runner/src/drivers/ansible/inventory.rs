//! Where a playbook's hosts come from.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use windlass_spec::Inventory;

use super::{
    files::{self, Private},
    settings,
    tools::Tools,
};
use crate::attempt::{DriverError, Workspace};

pub enum Source {
    /// The task's `inventory`.
    Task(PathBuf),
    /// Ansible's settings name the inventory.
    Project,
    /// Nothing names one, so it is this file, whose one host is the runner.
    Runner(PathBuf),
}

impl Source {
    pub fn choose(
        inventory: Option<&Inventory>,
        (workspace, playbook): (&Workspace, &Path),
        tools: &mut Tools,
        private: &mut Private,
    ) -> Result<Self, DriverError> {
        let text = match inventory {
            Some(Inventory::Path(path)) => return find(workspace, path).map(Self::Task),
            Some(Inventory::Text(text)) => return private.write("inventory", text).map(Self::Task),
            Some(Inventory::Groups(groups)) => {
                files::inert(&Value::Object(groups.clone()))?.to_string()
            }
            Some(Inventory::Hosts(hosts)) => {
                // Written out, since a JSON map here would sort the hosts.
                let entry = |host: &String| format!("{}: null", Value::from(host.as_str()));
                let entries: Vec<_> = hosts.iter().map(entry).collect();
                format!(r#"{{"all": {{"hosts": {{{}}}}}}}"#, entries.join(", "))
            }
            None if tools.settings.has_inventory() => return Ok(Self::Project),
            None if let Some(unread) = settings::passed_over(&workspace.root(), playbook) => {
                return Err(DriverError::fatal(format!(
                    "Ansible reads the `ansible.cfg` of the workspace's root, which names no \
                     inventory, and not `{}`. Give the task an `inventory`, or set ANSIBLE_CONFIG \
                     in its `env`",
                    unread.display()
                )));
            }
            None => json!({"all": {"hosts": {"localhost": {
                "ansible_connection": "local",
                "ansible_python_interpreter": "{{ ansible_playbook_python }}",
            }}}})
            .to_string(),
        };
        // A project may have enabled only the plugin that its own inventory needs.
        let plugins = ["yaml"].into_iter().chain(tools.settings.list(&settings::INVENTORY_PLUGINS));
        let plugins = plugins.collect::<Vec<_>>().join(",");
        tools.variables.insert(settings::INVENTORY_PLUGINS.variable.into(), plugins.into());
        let path = private.write("inventory.json", &text)?;
        Ok(if inventory.is_some() { Self::Task(path) } else { Self::Runner(path) })
    }

    /// The value of `--inventory`.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Task(path) | Self::Runner(path) => Some(path),
            Self::Project => None,
        }
    }
}

fn find(workspace: &Workspace, path: &str) -> Result<PathBuf, DriverError> {
    files::find(workspace, "inventory", path).map_err(|error| match error {
        DriverError::Failed(mut failure) if !path.contains('/') => {
            failure.message += &format!("; for a host of that name, write `[{path}]`");
            DriverError::Failed(failure)
        }
        other => other,
    })
}
