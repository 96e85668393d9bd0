//! `with-shared-servers COMMAND...` runs a test runner, and serves what its tests share.

use std::{
    env,
    process::{Command, ExitCode},
    sync::Arc,
};

use signal_hook::{consts::SIGINT, flag};

fn main() -> ExitCode {
    // Ctrl-C reaches the test runner too. This process outlives it, to end the servers.
    flag::register(SIGINT, Arc::default()).expect("the signal can be caught");
    let mut words = env::args_os().skip(1);
    let mut tests = Command::new(words.next().expect("a command is given"));
    match windlass_tests::with_shared_servers(tests.args(words)).success() {
        true => ExitCode::SUCCESS,
        false => ExitCode::FAILURE,
    }
}
