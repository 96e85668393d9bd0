//! Beside `git clone`.
