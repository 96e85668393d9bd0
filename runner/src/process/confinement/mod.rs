//! Keeping tasks, checks and git from the runner's secrets, and from each other's files.
//!
//! A confined process sees the machine as it is, less the token, the keys, and all of the data
//! directory but the folders that it is given. It can read the memory, the environment and the open
//! files of no process but its own descendants.

mod child;
mod landlock;
mod namespaces;
mod reach;
mod ssh_config;

use std::{
    fs::{self, DirBuilder, File},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{DirBuilderExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::OnceLock,
};

pub(super) use child::{Child, Program};
use nix::libc;
pub use reach::Reach;
use windlass_proto::connect::identity_expiry;

use self::{child::Restriction, namespaces::Namespaces};
use super::{as_runner, user};
use crate::memory;

/// What a scheduler keeps beside the `runner.token` that it has made.
const SCHEDULER_SECRETS: [&str; 2] = ["admin.token", "secrets.key"];

/// It holds for the whole process, as a task user does.
static CONFINEMENT: OnceLock<Confinement> = OnceLock::new();

/// Why tasks cannot be confined.
#[derive(Debug, thiserror::Error)]
pub enum ConfinementError {
    /// The kernel offers neither means.
    #[error(
        "cannot keep tasks from this runner's token and files, either with user namespaces \
         ({namespaces}) or with Landlock ({landlock}); allow one of them, or give --unconfined to \
         let every task read all that the runner can"
    )]
    Unsupported {
        /// Why namespaces do not work.
        namespaces: io::Error,
        /// Why Landlock does not.
        landlock: io::Error,
    },
    /// What is to be hidden cannot be found.
    #[error("cannot prepare {} for confined tasks: {cause}", .path.display())]
    File {
        /// The data directory.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

pub(super) struct Confinement {
    hidden: Hidden,
    mechanism: Mechanism,
}

enum Mechanism {
    Namespaces(Namespaces),
    /// For containers, which seldom allow namespaces.
    Landlock,
}

/// What no task may read.
struct Hidden {
    data_dir: Pinned,
    files: Vec<Pinned>,
    /// Those that hold nothing but one of the files, whose next version is then hidden too.
    folders: Vec<PathBuf>,
}

/// A path, and the file that it named at the start. A task may move the folders above that.
struct Pinned {
    path: PathBuf,
    file: File,
}

/// Confines every process that the runner starts from now on, and says by what means.
pub fn confine<'a>(
    data_dir: &Path,
    secrets: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<&'static str, ConfinementError> {
    let failed = |cause| ConfinementError::File { path: data_dir.to_owned(), cause };
    let hidden = as_runner(|| Hidden::new(data_dir, secrets)).map_err(failed)?;
    user::withhold_open_files().map_err(failed)?;
    let mechanism = Mechanism::Namespaces(Namespaces::new(&hidden.data_dir.path).map_err(failed)?);
    let mut confinement = Confinement { hidden, mechanism };
    let mut name = "namespaces";
    if let Err(namespaces) = confinement.rehearse() {
        (confinement.mechanism, name) = (Mechanism::Landlock, "Landlock");
        let unsupported = |landlock| ConfinementError::Unsupported { namespaces, landlock };
        confinement.rehearse().map_err(unsupported)?;
    }
    CONFINEMENT.get_or_init(|| confinement);
    Ok(name)
}

pub(super) fn current() -> Option<&'static Confinement> {
    CONFINEMENT.get()
}

impl Confinement {
    /// Starts a process that sees only `folders` of the data directory.
    pub fn spawn(&self, program: &Program, folders: &[&Path]) -> io::Result<Child> {
        Child::spawn(program, &self.restriction(folders)?)
    }

    /// Those beside the data directory. Landlock has none: it allows nothing new beside a hidden file
    /// anyway, and for that reason would break every program that uses shared memory.
    fn hidden_folders(&self) -> Vec<PathBuf> {
        match self.mechanism {
            Mechanism::Namespaces(_) => {
                // A token's folder may have been removed.
                let of_tokens = self.hidden.folders.iter().filter(|it| it.is_dir());
                let shared = memory::shared_folder()
                    .filter(|it| !it.starts_with(&self.hidden.data_dir.path));
                of_tokens.cloned().chain(shared).collect()
            }
            Mechanism::Landlock => Vec::new(),
        }
    }

    fn rehearse(&self) -> io::Result<()> {
        child::rehearse(&self.restriction(&[])?)
    }

    fn restriction(&self, folders: &[&Path]) -> io::Result<Restriction<'_>> {
        let (data_dir, files) = as_runner(|| self.hidden.locate())?;
        let others = self.hidden_folders();
        let home = user::home().filter(|home| home.starts_with(data_dir));
        let folders: Vec<_> = folders.iter().copied().chain(home).collect();
        Ok(match &self.mechanism {
            Mechanism::Namespaces(it) => {
                Restriction::Mounts(it.plan(data_dir, &others, &files, &folders)?)
            }
            Mechanism::Landlock => {
                Restriction::Ruleset(as_runner(|| landlock::ruleset(data_dir, &files, &folders))?)
            }
        })
    }
}

impl Hidden {
    fn new<'a>(
        data_dir: &Path,
        secrets: impl IntoIterator<Item = &'a PathBuf>,
    ) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        for secret in secrets {
            folders.extend(own_folder(secret));
            let beside = SCHEDULER_SECRETS.map(|name| secret.with_file_name(name));
            // A pipe has been read to its end, and needs no hiding.
            for path in beside.iter().chain([secret]).filter(|path| path.is_file()) {
                files.push(Pinned::new(std::path::absolute(path)?)?);
            }
        }
        let data_dir = data_dir.canonicalize()?;
        folders.retain(|it: &PathBuf| !it.starts_with(&data_dir));
        Ok(Self { data_dir: Pinned::new(data_dir)?, files, folders })
    }

    /// The data directory, and the files outside it, as they are now. A secret that has been renewed
    /// is hidden in both versions.
    fn locate(&self) -> io::Result<(&Path, Vec<PathBuf>)> {
        let data_dir = &self.data_dir.path;
        if self.data_dir.now()? != *data_dir {
            return Err(io::Error::other("the runner's data directory has been moved"));
        }
        let mut files: Vec<_> = self.files.iter().flat_map(Pinned::versions).collect();
        files.sort();
        files.dedup();
        files.retain(|path| !path.starts_with(data_dir));
        Ok((data_dir, files))
    }
}

impl Pinned {
    fn new(path: PathBuf) -> io::Result<Self> {
        Ok(Self { file: File::options().read(true).custom_flags(libc::O_PATH).open(&path)?, path })
    }

    fn now(&self) -> io::Result<PathBuf> {
        real_path(&self.file)
    }

    /// Where the file is now, and the file that the path names now, as far as they exist.
    fn versions(&self) -> Vec<PathBuf> {
        match self.now() {
            Ok(now) if now == self.path => vec![now],
            now => {
                let both = [now, self.path.canonicalize()].into_iter().flatten();
                both.filter(|it| it.is_file()).collect()
            }
        }
    }
}

/// The folder of an identity token, if it holds nothing else but what the kubelet keeps of it.
fn own_folder(file: &Path) -> Option<PathBuf> {
    identity_expiry(fs::read_to_string(Some(file).filter(|it| it.is_file())?).ok()?.trim())?;
    let folder = std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?;
    let mut names = fs::read_dir(&folder).ok()?.flatten().map(|it| it.file_name());
    if names
        .all(|name| Some(&*name) == file.file_name() || name.as_encoded_bytes().starts_with(b".."))
    {
        return Some(folder);
    }
    tracing::warn!("the token shares its folder, so a task that outlasts it may read the next one");
    None
}

fn real_path(file: &File) -> io::Result<PathBuf> {
    fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))
}

/// Whether `folder` is one that a confined process sees only when it is given it.
pub fn is_hidden(folder: &Path) -> bool {
    current().is_some_and(|it| {
        folder.starts_with(&it.hidden.data_dir.path)
            || it.hidden_folders().iter().any(|it| folder.starts_with(it))
    })
}

/// Whether what lies in `folder` is as safe from other tasks as a workspace in the data directory.
pub fn is_private(folder: &Path) -> bool {
    current().is_none() || is_hidden(folder)
}
