//! Arguments that mean the same in every command that takes them.

use std::{path::PathBuf, time::Duration};

use tokio::{runtime::Handle, task::block_in_place};
use windlass_manifests::{Manifests, Stray, Texts, Unparsed};
use windlass_proto::v1::{ListResourcesRequest, Resource};
use windlass_spec::{DEFAULT_NAMESPACE, Document, Selector, check_label_key, parse_duration};

use crate::{
    client::Client,
    error::{Error, Result},
    key::{ALL_NAMESPACES, Key},
    view::{format::Format, out},
};

#[derive(clap::Args)]
pub struct Files {
    /// A file, a folder, or `-` for standard input; may be repeated
    #[arg(short = 'f', long = "file", alias = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also read manifests in the subfolders of each -f folder
    #[arg(short = 'R', long, requires = "files")]
    recursive: bool,
    /// Set a value in each Resource's `params`; may be repeated
    #[arg(long = "param", value_name = "K=V", value_parser = parse_pair)]
    params: Vec<(String, String)>,
    /// The Databricks bundle target [default: the bundle's default target]
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
}

impl Files {
    pub fn load(&self) -> Result<Manifests> {
        Ok(Manifests::check(self.read()?, Stray::Keep)?)
    }

    /// Documents that name no namespace go to that of `flag`, a command's `-n`, or else to the
    /// context's. Only the flag is also a claim about those that name one.
    pub fn load_for(&self, client: &Client, flag: Option<&str>) -> Result<Manifests> {
        Ok(Manifests::check(self.read_for(client, flag)?, stray(flag))?)
    }

    /// The documents that [`Self::load_for`] would find, whether or not their sources are there.
    pub fn documents(&self, client: &Client, flag: Option<&str>) -> Result<Vec<Document>> {
        let parsed = self.read_for(client, flag)?.take_documents(stray(flag))?;
        Ok(parsed.into_iter().map(|it| it.document).collect())
    }

    pub fn read(&self) -> Result<Texts> {
        parse(self.input().read(DEFAULT_NAMESPACE)?)
    }

    /// Why `manifests` may lack resources that are still meant to be there.
    pub fn doubt(&self, manifests: &Manifests) -> Result<Option<String>> {
        Ok(self.input().doubt(manifests)?)
    }

    fn read_for(&self, client: &Client, flag: Option<&str>) -> Result<Texts> {
        parse(self.input_for(client, flag).read(client.namespace(flag))?)
    }

    pub fn input_for(&self, client: &Client, flag: Option<&str>) -> windlass_manifests::Files {
        let (client, within) = (client.clone(), client.namespace(flag).to_owned());
        let stored_labels = move |name: &str| {
            let key = Key::new(&within, name);
            let found = block_in_place(|| Handle::current().block_on(client.find(&key)));
            Ok(found.map_err(|it| it.to_string())?.and_then(|it| it.metadata).map(|it| it.labels))
        };
        windlass_manifests::Files { stored_labels: Some(Box::new(stored_labels)), ..self.input() }
    }

    fn input(&self) -> windlass_manifests::Files {
        windlass_manifests::Files {
            paths: self.files.clone(),
            recursive: self.recursive,
            params: self.params.iter().cloned().collect(),
            target: self.target.clone(),
            ..Default::default()
        }
    }
}

/// Tells the user what a conversion leaves out.
pub fn parse(unparsed: Unparsed) -> Result<Texts> {
    let texts = unparsed.parse()?;
    texts.warnings().iter().for_each(|it| out::warning(it.to_string()));
    Ok(texts)
}

pub fn stray(namespace_flag: Option<&str>) -> Stray {
    if namespace_flag.is_some() { Stray::Refuse } else { Stray::Keep }
}

/// The help of `-n` where manifests are read.
pub const NAMESPACE_OF_DOCUMENTS: &str =
    "The namespace of all documents [default: each one's own, else the context's, else `default`]";

/// One resource.
#[derive(clap::Args)]
pub struct Named {
    /// The resource
    #[arg(value_parser = parse_name)]
    name: String,
    /// The resource's namespace [default: the context's, else `default`]
    #[arg(short, long, value_parser = parse_name)]
    namespace: Option<String>,
}

impl Named {
    pub fn key(&self, client: &Client) -> Key {
        Key::new(client.namespace(self.namespace.as_deref()), &self.name)
    }
}

/// Where to look for resources.
#[derive(clap::Args)]
pub struct Scope {
    /// Select resources by label, such as `tier=web,zone in (eu,us)`
    #[arg(short = 'l', long, value_parser = parse_selector)]
    pub selector: Option<String>,
    /// The namespace [default: the context's, else `default`]
    #[arg(short, long, value_parser = parse_name)]
    pub namespace: Option<String>,
    /// Include all namespaces
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    pub all_namespaces: bool,
}

impl Scope {
    pub fn namespace<'a>(&'a self, client: &'a Client) -> &'a str {
        client.namespace(self.namespace.as_deref())
    }

    pub fn request(&self, client: &Client) -> ListResourcesRequest {
        let all = self.all_namespaces.then_some(ALL_NAMESPACES);
        ListResourcesRequest {
            namespace: all.unwrap_or(self.namespace(client)).to_owned(),
            selector: self.selector.clone().unwrap_or_default(),
            page_size: 1000,
            ..Default::default()
        }
    }

    /// What the selector matches, which must be something: a typo is not a success.
    pub async fn matches(&self, client: &Client, omit_spec: bool) -> Result<Vec<Resource>> {
        let request = ListResourcesRequest { omit_spec, ..self.request(client) };
        let resources = client.list(request).await?;
        if resources.is_empty() {
            let selector = self.selector.as_deref().unwrap_or_default();
            return Err(Error::usage(format!(
                "no resource matches `{selector}` in {}",
                self.place(client)
            )));
        }
        Ok(resources)
    }

    /// The resource called `name`, or with no name those that match.
    pub async fn keys(&self, client: &Client, name: Option<&str>) -> Result<Vec<Key>> {
        Ok(match name {
            Some(name) => vec![Key::new(self.namespace(client), name)],
            None => (self.matches(client, true).await?.iter().map(Key::of)).collect(),
        })
    }

    pub fn place(&self, client: &Client) -> String {
        if self.all_namespaces {
            "any namespace".into()
        } else {
            format!("namespace `{}`", self.namespace(client))
        }
    }
}

/// `NAME | -l SELECTOR`.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").required(true).args(["name", "selector"])))]
pub struct Selection {
    /// The resource
    #[arg(value_parser = parse_name, conflicts_with = "all_namespaces")]
    pub name: Option<String>,
    #[command(flatten)]
    pub scope: Scope,
}

impl Selection {
    pub async fn keys(&self, client: &Client) -> Result<Vec<Key>> {
        self.scope.keys(client, self.name.as_deref()).await
    }
}

#[derive(clap::Args, Default)]
pub struct Waiting {
    /// Wait until all resulting work has finished, and exit 1 if it failed
    #[arg(long)]
    wait: bool,
    /// Like --wait, with a time limit such as 90s or 15m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
}

impl Waiting {
    pub fn is_wanted(&self) -> bool {
        self.wait || self.timeout.is_some()
    }

    /// The same, once some of the time has been spent.
    pub fn after(&self, spent: Duration) -> Self {
        let spent = Duration::from_secs(spent.as_secs());
        Self { wait: self.wait, timeout: self.timeout.map(|it| it.saturating_sub(spent)) }
    }

    /// The same, but wanted also if the command needs it.
    pub fn or_if(&self, is_needed: bool) -> Self {
        Self { wait: self.wait || is_needed, timeout: self.timeout }
    }
}

#[derive(clap::Args)]
pub struct Output {
    /// Print full details in a machine-readable format
    #[arg(id = "output", short, long, value_name = "FORMAT", ignore_case = true)]
    pub format: Option<Format>,
}

/// To the API an empty name or `*` means all, which an unset variable must not come to mean.
pub fn parse_name(text: &str) -> Result<String, &'static str> {
    match text {
        "" | ALL_NAMESPACES => Err("expected a name"),
        name => Ok(name.to_owned()),
    }
}

pub fn parse_selector(text: &str) -> Result<String, String> {
    if text.parse::<Selector>()?.is_empty() {
        return Err("an empty selector would match everything".into());
    }
    Ok(text.to_owned())
}

fn parse_pair(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("expected KEY=VALUE".into()),
    }
}

pub fn parse_label(text: &str) -> Result<(String, String), String> {
    let (key, value) = parse_pair(text)?;
    check_label_key(&key)?;
    Ok((key, value))
}
