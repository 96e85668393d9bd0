//! Starting a confined process.
//!
//! The standard library would fork to run code before `exec`, at a cost that grows with the runner's
//! memory, and its parent cannot act meanwhile to map a namespace's users. So the child here shares
//! the runner's memory, as with `posix_spawn`. The two take turns, and the child makes nothing but
//! system calls.

#![allow(unsafe_code, reason = "no library starts a process in this way")]

use std::{
    ffi::{CString, OsStr, c_char, c_int, c_void},
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::ExitStatusExt},
    },
    process::ExitStatus,
    ptr,
};

use nix::{
    errno::Errno,
    libc,
    sys::{
        prctl,
        signal::{SigSet, SigmaskHow, Signal, kill},
        wait::waitpid,
    },
    unistd::{Pid, chdir, getppid, setpgid},
};
use tokio::io::{Interest, unix::AsyncFd};

use super::namespaces::Mounts;
use crate::process::{as_runner, user};

const STACK_BYTES: usize = 128 << 10;

pub(super) enum Restriction<'a> {
    Mounts(Mounts<'a>),
    Ruleset(OwnedFd),
}

/// What to execute.
pub struct Program {
    path: CString,
    arguments: Vec<CString>,
    variables: Vec<CString>,
    dir: CString,
    input: File,
    output: OwnedFd,
}

impl Program {
    /// `arguments` begin with the program's name, and `variables` are `NAME=value`.
    pub fn new(
        path: impl AsRef<OsStr>,
        arguments: impl Iterator<Item: AsRef<OsStr>>,
        variables: impl Iterator<Item: AsRef<OsStr>>,
        dir: impl AsRef<OsStr>,
        output: OwnedFd,
    ) -> io::Result<Self> {
        Ok(Self {
            path: c_string(path)?,
            arguments: arguments.map(c_string).collect::<io::Result<_>>()?,
            variables: variables.map(c_string).collect::<io::Result<_>>()?,
            dir: c_string(dir)?,
            input: File::open("/dev/null")?,
            output,
        })
    }
}

pub(super) fn c_string(text: impl AsRef<OsStr>) -> io::Result<CString> {
    let nul = |_| io::Error::new(io::ErrorKind::InvalidInput, "nul byte found in provided data");
    CString::new(text.as_ref().as_bytes()).map_err(nul)
}

/// A running process, which is reaped even if this is dropped.
pub struct Child {
    pid: Pid,
    /// Readable once it has ended. `None` once it has been reaped.
    ending: Option<AsyncFd<OwnedFd>>,
    status: ExitStatus,
}

impl Child {
    pub(super) fn spawn(program: &Program, restriction: &Restriction) -> io::Result<Self> {
        let (pid, handle) = start(Some(program), restriction)?;
        // SAFETY: an owned descriptor stays open, and the same, until it is dropped.
        let ending = unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) };
        let ending = ending.inspect_err(|_| abandon(pid))?;
        Ok(Self { pid, ending: Some(ending), status: ExitStatus::default() })
    }

    /// `None` once it has been reaped.
    pub fn id(&self) -> Option<u32> {
        self.ending.as_ref().map(|_| self.pid.as_raw().cast_unsigned())
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        if let Some(ending) = &self.ending {
            self.status = reap(self.pid, ending).await?;
            self.ending = None;
        }
        Ok(self.status)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let pid = self.pid;
        if let Some((ending, runtime)) =
            self.ending.take().zip(tokio::runtime::Handle::try_current().ok())
        {
            runtime.spawn(async move { reap(pid, &ending).await });
        }
    }
}

async fn reap(pid: Pid, ending: &AsyncFd<OwnedFd>) -> io::Result<ExitStatus> {
    let collect = |_: &OwnedFd| {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        match Errno::result(unsafe { libc::waitpid(pid.as_raw(), &raw mut status, libc::WNOHANG) })?
        {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            _ => Ok(ExitStatus::from_raw(status)),
        }
    };
    ending.async_io(Interest::READABLE, collect).await
}

fn abandon(pid: Pid) {
    let _ = kill(pid, Signal::SIGKILL);
    let _ = waitpid(pid, None);
}

/// Whether a process can be put under `restriction`.
pub(super) fn rehearse(restriction: &Restriction) -> io::Result<()> {
    let (pid, _) = start(None, restriction)?;
    match waitpid(pid, None)? {
        nix::sys::wait::WaitStatus::Exited(_, 0) => Ok(()),
        _ => Err(io::Error::other("the process was killed for trying")),
    }
}

/// All that the child reads. It lies on the parent's stack, which waits.
struct Orders<'a> {
    restriction: &'a Restriction<'a>,
    program: Option<&'a Program>,
    arguments: &'a [*const c_char],
    variables: &'a [*const c_char],
    parent: Pid,
    /// The child's end of a socket: one byte comes to let it go on, and an error's number goes back.
    socket: RawFd,
}

fn start(program: Option<&Program>, restriction: &Restriction) -> io::Result<(Pid, OwnedFd)> {
    let pointers = |texts: Option<&Vec<CString>>| -> Vec<_> {
        texts.into_iter().flatten().map(|it| it.as_ptr()).chain([ptr::null()]).collect()
    };
    let (mut ours, theirs) = UnixStream::pair()?;
    let orders = Orders {
        restriction,
        program,
        arguments: &pointers(program.map(|it| &it.arguments)),
        variables: &pointers(program.map(|it| &it.variables)),
        parent: Pid::this(),
        socket: theirs.as_raw_fd(),
    };
    let mut flags = libc::CLONE_VM | libc::CLONE_PIDFD | libc::SIGCHLD;
    if matches!(restriction, Restriction::Mounts(_)) {
        flags |= libc::CLONE_NEWUSER | libc::CLONE_NEWNS;
    }
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
    let mut handle: c_int = -1;

    // A handler must not run in the child, nor interrupt the parent: they share one `errno`.
    let before = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    // SAFETY: the stack and the orders stay until the child has executed its program or has ended,
    // which is when its end of the socket closes.
    let cloned = as_runner(|| unsafe {
        libc::clone(run, top, flags, (&raw const orders).cast_mut().cast(), &raw mut handle)
    });
    let started = Errno::result(cloned).map_err(io::Error::from).and_then(|pid| {
        // SAFETY: the call has just opened it.
        let (pid, handle) = (Pid::from_raw(pid), unsafe { OwnedFd::from_raw_fd(handle) });
        drop(theirs);
        let_go(pid, restriction, &mut ours).inspect_err(|_| abandon(pid))?;
        Ok((pid, handle))
    });
    before.thread_set_mask()?;
    started
}

fn let_go(pid: Pid, restriction: &Restriction, socket: &mut UnixStream) -> io::Result<()> {
    if let Restriction::Mounts(mounts) = restriction {
        mounts.map_ids(pid)?;
    }
    socket.write_all(&[0])?;
    let mut number = [0; 4];
    match socket.read(&mut number)? {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(number))),
    }
}

extern "C" fn run(orders: *mut c_void) -> c_int {
    // SAFETY: see `start`.
    let orders = unsafe { &*orders.cast::<Orders>() };
    let Err(error) = confine_and_execute(orders) else {
        return 0;
    };
    let number = (error as i32).to_ne_bytes();
    // SAFETY: `number` outlives the call. The bare call touches nothing of the parent's thread.
    unsafe { libc::syscall(libc::SYS_write, orders.socket, number.as_ptr(), number.len()) };
    127
}

fn confine_and_execute(orders: &Orders) -> nix::Result<()> {
    // While it waits it holds the runner's files, its lock among them.
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if getppid() != orders.parent {
        return Err(Errno::ESRCH);
    }
    let mut go = 0_u8;
    // SAFETY: `go` outlives the call.
    Errno::result(unsafe { libc::syscall(libc::SYS_read, orders.socket, &raw mut go, 1) })?;
    prctl::set_pdeathsig(None)?;
    setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    match orders.restriction {
        Restriction::Mounts(mounts) => mounts.enter()?,
        Restriction::Ruleset(ruleset) => {
            prctl::set_no_new_privs()?;
            // SAFETY: the call takes numbers.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_landlock_restrict_self, ruleset.as_raw_fd(), 0)
            })?;
        }
    }
    if let Some((uid, gid)) = user::ids() {
        // SAFETY: they take numbers. The C library's own would signal the runner's threads.
        unsafe {
            Errno::result(libc::syscall(libc::SYS_setgid, gid.as_raw()))?;
            Errno::result(libc::syscall(libc::SYS_setuid, uid.as_raw()))?;
        }
    }
    let Some(Program { path, dir, input, output, .. }) = orders.program else {
        return Ok(());
    };
    chdir(dir.as_c_str())?;
    // SAFETY: the descriptors are open, and the lists end with a null pointer.
    unsafe {
        for (from, to) in [(input.as_raw_fd(), 0), (output.as_raw_fd(), 1), (output.as_raw_fd(), 2)]
        {
            Errno::result(libc::dup2(from, to))?;
        }
        // The runner handles or ignores these. Its table of handlers was copied, and is not shared.
        for signal in [
            libc::SIGINT,
            libc::SIGTERM,
            libc::SIGPIPE,
            libc::SIGCHLD,
            libc::SIGXFSZ,
            libc::SIGSEGV,
            libc::SIGBUS,
        ] {
            libc::signal(signal, libc::SIG_DFL);
        }
        SigSet::empty().thread_set_mask()?;
        libc::execve(path.as_ptr(), orders.arguments.as_ptr(), orders.variables.as_ptr());
    }
    Err(Errno::last())
}
