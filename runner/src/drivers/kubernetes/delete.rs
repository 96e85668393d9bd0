//! `kind: Delete`.

use windlass_spec::DeleteSpec;

use super::{
    preview,
    removal::{self, DeleteScope},
    retention::Occasion,
    session::{ClusterSession, Report, previewed},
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
        let objects: Vec<_> = objects.into_iter().map(|it| it.id).collect();
        if session.context.is_preview() {
            return preview::remove(&mut session, &objects, (DeleteScope::Any, Occasion::Deletion))
                .await
                .map(previewed);
        }
        let removed = removal::remove(&mut session, objects, DeleteScope::Any).await;
        session.end(removed.map(|seen| Report { seen, ..Report::default() }))
    }

    async fn preview(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.apply(context).await
    }
}
