//! The API's streams, opened again where they broke off.

pub mod logs;
pub mod runs;
