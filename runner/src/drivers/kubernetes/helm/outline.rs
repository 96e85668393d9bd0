//! A chart's files: unpacking its archive, and copying its outline. Everything here blocks.
//!
//! The outline is the chart and its subcharts without their templates. From it Helm tells which
//! CRDs count before they are installed, when the templates may not render yet.

use std::{
    fs,
    io::{self, ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;
use windlass_spec::{kubernetes_yaml, tree::decode_text};

use crate::process::Reach;

/// Helm loads no larger chart.
const CHART_BYTES: u64 = 100 << 20;
const OUTLINE_FILES: [&str; 4] = ["Chart.yaml", "requirements.yaml", "values.yaml", ".helmignore"];

/// Unpacks a chart, which lies in the archive's one folder, into `folder`.
pub fn unpack(reach: Reach, archive: &Path, folder: &Path) -> io::Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(reach.open(archive)?).take(CHART_BYTES));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path: PathBuf = entry.path()?.components().skip(1).collect();
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(io::Error::other("the archive has a path that leaves the chart"));
        }
        // Helm ignores files only in a folder, and so must not find the rules there.
        if entry.header().entry_type().is_file() && path != Path::new(".helmignore") {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap_or(folder))?;
            io::copy(&mut entry, &mut reach.create(&path)?)?;
        }
    }
    Ok(())
}

/// Copies the outline of `chart` into `outline`, and says whether it has CRDs.
pub fn copy(reach: Reach, chart: &Path, outline: &Path) -> io::Result<bool> {
    fs::create_dir_all(outline)?;
    for name in OUTLINE_FILES.iter().filter(|name| chart.join(name).is_file()) {
        reach.copy(&chart.join(name), &outline.join(name))?;
    }
    let mut has_crds = copy_folder(reach, &chart.join("crds"), &outline.join("crds"))?;
    for (index, subchart) in children(&chart.join("charts"))?.iter().enumerate() {
        let name = subchart.file_name().unwrap_or_default().to_string_lossy();
        let target = outline.join("charts").join(&*name);
        if name.starts_with(['_', '.']) {
            continue;
        } else if subchart.is_dir() {
            has_crds |= copy(reach, subchart, &target)?;
        } else if name.ends_with(".tgz") {
            let unpacked = tempfile::tempdir_in(outline)?;
            unpack(reach, subchart, unpacked.path())?;
            // Helm passes this folder over. It must find an archive, to which no `.helmignore` applies.
            let folder = target.with_file_name(format!("_{index}"));
            has_crds |= copy(reach, unpacked.path(), &folder)?;
            let mut archive =
                tar::Builder::new(GzEncoder::new(reach.create(&target)?, Compression::fast()));
            archive.follow_symlinks(false);
            archive.append_dir_all("chart", &folder)?;
            archive.into_inner()?.finish()?;
        }
    }
    Ok(has_crds)
}

/// If the chart of `outline` lacks a dependency, the repositories of all that it declares.
pub fn repositories_to_fetch(outline: &Path) -> io::Result<Option<Vec<String>>> {
    let subcharts = children(&outline.join("charts"))?;
    let present: Vec<_> =
        subcharts.iter().map(|it| read(it, "Chart.yaml")["name"].clone()).collect();
    let files = ["requirements.yaml", "Chart.yaml"].map(|name| read(outline, name));
    let declared = files.iter().find_map(|file| file["dependencies"].as_array());
    let lacking = declared.filter(|all| all.iter().any(|it| !present.contains(&it["name"])));
    let repository = |dependency: &Value| dependency["repository"].as_str().map(String::from);
    Ok(lacking.map(|all| all.iter().filter_map(repository).collect()))
}

pub fn version(outline: &Path) -> Option<String> {
    read(outline, "Chart.yaml")["version"].as_str().map(String::from)
}

/// Null for a file that is missing or broken, of which Helm will complain.
fn read(folder: &Path, name: &str) -> Value {
    let text = Reach::of(folder).read(&folder.join(name)).and_then(decode_text).unwrap_or_default();
    kubernetes_yaml(&text).unwrap_or_default()
}

/// Says whether there was a file.
fn copy_folder(reach: Reach, from: &Path, to: &Path) -> io::Result<bool> {
    let mut has_files = false;
    for child in children(from)? {
        let target = to.join(child.file_name().unwrap_or_default());
        if child.is_dir() {
            has_files |= copy_folder(reach, &child, &target)?;
        } else if child.is_file() {
            fs::create_dir_all(to)?;
            reach.copy(&child, &target)?;
            has_files = true;
        }
    }
    Ok(has_files)
}

/// What is in a folder, by name. One that is missing is empty.
pub fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Vec::new()
        }
        entries => entries?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}
