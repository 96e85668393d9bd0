//! The things that a resource owns.

use windlass_proto::v1::{Disposal, InventoryEntry, Resource, ThingState};

use super::{Line, Tone, time};
use crate::status::ResourceExt;

/// A state as the manual spells it. A thing that has not been seen has none.
pub fn state(entry: &InventoryEntry) -> Option<&'static str> {
    Some(match entry.state() {
        ThingState::Unspecified => return None,
        ThingState::Absent => "Absent",
        ThingState::Running => "Running",
        ThingState::Stopped => "Stopped",
        ThingState::Changing => "Changing",
        ThingState::Error => "Error",
        ThingState::Unknown => "Unknown",
    })
}

/// A line for each thing, then one for each thing that is wrong with it.
pub fn lines(resource: &Resource) -> Vec<Line> {
    let mut lines = Vec::new();
    for entry in resource.inventory() {
        let state = state(entry).unwrap_or_default();
        let mut line = Line::toned(&entry.task, Tone::Strong)
            .text(format!(" ({})", entry.kind))
            .detail(" ", state);
        if !entry.detail.eq_ignore_ascii_case(state) {
            line = line.detail(": ", &entry.detail);
        }
        lines.push(line.detail(", seen ", &time::ago(entry.observe_time)));
        lines.extend(findings(entry, ""));
    }
    lines
}

/// How the things differ from the spec, and what kept any from being seen or put right.
pub fn drift(resource: &Resource) -> Vec<Line> {
    let named = |entry: &InventoryEntry| findings(entry, &format!("{}: ", entry.task));
    resource.inventory().iter().flat_map(named).collect()
}

fn findings(entry: &InventoryEntry, prefix: &str) -> Vec<Line> {
    let differences = entry.differences.iter().map(|text| ('~', text, Tone::Wary));
    let fault = (!entry.fault.is_empty()).then_some(('!', &entry.fault, Tone::Bad));
    let line = |(sign, text, tone)| Line::toned(format!("  {sign} {prefix}{text}"), tone);
    differences.chain(fault).map(line).collect()
}

/// What a deletion does to each thing, in the order in which it would.
pub fn fate(resource: &Resource, orphan: bool) -> impl Iterator<Item = Line> {
    let orphan = orphan || resource.on_delete() == Disposal::Orphan;
    resource.inventory().iter().rev().map(move |entry| {
        let (fate, tone) = if entry.destroyable && !orphan {
            ("destroys", Tone::Bad)
        } else {
            ("leaves standing", Tone::Plain)
        };
        Line::toned(format!("{fate}: {} ({})", entry.task, entry.kind), tone)
    })
}

/// Whether it differs from the spec, or could not be seen or put right.
pub fn is_amiss(entry: &InventoryEntry) -> bool {
    !entry.differences.is_empty() || !entry.fault.is_empty()
}
