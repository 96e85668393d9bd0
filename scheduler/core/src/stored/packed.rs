//! The records of one resource and of its latest runs, compressed, for it to be loaded from again.

use std::{convert::Infallible, sync::Arc};

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

use crate::model::{Generation, Key, Record, RunNumber, Stored, TaskIndex, Uid};

/// Before each body: the kind of its key, the key's two numbers, and the body's length.
const HEADER_WORDS: usize = 4;

/// How much of each kind of record goes into the dictionary.
const SAMPLE_BYTES: usize = 512;

/// Most of a small resource's records are the names of fields, which all have in common. So samples
/// from the first resource that is packed are the dictionary for all.
#[derive(Default)]
pub(crate) struct Packer(Option<Arc<[u8]>>);

/// They never leave memory.
pub(crate) struct PackedRecords {
    compressed: Box<[u8]>,
    dictionary: Arc<[u8]>,
}

impl Packer {
    pub fn pack<'a>(&mut self, records: impl IntoIterator<Item = &'a Record>) -> PackedRecords {
        let (mut bytes, mut samples) = (Vec::with_capacity(4096), [&[][..]; 6]);
        for Record { key, body, .. } in records {
            let [kind, first, second] = match *key {
                Key::Spec(_, generation) => [1, generation.0, 0],
                Key::Item(_, order) => [2, order, 0],
                Key::Revision(_, run) => [3, run.0, 0],
                Key::Run(_, run) => [4, run.0, 0],
                Key::Task(_, run, task) => [5, run.0, task.0],
                _ => [0; 3],
            };
            bytes.extend(
                [kind, first, second, body.len() as u32].map(u32::to_le_bytes).as_flattened(),
            );
            bytes.extend(body);
            samples[kind as usize] = &body[..body.len().min(SAMPLE_BYTES)];
        }

        let dictionary = self.0.get_or_insert_with(|| samples.concat().into()).clone();
        let compressed = compress_prepend_size_with_dict(&bytes, &dictionary)[..].into();
        PackedRecords { compressed, dictionary }
    }
}

impl PackedRecords {
    pub fn unpack(&self, uid: Uid) -> Unpacked {
        let bytes = decompress_size_prepended_with_dict(&self.compressed, &self.dictionary)
            .expect("they were compressed here");
        let (mut records, mut rest) = (Vec::new(), &bytes[..]);
        while let Some((header, after)) = rest.split_first_chunk::<{ 4 * HEADER_WORDS }>() {
            let [kind, first, second, length] =
                [0, 1, 2, 3].map(|at| u32::from_le_bytes(header.as_chunks().0[at]));
            let key = match kind {
                1 => Key::Spec(uid, Generation(first)),
                2 => Key::Item(uid, first),
                3 => Key::Revision(uid, RunNumber(first)),
                4 => Key::Run(uid, RunNumber(first)),
                5 => Key::Task(uid, RunNumber(first), TaskIndex(second)),
                _ => Key::Resource(uid),
            };
            let body;
            (body, rest) = after.split_at(length as usize);
            records.push(Record { key, body: body.into(), sensitive: false });
        }
        Unpacked(records)
    }
}

/// A store of one resource, which gives each record once.
pub(crate) struct Unpacked(Vec<Record>);

impl Stored for Unpacked {
    type Error = Infallible;

    fn state(&mut self) -> Result<Vec<Record>, Infallible> {
        Ok(self.0.extract_if(.., |it| !matches!(it.key, Key::Run(..) | Key::Task(..))).collect())
    }

    fn run(&mut self, _: Uid, number: RunNumber) -> Result<Vec<Record>, Infallible> {
        let is_of_it = |it: &mut Record| matches!(it.key, Key::Run(_, run) | Key::Task(_, run, _) if run == number);
        Ok(self.0.extract_if(.., is_of_it).collect())
    }
}
