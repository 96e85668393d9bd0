//! Finding a root module, and laying the task's files into it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use windlass_spec::{GoDialect, TemplateFile, TerraformSpec};

use super::{
    rescue::ERRORED,
    source_ignore,
    tool::{Tool, unusable},
};
use crate::{
    archive,
    attempt::{Context, DriverError, Workspace},
    process,
    scratch::blocking,
};

const SOURCE_ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];
const TEMPLATE: &str = "main.tf.tpl";
const STATE_FILES: [&str; 3] = ["terraform.tfstate", "terraform.tfstate.d", ERRORED];
/// Names the files that are not uploaded for a remote run.
const IGNORE_FILE: &str = ".terraformignore";

/// The command that brings a state to the scheduler.
pub fn push_command(context: &Context) -> String {
    let (name, task) = (&context.assignment.resource, &context.assignment.task);
    let namespace = &context.assignment.namespace;
    format!("`windlass state push {name} FILE --task {task} -n {namespace}`")
}

/// What to tell the person who is to approve a plan that has found no state.
pub fn state_advice(context: &Context) -> String {
    format!(
        ". The task has no state, so what already runs would be made a second time. If anything \
         does, reject this plan and bring the state in: apply again with the controller's \
         `tfstate-*` Secret in the input, or give {} and retry",
        push_command(context)
    )
}

pub fn is_source(name: &str) -> bool {
    !name.starts_with('.') && SOURCE_ENDINGS.iter().any(|it| name.ends_with(it))
}

/// The root module's folder.
pub async fn find(
    context: &Context,
    spec: &TerraformSpec,
    workspace: &Workspace,
) -> Result<PathBuf, DriverError> {
    let path = spec.path.as_deref().unwrap_or(".");
    let mut dir = workspace.root();
    dir.extend(&archive::inside(Path::new(path)).map_err(DriverError::fatal)?);
    if dir
        .canonicalize()
        .is_ok_and(|real| process::is_hidden(&real) && !real.starts_with(workspace.folder()))
    {
        return Err(DriverError::fatal(format!("`{path}` leads to the runner's own files")));
    }
    if spec.source_ignore {
        let root = workspace.root();
        blocking(move || source_ignore::remove_hidden(&root)).await?;
    }
    let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
    let names: Vec<_> = entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    let has_template = spec.render_template && names.iter().any(|name| name == TEMPLATE);
    if fs::read_dir(workspace.root()).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(DriverError::fatal(
            "the resource has no `source`, or an empty one; give it the folder that holds the \
             module, such as `source: {path: .}` for the manifest's own",
        ));
    }
    // To Terraform a folder with no files is a wish to destroy everything.
    if !has_template && !names.iter().any(|name| is_source(name)) {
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
    let vars =
        spec.vars_file.as_ref().map(|name| (name, Value::Object(spec.vars.clone()).to_string()));
    if vars
        .as_ref()
        .is_some_and(|(name, _)| name.contains('/') || !name.ends_with(".auto.tfvars.json"))
    {
        return Err(DriverError::fatal("Terraform reads `varsFile` only as NAME.auto.tfvars.json"));
    }
    for (name, text) in spec.files.iter().chain(vars.as_ref().map(|(name, text)| (*name, text))) {
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(DriverError::fatal(format!(
                "`{name}` under `files` is not the path of a file inside the module"
            )));
        }
        archive::write_file(&dir, Path::new(name), false, text.as_bytes())
            .map_err(|error| DriverError::archive("write `files`", &error))?;
    }
    if has_template {
        render_template(spec, workspace, &dir).await?;
    }
    Ok(dir)
}

/// The template sees the variables that the task gives, and `values` as `Values` too.
async fn render_template(
    spec: &TerraformSpec,
    workspace: &Workspace,
    dir: &Path,
) -> Result<(), DriverError> {
    let (from, to) = (dir.join(TEMPLATE), dir.join(TEMPLATE.trim_end_matches(".tpl")));
    let text = workspace.reach().read_text(&from).map_err(unusable(&from))?;
    let mut variables = Value::Object(spec.vars.clone());
    variables["Values"] = variables["values"].clone();
    let rendering = move || {
        TemplateFile { name: TEMPLATE, text: &text }.render_go(GoDialect::Plain, &variables)
    };
    let rendered = blocking(rendering).await.map_err(DriverError::fatal)?;
    workspace.reach().write(&to, rendered).map_err(unusable(&to))
}

/// Turns the task's variables into files that Terraform loads by itself, after the module's own.
/// `backend "remote"` takes them in no other way.
pub fn load_variables_automatically(tool: &mut Tool) -> Result<(), DriverError> {
    let entries = fs::read_dir(&tool.dir).map_err(unusable(&tool.dir))?.flatten();
    let names = entries.filter_map(|it| it.file_name().into_string().ok());
    // They are loaded in the order of their names.
    let last = names.filter(|name| name.contains(".auto.tfvars")).max().unwrap_or_default();
    let var_files = std::mem::take(&mut tool.var_files);
    for (index, file) in var_files.iter().enumerate() {
        let json = if file.extension().is_some_and(|it| it == "json") { ".json" } else { "" };
        let copy = tool.dir.join(format!("{last}windlass-{index:03}.auto.tfvars{json}"));
        tool.workspace.reach().copy(&tool.dir.join(file), &copy).map_err(|error| {
            DriverError::fatal(format!("cannot read `{}` of `varFiles`: {error}", file.display()))
        })?;
    }
    let root = tool.workspace.root();
    for folder in tool.dir.ancestors().take_while(|it| it.starts_with(&root)) {
        let path = folder.join(IGNORE_FILE);
        if let Some(mut rules) =
            tool.workspace.reach().read_if_there(&path).map_err(unusable(&path))?
        {
            rules.extend(b"\n!*windlass-*.auto.tfvars*\n");
            tool.workspace.reach().write(&path, rules).map_err(unusable(&path))?;
        }
    }
    Ok(())
}
