//! The core's rules, one by one and under random faults.
#![allow(clippy::unwrap_used)]

mod layers;
mod requests;
mod rig;
mod rules;
mod simulation;
mod store;
