//! `kind: Pipe`.

use std::{io::Read, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use windlass_proto::v1::Assignment;
use windlass_spec::{
    ExecSpec, JsonMap, PipeSpec, PipedFile, PipedKind, Program, tree::decode_text,
};

use super::{
    marks::Marks,
    object::{Object, ObjectRef, derived_name},
    pipe_pod::PipePod,
    predecessor,
    removal::{self, DeleteScope},
    session::{ClusterSession, Report, has_nothing_to_destroy},
    waiter::EarlyEnd,
    writing,
};
use crate::{
    archive,
    attempt::{Applied, Context, Driver, DriverError},
    drivers::exec,
    process::Reach,
};

/// What a Secret or a ConfigMap can hold.
const FILE_BYTES: u64 = 1 << 20;

pub struct Pipe;

#[tonic::async_trait]
impl Driver for Pipe {
    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        let spec: PipeSpec = context.spec()?;
        let mut session = ClusterSession::begin(context, &spec.cluster, &spec.rendering).await?;
        let ended = pipe(&mut session, &spec).await;
        session.end(ended)
    }

    async fn prune(&self, context: &mut Context) -> Result<Applied, DriverError> {
        self.destroy(context).await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        if has_nothing_to_destroy(context) {
            return Ok(Applied::Done(JsonMap::new()));
        }
        let spec: PipeSpec = context.spec()?;
        let mut session = ClusterSession::begin(context, &spec.cluster, &spec.rendering).await?;
        let ended = removal::clear(&mut session).await;
        session.end(ended)
    }
}

async fn pipe(session: &mut ClusterSession<'_>, spec: &PipeSpec) -> Result<Report, EarlyEnd> {
    let (assignment, namespace) = (&session.context.assignment, session.api.namespace());
    let mut ids: Vec<_> =
        spec.pipe.iter().map(|file| target(file, assignment, namespace)).collect();
    if let Some((_, twice)) = ids.iter().enumerate().find(|(index, id)| ids[..*index].contains(id))
    {
        return Err(DriverError::fatal(format!(
            "two files would become {twice}: give each a `name`"
        ))
        .into());
    }
    for id in &ids {
        Object::new(json!({"apiVersion": "v1", "kind": id.kind, "metadata": {"name": id.name}}))
            .map_err(DriverError::fatal)?;
    }
    let inherited = inherited(session, spec, &mut ids).await?;
    if !inherited.is_empty() {
        session.unwritten = session.ledger.intend(ids.iter());
        session.waiter.state.inherits = true;
        session.save().await?;
        for object in &inherited {
            writing::put(session, object, true).await?;
        }
        session.waiter.state.written = true;
    }
    let pod = match &spec.pod {
        Some(_) if !inherited.is_empty() => None,
        Some(template) => Some(PipePod::render(session, template, spec).await?),
        None => None,
    };
    if !session.waiter.state.written {
        session.unwritten = session.ledger.intend(ids.iter().chain(pod.as_ref().map(PipePod::id)));
        session.save().await?;
        match &pod {
            Some(pod) => pod.run(session).await?,
            None => run_program(session.context, spec).await?,
        }
        // All are read first: a key must not be replaced while its certificate is missing.
        let mut objects = Vec::new();
        for (file, id) in spec.pipe.iter().zip(&ids) {
            let content = match &pod {
                Some(pod) => pod.read(&session.api, path(file), FILE_BYTES + 1).await?,
                None => read(&session.context.workspace().await?.root(), path(file))?,
            };
            let object = holding(file, id, content);
            objects
                .push(object.map_err(|why| DriverError::fatal(format!("`{}` {why}", path(file))))?);
        }
        for object in &mut objects {
            object.label(&spec.rendering.labels);
            writing::put(session, object, false).await?;
        }
        session.waiter.state.written = true;
    }
    if let Some(pod) = &pod {
        removal::remove(session, vec![pod.id().clone()], DeleteScope::Task).await?;
        session.ledger.kept.retain(|kept| kept != pod.id());
    }
    session.ledger.settle(&ids);
    let names = spec.pipe.iter().zip(ids).map(|(file, id)| (file.key.clone(), id.name.into()));
    Ok(Report { outputs: names.collect(), ..Report::default() })
}

/// Gives `ids` the names of the objects that KUDO has made for this task, where it has. Pods know
/// them by those. If they are still its Instance's, they are returned, to be kept as they are: new
/// keys and passwords would lock the running application out.
async fn inherited(
    session: &mut ClusterSession<'_>,
    spec: &PipeSpec,
    ids: &mut [ObjectRef],
) -> Result<Vec<Object>, DriverError> {
    let Assignment { resource, task, .. } = &*session.context.assignment;
    let scope = Value::Object(spec.rendering.scope.clone());
    let (mut objects, mut is_foreign) = (Vec::new(), session.waiter.state.inherits);
    let is_of_package = spec.rendering.vars.contains_key("OperatorName");
    for (file, id) in spec.pipe.iter().zip(ids).filter(|_| is_of_package) {
        let theirs =
            ObjectRef { name: predecessor::piped_name(&scope, task, &file.key), ..id.clone() };
        let live = session.api.get(&theirs).await.map_err(|error| error.error("read", &theirs))?;
        let is_meant = |it: &Value| {
            predecessor::owns(it, resource) || Marks::of(it).is_held_by(&session.holder)
        };
        let Some(live) = live.filter(is_meant) else { continue };
        is_foreign |= predecessor::owns(&live, resource);
        let mut body =
            json!({"apiVersion": "v1", "kind": theirs.kind, "metadata": {"name": theirs.name}});
        for field in ["data", "binaryData"].into_iter().filter(|it| live[it].is_object()) {
            body[field] = live[field].clone();
        }
        *id = theirs.clone();
        objects.push(Object { id: theirs, body });
    }
    if is_foreign && objects.len() < spec.pipe.len() {
        return Err(DriverError::fatal(
            "only some of the objects that KUDO has piped for this task are left: restore the \
             others, or delete all to have them made anew",
        ));
    }
    Ok(if is_foreign { objects } else { Vec::new() })
}

pub fn path(file: &PipedFile) -> &str {
    file.file.as_deref().or(file.env_file.as_deref()).unwrap_or_default()
}

fn target(file: &PipedFile, assignment: &Assignment, namespace: &str) -> ObjectRef {
    let derived = || derived_name(&[&assignment.resource, &assignment.task, &file.key]);
    let kind = match file.kind {
        PipedKind::Secret => "Secret",
        PipedKind::ConfigMap => "ConfigMap",
    };
    let name = file.name.clone().unwrap_or_else(derived);
    ObjectRef {
        api_version: "v1".into(),
        kind: kind.into(),
        namespace: Some(namespace.into()),
        name,
    }
}

async fn run_program(context: &mut Context, spec: &PipeSpec) -> Result<(), DriverError> {
    let script = || Program::Script(spec.script.clone().unwrap_or_default());
    let program = spec.command.clone().map_or_else(script, Program::Command);
    let spec =
        ExecSpec { program, env: spec.env.clone(), workdir: None, fatal_exit_codes: Vec::new() };
    exec::run(context, &spec).await.map(drop)
}

fn read(root: &Path, path: &str) -> Result<Vec<u8>, DriverError> {
    let file = root.join(archive::inside(Path::new(path)).map_err(DriverError::fatal)?);
    let mut content = Vec::new();
    Reach::of(root)
        .open(&file)
        .and_then(|file| file.take(FILE_BYTES + 1).read_to_end(&mut content))
        .map_err(|error| {
            DriverError::fatal(format!(
                "cannot read `{path}`, which the task was to write: {error}"
            ))
        })?;
    Ok(content)
}

/// The object that holds a file's content. The error quotes none of that.
fn holding(file: &PipedFile, id: &ObjectRef, content: Vec<u8>) -> Result<Object, String> {
    if content.len() as u64 > FILE_BYTES {
        return Err(format!("is over 1 MiB, which is all that a {} can hold", id.kind));
    }
    let text;
    let entries = match &file.file {
        Some(path) => vec![(path.rsplit('/').next().unwrap_or(path), &content[..])],
        None => {
            text = decode_text(&content).map_err(|_| "is not text")?;
            variables(&text)?
        }
    };
    let mut body = json!({"apiVersion": "v1", "kind": id.kind, "metadata": {"name": id.name}});
    for (key, bytes) in entries {
        match (file.kind, str::from_utf8(bytes)) {
            (PipedKind::Secret, _) => body["data"][key] = BASE64_STANDARD.encode(bytes).into(),
            (PipedKind::ConfigMap, Ok(text)) => body["data"][key] = text.into(),
            (PipedKind::ConfigMap, Err(_)) => {
                body["binaryData"][key] = BASE64_STANDARD.encode(bytes).into()
            }
        }
    }
    Ok(Object { id: id.clone(), body })
}

fn variables(text: &str) -> Result<Vec<(&str, &[u8])>, String> {
    let is_key = |key: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let lines = text.lines().map(str::trim_start).zip(1..);
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number): (_, u32)| match line.split_once('=') {
            Some((key, value)) if is_key(key) => Ok((key, value.as_bytes())),
            _ => Err(format!("has no `KEY=value` on line {number}")),
        })
        .collect()
}
