//! A user and a mount namespace for each process. Mounts cover what is hidden, and the process has
//! no right to take them away.

use std::{
    ffi::{CStr, CString},
    fs, io,
    path::{Path, PathBuf},
};

use nix::{
    libc,
    mount::{MsFlags, mount},
    sys::stat::{Mode, SFlag, mknod},
    unistd::{Gid, Pid, Uid, chdir, mkdir},
};

use super::{child::c_string, ssh_config};
use crate::process::as_runner;

const CAP_SYS_ADMIN: libc::c_ulong = 21;
const NONE: Option<&str> = None;
const PASSABLE: Mode = Mode::from_bits_truncate(0o711);

pub(super) struct Namespaces {
    uid_map: String,
    gid_map: String,
    is_root: bool,
    /// Files, relative to the data directory, and those that each stands in for.
    copies: Vec<(PathBuf, PathBuf)>,
}

/// All that a new process has to do, made ready, since it may not allocate.
pub(super) struct Mounts<'a> {
    namespaces: &'a Namespaces,
    data_dir: Cover,
    /// Each with an empty folder to make in the data directory's cover. That is cheaper to mount
    /// than a file system of its own.
    others: Vec<(CString, Cover)>,
    /// Covers each hidden file. It is a socket, which not even root can open.
    blank: CString,
    /// Each source, which may be relative to the true data directory, with its target.
    binds: Vec<(CString, CString)>,
}

/// An empty folder over a hidden one, and what is shown of that folder all the same.
struct Cover {
    folder: CString,
    /// To make in the cover, each after its parent.
    mount_points: Vec<CString>,
    /// Each source, relative to the true folder, with its target.
    binds: Vec<(CString, CString)>,
}

impl Namespaces {
    /// Root keeps every user and group as they are. Any other user may map only itself.
    pub fn new(data_dir: &Path) -> io::Result<Self> {
        let (uid, gid) = (Uid::effective(), Gid::effective());
        if !uid.is_root() {
            let (uid_map, gid_map) = (format!("{uid} {uid} 1"), format!("{gid} {gid} 1"));
            return Ok(Self {
                uid_map,
                gid_map,
                is_root: false,
                copies: ssh_config::copy(data_dir)?,
            });
        }
        let whole = |name: &str| {
            let own = fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
            let ranges = own.lines().filter_map(|line| {
                let mut words = line.split_whitespace();
                Some(format!("{0} {0} {1}\n", words.next()?, words.nth(1)?))
            });
            ranges.collect()
        };
        Ok(Self {
            uid_map: whole("uid_map"),
            gid_map: whole("gid_map"),
            is_root: true,
            copies: Vec::new(),
        })
    }

    pub fn plan(
        &self,
        data_dir: &Path,
        others: &[PathBuf],
        files: &[PathBuf],
        shown: &[&Path],
    ) -> io::Result<Mounts<'_>> {
        let (blank, mut binds) = (c_string(data_dir.join(".hidden"))?, Vec::new());
        for file in files.iter().filter(|file| !others.iter().any(|it| file.starts_with(it))) {
            binds.push((blank.clone(), c_string(file)?));
        }
        for (copy, original) in self.copies.iter().filter(|(_, original)| original.exists()) {
            binds.push((c_string(copy)?, c_string(original)?));
        }
        let cover = |(number, folder): (usize, &PathBuf)| {
            Ok((c_string(data_dir.join(format!(".cover{number}")))?, Cover::new(folder, shown)?))
        };
        let others = others.iter().enumerate().map(cover).collect::<io::Result<_>>()?;
        Ok(Mounts {
            namespaces: self,
            data_dir: Cover::new(data_dir, shown)?,
            others,
            blank,
            binds,
        })
    }
}

impl Cover {
    fn new(folder: &Path, shown: &[&Path]) -> io::Result<Self> {
        let (mut mount_points, mut binds) = (Vec::new(), Vec::new());
        for relative in shown.iter().filter_map(|it| it.strip_prefix(folder).ok()) {
            let mut point = folder.to_owned();
            for name in relative {
                point.push(name);
                mount_points.push(c_string(&point)?);
            }
            binds.push((c_string(relative)?, c_string(point)?));
        }
        Ok(Self { folder: c_string(folder)?, mount_points, binds })
    }

    /// `lay` mounts something over the folder. The process is left in the true folder.
    fn mount(&self, lay: impl FnOnce(&CStr) -> nix::Result<()>) -> nix::Result<()> {
        // From here a relative path leads below the cover.
        chdir(self.folder.as_c_str())?;
        lay(&self.folder)?;
        for point in &self.mount_points {
            // Two folders may have one parent.
            let _ = mkdir(point.as_c_str(), PASSABLE);
        }
        bind_all(&self.binds)
    }
}

fn bind(source: &CStr, target: &CStr) -> nix::Result<()> {
    mount(Some(source), target, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)
}

fn bind_all(pairs: &[(CString, CString)]) -> nix::Result<()> {
    pairs.iter().try_for_each(|(source, target)| bind(source, target))
}

impl Mounts<'_> {
    /// The parent's part, for a process that waits in its new namespaces.
    pub fn map_ids(&self, child: Pid) -> io::Result<()> {
        let Namespaces { uid_map, gid_map, is_root, .. } = self.namespaces;
        let write = |name: &str, text: &str| fs::write(format!("/proc/{child}/{name}"), text);
        as_runner(|| {
            if !is_root {
                write("setgroups", "deny")?;
            }
            write("uid_map", uid_map).and_then(|()| write("gid_map", gid_map))
        })
    }

    /// The child's part. It leaves the process in a hidden folder.
    #[allow(unsafe_code, reason = "nix cannot drop a capability")]
    pub fn enter(&self) -> nix::Result<()> {
        let (tmpfs, options) = (Some(c"tmpfs"), Some(c"size=4k,mode=0711"));
        self.data_dir.mount(|folder| mount(tmpfs, folder, tmpfs, MsFlags::MS_NOSUID, options))?;
        mknod(self.blank.as_c_str(), SFlag::S_IFSOCK, Mode::empty(), 0)?;
        // Before the other covers, which leave the true data directory.
        bind_all(&self.binds)?;
        for (empty, cover) in &self.others {
            mkdir(empty.as_c_str(), PASSABLE)?;
            cover.mount(|folder| bind(empty, folder))?;
        }
        // SAFETY: the call takes numbers.
        nix::Error::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_ADMIN) }).map(drop)
    }
}
