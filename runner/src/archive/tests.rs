use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    time::SystemTime,
};

use tempfile::{TempDir, tempdir};

use super::*;

fn pack_into(root: &Path, paths: &[PathBuf], out: impl Write) -> Result<String, ArchiveError> {
    pack::pack_into(root, &pack::contents_of(root, paths)?, out)
}

fn sample() -> TempDir {
    let dir = tempdir().unwrap();
    fs::create_dir_all(dir.path().join("a/empty")).unwrap();
    fs::write(dir.path().join("a/run.sh"), "true").unwrap();
    fs::set_permissions(dir.path().join("a/run.sh"), fs::Permissions::from_mode(0o700)).unwrap();
    fs::write(dir.path().join("n".repeat(200)), "long").unwrap();
    symlink("a/run.sh", dir.path().join("link")).unwrap();
    dir
}

fn packed(root: &Path) -> (String, Vec<u8>) {
    let mut bytes = Vec::new();
    (pack_into(root, &walk(root, Path::new(".")).unwrap(), &mut bytes).unwrap(), bytes)
}

#[test]
fn the_digest_follows_content_and_not_times_or_order() {
    let (one, two) = (sample(), sample());
    File::open(two.path().join("a/run.sh")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let mut reversed = walk(two.path(), Path::new("")).unwrap();
    reversed.reverse();
    assert_eq!(
        packed(one.path()).0,
        Archive::pack_in(one.path(), two.path(), &reversed).unwrap().digest
    );
    fs::write(two.path().join("a/run.sh"), "exit").unwrap();
    assert_ne!(packed(one.path()).0, packed(two.path()).0);
}

#[test]
fn links_empty_folders_and_the_executable_bit_survive() {
    let (from, to) = (sample(), tempdir().unwrap());
    let (digest, bytes) = packed(from.path());
    unpack(&bytes[..], to.path()).unwrap();
    assert!(to.path().join("a/empty").is_dir());
    assert_eq!(fs::read_link(to.path().join("link")).unwrap(), Path::new("a/run.sh"));
    assert_eq!(
        fs::metadata(to.path().join("a/run.sh")).unwrap().permissions().mode() & 0o177,
        0o100
    );
    assert_eq!(packed(to.path()).0, digest);
}

#[test]
fn files_of_any_length_arrive_whole() {
    let (from, to) = (tempdir().unwrap(), tempdir().unwrap());
    for length in [0, 1, (1 << 16) - 1, 1 << 16, (1 << 16) + 1, 200_000] {
        let content: Vec<_> = (0..length).map(|_| fastrand::u8(..)).collect();
        fs::write(from.path().join(length.to_string()), content).unwrap();
    }
    let (digest, bytes) = packed(from.path());
    unpack(&bytes[..], to.path()).unwrap();
    assert_eq!(packed(to.path()).0, digest);
}

#[test]
fn nothing_is_written_through_a_link() {
    let (from, to, elsewhere) = (sample(), tempdir().unwrap(), tempdir().unwrap());
    symlink(elsewhere.path(), to.path().join("a")).unwrap();
    let mut bytes = Vec::new();
    pack_into(from.path(), &["a/run.sh".into()], &mut bytes).unwrap();
    unpack(&bytes[..], to.path()).unwrap();
    assert!(to.path().join("a/run.sh").is_file());
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 0);
}

#[test]
fn a_path_that_leaves_the_root_is_refused() {
    let dir = sample();
    for path in ["../x", "a/../../x", dir.path().join("x").to_str().unwrap()] {
        let written = write_file(&dir.path().join("a"), Path::new(path), false, b"");
        assert!(matches!(written, Err(ArchiveError::Outside(_))), "{path}");
    }
}

#[test]
fn too_much_is_refused_by_name_before_anything_is_written() {
    let dir = tempdir().unwrap();
    File::create(dir.path().join("big.iso")).unwrap().set_len(MAX_BYTES).unwrap();
    let mut bytes = Vec::new();
    let error = pack_into(dir.path(), &["big.iso".into()], &mut bytes).unwrap_err().to_string();
    assert!(error.contains("256 MiB") && error.contains("big.iso"), "{error}");
    assert!(bytes.is_empty());
}

#[test]
fn a_comparison_names_each_file_whose_content_mode_or_target_differs() {
    let dir = sample();
    let root = dir.path();
    fs::write(root.join("same"), "").unwrap();
    fs::write(root.join("edited"), "a").unwrap();
    let (_, old) = packed(root);
    fs::write(root.join("edited"), "b").unwrap();
    fs::write(root.join("new"), "").unwrap();
    fs::set_permissions(root.join("a/run.sh"), fs::Permissions::from_mode(0o600)).unwrap();
    fs::remove_file(root.join("n".repeat(200))).unwrap();
    fs::remove_file(root.join("link")).unwrap();
    symlink("same", root.join("link")).unwrap();
    let new = Archive::pack_in(root, root, &walk(root, Path::new(".")).unwrap()).unwrap();
    let expected = [
        ("a/run.sh", Change::Modified),
        ("edited", Change::Modified),
        ("link", Change::Modified),
        ("new", Change::Added),
        (&"n".repeat(200), Change::Removed),
    ];
    assert_eq!(compare(&*old, &new).unwrap(), expected.map(|(path, it)| (path.into(), it)).into());
}
