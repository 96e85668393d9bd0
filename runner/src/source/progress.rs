//! Telling a slow transfer from one that has stopped.

use std::{
    fs,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use crate::{
    process::{Captured, Sink},
    scratch::blocking,
};

/// How many times a transfer is measured within its limit.
const SAMPLES: u32 = 10;

/// What git prints on standard error.
#[derive(Default)]
pub struct Progress {
    captured: Captured,
    bytes: Arc<AtomicUsize>,
}

impl Progress {
    /// Counts the bytes that are printed.
    pub fn counter(&self) -> Arc<AtomicUsize> {
        self.bytes.clone()
    }

    /// All but the progress meters.
    pub fn message(&self) -> String {
        let text = self.captured.text();
        let is_meter = |line: &str| {
            line.contains("% (") || line.ends_with(", done.") || line.starts_with("remote: Total ")
        };
        let lines = text.split(['\r', '\n']).map(str::trim_end);
        lines.filter(|line| !line.is_empty() && !is_meter(line)).collect::<Vec<_>>().join("\n")
    }
}

impl Sink for Progress {
    async fn write(&mut self, bytes: &[u8]) {
        self.bytes.fetch_add(bytes.len(), Ordering::Relaxed);
        self.captured.write(bytes).await;
    }
}

/// Gives `limit` back once git has printed nothing, and stored nothing in `repository`, for that
/// long. Git has no time-out of its own that covers every transport and every step.
pub async fn stall(
    limit: Option<Duration>,
    printed: &AtomicUsize,
    repository: &Path,
) -> Option<Duration> {
    let limit = limit?;
    let (mut last, mut unchanged) = ((0, 0), 0);
    while unchanged < SAMPLES {
        tokio::time::sleep(limit / SAMPLES).await;
        let repository = repository.to_owned();
        let now = (printed.load(Ordering::Relaxed), blocking(move || size(&repository)).await);
        unchanged = if now == last { unchanged + 1 } else { 0 };
        last = now;
    }
    Some(limit)
}

fn size(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)))
        .map(|(path, found)| if found.is_dir() { size(&path) } else { found.len() })
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_transfer_goes_on_while_it_prints_or_stores_anything() {
        let (folder, printed) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let limit = Some(Duration::from_millis(200));
        let transfer = async {
            for step in 0..60 {
                match step {
                    ..30 => _ = printed.fetch_add(1, Ordering::Relaxed),
                    _ => fs::write(folder.path().join("pack"), vec![0; step]).unwrap(),
                }
                tokio::time::sleep(Duration::from_millis(15)).await;
            }
        };
        tokio::select! {
            () = transfer => {}
            _ = stall(limit, &printed, folder.path()) => panic!("it was cut off"),
        }
        assert_eq!(stall(limit, &printed, folder.path()).await, limit);
    }
}
