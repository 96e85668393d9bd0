//! Generates the API's code and its descriptor set, with no system `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

const FILES: [&str; 14] = [
    "access",
    "admin",
    "blobs",
    "blueprints",
    "children",
    "inventory",
    "previews",
    "releases",
    "resources",
    "runners",
    "runs",
    "secrets",
    "states",
    "work",
];

/// Messages that may hold a Secret's value. `redacted.rs` gives them their `Debug`.
const REDACTED: [&str; 11] = [
    "ApplyRequest",
    "Assignment",
    "AttemptResult.Done",
    "AttemptResult.Previewed",
    "Checkpoint",
    "CreateTokenRequest",
    "CreateTokenResponse",
    "DiffRequest",
    "PreviewRequest",
    "ResolveSource",
    "StartCheck",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=windlass");
    let mut compiler = protox::Compiler::new(["."])?;
    compiler
        .include_source_info(true)
        .include_imports(true)
        .open_files(FILES.map(|name| format!("windlass/v1/{name}.proto")))?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    tonic_prost_build::configure()
        .btree_map(".")
        .bytes(".")
        .boxed(".windlass.v1.SchedulerMessage.body.assignment")
        .skip_debug(REDACTED.map(|name| format!(".windlass.v1.{name}")))
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
