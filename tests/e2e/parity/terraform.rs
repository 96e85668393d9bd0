//! Beside `tofu` and `terraform`.
