//! Resources as the rows of a table.

use windlass_proto::v1::Resource;

use super::{Line, Tone, table, time};
use crate::{
    key::Key,
    status::{Progressing, ResourceExt, subject},
};

/// The columns that not every table has.
#[derive(Clone, Copy)]
pub struct Columns {
    namespace: bool,
    blueprint: bool,
    stage: bool,
}

impl Columns {
    pub fn new<'a>(namespace: bool, resources: impl IntoIterator<Item = &'a Resource>) -> Self {
        let mut columns = Self { namespace, blueprint: false, stage: false };
        for resource in resources {
            columns.blueprint |= blueprint(resource).width() > 0;
            columns.stage |= resource.status.as_ref().is_some_and(|it| it.stage.is_some());
        }
        columns
    }

    pub fn heading(self) -> Vec<Line> {
        self.keep(table::heading(&[
            "NAMESPACE",
            "NAME",
            "READY",
            "REASON",
            "RUN",
            "BLUEPRINT",
            "AGE",
            "DEPLOYED",
            "PROMOTION",
        ]))
    }

    pub fn row(self, key: &Key, resource: Option<&Resource>) -> Vec<Line> {
        let mut row = vec![Line::from(&key.namespace), Line::from(&key.name)];
        let Some(resource) = resource else {
            row.extend([Line::from("-"), Line::toned("Removed", Tone::Faint)]);
            return self.keep(row);
        };
        let run = resource.last_run().map_or(Line::from("-"), |run| {
            let plans = subject(run, ",");
            Line::from(format!("{} {plans} ", run.number)).then(Line::state(run.word()))
        });
        let created = resource.metadata.as_ref().and_then(|it| it.create_time);
        row.extend([
            Line::state(resource.ready().map_or("", |ready| &ready.status)),
            reason(resource),
            run,
            Some(blueprint(resource)).filter(|it| it.width() > 0).unwrap_or_else(|| "-".into()),
            time::elapsed(created, None).into(),
        ]);
        let deployed =
            resource.status.as_ref().and_then(|it| it.stage.as_ref()).map(|it| &it.deployed);
        let promotion =
            resource.conditions().iter().find(|it| it.r#type == "Promoted").map(|it| &it.message);
        row.extend(
            [deployed, promotion]
                .map(|it| it.filter(|it| !it.is_empty()).map_or("-".into(), Line::from)),
        );
        self.keep(row)
    }

    fn keep(self, row: Vec<Line>) -> Vec<Line> {
        let shown =
            [self.namespace, true, true, true, true, self.blueprint, true, self.stage, self.stage];
        row.into_iter().zip(shown).filter_map(|(cell, shown)| shown.then_some(cell)).collect()
    }
}

/// Ready's reason, and what else wants a person's attention.
fn reason(resource: &Resource) -> Line {
    let reason = resource.ready_reason();
    let remarks = [
        (resource.has_lost_tasks(), "Lost"),
        (resource.awaits_approval(), "Approval"),
        (resource.holding("Drifted").is_some(), "Drifted"),
        (resource.holding("Suspended").is_some() && reason != "Suspended", "Suspended"),
    ];
    let remarks = remarks.into_iter().filter(|(holds, _)| *holds);
    remarks.fold(Line::from(reason), |line, (_, word)| line.text(",").with(word, Tone::Wary))
}

/// Such as `shop 2`, or `shop 1→2` until the phases of the new version have succeeded.
pub fn blueprint(resource: &Resource) -> Line {
    let Some(status) = resource.status.as_ref().filter(|it| !it.blueprint.is_empty()) else {
        return Line::default();
    };
    let (name, version) = (&status.blueprint, &status.blueprint_version);
    let (old_name, old_version) = (&status.applied_blueprint, &status.applied_blueprint_version);
    if old_name.is_empty() || (old_name, old_version) == (name, version) {
        format!("{name} {version}").into()
    } else if old_name == name {
        format!("{name} {old_version}→{version}").into()
    } else {
        format!("{old_name} {old_version}→{name} {version}").into()
    }
}
