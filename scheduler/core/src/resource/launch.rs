//! Creating runs, from changes and from requests.

use windlass_spec::Task;

use super::{
    Inputs, Resource, Spec,
    choice::Choice,
    difference::{Difference, Revision},
    requests::ManualRequest,
    retry::RetryRequest,
    upkeep::DriftRequest,
};
use crate::{
    Cause, Purpose, Rows, RunHeader, RunNumber, RunTable, Section, TaskInstance,
    fleet::{GroupSlot, World},
    run::{
        Compiled, Run, Scope,
        rerun::{Rerun, Start},
        table::InventoryAction,
    },
};

/// A run that is about to begin.
struct Draft {
    purpose: Purpose,
    plans: Vec<String>,
    actions: Vec<InventoryAction>,
    compiled: Compiled,
    /// Who asked and why.
    request: RetryRequest,
    /// The run that it retries, and the results that it keeps of it.
    kept: Option<(Option<RunNumber>, Rows)>,
    inputs: Inputs,
}

impl Resource {
    /// The plans of the one run that a change and a retry come to, if they come to one.
    pub(super) fn next_plans(
        &self,
        choice: Option<&Choice>,
        retry: Option<&RetryRequest>,
        spec: &Spec,
    ) -> Option<Vec<String>> {
        let earlier = || {
            let plans = self.applied.iter().flat_map(|run| &run.header().plans);
            plans
                .filter(|plan| spec.resolved.plans.contains_key(*plan))
                .cloned()
                .collect::<Vec<_>>()
        };
        let hooks_left = retry
            .is_some_and(|retry| matches!(retry.start, Start::Posthook | Start::Unfinished))
            && self.applied.as_ref().is_some_and(|run| !run.has_applied() && run.phases_passed());
        match choice {
            Some(Choice::Plans(plans, _)) if !hooks_left => Some(plans.clone()),
            // The hooks belong to a plan that the change need not choose.
            Some(Choice::Plans(plans, _) | Choice::ResumeThen(plans, _)) => {
                let mut all = earlier();
                all.retain(|plan| !plans.contains(plan));
                all.extend(plans.iter().cloned());
                Some(all)
            }
            Some(Choice::Resume(_)) => Some(earlier()),
            _ => retry.map(|_| earlier()),
        }
    }

    /// Starts the run that applies the spec, and consumes what asked for it.
    pub(super) fn launch(&mut self, choice: Option<Choice>, mut inputs: Inputs, world: &mut World) {
        let spec = self.current().clone();
        let asked = self.edit().retry.take().map(|retry| *retry);
        let plans = self.next_plans(choice.as_ref(), asked.as_ref(), &spec).unwrap_or_default();
        if plans.is_empty() && choice.is_none() {
            self.record.notice =
                "the retry started nothing: the spec no longer has its plan".into();
            self.record.operation = None;
            return;
        }
        self.mend_definitions();
        let (actions, compiled) = self.draw_up(Purpose::Apply, &plans);
        let (explicit, forced) = (asked.is_some(), self.record.plan_requested);
        let (chosen, why) = match &choice {
            Some(Choice::Plans(plans, why) | Choice::ResumeThen(plans, why)) => {
                (&plans[..], why.as_str())
            }
            Some(Choice::Resume(why)) => (&[][..], why.as_str()),
            _ => (&[][..], ""),
        };
        let cause = if self.applied.is_some() { Cause::Changed } else { Cause::Created };
        // A run that retries nothing is laid over the last too, for what that one abandoned.
        let afresh = !explicit && matches!(choice, Some(Choice::Plans(..)));
        let start = if afresh { Start::Setup } else { Start::Posthook };
        let request =
            asked.unwrap_or_else(|| RetryRequest::new(start, cause, why, &self.record.author));

        let considered = inputs.clone();
        let earlier = self.applied.as_ref().filter(|run| !afresh || run.has_abandoned_tasks());
        let kept = earlier.map(|earlier| {
            let old = self.version(&earlier.header().inputs);
            let difference =
                Difference::between(old, Revision { spec: &spec, inputs: &considered });
            if !difference.source && request.start != Start::Setup && old.spec.git() == spec.git() {
                inputs.source.clone_from(&old.inputs.source);
            }
            let changed = |instance: &TaskInstance, task: &Task, before: Option<&Task>| {
                if chosen.iter().any(|plan| **plan == *instance.plan) {
                    forced || difference.reaches(task, before)
                } else {
                    // Edited hooks call for no run by themselves, and never repeat the phases.
                    explicit
                        && instance.section > Section::Phases
                        && before.is_some_and(|before| before != task)
                }
            };
            let rerun = Rerun {
                earlier,
                start: &request.start,
                skip: &request.skip,
                changed: &changed,
                difference: &difference,
            };
            (Some(earlier.number()).filter(|_| !afresh), rerun.rows(&compiled, world.now))
        });

        self.stop_checks(world);
        let failed = self.record.place.as_ref().is_some_and(|place| place.failed);
        let rule = spec.resolved.concurrency.as_ref();
        self.set_place(
            rule.map(|rule| GroupSlot { group: rule.group.clone(), holding: true, failed }),
            world,
        );
        let run = self.begin(
            Draft { purpose: Purpose::Apply, plans, actions, compiled, request, kept, inputs },
            world,
        );
        self.record.considered = Some(considered);
        self.record.plan_requested = false;
        self.record.applied = Some(run.number());
        self.retired.extend(self.applied.replace(run));
    }

    /// Starts the first of the runs that were asked for by hand.
    pub(super) fn launch_by_hand(&mut self, inputs: Inputs, world: &mut World) {
        let (purpose, plans, request, retry_of) = match self.edit().by_hand.pop_front() {
            Some(ManualRequest::Trigger(plan, request)) => {
                (Purpose::Trigger, vec![plan], request, None)
            }
            Some(ManualRequest::Retry(number, request)) => {
                let Some(earlier) = self.aside.as_deref().filter(|run| run.number() == number)
                else {
                    self.record.notice =
                        format!("the retry of run {number} was dropped: another run came between");
                    return;
                };
                let header = earlier.header();
                let plans = match header.purpose {
                    Purpose::Deletion if !header.plans.is_empty() => self.cleanup_plans(),
                    _ => header.plans.clone(),
                };
                (header.purpose, plans, request, Some(number))
            }
            None => return,
        };
        match plans.iter().find(|plan| !self.current().resolved.plans.contains_key(*plan)) {
            Some(plan) => {
                self.record.notice = format!("plan `{plan}` was not run: the spec no longer has it")
            }
            None => self.launch_aside(purpose, plans, request, retry_of, inputs, world),
        }
    }

    /// Starts a run that does not apply the spec.
    pub(super) fn launch_aside(
        &mut self,
        purpose: Purpose,
        plans: Vec<String>,
        request: RetryRequest,
        retry_of: Option<RunNumber>,
        inputs: Inputs,
        world: &mut World,
    ) {
        self.mend_definitions();
        let (actions, compiled) = self.draw_up(purpose, &plans);
        let kept =
            self.aside.as_deref().filter(|run| Some(run.number()) == retry_of).map(|earlier| {
                let new = Revision { spec: self.current(), inputs: &inputs };
                let difference = Difference::between(self.version(&earlier.header().inputs), new);
                let changed = |_: &TaskInstance, task: &Task, before: Option<&Task>| {
                    difference.reaches(task, before)
                };
                let rerun = Rerun {
                    earlier,
                    start: &request.start,
                    skip: &request.skip,
                    changed: &changed,
                    difference: &difference,
                };
                (Some(earlier.number()), rerun.rows(&compiled, world.now))
            });
        if purpose != Purpose::Trigger {
            self.stop_checks(world);
        }
        self.aside = Some(Box::new(
            self.begin(Draft { purpose, plans, actions, compiled, request, kept, inputs }, world),
        ));
    }

    fn draw_up(&self, purpose: Purpose, plans: &[String]) -> (Vec<InventoryAction>, Compiled) {
        let actions = self.actions(purpose, plans);
        let compiled = self.compile(self.current(), plans, &actions);
        (actions, compiled.expect("chores are drawn from the spec and the inventory"))
    }

    fn begin(&mut self, draft: Draft, world: &mut World) -> Run {
        let Draft { purpose, actions, plans, mut compiled, request, kept, inputs } = draft;
        let (retry_of, rows) = kept.unwrap_or_default();
        // A retry goes on with a change that its run began, even if the baseline has moved since.
        let previous_params = match self.runs().find(|run| Some(run.number()) == retry_of) {
            Some(run)
                if run.header().plans == plans
                    && run.spec().resolved.params == self.current().resolved.params =>
            {
                run.header().previous_params.clone()
            }
            _ => (self.record.baseline.as_ref())
                .map(|baseline| self.version(baseline).spec.resolved.params.clone())
                .unwrap_or_default(),
        };
        self.retired.extend(self.aside.take().map(|run| *run));
        let record = self.edit();
        record.latest.0 += 1;
        record.running = true;
        record.notice.clear();
        // Its own end starts or stops what is owned.
        record.upkeep.take_if(|asked| matches!(asked, DriftRequest::Enforce(_)));
        let same_spec = (record.considered.as_ref())
            .is_some_and(|considered| considered.generation == inputs.generation);
        let unattended =
            request.cause == Cause::Drift || (request.cause == Cause::Changed && same_spec);
        let header = RunHeader {
            number: record.latest,
            plans,
            cause: request.cause,
            reason: request.reason,
            requester: request.requester,
            request: request.id,
            retry_of,
            instances: TaskInstance::share(std::mem::take(&mut compiled.instances)),
            started: world.now,
            ended: None,
            stop_reason: None,
            unattended,
            finally_cancelled: false,
            lifecycle_dropped: false,
            purpose,
            actions,
            inputs,
            previous_params,
            nonce: world.rng.u64(..),
        };
        let (table, spec) = (RunTable { header, rows }, self.current().clone());
        let mut scope = Scope {
            current: &self.specs[&self.record.generation],
            metadata: &self.record.metadata,
            outputs: &mut self.outputs,
            inventory: &mut self.inventory,
            world,
        };
        Run::begin(self.uid, table, spec, compiled, &mut scope)
    }
}
