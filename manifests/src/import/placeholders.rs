//! Finds another tool's placeholders in text.

use super::term::Piece;

/// How one kind of placeholder is written: what opens it, and what closes it.
pub type Delimiters = (&'static str, &'static str);

/// Those of tofu-controller.
pub const GO: Delimiters = ("${{", "}}");

/// Splits `text` at each placeholder that `meaning` gives an expression for. It is asked with the
/// delimiters and what stands between them. All else stays text.
pub fn split(
    text: &str,
    kinds: &[Delimiters],
    mut meaning: impl FnMut(Delimiters, &str) -> Option<String>,
) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for (at, _) in text.match_indices(['$', '{']) {
        let found = kinds.iter().filter(|_| at >= start).find_map(|&(open, close)| {
            let (inside, rest) = text[at..].strip_prefix(open)?.split_once(close)?;
            Some((meaning((open, close), inside.trim())?, rest))
        });
        if let Some((expression, rest)) = found {
            pieces.extend([Piece::Text(text[start..at].into()), Piece::Expression(expression)]);
            start = text.len() - rest.len();
        }
    }
    pieces.push(Piece::Text(text[start..].into()));
    pieces
}

/// The parts of a path such as `a.b`, if it is nothing more.
pub fn path(text: &str) -> Option<Vec<&str>> {
    let is_name = |part: &&str| {
        !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    Some(text.split('.').collect::<Vec<_>>()).filter(|parts| parts.iter().all(is_name))
}
