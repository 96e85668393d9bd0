//! Beside `kubectl apply`.
