//! What is said when a wait ends, be it over or not.

use std::time::Duration;

use windlass_proto::v1::{Resource, Run, RunState, TaskState, Verb};
use windlass_spec::format_duration;

use super::{FEW, Goal, Target, Wait, progress};
use crate::{
    diagnosis,
    error::{Exit, Result},
    key::Key,
    status::ResourceExt,
    view::{Line, Tone, failure, out},
};

impl Wait {
    pub(super) async fn judge(&self) -> Result<Exit> {
        let (total, mut failed) = (self.targets.len(), 0);
        for (key, target) in &self.targets {
            let resource = target.resource.as_ref();
            match target.goal.judge(&self.client, key, resource).await? {
                Ok(line) if total <= FEW => {
                    out::report([line].into_iter().chain(leftovers(target)))
                }
                Ok(_) => {}
                Err(shortfall) => {
                    failed += 1;
                    out::note(
                        Line::toned("error: ", Tone::Bad)
                            .text(format!("{key}: {}", shortfall.summary)),
                    );
                    if let Some(resource) = resource.filter(|_| failed <= FEW) {
                        out::notes(self.explain(resource, shortfall.run.as_deref()));
                    }
                }
            }
        }
        if total > FEW {
            let done = total - failed;
            out::report([format!("{total} resources: {done} done, {failed} failed").into()]);
        }
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }

    pub(super) fn report_timeout(&self, timeout: Duration) {
        let outstanding = self.targets.iter().filter(|(_, target)| !target.over);
        let headline = format!(
            "timed out after {}, with {} of {} still to finish",
            format_duration(timeout),
            outstanding.clone().count(),
            self.targets.len()
        );
        out::note(Line::toned("error: ", Tone::Bad).text(headline));
        out::notes(outstanding.take(FEW).map(|(key, target)| {
            let why = target.resource.as_ref().map(progress::holdup);
            Line::from(format!("  {key}")).detail(": ", &why.unwrap_or_default())
        }));
    }

    /// Why `run` failed, if one is to blame, and what to try.
    fn explain(&self, resource: &Resource, run: Option<&Run>) -> Vec<Line> {
        let hints = self.client.hints();
        let run = run.filter(|run| matches!(run.state(), RunState::Failed | RunState::Cancelled));
        let mut lines =
            run.and_then(|run| run.failure.as_ref()).map(failure::details).unwrap_or_default();
        // An embedded scheduler is gone before a command could reach it.
        if !self.is_embedded {
            lines.extend(failure::next(&match run {
                Some(run) => diagnosis::after_run(hints, resource, run),
                None => vec![hints.about(&Key::of(resource), "describe", &[])],
            }));
        }
        lines
    }

    /// Says that the work does not end with the wait, and how to follow it or stop it.
    pub(super) fn report_going_on(&self) {
        let mut outstanding = self.targets.iter().filter(|(_, target)| !target.over);
        let Some((key, target)) = outstanding.next() else {
            return;
        };
        let is_running = target.resource.as_ref().is_none_or(|it| it.active_run().is_some());
        out::note(match outstanding.count() {
            0 if is_running => "Stopped waiting, but the run goes on.".to_owned(),
            0 => "Stopped waiting, but the scheduler goes on with it.".to_owned(),
            more => format!("Stopped waiting, but the runs go on, for {key} and {more} more."),
        });
        let hint = |label, verb, arguments: &[&str]| {
            out::note(format!("  {label:13}{}", self.client.hints().about(key, verb, arguments)));
        };
        if !matches!(target.goal, Goal::Gone | Goal::RunEnded(_)) {
            hint("Wait again:", "wait", &[]);
        }
        if is_running {
            hint("Follow it:", "logs", &["-f"]);
        } else {
            hint("Look at it:", "describe", &[]);
        }
        if is_running && !matches!(target.goal, Goal::RunEnded(_)) {
            hint("Cancel it:", "cancel", &[]);
        }
    }
}

/// What the tasks of a deletion had to tell, such as that a Kubernetes namespace was spared. It
/// cannot be looked up later, since a resource's runs go with it.
fn leftovers(target: &Target) -> impl Iterator<Item = Line> {
    let run = target.run.iter().filter(|_| matches!(target.goal, Goal::Gone));
    let destroyed = run.flat_map(|run| &run.tasks).filter(|task| {
        (task.verb(), task.state()) == (Verb::Destroy, TaskState::Succeeded)
            && !task.message.is_empty()
    });
    destroyed.map(|task| Line::toned(format!("  {}: {}", task.name, task.message), Tone::Wary))
}
