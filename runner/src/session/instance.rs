//! Telling a data directory from its copies.

use std::{fs, io, os::unix::fs::MetadataExt, path::Path};

use ring::digest::{SHA256, digest};

use crate::process::as_runner;

/// Linux draws it anew at each boot.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";

/// A number that is the same for two runners only if they have the very same directory, which its
/// lock lets them have only one after the other. It is stored nowhere, or it would be copied too.
///
/// A machine that was rebooted cannot tell itself from one that was started from its image, so the
/// number changes at each boot. Where boots cannot be told apart, it changes at each start.
pub fn of(data_dir: &Path) -> u64 {
    as_runner(|| fingerprint(data_dir)).unwrap_or_else(|_| fastrand::u64(..)).max(1)
}

fn fingerprint(data_dir: &Path) -> io::Result<u64> {
    let (boot, dir) = (fs::read_to_string(BOOT_ID)?, fs::metadata(data_dir)?);
    // The numbers of devices and inodes are reused.
    let facts = format!("{boot} {} {} {:?}", dir.dev(), dir.ino(), dir.created().ok());
    let hash = digest(&SHA256, facts.as_bytes());
    Ok(hash.as_ref().first_chunk().copied().map_or(0, u64::from_le_bytes))
}
