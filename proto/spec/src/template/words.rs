//! Splits a command into words, before anything is substituted.

/// Quotes and backslashes work as in `sh`. A `{{ }}` or `{% %}` is copied whole into its word.
pub(super) fn split(command: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut words_on_first_line = None;
    let mut rest = command;
    while let Some(c) = rest.chars().next() {
        if let Some(length) = tag_length(rest) {
            let (tag, after) = rest.split_at(length);
            word.get_or_insert_default().push_str(tag);
            rest = after;
            continue;
        }
        if quote.is_none()
            && let Some(operator) = shell_operator(rest, word.is_none())
        {
            return Err(format!(
                "no shell sees a command, so `{operator}` would not work: use `script` \
                 (in a check, `sh -c '...'`), or quote it to pass it as text"
            ));
        }
        if quote.is_none() {
            refuse_lookalike(c, word.is_none())?;
        }
        rest = &rest[c.len_utf8()..];
        match (quote, c, rest.chars().next()) {
            (Some(open), ..) if c == open => quote = None,
            (None, '\'' | '"', _) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t' | '\r' | '\n', _) => {
                words.extend(word.take());
                if c == '\n' && !words.is_empty() {
                    words_on_first_line.get_or_insert(words.len());
                }
            }
            (None | Some('"'), '\\', Some('\n')) => rest = &rest[1..],
            (None, '\\', Some(next)) | (Some('"'), '\\', Some(next @ ('"' | '\\' | '$' | '`'))) => {
                match next {
                    '{' => word.get_or_insert_default().push_str("{{ '{' }}"),
                    _ => word.get_or_insert_default().push(next),
                }
                rest = &rest[next.len_utf8()..];
            }
            _ => word.get_or_insert_default().push(c),
        }
    }
    if let Some(open) = quote {
        return Err(format!("the quote {open} is never closed"));
    }
    words.extend(word);
    if words_on_first_line.is_some_and(|count| count < words.len()) {
        return Err("these lines would run as one command: for several, use `script` (in a check, \
                    `sh -c '...'`); for one, fold evenly indented lines with `>-`, or end each with `\\`"
            .into());
    }
    Ok(words)
}

/// Text that was pasted from a page can look like a space or a quote, and would split otherwise
/// than its author sees.
fn refuse_lookalike(c: char, starts_word: bool) -> Result<(), String> {
    let (what, plain) = match c {
        '\u{a0}' | '\u{202f}' => ("a no-break space", "a space"),
        '“' | '”' | '„' | '‘' | '’' if starts_word => {
            ("a typographic quote", "`\"` or `'`")
        }
        _ => return Ok(()),
    };
    Err(format!(
        "the command has {what} (U+{:04X}): type {plain} in its place, or quote it to pass it as text",
        u32::from(c)
    ))
}

/// `;`, `&` and `<` are common inside arguments, so they count only where a shell's user means them.
fn shell_operator(rest: &str, starts_word: bool) -> Option<&'static str> {
    let ends_word = || rest.chars().nth(1).is_none_or(char::is_whitespace);
    ["&&", "|", ">", ";", "&", "<"].into_iter().filter(|operator| rest.starts_with(operator)).find(
        |operator| match *operator {
            ";" => ends_word(),
            "&" | "<" => starts_word && ends_word(),
            _ => true,
        },
    )
}

/// The length of the tag that `text` starts with. One that is never closed takes all the text,
/// for the template's parser to refuse.
pub(super) fn tag_length(text: &str) -> Option<usize> {
    let close: &[u8] = match text.get(..2)? {
        "{{" => b"}}",
        "{%" => b"%}",
        _ => return None,
    };
    let bytes = text.as_bytes();
    let (mut at, mut depth, mut quote) = (2, 0usize, None);
    while let Some(&byte) = bytes.get(at) {
        match (quote, byte) {
            (Some(_), b'\\') => at += 1,
            (Some(open), _) if byte == open => quote = None,
            (Some(_), _) => {}
            (None, _) if depth == 0 && bytes[at..].starts_with(close) => return Some(at + 2),
            (None, b'\'' | b'"') => quote = Some(byte),
            (None, b'{') => depth += 1,
            (None, b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    Some(text.len())
}
