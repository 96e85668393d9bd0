//! `windlass state`.

use std::{fs, io::Read, path::PathBuf};

use serde_json::{Value, json};
use windlass_proto::v1::{
    ChooseStateRequest, DownloadRequest, ListStatesRequest, PushStateRequest, State, StateKey,
    StateVersion, state_version::Role,
};
use windlass_runner::states::Header;
use windlass_spec::DEFAULT_NAMESPACE;

use super::arguments::{Named, parse_name};
use crate::{
    client::{Client, Connection},
    error::{Error, Exit, Result},
    key::{ALL_NAMESPACES, Key},
    view::{Line, Tone, format::Format, out, table, time},
};

const TITLES: [&str; 8] =
    ["RESOURCE", "TASK", "VERSION", "ROLE", "SERIAL", "BYTES", "STORED", "ORIGIN"];

#[derive(clap::Subcommand)]
pub enum Args {
    /// List the main and side versions of all states, or every version of one resource's
    List {
        /// The resource
        #[arg(value_parser = parse_name)]
        name: Option<String>,
        /// The namespace
        #[arg(short, long, default_value = DEFAULT_NAMESPACE, value_parser = parse_name)]
        namespace: String,
        /// Look in every namespace
        #[arg(short = 'A', long, conflicts_with = "namespace")]
        all_namespaces: bool,
        /// Print everything, in this format
        #[arg(short, long, value_name = "FORMAT")]
        output: Option<Format>,
    },
    /// Print a state, secrets included
    Pull {
        #[command(flatten)]
        target: Target,
        /// The version [default: the main one]
        #[arg(long)]
        version: Option<u32>,
    },
    /// Make a file the main version; the resource need not exist yet
    Push {
        #[command(flatten)]
        target: Target,
        /// A state file, or `-` for standard input
        file: PathBuf,
        /// Take it even if it has another lineage than the stored state or no higher serial, or if
        /// the resource has no such task yet
        #[arg(long)]
        force: bool,
    },
    /// Say which version to go on from, and dismiss the side versions
    Choose {
        #[command(flatten)]
        target: Target,
        /// A side version or an earlier one
        #[arg(long, required_unless_present = "main", value_parser = clap::value_parser!(u32).range(1..))]
        version: Option<u32>,
        /// Keep the main one
        #[arg(long, conflicts_with = "version")]
        main: bool,
    },
}

#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    resource: Named,
    /// The task; needed unless the resource has exactly one state
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task: Option<String>,
}

impl Args {
    pub async fn execute(self, connection: &Connection) -> Result<Exit> {
        let client = connection.open()?;
        match self {
            Self::List { name, namespace, all_namespaces, output } => {
                let whole = name.is_some();
                let every = all_namespaces.then(|| ALL_NAMESPACES.to_owned());
                let request = ListStatesRequest {
                    namespace: every.unwrap_or(namespace),
                    name: name.unwrap_or_default(),
                };
                let states = client.states(request).await?.states;
                match output {
                    Some(format) => format.print_items(states.iter().map(to_json))?,
                    None if states.is_empty() => out::note("Found no states."),
                    None => print(&states, whole)?,
                }
            }
            Self::Pull { target, version } => {
                pull(&client, &target.find(&client).await?, version).await?;
            }
            Self::Push { target, file, force } => {
                let (header, data) = read(file)?;
                let request = PushStateRequest {
                    key: target.key(&client).await?,
                    file: Some(client.upload_state(header, data).await?),
                    force,
                    ..Default::default()
                };
                print(&[client.push(request).await?], false)?;
            }
            Self::Choose { target, version, .. } => {
                let request = ChooseStateRequest {
                    key: target.find(&client).await?.key,
                    version: version.unwrap_or_default(),
                    ..Default::default()
                };
                print(&[client.choose(request).await?], false)?;
            }
        }
        Ok(Exit::Done)
    }
}

impl Target {
    /// The key of a state that need not exist, if its task is named.
    async fn key(&self, client: &Client) -> Result<Option<StateKey>> {
        let Key { namespace, name } = self.resource.key();
        Ok(match self.task.clone() {
            Some(task) => Some(StateKey { namespace, name, task }),
            None => self.find(client).await?.key,
        })
    }

    async fn find(&self, client: &Client) -> Result<State> {
        let key = self.resource.key();
        let Key { namespace, name } = key.clone();
        let request = ListStatesRequest { namespace, name };
        let mut states = client.states(request).await?.states;
        let tasks: Vec<_> = states.iter().map(|state| owner(state).task).collect();
        states.retain(|state| self.task.as_ref().is_none_or(|it| *it == owner(state).task));
        let only = <[State; 1]>::try_from(states).map(|[state]| state);
        only.map_err(|_| {
            Error::usage(match &tasks[..] {
                [] => format!("no state is kept for {key}; a first push needs --task"),
                _ => format!("name a task of {key} with --task: {}", tasks.join(", ")),
            })
        })
    }
}

fn read(path: PathBuf) -> Result<(Header, Vec<u8>)> {
    let mut data = Vec::new();
    let read = match path.as_os_str() == "-" {
        true => std::io::stdin().read_to_end(&mut data),
        false => fs::File::open(&path).and_then(|mut file| file.read_to_end(&mut data)),
    };
    read.map_err(Error::path("read", &path))?;
    let header = serde_json::from_slice(&data).map_err(|error| {
        Error::usage(format!("{} is not a state file: {error}", path.display()))
    })?;
    Ok((header, data))
}

async fn pull(client: &Client, state: &State, number: Option<u32>) -> Result<()> {
    let wanted = |it: &&StateVersion| number.map_or(it.role() == Role::Main, |n| it.number == n);
    let version = state.versions.iter().find(wanted).ok_or_else(|| {
        Error::usage(
            "there is no such version; give one from `windlass state list NAME` as --version",
        )
    })?;
    let digest = version.file.clone().unwrap_or_default().digest;
    let mut chunks = client.download(DownloadRequest { digest }).await?;
    // Gathered first, so that a broken stream prints no half of a state.
    let mut data = Vec::new();
    while let Some(chunk) = chunks.message().await.map_err(Error::Server)? {
        data.extend_from_slice(&chunk.data);
    }
    out::verbatim(&String::from_utf8(data).map_err(Error::system("read the state"))?)
}

fn owner(state: &State) -> StateKey {
    state.key.clone().unwrap_or_default()
}

fn role(version: &StateVersion) -> &'static str {
    match version.role() {
        Role::Main => "Main",
        Role::Earlier => "Earlier",
        Role::Side => "Side",
        Role::Dismissed => "Dismissed",
        Role::Unspecified => "Unknown",
    }
}

/// Prints the versions that count now, or with `whole` all of them.
fn print(states: &[State], whole: bool) -> Result<()> {
    let rows = states.iter().flat_map(|state| {
        let versions = state.versions.iter().rev();
        let shown = versions.filter(|it| whole || matches!(it.role(), Role::Main | Role::Side));
        shown.map(|version| row(&owner(state), version))
    });
    out::print(table::titled(&TITLES, rows))
}

fn row(key: &StateKey, version: &StateVersion) -> Vec<Line> {
    let file = version.file.clone().unwrap_or_default();
    let tone = match version.role() {
        Role::Main => Tone::Good,
        Role::Side => Tone::Wary,
        _ => Tone::Faint,
    };
    vec![
        Key::new(&key.namespace, &key.name).to_string().into(),
        Line::from(&key.task),
        version.number.to_string().into(),
        Line::toned(role(version), tone),
        file.serial.to_string().into(),
        file.size.to_string().into(),
        time::ago(version.create_time).into(),
        Line::from(&version.origin),
    ]
}

fn to_json(state: &State) -> Value {
    let versions = state.versions.iter().map(|version| {
        let file = version.file.clone().unwrap_or_default();
        json!({
            "number": version.number,
            "role": role(version),
            "lineage": file.lineage,
            "serial": file.serial,
            "size": file.size,
            "createTime": time::rfc3339(version.create_time),
            "origin": version.origin,
        })
    });
    let key = owner(state);
    json!({
        "namespace": key.namespace,
        "name": key.name,
        "task": key.task,
        "locked": !state.lock_holder.is_empty(),
        "versions": Value::from_iter(versions),
    })
}
