//! The lines of one attempt that the scheduler has yet to acknowledge.

use std::{collections::VecDeque, sync::Arc};

use super::chunk::Chunk;

/// The last chunk is never cut: it tells the scheduler where the log ends.
#[derive(Default)]
pub struct Backlog {
    head: VecDeque<Arc<Chunk>>,
    tail: VecDeque<Arc<Chunk>>,
    head_weight: u64,
    tail_weight: u64,
    /// Lines written in all.
    pub lines: u64,
    /// Lines acknowledged.
    pub stored: u64,
}

impl Backlog {
    pub fn weight(&self) -> u64 {
        self.head_weight + self.tail_weight
    }

    pub fn len(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Arc<Chunk>> {
        self.head.iter().chain(&self.tail)
    }

    /// The first chunk that has lines from `line` on.
    pub fn first_from(&self, line: u64) -> Option<&Arc<Chunk>> {
        [&self.head, &self.tail]
            .into_iter()
            .find_map(|part| part.get(part.partition_point(|chunk| chunk.end_line() <= line)))
    }

    /// Adds a chunk, which may push the oldest of the tail out.
    pub fn push(&mut self, chunk: Arc<Chunk>, tail_budget: u64) {
        self.lines = self.lines.max(chunk.end_line());
        if chunk.span.head {
            self.head_weight += chunk.weight();
            self.head.push_back(chunk);
        } else {
            self.tail_weight += chunk.weight();
            self.tail.push_back(chunk);
        }
        while self.tail_weight > tail_budget && self.tail.len() > 1 {
            self.cut_middle();
        }
    }

    pub fn acknowledge(&mut self, next_line: u64) {
        self.stored = self.stored.max(next_line);
        self.lines = self.lines.max(next_line);
        while self.head.front().is_some_and(|chunk| chunk.end_line() <= next_line) {
            self.cut_head(0);
        }
        while self.tail.front().is_some_and(|chunk| chunk.end_line() <= next_line) {
            self.cut_tail(0);
        }
    }

    /// Drops the chunk nearest to where head and tail meet.
    pub fn cut_middle(&mut self) {
        if self.tail.len() > 1 {
            self.cut_tail(0);
        } else if let Some(index) = self.len().checked_sub(2) {
            self.cut_head(index);
        }
    }

    /// Drops the last chunk but one, if that frees memory.
    pub fn cut_unwritten(&mut self) {
        let Some(index) = self.len().checked_sub(2) else {
            return;
        };
        match index.checked_sub(self.head.len()) {
            None if self.head[index].is_in_memory() => self.cut_head(index),
            Some(index) if self.tail[index].is_in_memory() => self.cut_tail(index),
            _ => {}
        }
    }

    fn cut_head(&mut self, index: usize) {
        self.head_weight -= self.head.remove(index).map_or(0, |chunk| chunk.weight());
    }

    fn cut_tail(&mut self, index: usize) {
        self.tail_weight -= self.tail.remove(index).map_or(0, |chunk| chunk.weight());
    }
}
