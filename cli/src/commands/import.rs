//! `windlass import`.

use super::arguments::Files;
use crate::{
    error::{Exit, Result},
    view::out,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let texts = self.files.read()?;
        for folder in texts.folders_of_relative_paths() {
            let folder = folder.display();
            out::warning(format!("`source.path` is relative: save the output in `{folder}`"));
        }
        out::verbatim(&texts.print()?)?;
        Ok(Exit::Done)
    }
}
