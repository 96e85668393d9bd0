//! The files of `web/`, which are built into the program.

use axum::{
    extract::Path,
    http::header::CONTENT_TYPE,
    response::{IntoResponse, Response},
};
use include_dir::{Dir, include_dir};
use tonic::Code;

use super::Fault;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/ui/web");

pub async fn index() -> Result<Response, Fault> {
    file(Path("index.html".into())).await
}

pub async fn file(Path(path): Path<String>) -> Result<Response, Fault> {
    let found = media_type(&path).zip(FILES.get_file(&path));
    let (media_type, file) =
        found.ok_or_else(|| Fault::new(Code::NotFound, "there is no such file"))?;
    Ok(([(CONTENT_TYPE, media_type)], file.contents()).into_response())
}

/// `None` for what no browser needs, such as declarations of types.
fn media_type(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        "png" => Some("image/png"),
        _ => None,
    }
}
