//! The stored format.

mod v1;
