//! Approval of a list of things that are to be deleted.

use super::{Context, DriverError};
use crate::archive::{self, Archive};

const LIST_FILE: &str = "to-prune";

/// `None` if a person has approved exactly this `text`, and otherwise the plan to propose.
pub async fn plan_unless_approved(
    context: &mut Context,
    text: &str,
) -> Result<Option<String>, DriverError> {
    let workspace = context.workspace().await?;
    workspace.write_aside(LIST_FILE, text)?;
    let failed = |error| DriverError::archive("store what is to be pruned", &error);
    let folder = workspace.folder();
    let packed = Archive::pack_in(folder, folder, &[LIST_FILE.into()]).map_err(failed)?;
    if packed.digest == context.assignment.approved_plan {
        return Ok(None);
    }
    let upload = context.services.link.transfer(|blobs| archive::upload(blobs, &packed));
    context.stop.unless_requested(upload).await?.map_err(failed)?;
    Ok(Some(packed.digest))
}
