//! Which files make a source differ from the stored one, since two digests tell nobody why a plan
//! runs.

use std::{collections::BTreeMap, fs::File, path::PathBuf, sync::Arc};

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use windlass_proto::v1::{ApplyResult, SourceUpload};
use windlass_runner::archive::{self, Archive, Change};

use crate::{
    client::Client,
    error::{Error, Result},
    key::Key,
    view::{Line, Tone},
};

/// Each resource costs a call, and may cost a download: an apply of more is not looked into.
pub const MOST_RESOURCES: usize = 10;
const MOST_LINES: usize = 10;

type Files = BTreeMap<PathBuf, Change>;

#[derive(Default)]
pub struct FileChanges(BTreeMap<Key, Files>);

impl FileChanges {
    /// Call before the apply, which replaces the stored source.
    pub(super) async fn add(
        &mut self,
        client: &Client,
        upload: &SourceUpload,
        new: &Arc<Archive>,
    ) -> Result<()> {
        let key = Key::new(&upload.namespace, &upload.name);
        let stored = client.find(&key).await?.and_then(|it| Some(it.status?.source?.digest));
        let stored = stored.filter(|digest| *digest != new.digest);
        // A stored source that cannot be read must not keep its replacement from being applied.
        if let Some(stored) = stored
            && let Ok(files) = compare(client, &stored, Arc::clone(new)).await
        {
            self.0.insert(key, files);
        }
        Ok(())
    }

    fn of(&self, result: &ApplyResult) -> impl ExactSizeIterator<Item = (&PathBuf, &Change)> {
        let files = self.0.get(&Key::new(&result.namespace, &result.name));
        files.filter(|_| result.kind == "Resource").map(Files::iter).unwrap_or_default()
    }

    pub fn lines(&self, result: &ApplyResult) -> Vec<Line> {
        let files = self.of(result);
        let more = files.len().saturating_sub(MOST_LINES);
        let line = |(path, change): (&PathBuf, &Change)| {
            let (sign, tone) = match change {
                Change::Added => ('+', Tone::Good),
                Change::Modified => ('~', Tone::Wary),
                Change::Removed => ('-', Tone::Bad),
            };
            Line::toned(format!("  {sign} file {}", path.display()), tone)
        };
        let rest = (more > 0).then(|| format!("  and {more} more").into());
        files.take(MOST_LINES).map(line).chain(rest).collect()
    }

    pub fn json(&self, result: &ApplyResult) -> Value {
        let file = |(path, change): (&PathBuf, &Change)| {
            let change = match change {
                Change::Added => "Added",
                Change::Modified => "Modified",
                Change::Removed => "Removed",
            };
            json!({"path": path.to_string_lossy(), "change": change})
        };
        self.of(result).map(file).collect()
    }
}

async fn compare(client: &Client, stored: &str, new: Arc<Archive>) -> Result<Files> {
    let old = NamedTempFile::new().map_err(Error::system("make a temporary file"))?;
    client.download_archive(stored, old.path()).await?;
    let stored = File::open(old.path()).map_err(Error::system("read a temporary file"))?;
    let files = tokio::task::spawn_blocking(move || archive::compare(stored, &new)).await;
    files.map_err(Error::system("compare sources"))?.map_err(Error::system("compare sources"))
}
