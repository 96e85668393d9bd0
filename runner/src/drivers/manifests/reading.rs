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
use windlass_spec::{
    Document, GoDialect, JsonMap, Labels, ManifestsEngine, ManifestsSpec, TemplateFile,
    kubernetes_yaml,
};

use super::calls;
use crate::{
    archive,
    attempt::{Context, DriverError},
    process::Reach,
    scratch::blocking,
    secrets::sops,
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
    let decrypted = context.decrypted.clone();
    if let Some(name) = spec.params_file.as_ref().map(Path::new) {
        sops::refuse_encrypted(Reach::of(&root), &root.join(name), name)?;
        if decrypted.includes(&root, name) {
            return Err(in_clear(name));
        }
    }
    let files = |scope| Files {
        verbatim: decrypted.paths().map(|it| root.join(it)).collect(),
        paths: vec![root.join(&path)],
        recursive: true,
        scope: (spec.engine == Some(ManifestsEngine::Jinja)).then_some(scope),
        outputs_are_open: context.outputs_are_open(),
        place: Place::Workspace(root.clone()),
        ..Files::default()
    };
    let read = |scope: Value| {
        let (mut files, namespace) = (files(scope.clone()), context.assignment.namespace.clone());
        let (root, params_file) = (root.clone(), spec.params_file.clone());
        blocking(move || {
            if let Some(name) = params_file {
                files.params = params(&root, &name, scope)?;
            }
            let texts = files.read(&namespace)?.parse()?;
            let warnings: Vec<_> = texts.warnings().iter().map(ToString::to_string).collect();
            let manifests = Manifests::check(texts, Stray::Keep)?;
            Ok((files.doubt(&manifests)?, manifests, warnings))
        })
    };
    // What follows from a secret shows by rendering without it, whatever filters lie between.
    let mut given = context.assignment.masked.clone();
    given.retain(|it| !decrypted.only_values.contains(it));
    let (disguised, mut without_secrets) = (disguise(&scope, &given), None);
    if disguised != scope {
        without_secrets = Some(read(disguised).await.map_err(|error| refusal(&root, error))?.1);
    }
    let (doubt, manifests, warnings) = read(scope).await.map_err(|error| match without_secrets {
        Some(_) => DriverError::fatal("the files are not valid with the secret values that they are given; render those only into Secrets"),
        None => refusal(&root, error),
    })?;
    without_secrets.iter().try_for_each(|other| check_no_secret(&manifests, other))?;
    let holds_fetched = |document: &&Document| match (document, &context.external) {
        (Document::Secret(it), Some(external)) => external.occur_in(&json!(it.data)),
        _ => false,
    };
    if let Some(secret) = manifests.documents().find(holds_fetched) {
        return Err(DriverError::fatal(format!(
            "the Secret `{}` would store a value of a Secret with `from`; give it that `from` instead",
            secret.metadata().name
        )));
    }
    for warning in warnings {
        context.log.line(&format!("warning: {}", relative(&root, &warning))).await;
    }
    if let Some(path) = decrypted.beyond_secrets().find(|it| manifests.has_read(&root.join(it))) {
        return Err(in_clear(path));
    }
    // A child gets its files as they are in the repository.
    let workspace = context.workspace().await?;
    blocking(move || decrypted.encrypt_again(&workspace)).await?;
    let sources = store_sources(context, &root, &manifests).await?;
    let mut documents = manifests.into_request(sources);
    documents.files.iter_mut().for_each(|file| file.name = relative(&root, &file.name));
    Ok(Box::new(ApplyChildrenRequest {
        attempt_id: context.id.to_string(),
        documents: Some(documents),
        doubt: relative(&root, &doubt.unwrap_or_default()),
    }))
}

fn in_clear(path: &Path) -> DriverError {
    DriverError::fatal(format!(
        "what is encrypted in `{}` would be shown in clear; only a Secret's values may be encrypted",
        path.display()
    ))
}

/// The values that a `paramsFile` gives, as `--param` takes them.
fn params(root: &Path, name: &str, mut scope: Value) -> Result<Labels, Error> {
    let refusal = |cause: String| Error::Input(format!("`paramsFile`: {cause}"));
    let path = root.join(archive::inside(Path::new(name)).map_err(|it| refusal(it.to_string()))?);
    let text = Reach::of(root).read_text(&path).map_err(|cause| Error::Read { path, cause })?;
    scope["namespace"] = scope["resource"]["namespace"].clone();
    let rendered = TemplateFile { name, text: &text }.render_go(GoDialect::Kudo, &scope);
    let values = match rendered.map_err(|it| it.to_string()).and_then(|it| kubernetes_yaml(&it)) {
        Ok(Value::Object(values)) => values,
        Ok(Value::Null) => JsonMap::new(),
        Ok(_) => return Err(refusal("expected a map of names to values".into())),
        Err(cause) => return Err(refusal(cause)),
    };
    let text = |(name, value): (String, Value)| match value {
        Value::Null => Err(refusal(format!("`{name}` has no value"))),
        Value::String(text) => Ok((name, text)),
        other => Ok((name, other.to_string())),
    };
    values.into_iter().map(text).collect()
}

/// `value` with something else in place of each part that holds a secret.
fn disguise(value: &Value, secrets: &[String]) -> Value {
    let holds = |text: &str| {
        secrets.iter().any(|it| it == text || it.len() >= SHORTEST_SECRET && text.contains(it))
    };
    match value {
        // It is valid base64, and a valid name.
        Value::String(text) if !text.is_empty() && holds(text) => "mask".into(),
        Value::Number(number) if holds(&number.to_string()) => u8::from(*value == 0).into(),
        Value::Array(items) => items.iter().map(|it| disguise(it, secrets)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, it)| (key, disguise(it, secrets))).collect()
        }
        other => other.clone(),
    }
}

/// Every viewer reads a Resource, a Blueprint, and all of a Secret but its values.
fn check_no_secret(manifests: &Manifests, without_secrets: &Manifests) -> Result<(), DriverError> {
    let shown = |document: &Document| match document {
        Document::Resource(it) => json!(it),
        Document::Blueprint(it) => json!(it),
        Document::Secret(_) => json!(document.metadata()),
    };
    if manifests.documents().map(shown).eq(without_secrets.documents().map(shown)) {
        return Ok(());
    }
    Err(DriverError::fatal(
        "a document would hold a secret value in clear; render that only into a Secret's data",
    ))
}

/// Only the sources that the scheduler lacks are written out.
async fn store_sources(
    context: &mut Context,
    root: &Path,
    manifests: &Manifests,
) -> Result<Vec<SourceUpload>, DriverError> {
    let mut stored = StoredBlueprints::new();
    for named in manifests.missing_blueprints() {
        stored.extend(
            calls::blueprint(context, &named.0, &named.1).await?.map(|it| (named, it.content)),
        );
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
