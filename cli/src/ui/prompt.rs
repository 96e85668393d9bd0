//! The Enter key, for a command that may be sent to the background.

use std::{
    io::{self, IsTerminal},
    thread,
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::signal::{SigSet, Signal},
};
use tokio::sync::mpsc::{self, Receiver, Sender};

const BACKGROUND_PAUSE: Duration = Duration::from_millis(500);

/// One message for each line that is typed, or `None` if there is no terminal.
pub fn presses_of_enter() -> Option<Receiver<()>> {
    if !io::stdin().is_terminal() {
        return None;
    }
    let (sender, receiver) = mpsc::channel(1);
    thread::Builder::new().spawn(move || read_lines(&sender)).ok()?;
    Some(receiver)
}

fn read_lines(presses: &Sender<()>) {
    // A read from the background would stop the whole process, scheduler and all. With this signal
    // blocked it fails with EIO instead.
    if SigSet::from(Signal::SIGTTIN).thread_block().is_err() {
        return;
    }
    loop {
        match io::stdin().read_line(&mut String::new()) {
            Ok(1..) if presses.blocking_send(()).is_ok() => {}
            Err(error) if error.raw_os_error() == Some(Errno::EIO as i32) => {
                thread::sleep(BACKGROUND_PAUSE);
            }
            _ => return,
        }
    }
}
