//! One attempt's work on a cluster: its connection, its ledger and its waiting.

use std::collections::BTreeSet;

use windlass_proto::v1::{Observation, Verb};
use windlass_spec::{ClusterAccess, JsonMap, Rendering};

use super::{
    api::Api,
    identity::{self, Known},
    ledger::{Ledger, Stored},
    marks::Owner,
    object::Object,
    waiter::{EarlyEnd, Judge, Waiter},
};
use crate::attempt::{Applied, Context, DriverError, Forecast, ObjectChange};

pub struct ClusterSession<'a> {
    pub context: &'a mut Context,
    pub api: Api,
    pub holder: Owner,
    pub ledger: Ledger,
    pub waiter: Waiter,
    /// The keys that this attempt has listed, of objects that it is sure not to have written. One
    /// that the task may not even read must not stay listed, or it could never be pruned.
    pub unwritten: BTreeSet<String>,
    saved: Ledger,
}

/// What a session that has done its work reports.
#[derive(Default)]
pub struct Report {
    pub outputs: JsonMap,
    pub seen: Observation,
}

/// Whether the attempt is to destroy a task that never got as far as writing. That must not take a
/// cluster, or a wrong kubeconfig would keep its resource from being deleted.
pub fn has_nothing_to_destroy(context: &Context) -> bool {
    context.intent() == Verb::Destroy && context.assignment.checkpoint.is_empty()
}

/// How such an attempt ends.
pub fn nothing_destroyed(context: &Context) -> Applied {
    if context.is_preview() { previewed(Vec::new()) } else { Applied::Done(JsonMap::new()) }
}

/// The end of a preview of a task that has no outputs.
pub fn previewed(changes: Vec<ObjectChange>) -> Applied {
    Applied::Previewed(Forecast { changes, ..Forecast::default() })
}

impl<'a> ClusterSession<'a> {
    pub async fn begin(
        context: &'a mut Context,
        cluster: &ClusterAccess,
        rendering: &Rendering,
    ) -> Result<Self, DriverError> {
        let mut api = Api::connect(context, cluster).await?;
        let assignment = &context.assignment;
        let mut ledger: Ledger =
            context.restore()?.map(|Stored { content }| content).unwrap_or_default();
        let uid = rendering.scope.get("resource").and_then(|resource| resource["uid"].as_str());
        let (mut waiter, saved) = (Waiter::resume(context, ledger.wait.as_ref()), ledger.clone());
        let known = Known {
            owns_objects: !ledger.kept.is_empty() || !ledger.surplus.is_empty(),
            identity: &mut ledger.cluster,
            is_checked: !waiter.is_first,
            previous: cluster.previous_cluster.as_deref(),
        };
        if identity::check(context, &mut api, known).await? {
            ledger = Ledger { cluster: ledger.cluster, ..Ledger::default() };
            waiter = Waiter::resume(context, None);
        }
        Ok(Self {
            holder: Owner::new(assignment, uid.unwrap_or_default()),
            waiter,
            saved,
            unwritten: BTreeSet::new(),
            ledger,
            api,
            context,
        })
    }

    /// Returns once the scheduler has stored the ledger.
    pub async fn save(&mut self) -> Result<(), DriverError> {
        self.ledger.wait = Some(self.waiter.state.clone());
        self.send();
        self.context.checkpoints.stored(&self.context.stop).await
    }

    fn send(&mut self) {
        if self.saved != self.ledger {
            self.context.checkpoints.send_state(&Stored { content: &self.ledger });
            self.saved = self.ledger.clone();
        }
    }

    /// Lets some time pass while the task waits for `what`.
    pub async fn pause(&mut self, what: &str) -> Result<(), EarlyEnd> {
        self.waiter.pause(self.context, what).await
    }

    pub async fn await_ready(&mut self, objects: &[Object], judge: Judge) -> Result<(), EarlyEnd> {
        self.waiter.await_ready((self.context, &mut self.api), objects, judge).await
    }

    /// Ends the attempt. The ledger reaches the scheduler ahead of the result.
    pub fn end(mut self, ended: Result<Report, EarlyEnd>) -> Result<Applied, DriverError> {
        self.ledger.kept.retain(|object| !self.unwritten.contains(&object.key()));
        let surplus = !self.ledger.surplus.is_empty();
        let ended =
            ended.map(|it| Applied::Observed(it.outputs, Observation { surplus, ..it.seen }));
        let (ended, wait) = self.waiter.end(self.context, ended);
        let has_stored =
            self.saved != Ledger::default() || !self.context.assignment.checkpoint.is_empty();
        let is_waiting = matches!(ended, Ok(Applied::Yielded { .. }));
        if has_stored || is_waiting {
            self.ledger.wait = wait;
            self.send();
        }
        ended
    }
}
