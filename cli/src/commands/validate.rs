//! `windlass validate`.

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
        let verdict = match self.files.load()?.count() {
            1 => "1 document is valid".to_owned(),
            count => format!("{count} documents are valid"),
        };
        out::print([verdict.into()])?;
        Ok(Exit::Done)
    }
}
