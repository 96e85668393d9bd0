//! Finding a root module, and laying the task's files into it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use windlass_spec::TerraformSpec;

use super::{
    rescue::ERRORED,
    tool::{Tool, unusable},
};
use crate::{
    archive,
    attempt::{Context, DriverError, Workspace},
    process,
};

const SOURCE_ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];
const STATE_FILES: [&str; 3] = ["terraform.tfstate", "terraform.tfstate.d", ERRORED];
/// Names the files that are not uploaded for a remote run.
const IGNORE_FILE: &str = ".terraformignore";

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
    if dir
        .canonicalize()
        .is_ok_and(|real| process::is_hidden(&real) && !real.starts_with(workspace.folder()))
    {
        return Err(DriverError::fatal(format!("`{path}` leads to the runner's own files")));
    }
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
        workspace.reach().write(&path, text).map_err(unusable(&path))?;
    }
    Ok(dir)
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
