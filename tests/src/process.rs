//! A child process whose output goes to files.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use nix::{sys::signal::kill, unistd::Pid};

use crate::{
    Output, Sandbox, Signal,
    waiting::{PATIENCE, poll},
};

/// A process that is killed when dropped. If the test is failing, its output is printed then.
pub struct Process {
    child: Child,
    title: String,
    stdout: PathBuf,
    stderr: PathBuf,
    /// Its output has been handed to the test, which reports it if need be.
    collected: bool,
    _sandbox: Sandbox,
}

impl Process {
    /// Starts a command, which [`Sandbox::command`] should have made.
    #[track_caller]
    pub fn spawn(sandbox: &Sandbox, command: &mut Command) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let [stdout, stderr] =
            ["out", "err"].map(|it| sandbox.path(&format!("output/{number}.{it}")));
        let create = |path| File::create(path).expect("the sandbox is writable");
        let program = Path::new(command.get_program()).file_name();
        let words = program.into_iter().chain(command.get_args());
        let title = words.map(|it| it.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let child = match command.stdout(create(&stdout)).stderr(create(&stderr)).spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start `{title}`: {error}"),
        };
        Self { child, title, stdout, stderr, collected: false, _sandbox: sandbox.clone() }
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// It has not exited. A stopped process counts as running.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Sends a signal, unless it has exited.
    pub fn signal(&mut self, which: Signal) {
        if self.is_running() {
            signal(self.pid(), which);
        }
    }

    /// `kill -9`, returning once it is gone.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Sends SIGTERM, and waits for it to exit.
    #[track_caller]
    pub fn terminate(&mut self) -> Output {
        self.signal(Signal::SIGTERM);
        self.finish()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// Waits for a whole line of standard output that holds `part`, and returns what follows `part`.
    #[track_caller]
    pub fn wait_for(&mut self, part: &str) -> String {
        match self.look_for(part) {
            Some(rest) => rest,
            None => panic!("`{}` never printed `{part}`", self.title),
        }
    }

    pub(crate) fn look_for(&mut self, part: &str) -> Option<String> {
        let found = poll(PATIENCE, || {
            let ended = !self.is_running();
            let stdout = self.stdout();
            let mut lines = stdout.split_inclusive('\n').filter(|it| it.ends_with('\n'));
            let rest = lines.find_map(|line| Some(line.split_once(part)?.1.trim().to_owned()));
            (ended || rest.is_some()).then_some(rest)
        });
        found.flatten()
    }

    /// Waits for it to exit.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        self.finish_within(PATIENCE)
    }

    /// As [`Self::finish`], with another deadline.
    #[track_caller]
    pub fn finish_within(&mut self, limit: Duration) -> Output {
        let Some(status) = poll(limit, || self.child.try_wait().ok().flatten()) else {
            panic!("`{}` did not exit within {limit:?}", self.title);
        };
        self.collected = true;
        Output { code: status.code(), ..self.so_far() }
    }

    fn so_far(&self) -> Output {
        Output {
            command: self.title.clone(),
            code: None,
            stdout: self.stdout(),
            stderr: self.stderr(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() && !self.collected {
            eprintln!("{}", self.so_far());
        }
    }
}

fn text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// Sends a signal to a process that the test, or one of its tasks, started.
pub fn signal(pid: u32, which: Signal) {
    let _ = kill(to_pid(pid), which);
}

/// The process exists, and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    kill(to_pid(pid), None).is_ok() && !stat.contains(") Z ")
}

fn to_pid(pid: u32) -> Pid {
    // Zero and negative numbers would name whole groups.
    let raw = i32::try_from(pid).ok().filter(|&raw| raw > 1);
    Pid::from_raw(raw.expect("the id of one process"))
}
