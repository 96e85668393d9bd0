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

/// What one of the chart's CRDs needs.
#[derive(PartialEq)]
pub enum Need {
    Nothing,
    Creation,
    /// It is someone else's, and Helm 4 fails if they have set it otherwise.
    Agreement,
    Update,
}

/// Installs those that are missing, and gives those that the chart has changed. `values` are the
/// flags that give Helm the values.
pub async fn install(
    task: &mut Task<'_>,
    tool: &Tool,
    chart: &Chart,
    values: &[String],
    history: &History,
) -> Result<Vec<Object>, EarlyEnd> {
    let (mut changed, mut settled) = (Vec::new(), Vec::new());
    for (crd, need) in needs(task, tool, chart, values, history).await? {
        match need {
            Need::Nothing => {}
            Need::Creation | Need::Agreement => write(task, &crd, need == Need::Creation).await?,
            Need::Update => {
                changed.push(crd);
                continue;
            }
        }
        task.record.crds.insert(crd.id.key(), digest(&crd));
        settled.push(crd);
    }
    await_served(task, &settled).await?;
    Ok(changed)
}

pub async fn needs(
    task: &mut Task<'_>,
    tool: &Tool,
    chart: &Chart,
    values: &[String],
    history: &History,
) -> Result<Vec<(Object, Need)>, DriverError> {
    let Some(outline) = &chart.outline_with_crds else {
        return Ok(Vec::new());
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
    let mut needs = Vec::new();
    for crd in objects::parse(&mut task.api, &manifest).await? {
        let live = objects::get(&mut task.api, &crd.id).await?;
        let need = match (&live, task.record.crds.get(&crd.id.key())) {
            (None, _) => Need::Creation,
            (Some(_), Some(seen)) if *seen == digest(&crd) => Need::Nothing,
            (Some(_), None) if is_same_chart => Need::Nothing,
            (Some(_), None) if history.latest().is_none() && tool.is_helm_3() => Need::Nothing,
            (Some(_), None) if history.latest().is_none() => Need::Agreement,
            (Some(_), _) => Need::Update,
        };
        needs.push((crd, need));
    }
    Ok(needs)
}

/// Applies the `changed` ones. Instances lose the fields that they no longer have, so the chart must
/// be known to render first.
pub async fn update(task: &mut Task<'_>, changed: &[Object]) -> Result<(), EarlyEnd> {
    for crd in changed {
        write(task, crd, true).await?;
        task.record.crds.insert(crd.id.key(), digest(crd));
    }
    await_served(task, changed).await
}

fn digest(crd: &Object) -> String {
    fingerprint(&crd.body.to_string())
}

async fn write(task: &mut Task<'_>, crd: &Object, force: bool) -> Result<(), DriverError> {
    let live = objects::get(&mut task.api, &crd.id).await?.unwrap_or_default();
    match objects::try_apply(&mut task.api, &objects::over(crd, &live), force).await {
        Err(error) if !force && error.has_code(409) => {
            return Err(DriverError::fatal(format!(
                "{} exists, and is not as the chart has it: {error}",
                crd.id
            )));
        }
        applied => applied.map_err(|error| error.error("apply", &crd.id))?,
    };
    task.context.log.line(&format!("{} applied", crd.id)).await;
    Ok(())
}

async fn await_served(task: &mut Task<'_>, crds: &[Object]) -> Result<(), EarlyEnd> {
    for crd in crds {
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
            task.record.crds.insert(crd.id.key(), digest(&crd));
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
