//! The kinds that work on a Kubernetes cluster.
//!
//! Ownership is kept in two places. A task's checkpoint, the ledger, lists each object before it is
//! applied, so that nothing is lost track of. The object itself says who holds it and whether
//! Windlass made it, so that nothing is deleted on the strength of a name alone.

mod access;
mod api;
mod apply;
mod capture;
mod connection;
mod contents;
mod credentials;
mod delete;
mod drift;
mod error;
mod field_owners;
mod filled;
mod forecast;
mod helm;
mod identity;
mod job_expiry;
mod kustomize;
mod ledger;
mod listing;
mod marks;
mod object;
mod openshift;
mod pipe;
mod pipe_pod;
mod predecessor;
mod preview;
mod proxy;
mod readiness;
mod removal;
mod repeats;
mod retention;
mod session;
mod templates;
mod transport;
mod waiter;
mod writing;

pub use apply::{Apply, Toggle};
pub use credentials::ClusterCredentials;
pub use delete::Delete;
pub use helm::Helm;
pub use openshift::OpenShift;
pub use pipe::Pipe;
