//! `windlass schema`.

use crate::{
    error::{Exit, Result},
    view::format::Format,
};

pub fn execute() -> Result<Exit> {
    Format::Json.print(&windlass_spec::schema())?;
    Ok(Exit::Done)
}
