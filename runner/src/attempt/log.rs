//! An attempt's output on its way to the journal: decoded, masked, then cut into lines.

use std::{collections::VecDeque, mem, sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::masking::{MaskedStream, Masks};
use crate::{ids::AttemptId, services::Services};

/// A longer line is split.
const LINE_BYTES: usize = 16 << 10;
/// A longer write is journalled and sent in pieces, so that budgets and windows can act on it.
const PIECE_BYTES: usize = 256 << 10;
const TAIL_LINES: usize = 20;

/// A task that prints faster is made to wait. Most of such output is cut in the end, and until then
/// it would take the disks and the processors from every other task.
const BYTES_A_SECOND: f64 = (16 << 20) as f64;
/// How far a burst may run ahead of that.
const BURST: Duration = Duration::from_millis(250);

/// The log of one attempt.
pub struct Log {
    services: Arc<Services>,
    id: AttemptId,
    pub masks: Masks,
    lines: Lines,
    tail: VecDeque<String>,
    /// When all that was written so far would have been, at the highest rate.
    paced_to: Instant,
    /// Nothing is sent to the scheduler, and only the tail is kept.
    pub(super) tail_only: bool,
}

impl Log {
    pub fn new(services: Arc<Services>, id: AttemptId, masks: Masks) -> Self {
        Self {
            services,
            id,
            masks,
            lines: Lines::default(),
            tail: VecDeque::new(),
            paced_to: Instant::now(),
            tail_only: false,
        }
    }

    pub async fn write(&mut self, bytes: &[u8]) {
        for piece in bytes.chunks(PIECE_BYTES) {
            let text = self.lines.push(&self.masks, piece);
            self.store(text).await;
        }
    }

    /// Writes whole lines of the driver's own.
    pub async fn line(&mut self, text: &str) {
        self.write(text.as_bytes()).await;
        self.finish().await;
    }

    /// Ends a last line that has no line end.
    pub async fn finish(&mut self) {
        let text = self.lines.finish(&self.masks);
        self.store(text).await;
    }

    /// The last lines, masked again: a sensitive output may have become known since.
    pub fn tail(&self) -> Vec<String> {
        self.tail.iter().map(|line| self.masks.message(line)).collect()
    }

    /// Drops from the end of the tail the lines that are `noise`. The log itself keeps them.
    pub fn trim_tail(&mut self, noise: impl Fn(&str) -> bool) {
        let last = self.tail.iter().rposition(|line| !noise(line));
        self.tail.truncate(last.map_or(0, |last| last + 1));
    }

    async fn store(&mut self, text: String) {
        if text.is_empty() {
            return;
        }
        let last: Vec<_> = text.lines().rev().take(TAIL_LINES).collect();
        self.tail.extend(last.into_iter().rev().map(String::from));
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_LINES));
        if !self.tail_only {
            let (now, share) = (Instant::now(), text.len() as f64 / BYTES_A_SECOND);
            self.services.journal.log(&self.id, text).await;
            self.paced_to = self.paced_to.max(now) + Duration::from_secs_f64(share);
            if self.paced_to > now + BURST {
                sleep_until(self.paced_to - BURST).await;
            }
        }
    }
}

/// Bytes in, whole lines out. No step costs anything per line, so a flood of short ones is cheap.
#[derive(Default)]
struct Lines {
    /// The start of a character whose end has yet to come.
    undecoded: Vec<u8>,
    masking: MaskedStream,
    /// The start of a line, masked.
    unended: String,
}

impl Lines {
    fn push(&mut self, masks: &Masks, bytes: &[u8]) -> String {
        self.undecoded.extend_from_slice(bytes);
        let whole = whole_characters(&self.undecoded);
        let masked = self.masking.push(masks, &String::from_utf8_lossy(&self.undecoded[..whole]));
        self.undecoded.drain(..whole);
        self.split(&masked)
    }

    fn finish(&mut self, masks: &Masks) -> String {
        let undecoded = mem::take(&mut self.undecoded);
        let masked = self.masking.push(masks, &String::from_utf8_lossy(&undecoded));
        let masked = masked + &self.masking.finish(masks);
        let mut lines = self.split(&masked);
        if !self.unended.is_empty() {
            lines.push_str(&mem::take(&mut self.unended));
            lines.push('\n');
        }
        lines
    }

    fn split(&mut self, masked: &str) -> String {
        self.unended.push_str(masked);
        let mut lines = String::with_capacity(self.unended.len() + 8);
        let mut rest = self.unended.as_str();
        loop {
            let window = &rest.as_bytes()[..rest.len().min(LINE_BYTES + 1)];
            let (taken, added) = match memchr::memrchr(b'\n', window) {
                Some(end) => (end + 1, ""),
                None if window.len() > LINE_BYTES => (rest.floor_char_boundary(LINE_BYTES), "\n"),
                None => break,
            };
            lines.push_str(&rest[..taken]);
            lines.push_str(added);
            rest = &rest[taken..];
        }
        self.unended = rest.to_owned();
        lines
    }
}

/// The length of `bytes` without a last character that is incomplete.
fn whole_characters(bytes: &[u8]) -> usize {
    let incomplete = |start: &usize| {
        str::from_utf8(&bytes[*start..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(incomplete).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(masks: &Masks, bytes: &[u8], write_size: usize) -> String {
        let mut lines = Lines::default();
        let text: String = bytes.chunks(write_size).map(|piece| lines.push(masks, piece)).collect();
        text + &lines.finish(masks)
    }

    #[tokio::test]
    async fn one_vast_write_reaches_the_journal_whole_but_in_pieces() {
        let ((services, _dir), id) = (Services::temporary(), AttemptId::from("a"));
        let text = "a line of a plan\n".repeat(PIECE_BYTES / 4);
        Log::new(services.clone(), id.clone(), Masks::default()).line(&text).await;

        let (mut journalled, mut sent) = (Vec::new(), 0);
        while let Some((_, chunk)) = services.journal.next_chunk(&id, |_| Some(sent)) {
            let piece = chunk.text().unwrap();
            assert!(piece.len() <= PIECE_BYTES + LINE_BYTES);
            journalled.extend(piece);
            sent = chunk.end_line();
        }
        assert!(journalled == text.as_bytes());
    }

    #[test]
    fn a_character_survives_any_split_and_bad_bytes_are_replaced() {
        let bytes = ["é😀\n\n".as_bytes(), b"\xff!\xf0\x9f"].concat();
        for size in 1..bytes.len() {
            assert_eq!(lines_of(&Masks::default(), &bytes, size), "é😀\n\n\u{fffd}!\u{fffd}\n");
        }
    }

    #[test]
    fn an_endless_line_is_split_between_characters() {
        let line = "€".repeat(20_000);
        let text = lines_of(&Masks::default(), line.as_bytes(), 7000);
        assert!(text.lines().all(|line| line.len() <= LINE_BYTES));
        assert_eq!(text.replace('\n', ""), line);
    }

    #[test]
    fn a_line_of_exactly_the_limit_stays_one_line() {
        let line = "x".repeat(LINE_BYTES) + "\n";
        assert_eq!(lines_of(&Masks::default(), line.as_bytes(), LINE_BYTES), line);
    }

    #[test]
    fn a_value_that_straddles_a_split_is_masked() {
        let line = "x".repeat(LINE_BYTES - 4) + "topsecret!!";
        let text = lines_of(&Masks::new(["topsecret"]), line.as_bytes(), 1024);
        assert!(text.ends_with("x***!\n!\n"));
    }
}
