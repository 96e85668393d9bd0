//! Finding a root module, and making it ready to plan with the right state.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_proto::v1::Verb;
use windlass_spec::{JsonMap, TerraformSpec};

use super::{
    backend::Backend,
    checkpoint::Location,
    fingerprint,
    providers::read_if_there,
    rescue::{self, ERRORED},
    state::Kept,
    tool::{Tool, arguments, unusable},
};
use crate::{
    archive,
    attempt::{Context, DriverError, Workspace},
};

const SOURCE_ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];
const STATE_FILES: [&str; 3] = ["terraform.tfstate", "terraform.tfstate.d", ERRORED];
const INIT: [&str; 4] = ["init", "-input=false", "-no-color", "-get=false"];
const BACKEND_FILE: &str = "windlass_override.tf";
const BACKEND_BLOCK: &str = "terraform {\n  backend \"http\" {}\n}\n";

/// What `init` records of the backend that it has set up.
#[derive(Deserialize)]
struct Initialized {
    backend: Option<OwnBackend>,
}

#[derive(Deserialize)]
struct OwnBackend {
    #[serde(rename = "type")]
    kind: String,
    config: JsonMap,
}

/// The command that brings a state to the scheduler.
pub fn push_command(context: &Context) -> String {
    let (name, task) = (&context.assignment.resource, &context.assignment.task);
    let namespace = &context.assignment.namespace;
    format!("`windlass state push {name} FILE --task {task} -n {namespace}`")
}

/// The root module's folder.
pub fn find(
    context: &Context,
    spec: &TerraformSpec,
    workspace: &Workspace,
) -> Result<PathBuf, DriverError> {
    let path = spec.path.as_deref().unwrap_or(".");
    let mut dir = workspace.root();
    dir.extend(&archive::inside(Path::new(path)).map_err(DriverError::fatal)?);
    let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
    let names: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    // To Terraform a folder with no files is a wish to destroy everything.
    let is_source = |name: &String| {
        !name.starts_with('.') && SOURCE_ENDINGS.iter().any(|it| name.ends_with(it))
    };
    if fs::read_dir(workspace.root()).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(DriverError::fatal(
            "the resource has no `source`, or an empty one; give it the folder that holds the \
             module, such as `source: {path: .}` for the manifest's own",
        ));
    }
    if !names.iter().any(is_source) {
        return Err(DriverError::fatal(format!(
            "the source has no .tf files in `{path}`; set `path` to the root module's folder"
        )));
    }
    if let Some(name) = names.iter().find(|name| STATE_FILES.contains(&name.as_str())) {
        return Err(DriverError::fatal(format!(
            "the source has `{name}` in `{path}`, where changes to it would be lost. Bring the \
             state in with {}, and take it out of the source",
            push_command(context)
        )));
    }
    if names.iter().any(|name| name == ".terraform") {
        let left = dir.join(".terraform");
        fs::remove_dir_all(&left).map_err(unusable(&left))?;
    }
    for (name, text) in &spec.files {
        if name.contains('/') || matches!(name.as_str(), "" | "." | "..") {
            return Err(DriverError::fatal(format!(
                "`{name}` under `files` is not a plain file name"
            )));
        }
        let path = dir.join(name);
        // A link of that name would lead the text elsewhere.
        if names.contains(name) {
            fs::remove_file(&path).map_err(unusable(&path))?;
        }
        fs::write(&path, text).map_err(unusable(&path))?;
    }
    Ok(dir)
}

/// Runs `init`. Says where the state is, and serves `kept` if the module has no backend of its own.
pub async fn initialize(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &mut Tool,
    kept: Option<&Kept>,
) -> Result<(Location, Option<Backend>), DriverError> {
    context.progress("initializing");
    install(context, tool).await?;
    let own = init(context, tool, &spec.backend_config).await?;
    let workspace = spec.workspace.as_deref().filter(|name| *name != "default");
    let found = match own {
        Some(own) if own.kind == "local" => Err(DriverError::fatal(format!(
            "the module has a `local` backend, which would start empty in every attempt. Remove \
             the block, and bring an existing state in with {}",
            push_command(context)
        ))),
        Some(own) => Ok((locate(own, workspace, tool), None)),
        None if workspace.is_some() || !spec.backend_config.is_empty() => Err(DriverError::fatal(
            "`workspace` and `backendConfig` need a `backend` block in the module; without one, \
             each task has a state of its own in the scheduler",
        )),
        None => Ok((Location::Scheduler, Some(serve(context, tool, kept).await?))),
    }?;

    if let Some(name) = workspace {
        let create = format!("-or-create={}", context.assignment.verb() == Verb::Apply);
        let words = ["workspace", "select", "-no-color", &create, "--", name];
        let ended = tool.run(context, arguments(&words)).await?;
        ended.report.require_success("workspace", ended.status)?;
    }
    Ok(found)
}

/// Fetches the modules, and then the providers. Only the latter holds up other tasks.
async fn install(context: &mut Context, tool: &mut Tool) -> Result<(), DriverError> {
    let ended = tool.run(context, arguments(&["get", "-no-color"])).await?;
    ended.report.require_success("init", ended.status)?;

    let cache_failed =
        |error| DriverError::transient(format!("cannot use the provider cache: {error}"));
    let waiting = || context.progress("waiting for the provider cache");
    let turn = context.services.providers.turn(&tool.dir, waiting);
    let turn = (context.stop.unless_requested(turn).await?).map_err(cache_failed)?;
    context.progress("initializing");
    turn.announce(&mut tool.variables);
    let words = arguments(&[&INIT[..], &["-backend=false"]].concat());
    let ended = tool.run(context, words).await?;
    ended.report.require_success("init", ended.status)?;
    turn.finish(&mut tool.variables).map_err(cache_failed)
}

async fn init(
    context: &mut Context,
    tool: &Tool,
    config: &JsonMap,
) -> Result<Option<OwnBackend>, DriverError> {
    let mut words = arguments(&INIT);
    if !config.is_empty() {
        let config = Value::Object(config.clone()).to_string();
        words.push(tool.flag_file("-backend-config", "backend.json", &config)?);
    }
    let ended = tool.run(context, words).await?;
    ended.report.require_success("init", ended.status)?;
    let path = tool.dir.join(".terraform/terraform.tfstate");
    let Some(record) = read_if_there(&path).map_err(unusable(&path))? else {
        return Ok(None);
    };
    let unreadable = |_| DriverError::fatal("cannot tell which backend `init` has set up");
    let record: Initialized = serde_json::from_slice(&record).map_err(unreadable)?;
    Ok(record.backend)
}

/// Any setting may say where the state is, as a connection string does, so all of them count.
fn locate(mut own: OwnBackend, workspace: Option<&str>, tool: &Tool) -> Location {
    (own.config).retain(|_, value| !value.is_null());
    let address = tool.variables.get(std::ffi::OsStr::new("TF_HTTP_ADDRESS"));
    if let Some(address) = address.filter(|_| own.kind == "http") {
        (own.config.entry("address")).or_insert(address.to_string_lossy().into());
    }
    Location::Own {
        place: fingerprint(json!([own.config, workspace]).to_string().as_bytes()),
        backend: own.kind,
    }
}

/// Gives the module the scheduler's state as its backend.
async fn serve(
    context: &mut Context,
    tool: &mut Tool,
    kept: Option<&Kept>,
) -> Result<Backend, DriverError> {
    let (services, mut state) = (context.services.clone(), None);
    if let Some(kept) = kept {
        state = Some(kept.fetch(context, &tool.workspace).await?);
    }
    let writes = (context.assignment.verb() != Verb::Observe).then(|| rescue::request(context));
    let backend = Backend::serve(services, state, writes).await;
    let backend = backend
        .map_err(|error| DriverError::transient(format!("cannot serve the state: {error}")))?;
    context.log.masks.add(&backend.password);
    backend.announce(&mut tool.variables);

    let path = tool.dir.join(BACKEND_FILE);
    fs::write(&path, BACKEND_BLOCK).map_err(unusable(&path))?;
    tool.capture(context, &INIT).await?;
    Ok(backend)
}
