//! The Windlass manifest language.
