//! Beside `helm`.
