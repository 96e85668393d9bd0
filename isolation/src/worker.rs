//! The process that evaluates. A request is one line: its limit in seconds, a space, and JSON.

use std::io::{self, Write};

use nix::sys::resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit};

pub fn serve() -> io::Result<()> {
    // A core file would hold Secrets.
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_DATA, crate::MEMORY_BYTES)?;
    let mut out = io::stdout().lock();
    for line in io::stdin().lines() {
        let line = line?;
        let (seconds, request) = line.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
        let seconds: u64 = seconds.parse().map_err(io::Error::other)?;
        // The limit is on the process's whole life, in whole seconds.
        limit(Resource::RLIMIT_CPU, used_seconds()? + 1 + seconds)?;
        writeln!(out, "{}", windlass_spec::evaluate(request))?;
    }
    Ok(())
}

fn limit(resource: Resource, value: u64) -> nix::Result<()> {
    let (_, hard) = getrlimit(resource)?;
    setrlimit(resource, value.min(hard), hard)
}

fn used_seconds() -> nix::Result<u64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF)?;
    Ok((usage.user_time() + usage.system_time()).tv_sec().unsigned_abs())
}
