//! Making a plan, and keeping one while it waits for approval.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::{self, File},
    path::PathBuf,
};

use serde::Deserialize;
use serde_json::{Value, json};
use windlass_proto::v1::Verb;
use windlass_spec::TerraformSpec;

use super::{
    fingerprint,
    providers::LOCK_FILE,
    report::TerraformReport,
    state::{State, mask_output},
    tool::{Tool, arguments, flag_path, unusable},
};
use crate::{
    archive::{self, Archive},
    attempt::{Applied, Context, DriverError},
    scratch::blocking,
};

/// The folder that is saved: the plan, what it was made from, and the providers' versions.
const FOLDER: &str = "saved";
const PLAN: &str = "plan";
const BASIS: &str = "basis";

/// What `-detailed-exitcode` gives for a plan with changes.
const HAS_CHANGES: i32 = 2;
/// How much of a plan's text goes with its approval. The log has all of it.
const SHOWN_BYTES: usize = 64 << 10;

/// As much of `show -json` as Windlass reads.
#[derive(Deserialize)]
struct Shown {
    #[serde(default)]
    output_changes: BTreeMap<String, OutputChange>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OutputChange {
    before: Value,
    after: Value,
}

pub fn file(tool: &Tool) -> PathBuf {
    tool.workspace.aside(FOLDER).join(PLAN)
}

/// Plans what the attempt's verb asks for; `None` if nothing would change.
pub async fn make(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &Tool,
) -> Result<Option<TerraformReport>, DriverError> {
    context.progress("planning");
    let folder = tool.workspace.aside(FOLDER);
    fs::create_dir_all(&folder).map_err(unusable(&folder))?;
    let verb = context.assignment.verb();
    let mut words = arguments(&["plan", "-input=false", "-json", "-detailed-exitcode"]);
    words.push(match verb {
        Verb::Observe => "-lock=false".into(),
        _ => flag_path("-out", &file(tool)),
    });
    if verb == Verb::Destroy {
        // All that the state holds, also what other targets once made.
        words.push("-destroy".into());
    } else {
        words.extend((spec.targets.iter()).map(|target| format!("-target={target}").into()));
    }
    words.extend(variables(spec, tool)?);

    let ended = tool.run(context, words).await?;
    if ended.status.code() == Some(HAS_CHANGES) && !ended.report.summary.is_empty() {
        return Ok(Some(ended.report));
    }
    ended.report.require_success("plan", ended.status).map(|()| None)
}

fn variables(spec: &TerraformSpec, tool: &Tool) -> Result<Vec<OsString>, DriverError> {
    let vars = Value::Object(spec.vars.clone()).to_string();
    let files = spec.var_files.iter().map(|path| format!("-var-file={path}").into());
    Ok(files.chain([tool.flag_file("-var-file", "vars.tfvars.json", &vars)?]).collect())
}

/// The plan's variables, for its apply. Without them OpenTofu holds `terraform.tfvars` and
/// `TF_VAR_*` against the plan, and an ephemeral variable has no value.
pub async fn variables_again(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &Tool,
) -> Result<Vec<OsString>, DriverError> {
    if spec.vars.is_empty() && spec.var_files.is_empty() {
        return Ok(Vec::new());
    }
    let version = tool.capture(context, &["version"]).await?;
    match takes_variables_with_a_plan(&String::from_utf8_lossy(&version)) {
        true => variables(spec, tool),
        false => Ok(Vec::new()),
    }
}

/// Earlier releases refuse them. `version` is what that command prints.
fn takes_variables_with_a_plan(version: &str) -> bool {
    [("OpenTofu v", [1, 9]), ("Terraform v", [1, 10])].iter().any(|(name, first)| {
        let release = version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        let numbers = release.split('.').map_while(|number| number.parse::<u32>().ok());
        numbers.ge(*first)
    })
}

/// Logs the plan as Terraform shows it to people, and gives that text.
pub async fn show(context: &mut Context, tool: &Tool) -> Result<String, DriverError> {
    let path = file(tool).to_string_lossy().into_owned();
    if !context.assignment.sensitive_outputs.is_empty() {
        mask_outputs(context, tool, &path).await?;
    }
    let text = tool.capture(context, &["show", "-no-color", &path]).await?;
    let sensitive = &context.assignment.sensitive_outputs;
    let text = hide_outputs(String::from_utf8_lossy(&text).trim(), sensitive);
    context.log.line(&text).await;
    Ok(text)
}

/// Masks the planned values of sensitive outputs: Terraform knows nothing of the task's `sensitive`.
async fn mask_outputs(context: &mut Context, tool: &Tool, plan: &str) -> Result<(), DriverError> {
    let text = tool.capture(context, &["show", "-json", plan]).await?;
    // The parser's message may quote a value.
    let shown: Shown = blocking(move || serde_json::from_slice(&text))
        .await
        .map_err(|_| DriverError::fatal("`show -json` printed something other than a plan"))?;
    for (name, change) in shown.output_changes {
        if context.assignment.sensitive_outputs.contains(&name) {
            mask_output(&mut context.log.masks, &change.before);
            mask_output(&mut context.log.masks, &change.after);
        }
    }
    Ok(())
}

/// Takes the values of these outputs out of a plan's text, with the parts too short for a mask.
fn hide_outputs(text: &str, names: &[String]) -> String {
    let (mut shown, mut in_outputs, mut hiding) = (Vec::new(), false, false);
    for line in text.lines() {
        let entry = ["  + ", "  - ", "  ~ "].iter().any(|it| line.starts_with(it));
        if !line.is_empty() && !line.starts_with(' ') {
            shown.extend(hiding.then(String::new));
            (in_outputs, hiding) = (line == "Changes to Outputs:", false);
        } else if let Some((head, _)) = line.split_once(" = ").filter(|_| in_outputs && entry) {
            let name = head.split_whitespace().last();
            hiding = names.iter().any(|it| Some(it.as_str()) == name);
            shown.extend(hiding.then(|| format!("{head} = (sensitive value)")));
        }
        shown.extend((!hiding).then(|| line.to_owned()));
    }
    shown.join("\n")
}

/// All that must be the same when a saved plan is applied. Credentials in `env` need not be.
pub async fn basis(
    context: &mut Context,
    spec: &TerraformSpec,
    tool: &Tool,
    state: &State,
) -> Result<String, DriverError> {
    let version = tool.capture(context, &["version"]).await?;
    let version = String::from_utf8_lossy(&version);
    let assignment = &context.assignment;
    let from_env: Vec<_> =
        (spec.env.iter()).filter(|(name, _)| name.starts_with("TF_VAR_")).collect();
    let all = json!([
        version.lines().next(),
        state.version(),
        [&spec.vars, &spec.backend_config],
        from_env,
        spec.files,
        assignment.checksum,
        assignment.prevent_destroy,
    ]);
    Ok(fingerprint(all.to_string().as_bytes()))
}

/// Stores the plan with the scheduler, and asks for its approval.
pub async fn propose(
    context: &mut Context,
    tool: &Tool,
    basis: &str,
    message: String,
) -> Result<Applied, DriverError> {
    let shown = show(context, tool).await?;
    let mut text = context.log.masks.apply(&shown);
    if text.len() > SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(SHOWN_BYTES));
        text.push_str("\n[cut here; `windlass logs` has the whole plan]");
    }
    let (folder, lock_file) = (tool.workspace.aside(FOLDER), tool.dir.join(LOCK_FILE));
    fs::write(folder.join(BASIS), basis).map_err(unusable(&folder))?;
    let mut names = vec![PathBuf::from(PLAN), BASIS.into()];
    if lock_file.exists() {
        fs::copy(&lock_file, folder.join(LOCK_FILE)).map_err(unusable(&lock_file))?;
        names.push(LOCK_FILE.into());
    }
    let unsaved = |error| DriverError::archive("save the plan", &error);
    let packed = blocking(move || Archive::pack_in(&folder, &folder, &names)).await;
    let packed = packed.map_err(unsaved)?;
    let upload = (context.services.link).transfer(|blobs| archive::upload(blobs, &packed));
    (context.stop.unless_requested(upload).await?).map_err(unsaved)?;
    Ok(Applied::Proposed { message, text, plan: packed.digest })
}

/// Lays out the plan that was approved, if one was, and gives its basis. It comes before `init`,
/// which is to install the providers that the plan was made with.
pub async fn fetch_approved(context: &Context, tool: &Tool) -> Result<Option<String>, DriverError> {
    let digest = &context.assignment.approved_plan;
    if digest.is_empty() {
        return Ok(None);
    }
    let unfetched = |error| DriverError::archive("fetch the approved plan", &error);
    let (path, folder) = (tool.workspace.aside("saved.tar"), tool.workspace.aside(FOLDER));
    let download = (context.services.link).transfer(|it| archive::download(it, digest, &path));
    (context.stop.unless_requested(download).await?).map_err(unfetched)?;
    let lock_file = tool.dir.join(LOCK_FILE);
    blocking(move || {
        fs::create_dir(&folder).map_err(unusable(&folder))?;
        let packed = File::open(&path).map_err(unusable(&path))?;
        archive::unpack(packed, &folder).map_err(unfetched)?;
        if folder.join(LOCK_FILE).exists() {
            fs::rename(folder.join(LOCK_FILE), &lock_file).map_err(unusable(&lock_file))?;
        }
        let basis = fs::read_to_string(folder.join(BASIS));
        basis.map(Some).map_err(unusable(&folder))
    })
    .await
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_releases_that_take_variables_with_a_plan_get_them() {
        for (version, takes) in [
            ("OpenTofu v1.8.11\non linux_amd64", false),
            ("OpenTofu v1.9.0", true),
            ("Terraform v1.9.8", false),
            ("Terraform v1.10.0-rc1", true),
            ("Terraform v2.0.0", true),
            ("", false),
        ] {
            assert_eq!(super::takes_variables_with_a_plan(version), takes, "{version}");
        }
    }
}
