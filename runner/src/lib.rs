//! The Windlass runner.
