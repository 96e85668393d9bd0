//! The Windlass scheduler.
