//! Telling a file with nothing in it, as a generator that failed leaves one.

/// Whether `text` has nothing but comments, document markers and empty values.
pub fn is_blank(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    lines.all(|line| {
        matches!(line, "" | "---" | "..." | "null" | "~" | "[]" | "{}") || line.starts_with('#')
    })
}
