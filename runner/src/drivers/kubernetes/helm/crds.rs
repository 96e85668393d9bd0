//! A chart's `crds/`, which Helm installs once and never upgrades.

use super::{
    chart::Chart,
    objects, outline,
    release::Release,
    store::History,
    task::{Task, fingerprint},
    tool::Tool,
};
use crate::{
    attempt::DriverError,
    drivers::kubernetes::{
        object::{Object, ObjectRef},
        readiness::{self, Readiness},
        waiter::EarlyEnd,
    },
};

/// Applies those that are missing or have changed in the chart, and waits until they are served.
/// `values` are the flags that give Helm the values.
pub async fn apply(
    task: &mut Task<'_>,
    tool: &Tool,
    chart: &Chart,
    values: &[String],
    history: &History,
) -> Result<(), EarlyEnd> {
    let Some(outline) = &chart.outline_with_crds else {
        return Ok(());
    };
    // The values decide which subcharts count. As an upgrade, it lets the CRDs exist already.
    let on_server = if tool.is_helm_3() { "--validate" } else { "--dry-run=server" };
    let fixed = ["template", "--include-crds", "--is-upgrade", "--disable-openapi-validation"];
    let mut command = Vec::from(fixed.map(String::from));
    command.push(on_server.into());
    command.extend_from_slice(values);
    let manifest = tool.run(task.context, &command, &[tool.release(), outline]).await?;

    // Helm stores no subchart, so only the chart's version tells whether theirs may have changed.
    let mut is_same_chart = false;
    if let Some(latest) = history.latest().filter(|_| task.record.crds.is_empty()) {
        let stored = task.read(latest.number).await?.release;
        is_same_chart = stored.chart_version() == outline::version(outline.as_ref()).as_deref();
        note_stored(task, &stored).await?;
    }
    let crds = objects::parse(&mut task.api, &manifest).await?;
    for crd in &crds {
        let (key, declared) = (crd.id.key(), fingerprint(&crd.body.to_string()));
        let has_changed = match task.record.crds.get(&key) {
            Some(seen) => *seen != declared,
            None if is_same_chart => false,
            // An install by Helm 3 leaves alone what it finds, which may be another release's.
            None => history.latest().is_some() || !tool.is_helm_3(),
        };
        let live = objects::get(&mut task.api, &crd.id).await?;
        if has_changed || live.is_none() {
            objects::apply(&mut task.api, &objects::over(crd, &live.unwrap_or_default())).await?;
            task.context.log.line(&format!("{} applied", crd.id)).await;
        }
        task.record.crds.insert(key, declared);
    }
    for crd in &crds {
        while !is_served(task, crd).await? {
            task.pause(&format!("the cluster to serve {}", crd.id)).await?;
        }
    }
    Ok(())
}

/// Takes those of a revision that the task did not make for what it last saw. The cluster may have
/// newer ones from elsewhere, which an unchanged chart must not replace.
async fn note_stored(task: &mut Task<'_>, stored: &Release) -> Result<(), DriverError> {
    let mut files = stored.crd_files();
    files.retain(|file| {
        objects::documents(file).is_ok_and(|all| all.iter().all(|it| it.contains_key("kind")))
    });
    for file in &files {
        for crd in objects::parse(&mut task.api, file).await? {
            task.record.crds.insert(crd.id.key(), fingerprint(&crd.body.to_string()));
        }
    }
    Ok(())
}

/// Discovery, which is what Helm asks, lags behind a CRD's own status.
async fn is_served(task: &mut Task<'_>, Object { id, .. }: &Object) -> Result<bool, DriverError> {
    if id.built_in() != Some("CustomResourceDefinition") {
        return Ok(true);
    }
    let Some(live) = objects::get(&mut task.api, id).await? else {
        return Err(DriverError::transient(format!("{id} was deleted while it was waited for")));
    };
    if let Readiness::Failed(why) = readiness::judge(id, &live) {
        return Err(DriverError::fatal(format!("{id} has failed: {why}")));
    }
    let spec = &live["spec"];
    let (group, kind) = (spec["group"].as_str(), spec["names"]["kind"].as_str());
    for version in spec["versions"].as_array().into_iter().flatten() {
        let name = version["name"].as_str().unwrap_or_default();
        let instance = ObjectRef {
            api_version: format!("{}/{name}", group.unwrap_or_default()),
            kind: kind.unwrap_or_default().into(),
            ..id.clone()
        };
        if version["served"] == true && !objects::is_served(&mut task.api, &instance).await? {
            return Ok(false);
        }
    }
    Ok(true)
}
