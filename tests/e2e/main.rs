//! End-to-end tests: the real binaries, driven as a user drives them.

#![cfg(test)]

mod faults;
