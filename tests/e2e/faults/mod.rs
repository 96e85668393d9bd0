//! Crashes, outages and full disks.
