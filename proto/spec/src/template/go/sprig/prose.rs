//! Shortening and wrapping text.

use super::Function;
use super::strings::cut;
use crate::template::go::arguments::{Arguments, Outcome, check_size, text};

pub(super) const FUNCTIONS: &[Function] = &[
    ("hello", 0, |_| Ok(text("Hello!"))),
    ("initials", 1, |a| {
        Ok(text(
            a.text(0)?.split_whitespace().filter_map(|it| it.chars().next()).collect::<String>(),
        ))
    }),
    ("swapcase", 1, |a| {
        let swap = |c: char| {
            if c.is_uppercase() {
                c.to_lowercase().to_string()
            } else {
                c.to_uppercase().to_string()
            }
        };
        Ok(text(a.text(0)?.chars().map(swap).collect::<String>()))
    }),
    ("abbrevboth", 3, abbreviate),
    ("wrap", 2, |a| wrap(a.text(1)?, a.whole(0)?, "\n", false)),
    ("wrapWith", 3, |a| wrap(a.text(2)?, a.whole(0)?, a.text(1)?, true)),
];

/// Keeps a part that starts near an offset, with `...` for what is left out on either side.
fn abbreviate(a: &Arguments) -> Outcome {
    let (offset, width, subject) = (a.whole(0)?, a.whole(1)?, a.text(2)?);
    let length = subject.len() as i64;
    if width < 4 || offset > 0 && width < 7 || length <= width {
        return Ok(text(subject));
    }
    let offset = offset.min(length - (width - 3));
    Ok(text(match offset {
        ..=4 => format!("{}...", cut(subject, 0, width - 3)?),
        _ if offset + width - 3 < length => {
            format!("...{}...", cut(subject, offset, offset + width - 6)?)
        }
        _ => format!("...{}", cut(subject, offset, length)?),
    }))
}

/// Breaks at spaces. A word that is longer than a line is cut only if `cuts_words`.
fn wrap(mut rest: &str, width: i64, glue: &str, cuts_words: bool) -> Outcome {
    let (width, mut lines) = (usize::try_from(width).unwrap_or(0).max(1), Vec::new());
    while rest.len() > width {
        if let Some(shorter) = rest.strip_prefix(' ') {
            rest = shorter;
            continue;
        }
        let within = rest.as_bytes()[..=width].iter().rposition(|it| *it == b' ');
        let (line, after) = match within.or_else(|| rest.find(' ').filter(|_| !cuts_words)) {
            Some(at) => (&rest[..at], &rest[at + 1..]),
            None if cuts_words => rest.split_at(rest.ceil_char_boundary(width)),
            None => break,
        };
        lines.push(line);
        rest = after;
    }
    lines.push(rest);
    check_size(lines.len().saturating_mul(glue.len()))?;
    Ok(text(lines.join(if glue.is_empty() { "\n" } else { glue })))
}
