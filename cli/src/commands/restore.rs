//! `windlass restore`.

use std::path::PathBuf;

use crate::{
    error::{Error, Exit, Result},
    view::out,
};

#[derive(clap::Args)]
pub struct Args {
    /// A file that `windlass backup` saved
    file: PathBuf,
    /// The data directory to restore into. It must hold the original `secrets.key`
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        windlass_scheduler::restore(&self.file, &self.data_dir).map_err(Error::setup("restore"))?;
        out::report([
            format!("Restored {} into {}.", self.file.display(), self.data_dir.display()).into(),
            "Start a scheduler on it. Nothing is dispatched until `windlass resume --all`.".into(),
        ]);
        Ok(Exit::Done)
    }
}
