//! A scheduler over real gRPC, on a store that fails when told to, with a scripted runner.

mod blobs;
mod faults;
mod logs;
mod reports;
mod rig;
mod watches;
