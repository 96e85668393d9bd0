//! The journal's file: a header, then checksummed frames.
//!
//! A frame is a length, a CRC-32 of the length and the body, and the body. After every sync comes
//! a *sync mark*, a frame with a fixed body. It tells a torn write from damage: power loss can
//! garble only what no mark follows.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use memchr::memmem;

use crate::RunnerError;

const MAGIC: &[u8; 16] = b"windlass-journal";
const VERSION: u32 = 1;
const PREFIX_BYTES: u64 = 8;
/// Above any record, so that a garbled length allocates little.
const MAX_BODY_BYTES: u32 = 16 << 20;
/// Not UTF-8, so that no task can write a mark into its log.
const MARK_BODY: &[u8] = b"\xff\xfesynced\xfe\xff";

pub fn header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

pub fn append(out: &mut Vec<u8>, body: &[u8]) {
    let length = (body.len() as u32).to_le_bytes();
    out.extend_from_slice(&length);
    out.extend_from_slice(&checksum(length, body));
    out.extend_from_slice(body);
}

pub fn sync_mark() -> Vec<u8> {
    let mut frame = Vec::new();
    append(&mut frame, MARK_BODY);
    frame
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
    let mut offset = read_header(&mut reader, path)?;
    while let Some(body) = read_frame(&mut reader).map_err(RunnerError::at(path))? {
        let end = offset + PREFIX_BYTES + body.len() as u64;
        if body != MARK_BODY {
            visit(body, end).map_err(|flaw| {
                RunnerError::damaged(path, format!("the record at byte {offset} {flaw}"))
            })?;
        }
        offset = end;
    }
    if offset < length {
        if mark_follows(&mut reader, offset).map_err(RunnerError::at(path))? {
            let detail = format!("the record at byte {offset} fails its checksum");
            return Err(RunnerError::damaged(path, detail));
        }
        tracing::warn!(
            bytes = length - offset,
            "dropped an unfinished write at the journal's end"
        );
        file.set_len(offset).map_err(RunnerError::at(path))?;
    }
    Ok(offset)
}

fn read_header(reader: &mut impl Read, path: &Path) -> Result<u64, RunnerError> {
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    let whole = fill(reader, &mut magic).map_err(RunnerError::at(path))?
        && fill(reader, &mut version).map_err(RunnerError::at(path))?;
    match u32::from_le_bytes(version) {
        version if !whole || magic != *MAGIC || version == 0 => Err(RunnerError::damaged(
            path,
            "it does not begin as a journal does",
        )),
        version if version > VERSION => Err(RunnerError::Newer {
            path: path.to_owned(),
            version,
        }),
        _ => Ok(header().len() as u64),
    }
}

/// `None` at the end of the file, and at a frame that is short or garbled.
fn read_frame(reader: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let (mut length, mut sum) = ([0; 4], [0; 4]);
    if !(fill(reader, &mut length)? && fill(reader, &mut sum)?)
        || u32::from_le_bytes(length) > MAX_BODY_BYTES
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

fn mark_follows(reader: &mut BufReader<&File>, offset: u64) -> io::Result<bool> {
    reader.seek(SeekFrom::Start(offset))?;
    let mark = sync_mark();
    let mut window = Vec::new();
    loop {
        let read = reader.fill_buf()?.len();
        window.extend_from_slice(reader.buffer());
        reader.consume(read);
        let found = memmem::find(&window, &mark).is_some();
        if found || read == 0 {
            return Ok(found);
        }
        window.drain(..window.len().saturating_sub(mark.len()));
    }
}
