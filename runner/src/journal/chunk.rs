//! Consecutive log lines, which leave memory as soon as the journal's file has them.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use parking_lot::Mutex;

/// Charged for each chunk beside its text, so that budgets bound the index in memory too.
const OVERHEAD_BYTES: u64 = 256;

/// Which lines a chunk holds.
#[derive(Clone, prost::Message)]
pub struct Span {
    #[prost(uint64, tag = "1")]
    pub first_line: u64,
    #[prost(uint64, tag = "2")]
    pub lines: u64,
    #[prost(int64, tag = "3")]
    pub unix_micros: i64,
    /// It belongs to the start of the log, which later lines never push out.
    #[prost(bool, tag = "4")]
    pub head: bool,
}

/// Lines, each with its `\n`.
pub struct Chunk {
    pub span: Span,
    length: usize,
    place: Mutex<Place>,
}

enum Place {
    Memory { text: Bytes, total: Arc<AtomicUsize> },
    Disk { file: Arc<File>, end: u64 },
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Self::Memory { text, total } = self {
            total.fetch_sub(text.len(), Ordering::Relaxed);
        }
    }
}

impl Chunk {
    /// `total` counts this text for as long as it is in memory.
    pub(super) fn in_memory(span: Span, text: String, total: &Arc<AtomicUsize>) -> Self {
        let length = text.len();
        total.fetch_add(length, Ordering::Relaxed);
        let place = Place::Memory { text: text.into(), total: total.clone() };
        Self { span, length, place: Mutex::new(place) }
    }

    pub(super) fn on_disk(span: Span, length: usize, file: &Arc<File>, end: u64) -> Self {
        Self { span, length, place: Mutex::new(Place::Disk { file: file.clone(), end }) }
    }

    /// Notes that the text now ends at offset `end` of `file`.
    pub(super) fn moved(&self, file: &Arc<File>, end: u64) {
        *self.place.lock() = Place::Disk { file: file.clone(), end };
    }

    pub(super) fn is_in_memory(&self) -> bool {
        matches!(*self.place.lock(), Place::Memory { .. })
    }

    /// The number of the line after its last.
    pub fn end_line(&self) -> u64 {
        self.span.first_line + self.span.lines
    }

    /// What it counts for in a budget.
    pub fn weight(&self) -> u64 {
        self.length as u64 + OVERHEAD_BYTES
    }

    /// May block on the disk.
    pub fn text(&self) -> io::Result<Bytes> {
        let (file, end) = match &*self.place.lock() {
            Place::Memory { text, .. } => return Ok(text.clone()),
            Place::Disk { file, end } => (file.clone(), *end),
        };
        let mut text = vec![0; self.length];
        file.read_exact_at(&mut text, end - self.length as u64)?;
        Ok(text.into())
    }
}
