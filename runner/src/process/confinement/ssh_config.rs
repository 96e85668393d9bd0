//! In the namespace of a runner that is not root, root's files belong to `nobody`. `ssh` refuses to
//! start if a file that its system configuration includes has such an owner, so tasks see copies.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

const SYSTEM: &str = "/etc/ssh";
const COPIES: &str = "ssh-config";
/// As in `ssh`.
const MAX_DEPTH: usize = 16;

/// Gives each copy, relative to the data directory, with its original.
pub(super) fn copy(data_dir: &Path) -> io::Result<Vec<(PathBuf, PathBuf)>> {
    let mut originals = Vec::new();
    included(Path::new(SYSTEM), &Path::new(SYSTEM).join("ssh_config"), 0, &mut originals);
    let copy = |(number, original): (usize, PathBuf)| {
        let name = Path::new(COPIES).join(number.to_string());
        fs::create_dir_all(data_dir.join(COPIES))?;
        fs::copy(&original, data_dir.join(COPIES).join("new"))?;
        fs::rename(data_dir.join(COPIES).join("new"), data_dir.join(&name))?;
        Ok((name, original))
    };
    originals.into_iter().enumerate().map(copy).collect()
}

fn included(system: &Path, file: &Path, depth: usize, found: &mut Vec<PathBuf>) {
    let text = fs::read_to_string(file).unwrap_or_default();
    for line in text.lines().filter(|_| depth < MAX_DEPTH) {
        let mut words = line.split([' ', '\t', '=', '"']).filter(|word| !word.is_empty());
        if !words.next().is_some_and(|word| word.eq_ignore_ascii_case("include")) {
            continue;
        }
        let patterns = words.filter_map(|it| glob::glob(&system.join(it).to_string_lossy()).ok());
        for path in patterns.flatten().flatten().filter_map(|it| it.canonicalize().ok()) {
            if !found.contains(&path) && path.is_file() && fs::File::open(&path).is_ok() {
                found.push(path.clone());
                included(system, &path, depth + 1, found);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn includes_are_followed_through_patterns_and_each_other() {
        let dir = tempfile::tempdir().unwrap();
        let system = dir.path().canonicalize().unwrap();
        fs::create_dir(system.join("d")).unwrap();
        fs::write(system.join("main"), "Host *\n  include d/*.conf missing\n# Include other")
            .unwrap();
        fs::write(system.join("d/a.conf"), format!("Include={}/policy", system.display())).unwrap();
        for name in ["policy", "other"] {
            fs::write(system.join(name), "Include d/a.conf").unwrap();
        }
        let mut found = Vec::new();
        included(&system, &system.join("main"), 0, &mut found);
        assert_eq!(found, [system.join("d/a.conf"), system.join("policy")]);
    }
}
