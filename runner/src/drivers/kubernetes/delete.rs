//! `kind: Delete`.

use windlass_spec::DeleteSpec;

use super::{
    removal::{self, DeleteScope},
    session::{ClusterSession, Report},
    templates,
};
use crate::attempt::{Applied, Context, Driver, DriverError};

pub struct Delete;

#[tonic::async_trait]
impl Driver for Delete {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let DeleteSpec { resources, rendering, cluster } = context.spec()?;
        let mut session = ClusterSession::begin(context, &cluster, &rendering).await?;
        let documents =
            templates::render(session.context, &session.api, &resources, &rendering).await?;
        let objects = templates::locate(&mut session.api, documents).await?;
        let removed = removal::remove(
            &mut session,
            objects.into_iter().map(|it| it.id).collect(),
            DeleteScope::Any,
        )
        .await;
        session.end(removed.map(|seen| Report { seen, ..Report::default() }))
    }
}
