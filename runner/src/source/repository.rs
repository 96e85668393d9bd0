//! Asking a remote for a ref, and the bare copy that its commits are fetched into.

use std::{collections::BTreeMap, path::Path};

use super::{
    SourceError,
    git::{Command, Git},
};
use crate::scratch::Folder;

const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

/// What a `ref` turned out to be.
#[derive(Clone)]
pub struct Wanted {
    /// The digits of an object, or the first of them.
    pub object: String,
    /// The ref that names the object on the remote, if one was asked for.
    listed_as: Option<String>,
    /// How many digits the names of the remote's objects have.
    digits: usize,
}

impl Wanted {
    /// Asks the remote what `name` is. As in git itself, a tag comes before a branch.
    pub async fn look_up(git: &Git<'_>, name: &str) -> Result<Self, SourceError> {
        let is_digits = (7..=SHA256_DIGITS).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        // Digits match no ref, and it takes one to learn the remote's hash function.
        let pattern = if is_digits { "*" } else { name };
        let words = &["ls-remote", "--", "origin", pattern];
        let listing = git.call(Command { words, ..Command::default() }).await?;
        let listing = String::from_utf8_lossy(&listing);
        let refs = || listing.lines().filter_map(|line| line.split_once('\t'));
        let digits = refs().next().map_or(SHA1_DIGITS, |(object, _)| object.len());
        let candidates = ["", "refs/tags/", "refs/heads/"].map(|prefix| format!("{prefix}{name}"));
        let listed = candidates.iter().find_map(|it| refs().find(|(_, name)| name == it));
        // A pinned commit must not be shadowed by a branch that is named like it.
        match listed.filter(|_| !is_digits || name.len() != digits) {
            Some((object, name)) => {
                Ok(Self { object: object.into(), listed_as: Some(name.into()), digits })
            }
            None if is_digits => Ok(Self { object: name.into(), listed_as: None, digits }),
            None => Err(SourceError::NoSuchRef(name.to_owned())),
        }
    }

    /// Asks the remote for its highest tag in a range of versions.
    pub async fn highest(git: &Git<'_>, range: &str) -> Result<Self, SourceError> {
        let words = &["ls-remote", "--tags", "--refs", "--", "origin"];
        let listing = git.call(Command { words, ..Command::default() }).await?;
        let listing = String::from_utf8_lossy(&listing);
        let tags = listing.lines().filter_map(|line| line.split_once("\trefs/tags/"));
        let objects: BTreeMap<_, _> = tags.map(|(object, tag)| (tag, object)).collect();
        let tag = super::highest(range, objects.keys().copied())?;
        let (object, listed_as) = (objects[tag], Some(format!("refs/tags/{tag}")));
        Ok(Self { object: object.into(), listed_as, digits: object.len() })
    }
}

pub struct Repository(Folder);

impl Repository {
    /// An empty one that can hold `wanted`.
    pub async fn create(git: &Git<'_>, wanted: &Wanted) -> Result<Self, SourceError> {
        let this = Self(git.request.sources.services.scratch.folder()?);
        let format = if wanted.digits == SHA256_DIGITS { "sha256" } else { "sha1" };
        let words = ["init", "--quiet", "--bare", "--template=", "--object-format", format];
        git.run(this.command(&words)).await?;
        Ok(this)
    }

    pub fn command<'a>(&'a self, words: &'a [&'a str]) -> Command<'a> {
        Command { repository: Some(self.0.path()), words, ..Command::default() }
    }

    /// A command that works on the files in `folder`, which `index` lists.
    pub fn command_in<'a>(
        &'a self,
        folder: &'a Path,
        index: &'a Path,
        words: &'a [&'a str],
    ) -> Command<'a> {
        Command { work_tree: Some((folder, index)), ..self.command(words) }
    }

    /// The commit that `wanted` names, fetched if it is not here yet.
    pub async fn commit(
        &self,
        git: &Git<'_>,
        wanted: &Wanted,
    ) -> Result<Option<String>, SourceError> {
        let Wanted { object, listed_as, .. } = wanted;
        if let Some(commit) = self.find(git, object).await? {
            return Ok(Some(commit));
        }
        // Named by its target, so that a branch `a` never stands in the way of `a/b`.
        let refspec = format!("+{}:refs/fetched/at-{object}", listed_as.as_ref().unwrap_or(object));
        match self.fetch(git, &[&refspec]).await {
            // Only some servers hand out a commit by its digits, and only by all of them.
            Err(SourceError::Git(_)) if listed_as.is_none() => {
                let all = ["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"];
                self.fetch(git, &all).await?;
            }
            result => result?,
        }
        git.run(self.command(&["gc", "--auto", "--quiet"])).await?;
        self.find(git, object).await
    }

    async fn fetch(&self, git: &Git<'_>, refspecs: &[&str]) -> Result<(), SourceError> {
        let flags =
            ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc"];
        let words = [&["fetch", "--progress", "--prune"], &flags[..], &["--", "origin"], refspecs];
        git.call(self.command(&words.concat())).await.map(drop)
    }

    async fn find(&self, git: &Git<'_>, object: &str) -> Result<Option<String>, SourceError> {
        let revision = format!("{object}^{{commit}}");
        let words = ["rev-parse", "--quiet", "--verify", "--end-of-options", &revision];
        match git.run(self.command(&words)).await {
            Ok(output) => Ok(Some(String::from_utf8_lossy(&output).trim().to_owned())),
            Err(SourceError::Git(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}
