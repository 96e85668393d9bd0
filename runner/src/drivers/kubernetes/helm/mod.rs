//! `kind: Helm`.

mod rendering;
mod tool;

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use windlass_proto::v1::{Observation, ThingState, Verb};
use windlass_spec::{HelmSpec, JsonMap, TemplateFile};

use self::{
    rendering::Rendering,
    tool::{OWNER, PROGRAM, ReleaseStatus, Tool},
};
use super::{
    api::Api,
    drift,
    ledger::Stored,
    object::{ObjectRef, derived_name},
    session::has_nothing_to_destroy,
    templates,
};
use crate::attempt::{Applied, Context, Driver, DriverError};

pub struct Helm;

/// The checkpoint, which is stored before the release is touched.
#[derive(Serialize, Deserialize)]
struct Record {
    release: String,
    namespace: String,
    /// The revision that the task last made, and the version of its chart.
    revision: u64,
    version: Option<String>,
}

struct Release<'a> {
    context: &'a mut Context,
    spec: HelmSpec,
    api: Api,
    tool: Tool,
    record: Record,
}

#[tonic::async_trait]
impl Driver for Helm {
    fn programs(&self) -> &[&str] {
        &[PROGRAM]
    }

    async fn apply(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Release::open(context).await?.upgrade().await
    }

    async fn observe(&self, context: &mut Context) -> Result<Applied, DriverError> {
        Release::open(context).await?.observe().await
    }

    async fn destroy(&self, context: &mut Context) -> Result<Applied, DriverError> {
        if has_nothing_to_destroy(context) {
            return Ok(Applied::Done(JsonMap::new()));
        }
        Release::open(context).await?.destroy().await
    }
}

impl<'a> Release<'a> {
    async fn open(context: &'a mut Context) -> Result<Self, DriverError> {
        let spec: HelmSpec = context.spec()?;
        let api = Api::connect(context, &spec.cluster).await?;
        let assignment = &context.assignment;
        let derived = || derived_name(&[&assignment.resource, &assignment.task]);
        let named = Record {
            release: spec.release.clone().unwrap_or_else(derived),
            namespace: api.namespace().into(),
            revision: 0,
            version: None,
        };
        let stored = context.restore::<Stored<Record>>()?.map(|stored| stored.content);
        let moves = |old: &Record| {
            old.namespace != named.namespace
                || spec.release.is_some() && old.release != named.release
        };
        let record = match stored {
            Some(old) if assignment.verb() == Verb::Apply && moves(&old) => {
                let tool = Tool::new(context, &spec.cluster, &old.namespace, &old.release).await?;
                let standing = tool.standing(context).await?;
                if standing.is_some_and(|it| it.is_owned_by(&context.assignment)) {
                    return Err(DriverError::fatal(format!(
                        "the task owns the release {}/{}, which cannot be moved or renamed; give the task \
                         another name, and say in `spec.removed` what becomes of the old one",
                        old.namespace, old.release
                    )));
                }
                named
            }
            stored => stored.unwrap_or(named),
        };
        let mut cluster = spec.cluster.clone();
        cluster.namespace = Some(record.namespace.clone());
        let api = if api.namespace() == record.namespace {
            api
        } else {
            Api::connect(context, &cluster).await?
        };
        let tool = Tool::new(context, &cluster, &record.namespace, &record.release).await?;
        Ok(Self { context, spec, api, tool, record })
    }

    async fn upgrade(mut self) -> Result<Applied, DriverError> {
        let mut standing = self.tool.standing(self.context).await?;
        self.context.checkpoint(&Stored { content: &self.record }).await?;
        let was_owned =
            standing.as_ref().is_some_and(|it| it.is_owned_by(&self.context.assignment));
        if let Some(left) = &standing
            && self.recover(left).await?
        {
            standing = self.tool.standing(self.context).await?;
        }
        let owns = was_owned || standing.is_none() || self.spec.adopt;
        // A correction restores what was there, and is no occasion to take a newer chart.
        let is_correction = self.context.assignment.section == "correct";
        let version = self.record.version.as_ref().filter(|_| is_correction);
        let version = version.or(self.spec.version.as_ref());

        let values = json!(self.spec.values).to_string();
        let values = self.context.workspace().await?.write_aside("values.json", &values)?;
        let files = self.spec.values_files.iter().map(Path::new).chain([values.as_path()]);
        let mut flags: Vec<_> = files.map(values_flag).chain([self.patience()]).collect();
        flags.extend(self.spec.repo.as_ref().map(|url| format!("--repo={url}")));
        flags.extend(version.map(|version| format!("--version={version}")));
        let key = &self.context.assignment.idempotency_key;
        flags.extend(owns.then(|| format!("--labels={OWNER}={key}")));
        flags.extend(self.lacks_namespace().await.then(|| "--create-namespace".into()));
        let fixed = "upgrade --install --reset-values --dependency-update --server-side=true --force-conflicts --wait --wait-for-jobs";
        let command: Vec<_> = fixed.split(' ').chain(flags.iter().map(String::as_str)).collect();
        if let Some(standing) = standing.filter(|_| owns == was_owned && !is_correction)
            && self.is_current(&standing, &command).await?
        {
            return self.conclude(standing, ", and needed no upgrade").await;
        }
        let Record { release, namespace, .. } = &self.record;
        self.context.progress(&format!("waiting for the release {namespace}/{release}"));
        self.tool.run(self.context, &command, Some(&self.spec.chart)).await?;

        let made = self.tool.standing(self.context).await?;
        let made =
            made.ok_or_else(|| DriverError::transient("the release was uninstalled meanwhile"))?;
        self.conclude(made, "").await
    }

    /// Whether the release is as the task left it, and `upgrade` would only make the same again.
    /// Helm itself would make a revision all the same, and run the chart's hooks.
    async fn is_current(
        &mut self,
        standing: &ReleaseStatus,
        upgrade: &[&str],
    ) -> Result<bool, DriverError> {
        if !self.is_as_left(standing) {
            return Ok(false);
        }
        let compared = async {
            let dry_run = [upgrade, &["--dry-run=server", "--output=json"]].concat();
            let wanted = self.tool.run(self.context, &dry_run, Some(&self.spec.chart)).await?;
            let deployed = self.tool.run(self.context, &["status", "--output=json"], None).await?;
            let (wanted, deployed) = (Rendering::read(&wanted)?, Rendering::read(&deployed)?);
            Ok(wanted.repeats(&deployed, standing) && self.differences(&[]).await?.is_empty())
        };
        match compared.await {
            // If the cause matters, the upgrade reports it.
            Err(DriverError::Failed(_)) => Ok(false),
            other => other,
        }
    }

    fn is_as_left(&self, standing: &ReleaseStatus) -> bool {
        standing.status == "deployed" && standing.revision == self.record.revision
    }

    async fn conclude(
        mut self,
        standing: ReleaseStatus,
        remark: &str,
    ) -> Result<Applied, DriverError> {
        let ReleaseStatus { revision, version, .. } = standing;
        let Record { release, namespace, .. } = &self.record;
        let detail = format!("release {namespace}/{release} is at revision {revision}{remark}");
        let outputs = JsonMap::from_iter([
            ("release".into(), json!(release)),
            ("revision".into(), json!(revision.to_string())),
        ]);
        (self.record.revision, self.record.version) = (revision, Some(version));
        self.context.log.line(&detail).await;
        self.context.checkpoint(&Stored { content: &self.record }).await?;
        Ok(Applied::Observed(outputs, Observation { detail, ..Observation::default() }))
    }

    /// Helm refuses to touch a release that a killed Helm has left halfway. Says whether it was so.
    async fn recover(&mut self, standing: &ReleaseStatus) -> Result<bool, DriverError> {
        let ReleaseStatus { status, revision, .. } = standing;
        let (patience, revision) = (self.patience(), revision.to_string());
        let uninstall = ["uninstall", "--wait", &patience];
        let rollback = ["rollback", "--no-hooks", "--server-side=true", "--force-conflicts"];
        let (command, operand): (&[&str], _) = match status.as_str() {
            "pending-install" if standing.is_owned_by(&self.context.assignment) => {
                (&uninstall, None)
            }
            "uninstalling" => (&uninstall, None),
            "pending-install" => (&rollback, Some(revision.as_str())),
            "pending-upgrade" | "pending-rollback" => (&rollback, None),
            _ => return Ok(false),
        };
        self.context
            .log
            .line(&format!(
                "revision {revision} was left {status}: helm {} clears that",
                command[0]
            ))
            .await;
        self.tool.run(self.context, command, operand).await.map(|_| true)
    }

    /// Helm would try to create it in any case, which takes a right that few tasks need.
    async fn lacks_namespace(&mut self) -> bool {
        matches!(self.api.get(&ObjectRef::of_namespace(&self.record.namespace)).await, Ok(None))
    }

    /// Helm gives up before the task does, so that it can say what it was waiting for.
    fn patience(&self) -> String {
        format!("--timeout={}ms", (self.context.timeout() / 5 * 4).as_millis())
    }

    async fn observe(mut self) -> Result<Applied, DriverError> {
        let mut seen = Observation::default();
        match self.tool.standing(self.context).await? {
            None => seen.set_state(ThingState::Absent),
            Some(standing) if self.is_as_left(&standing) => {
                let deleted = self.context.assignment.deleted_parts.clone();
                seen.differences = self.differences(&deleted).await?;
            }
            Some(ReleaseStatus { status, revision, .. }) => seen.differences.push(format!(
                "the release is {status} at revision {revision}, and the task left it at revision {}",
                self.record.revision
            )),
        }
        Ok(Applied::Observed(JsonMap::new(), seen))
    }

    /// How the cluster's objects differ from the release's manifest, but for those `deleted`.
    async fn differences(&mut self, deleted: &[String]) -> Result<Vec<String>, DriverError> {
        let text = self.tool.run(self.context, &["get", "manifest"], None).await?;
        let file = TemplateFile { name: "the release's manifest", text: &text };
        let documents = file.parse().map_err(DriverError::fatal)?.into_iter();
        let documents = documents.map(|it| (file.name.to_owned(), it)).collect();
        let objects = templates::locate(&mut self.api, documents).await?;
        drift::differences(&mut self.api, &objects, None, deleted).await
    }

    async fn destroy(self) -> Result<Applied, DriverError> {
        let outcome = match self.tool.standing(self.context).await? {
            None => "is gone",
            Some(standing) if standing.is_owned_by(&self.context.assignment) => {
                let command = ["uninstall", "--ignore-not-found", "--wait", &self.patience()];
                self.tool.run(self.context, &command, None).await?;
                "is gone"
            }
            Some(_) => "is left: this task did not install it",
        };
        let Record { release, namespace, .. } = &self.record;
        self.context.log.line(&format!("release {namespace}/{release} {outcome}")).await;
        Ok(Applied::Done(JsonMap::new()))
    }
}

/// Helm reads the flag as a line of CSV, in which `-` is its input and a URL is fetched.
fn values_flag(file: &Path) -> String {
    let file = Path::new(".").join(file).display().to_string();
    format!("--values=\"{}\"", file.replace('"', "\"\""))
}
