//! Finding any of many texts in one pass.

use std::{
    collections::BTreeSet,
    ops::Bound,
    sync::{Arc, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// The automaton holds only the start of each text, so that its size does not follow theirs.
const START_BYTES: usize = 32;
/// Longer numbers hold one of so many digits by chance.
const SHORT_DIGITS: usize = 3;

#[derive(Default)]
pub(super) struct Forms {
    /// None is empty.
    all: BTreeSet<Arc<[u8]>>,
    /// Built at the first search after a change.
    search: OnceLock<Search>,
}

struct Search {
    starts: AhoCorasick,
    /// In the order of `starts`.
    forms: Vec<Arc<[u8]>>,
}

impl Forms {
    pub fn insert(&mut self, form: Arc<[u8]>) {
        if !form.is_empty() && self.all.insert(form) {
            self.search.take();
        }
    }

    /// A very short number does not count within a longer one, such as a port or an id.
    pub fn occur_in(&self, text: &str) -> bool {
        let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
        self.find(text).any(|(start, end)| {
            let is_short_number = end - start <= SHORT_DIGITS && (start..end).all(is_digit);
            !(is_short_number && (start.checked_sub(1).is_some_and(is_digit) || is_digit(end)))
        })
    }

    /// The start and the end of each occurrence, in no order. They may overlap.
    pub fn find(&self, text: &str) -> impl Iterator<Item = (usize, usize)> {
        let whole = self.begun(text).filter(|(at, form)| text.as_bytes()[*at..].starts_with(form));
        whole.map(|(at, form)| (at, at + form.len()))
    }

    /// Where the longest end of `text` begins that more text could make into a form.
    pub fn undecided_from(&self, text: &str) -> usize {
        let bytes = text.as_bytes();
        let goes_on = |at: usize, form: &[u8]| {
            form.len() > bytes.len() - at && form.starts_with(&bytes[at..])
        };
        let long = self.begun(text).filter(|(at, form)| goes_on(*at, form)).map(|(at, _)| at);
        let short = (bytes.len().saturating_sub(START_BYTES)..bytes.len()).find(|&at| {
            let mut later =
                self.all.range::<[u8], _>((Bound::Excluded(&bytes[at..]), Bound::Unbounded));
            later.next().is_some_and(|form| goes_on(at, form))
        });
        long.chain(short).min().unwrap_or(bytes.len())
    }

    /// Each place where a form's start is, with that form.
    fn begun(&self, text: &str) -> impl Iterator<Item = (usize, &[u8])> {
        let search = (!self.all.is_empty()).then(|| self.search.get_or_init(|| self.build()));
        search.into_iter().flat_map(move |Search { starts, forms }| {
            starts.find_overlapping_iter(text).map(|it| (it.start(), &*forms[it.pattern()]))
        })
    }

    fn build(&self) -> Search {
        let starts = self.all.iter().map(|form| &form[..form.len().min(START_BYTES)]);
        // The quickest to build, since most attempts print little.
        let starts =
            AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(starts);
        let starts = starts.expect("a message holds far fewer than 2^31 states");
        Search { starts, forms: self.all.iter().cloned().collect() }
    }
}
