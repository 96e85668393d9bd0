//! The Windlass command line.
