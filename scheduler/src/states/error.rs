//! Refusals that concern a state.

use windlass_core::Name;

/// Why a state was not opened or changed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StateError {
    #[error("this attempt has ended or been given up, so it gets no state")]
    Stale,
    #[error("its state is locked by an attempt of run {0}, and is free once that has ended")]
    Locked(u32),
    #[error(
        "its state has the side version {side}, which may know of objects that the main one does \
         not. Compare them with `windlass state list` and `pull`, then give `windlass state choose \
         {} --task {task} -n {}` with `--version {side}` or `--main`", .name.name, .name.namespace
    )]
    Forked { side: u32, name: Name, task: String },
    #[error("there is no such state or version; `windlass state list` shows what is kept")]
    Unknown,
    #[error(
        "the resource has no Terraform task `{task}`; {advice}--force stores the state anyway, for \
         a task that you have yet to apply"
    )]
    NoSuchTask { task: String, advice: String },
    #[error("the file has another lineage than the stored state; --force replaces that anyway")]
    Unrelated,
    #[error(
        "the file's serial {given} is not above the stored state's {stored}; --force replaces \
         that anyway"
    )]
    Behind { given: u64, stored: u64 },
}
