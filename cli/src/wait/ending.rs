//! What is said when a wait ends before it is over.

use std::time::Duration;

use windlass_spec::format_duration;

use super::{
    FEW, Goal, Target, Targets, progress,
    tally::{self, Stage},
};
use crate::{
    hints::Hints,
    key::Key,
    status::ResourceExt,
    view::{Line, Tone, out},
};

/// Those that are under way come first, since the others wait for them.
fn outstanding(targets: &Targets) -> Vec<(&Key, &Target)> {
    let mut found: Vec<_> = targets.iter().filter(|(_, target)| !target.over).collect();
    found.sort_by_key(|(_, target)| Stage::of(target) != Stage::UnderWay);
    found
}

pub(super) fn report_timeout(targets: &Targets, timeout: Duration) {
    let outstanding = outstanding(targets);
    let headline = format!(
        "timed out after {}, with {} of {} still to finish",
        format_duration(timeout),
        outstanding.len(),
        targets.len()
    );
    out::note(Line::toned("error: ", Tone::Bad).text(headline));
    // Of those that wait for their turn, one tells what the rest would.
    let under_way = outstanding.partition_point(|(_, it)| Stage::of(it) == Stage::UnderWay);
    let shown = if targets.len() <= FEW { FEW } else { FEW.min(under_way + 1) };
    out::notes(outstanding.into_iter().take(shown).map(|(key, target)| {
        let why = target.resource.as_ref().map(progress::holdup);
        Line::from(format!("  {key}")).detail(": ", &why.unwrap_or_default())
    }));
}

/// Says that the work does not end with the wait, and how to follow it or stop it.
pub(super) fn report_going_on(targets: &Targets, hints: &Hints) {
    let mut outstanding = outstanding(targets).into_iter();
    let Some((key, target)) = outstanding.next() else {
        return;
    };
    if targets.len() > FEW {
        out::note(tally::counts(targets.values().map(Stage::of)));
    }
    let is_running = target.resource.as_ref().is_none_or(|it| it.active_run().is_some());
    out::note(match outstanding.count() {
        0 if is_running => "Stopped waiting, but the run goes on.".to_owned(),
        0 => "Stopped waiting, but the scheduler goes on with it.".to_owned(),
        more => format!("Stopped waiting, but the runs go on, for {key} and {more} more."),
    });
    let hint = |label, verb, arguments: &[&str]| {
        out::note(format!("  {label:13}{}", hints.about(key, verb, arguments)));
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
