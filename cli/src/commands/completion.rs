//! `windlass completion`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::Cli;
use crate::{
    error::{Exit, Result},
    view::out,
};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        // The generator panics if a write fails, as one to a closed pipe does.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "windlass", &mut script);
        out::verbatim(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Done)
    }
}
