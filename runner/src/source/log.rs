//! What git says of a commit.

use windlass_spec::limits::{ANCESTOR_DIGITS, ANCESTORS};

use super::{SourceError, git::Git, repository::Repository};

#[derive(Default)]
pub struct Log {
    pub commit: String,
    pub author: String,
    pub subject: String,
    /// The first digits of the latest commits that it contains.
    pub ancestors: Vec<String>,
}

impl Log {
    pub async fn read(
        git: &Git<'_>,
        repository: &Repository,
        id: &str,
    ) -> Result<Self, SourceError> {
        let count = format!("--max-count={}", ANCESTORS + 1);
        let words = ["rev-list", &count, "--encoding=UTF-8", "--format=%H%x00%an%x00%s", id, "--"];
        let listing = git.run(repository.command(&words)).await?;
        let mut log = Self { commit: id.to_owned(), ..Self::default() };
        for line in String::from_utf8_lossy(&listing).lines() {
            match line.split('\0').collect::<Vec<_>>()[..] {
                [own, author, subject] if own == id => {
                    (log.author, log.subject) = (author.into(), subject.into())
                }
                [other, _, _] => {
                    log.ancestors.extend(other.get(..ANCESTOR_DIGITS).map(String::from))
                }
                _ => {}
            }
        }
        Ok(log)
    }
}
