//! Why the system would not run a script. Its own error blames the script, which is there.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use nix::errno::Errno;

/// As much of a `#!` line as Linux reads.
const LINE_BYTES: u64 = 256;
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// `error`, of starting the file at `path`, or else its cause in that file's mode or first line.
pub(super) fn explain(path: &Path, error: io::Error) -> io::Error {
    let code = error.raw_os_error().map(Errno::from_raw);
    let lacks_bit = |it: Metadata| it.is_file() && it.permissions().mode() & 0o111 == 0;
    if code == Some(Errno::EACCES) && path.metadata().is_ok_and(lacks_bit) {
        return io::Error::other("it is not executable; give it `chmod +x`, and apply again");
    }
    let may_be_line = matches!(code, Some(Errno::ENOENT | Errno::ENOEXEC));
    may_be_line.then(|| flaw(path)).flatten().map_or(error, io::Error::other)
}

fn flaw(path: &Path) -> Option<String> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(LINE_BYTES).read_to_end(&mut start).ok()?;
    if BYTE_ORDER_MARKS.iter().any(|mark| start.starts_with(mark)) {
        return Some("it starts with a byte order mark; save it as UTF-8 without one".into());
    }
    let line = str::from_utf8(start.split(|byte| *byte == b'\n').next()?).ok()?;
    let Some(command) = line.strip_prefix("#!") else {
        let is_text = !start.contains(&0);
        return is_text.then(|| "it has no `#!` line; begin it with one, such as #!/bin/sh".into());
    };
    if command.ends_with('\r') {
        return Some("its lines end in CRLF; save it with LF".into());
    }
    let interpreter = command.split_whitespace().next()?;
    (!Path::new(interpreter).exists())
        .then(|| format!("its `#!` line names `{interpreter}`, which this runner does not have"))
}
