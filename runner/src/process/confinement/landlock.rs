//! A Landlock ruleset for each process. Landlock can only allow, so the rules name all that lies
//! beside the way to what is hidden. In the folders on that way, nothing new can be made.

use std::{
    collections::BTreeSet,
    fs, io,
    os::{fd::OwnedFd, unix::fs::OpenOptionsExt},
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};
use nix::libc;

/// Before this one, of Linux 5.19, no file could be moved to another folder.
const OLDEST: ABI = ABI::V2;
/// This one can forbid truncation too.
const WANTED: ABI = ABI::V3;

pub(super) fn ruleset(
    data_dir: &Path,
    files: &[PathBuf],
    folders: &[&Path],
) -> io::Result<OwnedFd> {
    let (all, of_files) = (AccessFs::from_all(WANTED), AccessFs::from_file(WANTED));
    let hidden: BTreeSet<_> = files.iter().map(PathBuf::as_path).chain([data_dir]).collect();
    let way: BTreeSet<_> = hidden.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let mut allowed: Vec<_> = (folders.iter().filter(|it| !it.is_symlink()))
        .map(|folder| (folder.to_path_buf(), all))
        .collect();
    for folder in &way {
        if !data_dir.starts_with(folder) {
            allowed.push((folder.to_path_buf(), AccessFs::ReadDir.into()));
        }
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            match entry.file_type() {
                _ if hidden.contains(&*path) || way.contains(&*path) => {}
                Ok(kind) if kind.is_dir() => allowed.push((path, all)),
                // A rule for a link would allow its target.
                Ok(kind) if !kind.is_symlink() => allowed.push((path, of_files)),
                _ => {}
            }
        }
    }
    let rules = allowed.into_iter().filter_map(|(path, access)| {
        // What was listed may have been replaced by a link since.
        let file =
            fs::File::options().read(true).custom_flags(libc::O_PATH | libc::O_NOFOLLOW).open(path);
        Some(PathBeneath::new(file.ok()?, access))
    });
    let created = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))
        .and_then(|it| it.set_compatibility(CompatLevel::BestEffort).handle_access(all))
        .and_then(Ruleset::create)
        .and_then(|it| it.add_rules(rules.map(Ok)));
    Option::from(created.map_err(io::Error::other)?)
        .ok_or_else(|| io::ErrorKind::Unsupported.into())
}
