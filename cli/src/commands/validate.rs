//! `windlass validate`.

use serde_json::{Value, json};
use windlass_spec::Problem;

use super::arguments::{Files, Output};
use crate::{
    error::{Error, Exit, Result},
    view::{
        json::{given, present},
        out,
    },
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self) -> Result<Exit> {
        let loaded = self.files.load();
        let Some(format) = self.output.format else {
            let verdict = match loaded?.documents().len() {
                1 => "1 document is valid".to_owned(),
                count => format!("{count} documents are valid"),
            };
            out::print([verdict.into()])?;
            return Ok(Exit::Done);
        };
        let problems = match loaded {
            Ok(_) => Vec::new(),
            Err(Error::Manifests(problems)) => problems,
            Err(error) => return Err(error),
        };
        out::read_or_not(format.print_items(problems.iter().map(to_json)))?;
        Ok(if problems.is_empty() { Exit::Done } else { Exit::Refused })
    }
}

fn to_json(problem: &Problem) -> Value {
    let position = problem.position.as_ref();
    present(json!({
        "file": position.map(|it| it.file.to_string()),
        "line": position.map(|it| it.line),
        "column": position.map(|it| it.column),
        "field": given(&problem.field),
        "message": problem.message,
    }))
}
