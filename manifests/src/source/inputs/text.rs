//! Finding what may be a path in a script or a file of settings.

/// `text` with `*` in place of each `{{ … }}` and `${ … }`.
pub fn with_wildcards(text: &str) -> String {
    let mut text = text.to_owned();
    for (open, close) in [("{{", "}}"), ("${", "}")] {
        let mut pieces = text.split(open);
        let mut replaced = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            replaced.push('*');
            replaced += piece.split_once(close).map_or(piece, |(_, rest)| rest);
        }
        text = replaced;
    }
    text
}

/// Whether a pattern says more than "anything".
pub fn is_specific(pattern: &str) -> bool {
    with_wildcards(pattern).contains(char::is_alphanumeric)
}

/// The words of `text`, without quotes and punctuation.
pub fn words(text: &str) -> Vec<String> {
    let text = with_wildcards(text);
    let words = text.split(|c: char| c.is_whitespace() || "\"'`,=:;()[]{}|&<@".contains(c));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The [`words`] that could name a file.
pub fn paths(text: &str) -> Vec<String> {
    words(text).into_iter().filter(|word| is_specific(word)).collect()
}

/// The lines of `text`, trimmed, and without the comments that `#` starts.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap_or(line).trim());
    lines.filter(|line| !line.starts_with('#'))
}

/// Whether `name` fits `pattern`, in which `*` stands for any text.
pub fn fits(name: &str, pattern: &str) -> bool {
    let Some((start, pattern)) = pattern.split_once('*') else { return name == pattern };
    let (middle, end) = pattern.rsplit_once('*').unwrap_or(("", pattern));
    let rest = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let after = |rest: &'_ str, piece| rest.find(piece).map(|at| at + str::len(piece));
    rest.and_then(|rest| middle.split('*').try_fold(0, |at, it| Some(at + after(&rest[at..], it)?)))
        .is_some()
}
