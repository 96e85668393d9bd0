//! From the workspace to the documents of one apply, with their sources stored.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::{Value, json};
use windlass_manifests::{
    Error, Files, LocalSource, Manifests, Place, Selection, Selector, StoredBlueprints, Stray,
};
use windlass_proto::v1::{ApplyChildrenRequest, SourceUpload};
use windlass_spec::{Document, ManifestsEngine, ManifestsSpec};

use super::calls;
use crate::{
    archive,
    attempt::{Context, DriverError, Masks},
    scratch::blocking,
};

/// A shorter secret is in a document by chance.
const SHORTEST_SECRET: usize = 4;

pub async fn read(context: &mut Context) -> Result<Box<ApplyChildrenRequest>, DriverError> {
    let spec: ManifestsSpec = context.spec()?;
    let root = context.workspace().await?.root().canonicalize().map_err(DriverError::transient)?;
    let path = archive::inside(Path::new(spec.path.as_deref().unwrap_or_default()))
        .map_err(DriverError::fatal)?;
    let mut scope = Value::Object(spec.scope);
    scope["vars"] = spec.vars.into();
    let files = Files {
        paths: vec![root.join(path)],
        recursive: true,
        scope: (spec.engine == Some(ManifestsEngine::Jinja)).then(|| scope.clone()),
        outputs_are_open: context.outputs_are_open(),
        place: Place::Workspace(root.clone()),
        ..Files::default()
    };
    let namespace = context.assignment.namespace.clone();
    let read = blocking(move || {
        let texts = files.read(&namespace)?;
        let warnings: Vec<_> = texts.warnings().iter().map(ToString::to_string).collect();
        let manifests = Manifests::check(texts, Stray::Keep)?;
        Ok((files.doubt(&manifests)?, manifests, warnings))
    });
    let (doubt, manifests, warnings) = read.await.map_err(|error| refusal(&root, error))?;
    for warning in warnings {
        context.log.line(&format!("warning: {}", relative(&root, &warning))).await;
    }
    check_no_secret(context, &scope, &manifests)?;
    let sources = store_sources(context, &root, &manifests).await?;
    let mut documents = manifests.into_request(sources);
    documents.files.iter_mut().for_each(|file| file.name = relative(&root, &file.name));
    Ok(Box::new(ApplyChildrenRequest {
        attempt_id: context.id.to_string(),
        documents: Some(documents),
        doubt: relative(&root, &doubt.unwrap_or_default()),
    }))
}

/// Every viewer reads a Resource and a Blueprint.
fn check_no_secret(
    context: &Context,
    scope: &Value,
    manifests: &Manifests,
) -> Result<(), DriverError> {
    let is_given =
        |it: &&String| it.len() >= SHORTEST_SECRET && Masks::new([it]).occur_in_json(scope);
    let masks = Masks::new(context.assignment.masked.iter().filter(is_given));
    for document in manifests.documents().filter(|_| !masks.is_empty()) {
        let content = match document {
            Document::Resource(it) => json!(it),
            Document::Blueprint(it) => json!(it),
            Document::Secret(_) => continue,
        };
        if masks.occur_in_json(&content) {
            return Err(DriverError::fatal(format!(
                "the {} `{}` would hold a secret value in clear; render that into a Secret",
                document.kind(),
                document.metadata().name
            )));
        }
    }
    Ok(())
}

/// Only the sources that the scheduler lacks are written out.
async fn store_sources(
    context: &mut Context,
    root: &Path,
    manifests: &Manifests,
) -> Result<Vec<SourceUpload>, DriverError> {
    let mut stored = StoredBlueprints::new();
    for named in manifests.missing_blueprints() {
        stored.extend(calls::blueprint(context, &named).await?.map(|it| (named, it.content)));
    }
    let (sources, selector, own_root) =
        (manifests.sources(&stored), manifests.selector(), root.to_owned());
    let measured = blocking(move || {
        sources
            .into_iter()
            .map(|it| measure(&own_root, &selector, it))
            .collect::<Result<Vec<_>, _>>()
    });
    let measured = measured.await?;
    let digests: Vec<_> = measured.iter().map(|it| it.digest.clone()).collect();
    let mut missing = BTreeSet::from_iter(calls::missing_archives(context, &digests).await?);
    let (mut uploads, spool) = (Vec::new(), Arc::<Path>::from(context.workspace().await?.folder()));
    for Measured { digest, selection, source } in measured {
        if missing.remove(&digest) {
            let spool = spool.clone();
            let packed =
                blocking(move || archive::pack(&spool, &selection.top, &selection.contents));
            let failed = |error| DriverError::archive("store a child's source", &error);
            let packed = packed.await.map_err(failed)?;
            let upload = context.services.link.transfer(|blobs| archive::upload(blobs, &packed));
            context.stop.unless_requested(upload).await?.map_err(failed)?;
        }
        uploads.extend(
            source.uploads.into_iter().map(|it| SourceUpload { digest: digest.clone(), ..it }),
        );
    }
    Ok(uploads)
}

struct Measured {
    source: LocalSource,
    selection: Selection,
    digest: String,
}

fn measure(root: &Path, selector: &Selector, source: LocalSource) -> Result<Measured, DriverError> {
    let selection = selector.select(&source).map_err(|error| refusal(root, error))?;
    let digest = archive::digest_of(&selection.top, &selection.contents).map_err(|error| {
        let name = source.root.strip_prefix(root).map(PathBuf::from).unwrap_or_default();
        DriverError::archive(&format!("pack the source `./{}`", name.display()), &error)
    })?;
    Ok(Measured { source, selection, digest })
}

fn refusal(root: &Path, error: Error) -> DriverError {
    match error {
        Error::Unknown(read) => DriverError::Awaits(read),
        other => DriverError::fatal(relative(root, &other.to_string())),
    }
}

/// Names files as the repository does.
fn relative(root: &Path, text: &str) -> String {
    let root = root.display().to_string();
    text.replace(&format!("{root}/`"), ".`").replace(&format!("{root}/"), "").replace(&root, ".")
}
