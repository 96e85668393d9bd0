//! A user and a mount namespace for each process. Mounts cover what is hidden, and the process has
//! no right to take them away.

use std::{
    ffi::CString,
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
    data_dir: CString,
    /// Covers each hidden file. It is a socket, which not even root can open.
    blank: CString,
    /// To make in what covers the data directory, each after its parent.
    mount_points: Vec<CString>,
    /// Each source, which may be relative to the true data directory, with its target.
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
        files: &[PathBuf],
        folders: &[&Path],
    ) -> io::Result<Mounts<'_>> {
        let (mut mount_points, mut binds) = (Vec::new(), Vec::new());
        for folder in folders {
            let relative = folder.strip_prefix(data_dir).map_err(io::Error::other)?;
            let mut point = data_dir.to_owned();
            for name in relative {
                point.push(name);
                mount_points.push(c_string(&point)?);
            }
            binds.push((c_string(relative)?, c_string(folder)?));
        }
        let blank = c_string(data_dir.join(".hidden"))?;
        for file in files {
            binds.push((blank.clone(), c_string(file)?));
        }
        for (copy, original) in self.copies.iter().filter(|(_, original)| original.exists()) {
            binds.push((c_string(copy)?, c_string(original)?));
        }
        Ok(Mounts { namespaces: self, data_dir: c_string(data_dir)?, blank, mount_points, binds })
    }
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

    /// The child's part. It leaves the process in the true data directory.
    #[allow(unsafe_code, reason = "nix cannot drop a capability")]
    pub fn enter(&self) -> nix::Result<()> {
        let data_dir = self.data_dir.as_c_str();
        // From here a relative path leads below the cover.
        chdir(data_dir)?;
        mount(
            Some(c"tmpfs"),
            data_dir,
            Some(c"tmpfs"),
            MsFlags::MS_NOSUID,
            Some(c"size=4k,mode=0711"),
        )?;
        mknod(self.blank.as_c_str(), SFlag::S_IFSOCK, Mode::empty(), 0)?;
        for point in &self.mount_points {
            // Two folders may have one parent.
            let _ = mkdir(point.as_c_str(), Mode::from_bits_truncate(0o711));
        }
        for (source, target) in &self.binds {
            mount(
                Some(source.as_c_str()),
                target.as_c_str(),
                NONE,
                MsFlags::MS_BIND | MsFlags::MS_REC,
                NONE,
            )?;
        }
        // SAFETY: the call takes numbers.
        nix::Error::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_ADMIN) }).map(drop)
    }
}
