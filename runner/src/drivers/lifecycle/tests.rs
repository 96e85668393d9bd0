use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use serde_json::json;
use windlass_proto::v1::{
    ThingState::{Absent, Changing, Error, Running, Stopped, Unknown},
    Verb,
};

use super::*;
use crate::{
    attempt::{Applied, Context, Controls, Failure},
    services::Services,
    testing::assignment,
};

const APPLY: Action = Action::Apply;
/// In a script of states, an observation that fails and asks for a pause of `RETRY_AFTER`.
const AWAY: ThingState = ThingState::Unspecified;
const RETRY_AFTER: Duration = Duration::from_millis(700);

/// Shows its states one observation after another, the last for ever, and notes what it is asked.
struct Scripted<'a> {
    states: VecDeque<ThingState>,
    differs: bool,
    refusals: u32,
    calls: &'a mut Vec<&'static str>,
}

impl Scripted<'_> {
    fn call(&mut self, name: &'static str) -> Result<Answer, DriverError> {
        self.calls.push(name);
        if self.refusals == 0 {
            self.differs = false;
            return Ok(Answer::Accepted);
        }
        self.refusals -= 1;
        Ok(Answer::NotNow("busy".into()))
    }
}

#[tonic::async_trait]
impl ManagedObject for Scripted<'_> {
    type Checkpoint = ();
    const NOUN: &'static str = "it";

    async fn observe(&mut self, _: &mut Tracked<'_, ()>) -> Result<Observation, DriverError> {
        let state = self.states[0];
        if self.states.len() > 1 {
            self.states.pop_front();
        }
        if state == AWAY {
            let (message, retry_after) = ("away".into(), Some(RETRY_AFTER));
            return Err(DriverError::Failed(Failure {
                message,
                retry_after,
                ..Failure::default()
            }));
        }
        Ok(Observation {
            state,
            detail: format!("{state:?}"),
            outdated: self.differs,
            ..Observation::default()
        })
    }
    fn intend(&self, (): &mut ()) {}
    fn confirm(&self, (): &mut ()) {}
    fn can_start(&self) -> bool {
        true
    }
    async fn create(&mut self, _: &mut Tracked<'_, ()>) -> Result<Answer, DriverError> {
        self.call("create")
    }
    async fn update(&mut self, _: &mut Tracked<'_, ()>) -> Result<Answer, DriverError> {
        self.call("update")
    }
    async fn start(&mut self, _: &mut Tracked<'_, ()>) -> Result<Answer, DriverError> {
        self.call("start")
    }
    async fn stop(&mut self, _: &mut Tracked<'_, ()>) -> Result<Answer, DriverError> {
        self.call("stop")
    }
    async fn destroy(&mut self, _: &mut Tracked<'_, ()>) -> Result<Answer, DriverError> {
        self.call("destroy")
    }
    async fn sweep(&mut self, _: &mut Tracked<'_, ()>) -> Result<(), DriverError> {
        self.call("sweep").map(drop)
    }
}

fn context(action: Action, stage: &str) -> (Context, impl Sized) {
    let (services, dir) = Services::temporary();
    let mut assignment = assignment("a", "Managed", &json!({}));
    if matches!(action, Action::Observe) {
        assignment.set_verb(Verb::Observe);
    }
    if let Some(stage) = stage.split_whitespace().next() {
        let record = json!({"version": 1, "stage": stage, "memory": null});
        assignment.checkpoint = record.to_string().into();
    }
    let controls = Controls::default();
    controls.checkpoint_stored.send_replace(u64::MAX);
    services.journal.accept(&"a".into());
    (Context::new(services, assignment.into(), controls), dir)
}

/// The calls that were made, then the last state or the failure. `stage` may end in ` differs`
/// or ` busy`, for an object that needs an update or turns the first request down.
async fn calls_and_end(action: Action, stage: &str, states: &[ThingState]) -> String {
    let (mut context, _dir) = context(action, stage);
    let mut calls = Vec::new();
    let object = Scripted {
        states: states.iter().copied().collect(),
        differs: stage.ends_with("differs"),
        refusals: stage.ends_with("busy").into(),
        calls: &mut calls,
    };
    let end = match perform(object, action, &mut context).await {
        Ok(Applied::Observed(_, seen)) => format!("{:?}", seen.state()),
        Err(DriverError::Failed(failure)) if failure.fatal => failure.message,
        Err(DriverError::Failed(failure)) => format!("transient, {}", failure.message),
        other => panic!("{other:?}"),
    };
    format!("{}: {end}", calls.join(" "))
}

#[tokio::test]
async fn apply_creates_what_is_absent_and_waits_until_it_runs() {
    let slow = [Absent, Absent, Changing, Running];
    assert_eq!(calls_and_end(APPLY, "", &slow).await, "create: Running");
    assert_eq!(calls_and_end(APPLY, "made", &[Absent, Running]).await, "create: Running");
}

#[tokio::test]
async fn apply_updates_only_what_differs_and_never_starts_what_was_stopped() {
    assert_eq!(calls_and_end(APPLY, "made", &[Changing, Stopped]).await, ": Stopped");
    assert_eq!(calls_and_end(APPLY, "made differs", &[Stopped]).await, "update: Stopped");
    let restarts = [Running, Changing, Running];
    assert_eq!(calls_and_end(APPLY, "made differs", &restarts).await, "update: Running");
}

#[tokio::test]
async fn a_failed_launch_is_never_taken_for_a_stopped_object() {
    assert_eq!(
        calls_and_end(APPLY, "", &[Absent, Changing, Stopped]).await,
        "create: it did not start: it is Stopped"
    );
    assert_eq!(
        calls_and_end(APPLY, "launching", &[Changing, Stopped]).await,
        ": it did not start: it is Stopped"
    );
    assert_eq!(
        calls_and_end(APPLY, "launching differs", &[Stopped, Stopped, Running]).await,
        "update start: Running"
    );
}

#[tokio::test]
async fn start_and_stop_wait_first_and_act_only_if_they_must() {
    for (action, states, told) in [
        (Action::Start, &[Changing, Running][..], ": Running"),
        (Action::Start, &[Changing, Stopped, Running], "start: Running"),
        (Action::Start, &[Absent], ": Absent"),
        (Action::Stop, &[Changing, Running, Changing, Stopped], "stop: Stopped"),
        (Action::Stop, &[Stopped], ": Stopped"),
        (Action::Stop, &[Absent], ": Absent"),
        (Action::Observe, &[Changing, Running], ": Changing"),
    ] {
        assert_eq!(calls_and_end(action, "made", states).await, told);
    }
}

#[tokio::test]
async fn a_refused_request_is_decided_again_from_a_new_observation() {
    assert_eq!(
        calls_and_end(Action::Start, "made busy", &[Stopped, Running]).await,
        "start: Running"
    );
}

#[tokio::test]
async fn nothing_is_done_in_error_or_unknown() {
    for action in [APPLY, Action::Start, Action::Stop] {
        for state in [Error, Unknown] {
            let told = calls_and_end(action, "made differs", &[state]).await;
            assert!(told.starts_with(": it is in a state") && told.contains(&format!("{state:?}")));
        }
    }
}

#[tokio::test]
async fn destroy_removes_whatever_was_made_and_nothing_else() {
    for (stage, states, told) in [
        ("", &[Running][..], ": Absent"),
        ("made", &[Absent], ": Absent"),
        ("launching", &[Absent], "sweep: Absent"),
        ("made", &[Error, Changing, Stopped, Absent], "destroy: Absent"),
    ] {
        assert_eq!(calls_and_end(Action::Destroy, stage, states).await, told);
    }
}

#[tokio::test]
async fn outages_during_a_wait_do_not_add_up_and_retry_after_is_honoured() {
    let began = Instant::now();
    let states = [Absent, AWAY, Changing, AWAY, Unknown, Changing, AWAY, Running];
    assert_eq!(calls_and_end(APPLY, "", &states).await, "create: Running");
    assert!(began.elapsed() >= 3 * RETRY_AFTER);
    let states = [Running, Changing, AWAY, Absent];
    assert_eq!(calls_and_end(Action::Destroy, "made", &states).await, "destroy: Absent");
}

#[tokio::test]
async fn the_first_observation_is_not_repeated() {
    for action in [APPLY, Action::Observe] {
        assert_eq!(calls_and_end(action, "made", &[AWAY, Running]).await, ": transient, away");
    }
}

#[tokio::test]
async fn an_outage_that_outlasts_the_limit_fails_the_attempt() {
    let ((mut context, _dir), calls) = (context(APPLY, "made"), &mut Vec::new());
    let object = Scripted { states: [AWAY].into(), differs: false, refusals: 0, calls };
    let mut reconciler = waiting::Reconciler::new(object, Tracked::new(&mut context).unwrap());
    reconciler.outage_limit = RETRY_AFTER;
    let failed = reconciler.observe().await;
    assert!(matches!(failed, Err(DriverError::Failed(failure)) if !failure.fatal));
}
