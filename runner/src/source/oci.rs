//! Artifacts in an OCI registry, read as Flux reads them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::Read,
    path::PathBuf,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use oci_client::{
    Client, Reference,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol},
    errors::OciDistributionError,
    manifest::{OciDescriptor, OciManifest},
    secrets::RegistryAuth,
};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio_stream::StreamExt;
use windlass_manifests::workspace::Entry;
use windlass_proto::{root_cause, v1::ResolveSource};

use super::{SILENCE, SourceError, log::Log};
use crate::{
    archive::{self, Archive, MAX_BYTES},
    scratch::{Folder, blocking},
};

pub const SCHEME: &str = "oci://";
/// Where `flux push artifact` notes the commit that it was made from.
const REVISION: &str = "org.opencontainers.image.revision";

/// One manifest, and the layer that holds its files.
pub struct Artifact {
    client: Client,
    image: Reference,
    digest: String,
    layer: OciDescriptor,
    title: String,
}

impl Artifact {
    /// Asks the registry what the source's tag, digest or range of versions is now.
    pub async fn find(
        source: &ResolveSource,
        credentials: &BTreeMap<String, String>,
    ) -> Result<Self, SourceError> {
        let place = source.url.strip_prefix(SCHEME).and_then(|it| it.split_once('/'));
        let (host, repository) = place.ok_or_else(|| SourceError::Url(source.url.clone()))?;
        let (client, login) = (client(source, credentials)?, login(host, credentials)?);
        let tagged = |tag: &str| Reference::with_tag(host.into(), repository.into(), tag.into());
        let name = match (source.semver.as_str(), source.r#ref.as_str()) {
            ("", "") => "latest".to_owned(),
            ("", name) => name.to_owned(),
            (range, _) => {
                let tags = tags(&client, &tagged("latest"), &login).await?;
                super::highest(range, tags.iter().map(String::as_str))?.to_owned()
            }
        };
        let image = match name.contains(':') {
            true => Reference::with_digest(host.into(), repository.into(), name.clone()),
            false => tagged(&name),
        };
        let (OciManifest::Image(manifest), digest) = client.pull_manifest(&image, &login).await?
        else {
            return Err(refusal(format!("`{name}` is an index of images, and not one artifact")));
        };
        let is_meant =
            |it: &OciDescriptor| source.layer.is_empty() || it.media_type == source.layer;
        let layer = manifest.layers.into_iter().find(is_meant);
        let layer = layer
            .ok_or_else(|| refusal(format!("`{name}` has no layer {}", source.layer).trim_end()))?;
        let revision = manifest.annotations.and_then(|mut it| it.remove(REVISION));
        let title = revision.map_or(name.clone(), |it| format!("{name}, from {it:.200}"));
        Ok(Self { client, image, digest, layer, title })
    }

    pub fn digests(&self) -> Vec<String> {
        vec![self.digest.clone(), self.layer.digest.clone()]
    }

    /// The digits of its digest stand for a commit.
    pub fn log(&self) -> Log {
        let commit = self.digest.rsplit(':').next().unwrap_or_default().to_owned();
        Log { commit, subject: self.title.clone(), author: String::new(), ancestors: Vec::new() }
    }

    /// Packs the workspace of its folder `path`, working in the empty `folder`.
    pub async fn pack(
        &self,
        folder: Folder,
        path: PathBuf,
        keeps_secrets: bool,
    ) -> Result<Archive, SourceError> {
        let (download, root) = (folder.path().join("layer"), folder.path().join("files"));
        let (mut file, mut size) = (tokio::fs::File::create(&download).await?, 0);
        let mut chunks = self.client.pull_blob_stream(&self.image, &self.layer).await?;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| refusal(root_cause(&error)))?;
            size += chunk.len() as u64;
            if size > MAX_BYTES {
                return Err(too_large());
            }
            file.write_all(&chunk).await?;
        }
        file.flush().await?;
        blocking(move || {
            fs::create_dir(&root)?;
            let mut tar = GzDecoder::new(fs::File::open(&download)?).take(MAX_BYTES);
            let unpacked = archive::unpack(&mut tar, &root);
            if tar.limit() == 0 {
                return Err(too_large());
            }
            unpacked
                .map_err(|error| refusal(format!("its layer is no usable .tar.gz: {error}")))?;
            let top = root.join(&path);
            if !top.is_dir() || top.canonicalize()? != root.canonicalize()?.join(&path) {
                return Err(refusal(format!("it has no folder `{}`", path.display())));
            }
            let mut contents = archive::contents_of(&top, &archive::walk(&top, "".as_ref())?)?;
            // Flux leaves them out too.
            contents.retain(|_, entry| !matches!(entry, Entry::Link(_)));
            let packed = super::pack(&top, contents, keeps_secrets);
            drop(folder);
            Ok(packed?)
        })
        .await
    }
}

fn client(
    source: &ResolveSource,
    credentials: &BTreeMap<String, String>,
) -> Result<Client, SourceError> {
    windlass_proto::install_crypto();
    let authority =
        |pem: &String| Certificate { encoding: CertificateEncoding::Pem, data: pem.clone().into() };
    Ok(Client::try_from(ClientConfig {
        protocol: if source.insecure { ClientProtocol::Http } else { ClientProtocol::Https },
        tls_certs_only: credentials.get("ca").map(authority).into_iter().collect(),
        connect_timeout: Some(SILENCE),
        read_timeout: Some(SILENCE),
        ..ClientConfig::default()
    })?)
}

/// From a Secret of the type `kubernetes.io/dockerconfigjson`, or with keys of its own.
fn login(host: &str, credentials: &BTreeMap<String, String>) -> Result<RegistryAuth, SourceError> {
    let key = |name| credentials.get(name).map(|it| it.trim().to_owned());
    let Some(config) = key(".dockerconfigjson") else {
        return Ok(match (key("username"), key("password").or(key("token"))) {
            (Some(user), Some(password)) => RegistryAuth::Basic(user, password),
            (None, Some(token)) => RegistryAuth::Bearer(token),
            (_, None) => RegistryAuth::Anonymous,
        });
    };
    let config: Value = serde_json::from_str(&config).unwrap_or_default();
    let mut entries = config["auths"].as_object().into_iter().flatten();
    let is_for_host = |address: &str| {
        let named = address.rsplit("://").next().and_then(|it| it.split('/').next());
        named == Some(host) || (named, host) == (Some("index.docker.io"), "docker.io")
    };
    let entry =
        entries.find(|(address, _)| is_for_host(address)).map_or(&Value::Null, |(_, it)| it);
    let joined = entry["auth"]
        .as_str()
        .and_then(|it| String::from_utf8(BASE64_STANDARD.decode(it).ok()?).ok());
    let apart = entry["username"].as_str().zip(entry["password"].as_str());
    let (user, password) = (joined.as_deref().and_then(|it| it.split_once(':')).or(apart))
        .ok_or_else(|| {
            refusal(format!("the Secret's `.dockerconfigjson` has no login for {host}"))
        })?;
    Ok(RegistryAuth::Basic(user.into(), password.into()))
}

/// A registry gives them in pages of a size that it chooses, or all at once each time.
async fn tags(
    client: &Client,
    image: &Reference,
    login: &RegistryAuth,
) -> Result<BTreeSet<String>, SourceError> {
    let (mut all, mut last) = (BTreeSet::new(), None::<String>);
    loop {
        let page = client.list_tags(image, login, None, last.as_deref()).await?.tags;
        let known = all.len();
        last = page.last().cloned();
        all.extend(page);
        if all.len() == known {
            return Ok(all);
        }
    }
}

fn refusal(cause: impl Into<String>) -> SourceError {
    SourceError::Registry(cause.into())
}

fn too_large() -> SourceError {
    refusal("it is over the limit of 256 MiB for a source")
}

impl From<OciDistributionError> for SourceError {
    fn from(error: OciDistributionError) -> Self {
        match &error {
            OciDistributionError::RequestError(cause) => refusal(root_cause(cause)),
            _ => refusal(error.to_string()),
        }
    }
}
