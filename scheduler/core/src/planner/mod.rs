//! What a resource does next. Everything here is a function of its arguments, and changes nothing.
//!
//! [`next`] gives one [`Step`]. The resource carries it out and asks again, until the step is to
//! wait. `choose` says which plans a change calls for, `admit` whether a run may start, `reuse`
//! which results a retry keeps, and `status` what all that amounts to.

mod actions;
mod admit;
pub(crate) mod approvals;
mod calendar;
mod children;
mod choose;
mod correction;
mod deletion;
mod draft;
mod dry_run;
mod forecast;
mod group;
mod handover;
mod input;
mod launch;
pub(crate) mod likeness;
mod maintenance;
mod next;
mod order;
mod ownership;
pub(crate) mod promotion;
mod retry;
mod reuse;
pub(crate) mod rollback;
mod status;
mod step;
mod tidy;
mod upstream;

pub use self::status::REASONS;
pub(crate) use self::{
    actions::{faults, fixed_definitions, left_behind},
    admit::Blocker,
    calendar::wake,
    children::{NAMED_CHILDREN, UnreadyChildren},
    correction::readers,
    deletion::{check_may_trigger, cleanup_plans, is_removable},
    draft::draft,
    dry_run::dry_run,
    forecast::forecast,
    group::{slot, waiter},
    handover::{
        adopted, adopted_lately, has_dropped_objects, has_edits, may_give, owes_source, owes_spec,
    },
    input::{Dependency, ExternalInputs, Handover, Input, ResourceView},
    maintenance::{has_removals, scan_targets},
    next::next,
    ownership::{check_ownership, doomed, is_destroyed_whole, newcomers},
    retry::{check_starting_point, failed_posthook, means_retired_removal, retried_run},
    status::{status, unreadable_status},
    step::{Demand, Launch, Revise, ScanConclusion, Scans, Step, Tidying},
    upstream::{Obstacle, obstacle},
};
