//! Names, numbers and times.

use std::{fmt, ops::Add, str::FromStr, sync::Arc, time::Duration};

macro_rules! number {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $inner);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

number! {
    /// Microseconds since 1970.
    Time(u64)
}
number! {
    /// Tells a resource from every other, earlier ones of the same name included.
    Uid(u64)
}
number! {
    /// Names the resources that one apply has changed together.
    HandoverId(u64)
}
number! {
    /// Counts the versions of a resource's spec, from 1.
    Generation(u32)
}
number! {
    /// Counts a resource's runs, from 1.
    RunNumber(u32)
}
number! {
    /// A task's place in a run, from 0.
    TaskIndex(u32)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(duration.as_micros()).unwrap_or(u64::MAX)))
    }
}

impl Time {
    /// So many seconds later, or earlier.
    pub fn shifted(self, seconds: i64) -> Self {
        Self(self.0.saturating_add_signed(seconds.saturating_mul(1_000_000)))
    }

    /// How long it is from `earlier` to this time; zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0))
    }
}

impl RunNumber {
    /// What an attempt has that belongs to no run: a drift check.
    pub const NONE: Self = Self(0);
}

impl Uid {
    /// That of no resource, which the attempts and the fetches of previews have.
    pub const NONE: Self = Self(0);
}

impl TaskIndex {
    pub(crate) fn at(position: usize) -> Self {
        Self(position as u32)
    }

    /// The index as a position in a run's list of task instances.
    pub fn position(self) -> usize {
        self.0 as usize
    }
}

/// What a Resource or a Secret is called.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    /// The namespace.
    pub namespace: String,
    /// The name within it.
    pub name: String,
}

impl Name {
    /// `name` in `namespace`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A runner: the name of its token, and the identity that it keeps in its data directory. No
/// runner can therefore pass for one of another token.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunnerId(pub Arc<str>);

impl RunnerId {
    /// The runner that calls itself `identity`. No token's name has a `/`.
    pub fn new(token: &str, identity: &str) -> Self {
        Self(format!("{token}/{identity}").into())
    }

    /// The name of its token.
    pub fn token(&self) -> &str {
        self.0.split_once('/').map_or("", |(token, _)| token)
    }

    /// What it calls itself.
    pub fn identity(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, identity)| identity)
    }
}

impl fmt::Display for RunnerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// One task of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The resource.
    pub resource: Uid,
    /// The run.
    pub run: RunNumber,
    /// The task's place in it.
    pub index: TaskIndex,
}

/// One attempt: its task, and a random part that no other attempt shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    /// Its task.
    pub task: TaskId,
    /// The random part.
    pub nonce: u64,
}

/// A health check or a git resolution, as given to one runner. Neither takes a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId {
    /// The resource that it is for.
    pub resource: Uid,
    /// The random part, new each time that it is given out.
    pub nonce: u64,
}

/// Text that is not an id that the scheduler gave out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an id that a scheduler gave out")]
pub struct MalformedId(String);

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TaskId { resource, run, index } = self.task;
        write!(f, "{resource}-{run}-{index}-{:016x}", self.nonce)
    }
}

impl FromStr for AttemptId {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        let parse = || {
            let mut parts = text.splitn(4, '-');
            let task = TaskId {
                resource: Uid(parts.next()?.parse().ok()?),
                run: RunNumber(parts.next()?.parse().ok()?),
                index: TaskIndex(parts.next()?.parse().ok()?),
            };
            Some(Self { task, nonce: u64::from_str_radix(parts.next()?, 16).ok()? })
        };
        parse().ok_or_else(|| MalformedId(text.to_owned()))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.resource, self.nonce)
    }
}

impl FromStr for JobId {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        let parse = || {
            let (resource, nonce) = text.split_once('-')?;
            let nonce = u64::from_str_radix(nonce, 16).ok()?;
            Some(Self { resource: Uid(resource.parse().ok()?), nonce })
        };
        parse().ok_or_else(|| MalformedId(text.to_owned()))
    }
}
