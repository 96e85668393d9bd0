//! What a release's next revision, or its removal, would do to the cluster.

use std::collections::{BTreeMap, BTreeSet};

use windlass_proto::v1::object_change::Action;

use super::{
    chart::Chart,
    crds::{self, Need},
    objects,
    release::{HookEvent, Release},
    store::History,
    task::Task,
    tool::{Tool, conclude},
    upgrade::{self, UNBUILDABLE},
};
use crate::{
    attempt::{DriverError, Forecast, ObjectChange},
    drivers::kubernetes::{
        forecast,
        marks::Marks,
        object::{Object, ObjectRef},
    },
};

/// What Helm says of a release that a run is working on.
const BUSY: &str = "another operation";

pub async fn deploy(task: &mut Task<'_>) -> Result<Forecast, DriverError> {
    let history = task.history().await?;
    task.check_not_anothers(&history)?;
    upgrade::check_values_are_kept(task, &history).await?;
    let (left, tool) = (task.as_left(&history).await?, Tool::new(task).await?);
    let (chart, values) = (Chart::fetch(task, &tool).await?, upgrade::values_flags(task).await?);
    let mut changes = Vec::new();
    for (crd, need) in crds::needs(task, &tool, &chart, &values, &history).await? {
        if matches!(need, Need::Creation | Need::Update) {
            changes.push(write(task, &crd, None).await?);
        }
    }

    let is_reinstall = upgrade::is_reinstall(task, &history, left.as_ref());
    let mut command = upgrade::command(task, &history, &tool, is_reinstall).await?;
    command
        .extend(values.iter().cloned().chain(["--dry-run=server".into(), "--output=json".into()]));
    let operands = [tool.release(), &chart.folder];
    let ended = tool.run_quietly(task.context, &command, &operands).await?;
    let lacks_crds = !changes.is_empty() && UNBUILDABLE.iter().any(|it| ended.errors.contains(it));
    let (manifest, rendered) = if lacks_crds || ended.errors.contains(BUSY) {
        let fixed = ["template", "--no-hooks", "--dry-run=server"].map(String::from);
        let fixed = &fixed[..if lacks_crds { 2 } else { 3 }];
        (tool.run(task.context, &[fixed, &values].concat(), &operands).await?, None)
    } else {
        let rendered = upgrade::read_dry_run(&conclude(task.context, &command, ended).await?)?;
        (rendered.manifest().to_owned(), Some(rendered))
    };

    let is_adoption = task.spec.adopt && !task.owns(&history);
    let repeated = left
        .filter(|it| !is_adoption && rendered.as_ref().is_some_and(|new| new.repeats(&it.release)));
    let mut old = deployed(task, &history).await?;
    let mut declared = BTreeSet::new();
    for object in objects::of(task, &manifest).await? {
        let before = old.remove(&object.id.key());
        declared.insert(object.id.key());
        changes.push(match repeated.is_some() && object.is_one_off() {
            true => forecast::change(&task.api, Action::Keep, &object.id),
            false => write(task, &object, before.as_ref()).await?,
        });
    }
    let surplus = task.record.surplus.iter().filter(|id| !declared.contains(&id.key())).cloned();
    let leaving = surplus.chain(old.into_values().map(|it| it.id)).collect();
    changes.extend(removals(task, leaving).await?);

    let number = repeated.as_ref().map_or(history.next_number(), |it| it.number);
    let is_install = is_reinstall || history.latest().is_none();
    let text = repeated.is_none().then(|| summary(task, number, rendered.as_ref(), is_install));
    Ok(Forecast { changes, text: text.unwrap_or_default(), outputs: Some(task.outputs(number)) })
}

pub async fn destroy(task: &mut Task<'_>) -> Result<Forecast, DriverError> {
    let history = task.history().await?;
    let (mut leaving, mut text) = (task.record.surplus.clone(), String::new());
    if task.owns(&history) {
        leaving.extend(deployed(task, &history).await?.into_values().map(|it| it.id));
        text = format!("The release {} would be uninstalled.", task.store);
    }
    Ok(Forecast { changes: removals(task, leaving).await?, text, outputs: None })
}

/// The objects that the release may have in the cluster, by key.
async fn deployed(
    task: &mut Task<'_>,
    history: &History,
) -> Result<BTreeMap<String, Object>, DriverError> {
    let mut all = BTreeMap::new();
    let numbers =
        history.latest().map(|it| [history.deployed_before(it.number), vec![it.number]].concat());
    for number in numbers.into_iter().flatten() {
        let release = task.read(number).await?.release;
        if objects::documents(release.manifest()).is_ok() {
            let mut objects = objects::of(task, release.manifest()).await?;
            leave_out_string_data(&mut objects, release.manifest())?;
            all.extend(objects.into_iter().map(|it| (it.id.key(), it)));
        }
    }
    Ok(all)
}

/// Helm sends a Secret's `stringData` as it is, and the server keeps a key that later leaves it.
fn leave_out_string_data(objects: &mut [Object], manifest: &str) -> Result<(), DriverError> {
    for document in objects::documents(manifest)? {
        let Some(plain) = document.get("stringData").and_then(|it| it.as_object()) else {
            continue;
        };
        let name = document.get("metadata").and_then(|it| it["name"].as_str());
        let secrets =
            objects.iter_mut().filter(|it| it.id.kind == "Secret" && Some(&*it.id.name) == name);
        for data in secrets.filter_map(|it| it.body["data"].as_object_mut()) {
            data.retain(|key, _| !plain.contains_key(key));
        }
    }
    Ok(())
}

/// `before` is the object as the release has declared it so far.
async fn write(
    task: &mut Task<'_>,
    object: &Object,
    before: Option<&Object>,
) -> Result<ObjectChange, DriverError> {
    let live = objects::get(&mut task.api, &object.id).await?;
    let sent = objects::over(object, live.as_ref().unwrap_or(&serde_json::Value::Null));
    let answered = objects::try_apply(&mut task.api, &sent, true).await;
    let mut change = forecast::write(&task.api, object, live.as_ref(), answered)?;
    // A server-side apply does not remove the fields that a client-side release has written.
    let dropped = before
        .filter(|_| live.is_some())
        .map(|it| forecast::fields(&object.id, Some(&it.body), &object.body));
    for field in dropped.into_iter().flatten().filter(|it| it.after.is_none()) {
        if !change
            .fields
            .iter()
            .any(|it| it.path.starts_with(&field.path) || field.path.starts_with(&it.path))
        {
            change.action = Action::Update;
            change.fields.push(field);
        }
    }
    Ok(change)
}

async fn removals(
    task: &mut Task<'_>,
    leaving: Vec<ObjectRef>,
) -> Result<Vec<ObjectChange>, DriverError> {
    let (mut changes, mut seen) = (Vec::new(), BTreeSet::new());
    for id in leaving.iter().filter(|id| seen.insert(id.key())) {
        let live = objects::get(&mut task.api, id).await?;
        if live.is_some_and(|it| objects::goes_with_release(task, &it) && !Marks::of(&it).is_held())
        {
            changes.push(forecast::change(&task.api, Action::Prune, id));
        }
    }
    Ok(changes)
}

fn summary(task: &Task<'_>, number: u64, rendered: Option<&Release>, is_install: bool) -> String {
    let mut text = format!("The release {} would get revision {number}.", task.store);
    let events = match is_install {
        true => [HookEvent::PreInstall, HookEvent::PostInstall],
        false => [HookEvent::PreUpgrade, HookEvent::PostUpgrade],
    };
    for event in events {
        for hook in rendered.into_iter().flat_map(|it| it.hooks_of(event)) {
            text += &format!("\nIts {event} hook {} {} would run.", hook.kind, hook.name);
        }
    }
    text
}
