//! The `Terraform` kind, with the real programs and real providers.

use std::ops::{Deref, DerefMut};

use serde_json::Value;
use windlass_tests::{Cluster, Output, RunnerSetup, repository, resource, tool};

/// A [`Rig`], or else the test's end.
macro_rules! rig {
    ($($flag:expr),*) => {
        match super::Rig::start(&[$($flag),*]) {
            Some(rig) => rig,
            None => return,
        }
    };
}

mod approval;
mod backends;
mod faults;
mod modules;
mod programs;
mod remote;
mod secrets;
mod service;
mod state;

const SUITE: &str = "Terraform";

/// A file in the sandbox that holds `var.text`.
const FILE: &str = r#"
variable "sandbox" {}
variable "text" { default = "one" }
resource "local_file" "note" {
  filename = "${var.sandbox}/note"
  content  = var.text
}"#;

/// A resource that runs `command` when it is made.
fn made_by(name: &str, command: &str, after: &str) -> String {
    format!(
        r#"
resource "terraform_data" "{name}" {{
  depends_on = [{after}]
  provisioner "local-exec" {{ command = "{command}" }}
}}"#
    )
}

/// A cluster whose runners have both programs. Its resource is `app`, with the module `source/`.
pub struct Rig(Cluster);

impl Rig {
    pub fn start(flags: &[&str]) -> Option<Self> {
        let programs = [tool("tofu", SUITE)?, tool("terraform", SUITE)?];
        tool("terraform-provider-local", SUITE)?;
        tool("terraform-provider-random", SUITE)?;
        tool("terraform-provider-archive", SUITE)?;
        let mirror = repository().join(".tools/plugins");
        let mut cluster = Cluster::with(flags, []);
        let sandbox = cluster.sandbox.clone();
        for program in programs {
            let link = sandbox.path("bin").join(program.file_name()?);
            std::os::unix::fs::symlink(program, link).unwrap();
        }
        let settings =
            format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}\n");
        sandbox.write("home/.terraformrc", settings);
        cluster.add_runner(RunnerSetup::named("a"));
        Some(Self(cluster))
    }

    fn module(&self, text: &str) {
        self.sandbox.write("source/main.tf", text);
    }

    /// `fields` are more of the task's spec, and `rest` more of the resource's.
    fn manifest(&self, fields: &str, rest: &str) -> String {
        let sandbox = self.sandbox.root().display();
        let task = format!(
            "{{name: infra, kind: Terraform, retry: {{attempts: 2, backoff: 50ms}}, \
             spec: {{env: {{TF_VAR_sandbox: '{sandbox}'}}, {fields}}}}}"
        );
        resource("app", &format!("{{source: {{path: source}}, tasks: [{task}], {rest}}}"))
    }

    #[track_caller]
    fn deploy(&self, fields: &str) -> Output {
        self.apply_and_wait(&self.manifest(fields, ""))
    }

    #[track_caller]
    fn state(&self) -> Value {
        self.run("state pull app").succeeds().json()
    }

    /// The names of the resources in the state.
    #[track_caller]
    fn made(&self) -> Vec<String> {
        let state = self.state();
        let resources = state["resources"].as_array().into_iter().flatten();
        resources.map(|it| it["name"].as_str().unwrap().into()).collect()
    }

    /// The role of each version of the state, oldest first.
    #[track_caller]
    fn roles(&self) -> Vec<String> {
        let states = self.items("state list app");
        let versions = states.iter().flat_map(|it| it["versions"].as_array().unwrap());
        versions.map(|it| it["role"].as_str().unwrap().into()).collect()
    }
}

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.0
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Cluster {
        &mut self.0
    }
}
