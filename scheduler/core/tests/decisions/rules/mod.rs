//! One test a rule.

mod changes;
mod faults;
mod fleet;
mod health;
mod ownership;
mod plans;
mod proposals;
mod retries;
