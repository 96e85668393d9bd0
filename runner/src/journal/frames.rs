//! The journal's file: a header, then checksummed frames.
//!
//! A frame is a length, a CRC-32 of the length and the body, and the body. After every sync the
//! header is given the length that was synced. It tells a torn write from damage: power loss can
//! garble or cut off only what lies beyond that length.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use crate::RunnerError;

const MAGIC: &[u8; 16] = b"windlass-journal";
const VERSION: u32 = 1;
const PREFIX_BYTES: u64 = 8;
/// The magic, the version, the synced length and its CRC-32.
pub const HEADER_BYTES: u64 = 32;

/// The header of a file whose first `synced` bytes are on the disk. It lies within one sector, so
/// it can be overwritten in place.
pub fn header(synced: u64) -> Vec<u8> {
    let synced = synced.to_le_bytes();
    let sum = crc32fast::hash(&synced).to_le_bytes();
    [&MAGIC[..], &VERSION.to_le_bytes(), &synced, &sum].concat()
}

pub fn append(out: &mut Vec<u8>, body: &[u8]) {
    let length = (body.len() as u32).to_le_bytes();
    out.extend_from_slice(&length);
    out.extend_from_slice(&checksum(length, body));
    out.extend_from_slice(body);
}

fn checksum(length: [u8; 4], body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&length);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Gives each body, and the offset of its end, to `visit`. Cuts off a torn tail, and returns the
/// length that is left.
pub fn recover(
    file: &File,
    path: &Path,
    mut visit: impl FnMut(Vec<u8>, u64) -> Result<(), &'static str>,
) -> Result<u64, RunnerError> {
    let length = file.metadata().map_err(RunnerError::at(path))?.len();
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let synced = read_header(&mut reader, path)?;
    let mut offset = HEADER_BYTES;
    while let Some(body) =
        read_frame(&mut reader, length - offset).map_err(RunnerError::at(path))?
    {
        let end = offset + PREFIX_BYTES + body.len() as u64;
        visit(body, end).map_err(|flaw| {
            RunnerError::damaged(path, format!("the record at byte {offset} {flaw}"))
        })?;
        offset = end;
    }
    if offset < synced {
        let detail = match length < synced {
            true => format!("it has {length} bytes of the {synced} that were written"),
            false => format!("the record at byte {offset} fails its checksum"),
        };
        return Err(RunnerError::damaged(path, detail));
    }
    if offset < length {
        tracing::warn!(bytes = length - offset, "dropped an unfinished write at the journal's end");
        file.set_len(offset).map_err(RunnerError::at(path))?;
    }
    Ok(offset)
}

/// Returns the length that was synced.
fn read_header(reader: &mut impl Read, path: &Path) -> Result<u64, RunnerError> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    let (mut synced, mut sum) = ([0; 8], [0; 4]);
    for field in [&mut magic[..], &mut version, &mut synced, &mut sum] {
        if !fill(reader, field).map_err(RunnerError::at(path))? {
            return Err(RunnerError::damaged(path, "its header is cut short"));
        }
    }
    match u32::from_le_bytes(version) {
        version if magic != *MAGIC || version == 0 => {
            Err(RunnerError::damaged(path, "it does not begin as a journal does"))
        }
        version if version > VERSION => Err(RunnerError::Newer { path: path.to_owned(), version }),
        _ if crc32fast::hash(&synced).to_le_bytes() != sum => {
            Err(RunnerError::damaged(path, "its header fails its checksum"))
        }
        _ => Ok(u64::from_le_bytes(synced)),
    }
}

/// `None` at the end of the file, and at a frame that is short or garbled. The file has `left`
/// more bytes, which bounds what a garbled length can allocate.
fn read_frame(reader: &mut impl Read, left: u64) -> io::Result<Option<Vec<u8>>> {
    let (mut length, mut sum) = ([0; 4], [0; 4]);
    if !(fill(reader, &mut length)? && fill(reader, &mut sum)?)
        || PREFIX_BYTES + u64::from(u32::from_le_bytes(length)) > left
    {
        return Ok(None);
    }
    let mut body = vec![0; u32::from_le_bytes(length) as usize];
    Ok((fill(reader, &mut body)? && checksum(length, &body) == sum).then_some(body))
}

fn fill(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<bool> {
    match reader.read_exact(buffer) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}
