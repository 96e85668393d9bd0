//! The process that evaluates. A request is one line: its limit in ms, a space, and JSON.

use std::{
    io::{self, Write},
    time::Duration,
};

use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{SigEvent, SigevNotify, Signal},
        timer::{Expiration, Timer, TimerSetTimeFlags},
    },
    time::ClockId,
};

pub fn serve() -> io::Result<()> {
    // A core file would hold Secrets.
    limit(Resource::RLIMIT_CORE, 0)?;
    limit(Resource::RLIMIT_DATA, crate::MEMORY_BYTES)?;
    let end = SigEvent::new(SigevNotify::SigevSignal { signal: Signal::SIGXCPU, si_value: 0 });
    let mut timer = Timer::new(ClockId::CLOCK_PROCESS_CPUTIME_ID, end)?;
    let mut out = io::stdout().lock();
    for line in io::stdin().lines() {
        let line = line?;
        let (millis, request) = line.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
        let time = Duration::from_millis(millis.parse().map_err(io::Error::other)?);
        timer.set(Expiration::OneShot(time.into()), TimerSetTimeFlags::empty())?;
        let answer = windlass_spec::evaluate(request);
        // Zero stops it.
        timer.set(Expiration::OneShot(Duration::ZERO.into()), TimerSetTimeFlags::empty())?;
        writeln!(out, "{answer}")?;
    }
    Ok(())
}

fn limit(resource: Resource, value: u64) -> nix::Result<()> {
    let (_, hard) = getrlimit(resource)?;
    setrlimit(resource, value.min(hard), hard)
}
