//! Ctrl-C and SIGTERM.

use std::{
    io::{self, IsTerminal, Write},
    process,
    sync::atomic::{AtomicBool, Ordering},
};

use signal_hook::{consts::SIGINT, low_level::emulate_default_handler};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::error::{Error, Result};

static WAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Once this has been made, neither signal ends the process by itself.
pub struct Interrupts {
    interrupt: Signal,
    terminate: Signal,
}

impl Interrupts {
    pub fn catch() -> Result<Self> {
        let catch = |kind| signal(kind).map_err(Error::system("catch signals"));
        Ok(Self {
            interrupt: catch(SignalKind::interrupt())?,
            terminate: catch(SignalKind::terminate())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => WAS_INTERRUPTED.store(true, Ordering::Relaxed),
            _ = self.terminate.recv() => {}
        }
    }

    /// Does `work`, unless a signal comes first.
    pub async fn unless<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = work => result,
            () = self.next() => Err(Error::Interrupted),
        }
    }
}

/// Ends the process by SIGINT, if it caught one on a terminal. A shell takes any other end to mean
/// that Ctrl-C was dealt with, and goes on with its loop or script.
pub fn pass_on() {
    let on_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    // A container's first process outlives its own SIGINT, and would then be made to abort.
    let can_end_so = process::id() != 1;
    if on_terminal && can_end_so && WAS_INTERRUPTED.load(Ordering::Relaxed) {
        drop(io::stdout().flush());
        // Should this fail, the exit code still tells.
        drop(emulate_default_handler(SIGINT));
    }
}
