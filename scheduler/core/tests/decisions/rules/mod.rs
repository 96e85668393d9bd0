//! One test a rule.

mod access;
mod changes;
mod deployed;
mod faults;
mod fleet;
mod followers;
mod format;
mod gates;
mod health;
mod instances;
mod order;
mod outputs;
mod ownership;
mod parts;
mod plans;
mod proposals;
mod renames;
mod retries;
mod secrets;
mod unreadable;
mod withheld;
