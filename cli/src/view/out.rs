//! Standard output and standard error, and the live region at the foot of a terminal.

use std::{
    env,
    io::{self, IsTerminal, Write},
    os::fd::AsFd,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::{io::Interest, net::unix::pipe};

use super::{Line, Tone};
use crate::error::{Error, Result};

/// The rendered lines of the live region. Whatever is printed goes above them.
static LIVE: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn live_region() -> MutexGuard<'static, Vec<String>> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn is_terminal() -> bool {
    io::stdout().is_terminal()
}

/// Whether standard output can show a live region.
pub fn can_redraw() -> bool {
    is_terminal() && !is_dumb()
}

fn is_dumb() -> bool {
    env::var_os("TERM").is_some_and(|term| term == "dumb")
}

/// By the rules that the help goes by too.
fn has_colours(stream: &impl IsTerminal) -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_off = env::var_os("CLICOLOR").is_some_and(|value| value == "0");
    !is_set("NO_COLOR")
        && (is_set("CLICOLOR_FORCE") || stream.is_terminal() && !is_dumb() && !is_off)
}

/// The rows and columns that a live region may fill without scrolling or wrapping.
pub fn room() -> (usize, usize) {
    let (rows, columns) = console::Term::stdout().size();
    let less_one = |count| usize::from(count).saturating_sub(1).max(1);
    (less_one(rows), less_one(columns))
}

fn join(lines: impl IntoIterator<Item = Line>, colours: bool) -> String {
    let lines = lines.into_iter();
    lines.map(|line| line.render(colours) + "\n").collect()
}

/// Erases row by row: asked to erase all below the top-left cell, tmux moves the screen into its
/// scrollback.
fn eraser(live: &[String]) -> String {
    "\r\x1b[A\x1b[K".repeat(live.len())
}

/// Writes `lines` over `live`, and only then erases what is left below them.
fn overwriter(live: &[String], lines: &[String]) -> String {
    if live.is_empty() || lines.is_empty() {
        return eraser(live) + &lines.concat();
    }
    let text = lines.concat().replace('\n', "\x1b[K\n");
    format!("\r\x1b[{}A{text}\x1b[J", live.len())
}

fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Prints text as it is: it must be safe for a terminal, or not be going to one.
pub fn verbatim(text: &str) -> Result<()> {
    let live = live_region();
    let written = write(&format!("{}{text}{}", eraser(&live), live.concat()));
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::ClosedPipe,
        _ => Error::system("write the output")(error),
    })
}

/// Prints what a command was asked for. If nobody reads it, the command is over.
pub fn print(lines: impl IntoIterator<Item = Line>) -> Result<()> {
    verbatim(&join(lines, has_colours(&io::stdout())))
}

/// Prints how work is going. If nobody reads it, the work and its exit code are unaffected.
pub fn report(lines: impl IntoIterator<Item = Line>) {
    let _ = print(lines);
}

/// For output that comes with a verdict, which must stand even if nobody reads it.
pub fn read_or_not(printed: Result<()>) -> Result<()> {
    match printed {
        Err(Error::ClosedPipe) => Ok(()),
        other => other,
    }
}

/// Does `work`, which prints without end, until the reader of a pipe goes away.
pub async fn while_read<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let closing = async {
        // Unchecked, since the checked way would make the pipe non-blocking for all who share it.
        let pipe =
            pipe::Sender::from_owned_fd_unchecked(io::stdout().as_fd().try_clone_to_owned()?)?;
        pipe.ready(Interest::ERROR).await
    };
    tokio::select! {
        result = work => result,
        Ok(_) = closing => Err(Error::ClosedPipe),
    }
}

/// Whether a task's output is to go through a [`Line`], and not as it was written.
pub fn is_for_eyes() -> bool {
    is_terminal() || has_colours(&io::stdout())
}

pub fn warning(text: impl AsRef<str>) {
    note(Line::toned("warning: ", Tone::Wary).text(text));
}

pub fn note(line: impl Into<Line>) {
    notes([line.into()]);
}

/// Prints to standard error.
pub fn notes(lines: impl IntoIterator<Item = Line>) {
    let text = join(lines, has_colours(&io::stderr()));
    let live = live_region();
    let _ = write(&eraser(&live));
    let _ = io::stderr().write_all(text.as_bytes());
    let _ = write(&live.concat());
}

/// Replaces the live region.
pub fn redraw(lines: Vec<Line>) {
    let (rows, columns) = room();
    let render = |line: Line| line.fit(columns).render(has_colours(&io::stdout())) + "\n";
    let lines: Vec<String> = lines.into_iter().take(rows).map(render).collect();
    let mut live = live_region();
    if *live != lines {
        let _ = write(&overwriter(&live, &lines));
        *live = lines;
    }
}

/// Leaves the live region on the screen as ordinary text.
pub fn freeze() {
    live_region().clear();
}

/// Passes the embedded services' log to [`notes`].
pub struct NoteWriter;

impl Write for NoteWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        notes(String::from_utf8_lossy(bytes).lines().map(Line::from));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_screen_is_never_erased_from_the_top_of_the_live_region() {
        let live = ["a\n".to_owned(), "b\n".to_owned()];
        assert_eq!(overwriter(&live, &live[1..]), "\r\x1b[2Ab\x1b[K\n\x1b[J");
        assert_eq!(overwriter(&live, &[]), "\r\x1b[A\x1b[K\r\x1b[A\x1b[K");
    }
}
