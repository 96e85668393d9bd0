//! Text and regular expressions. Lengths and offsets count bytes, as in Go.

use gotmpl::Value;
use regex::{NoExpand, Regex};

use super::collections::words;
use super::{Function, MANY};
use crate::template::go::arguments::{Arguments, Outcome, check_size, dict, list, text};
use crate::template::go::format::{printf, show};

pub(super) const FUNCTIONS: &[Function] = &[
    ("print", MANY, |a| Ok(text(print(a.0)))),
    ("println", MANY, |a| Ok(text(a.0.iter().map(show).collect::<Vec<_>>().join(" ") + "\n"))),
    ("printf", MANY, |a| printf(a.text(0)?, a.rest(1))),
    ("toString", 1, |a| Ok(text(show(a.any(0)?)))),
    ("cat", MANY, |a| spaced(a, Ok)),
    ("quote", MANY, |a| spaced(a, |word| printf("%q", &[text(word)]).map(|quoted| show(&quoted)))),
    ("squote", MANY, |a| spaced(a, |word| Ok(format!("'{word}'")))),
    ("upper", 1, |a| Ok(text(a.text(0)?.chars().map(upper).collect::<String>()))),
    ("lower", 1, |a| Ok(text(a.text(0)?.chars().map(lower).collect::<String>()))),
    ("title", 1, |a| {
        Ok(initials(a.text(0)?, upper, |c| {
            c.is_whitespace() || (c.is_ascii() && !c.is_alphanumeric() && c != '_')
        }))
    }),
    ("untitle", 1, |a| Ok(initials(a.text(0)?, lower, char::is_whitespace))),
    ("snakecase", 1, |a| Ok(text(separate(a.text(0)?, '_')))),
    ("kebabcase", 1, |a| Ok(text(separate(a.text(0)?, '-')))),
    ("camelcase", 1, |a| Ok(text(camel(a.text(0)?)))),
    ("trim", 1, |a| Ok(text(a.text(0)?.trim()))),
    ("trimAll", 2, trim_all),
    ("trimall", 2, trim_all),
    ("trimPrefix", 2, |a| Ok(text(a.text(1)?.strip_prefix(a.text(0)?).unwrap_or(a.text(1)?)))),
    ("trimSuffix", 2, |a| Ok(text(a.text(1)?.strip_suffix(a.text(0)?).unwrap_or(a.text(1)?)))),
    ("nospace", 1, |a| Ok(text(a.text(0)?.replace(char::is_whitespace, "")))),
    ("contains", 2, |a| Ok(Value::Bool(a.text(1)?.contains(a.text(0)?)))),
    ("hasPrefix", 2, |a| Ok(Value::Bool(a.text(1)?.starts_with(a.text(0)?)))),
    ("hasSuffix", 2, |a| Ok(Value::Bool(a.text(1)?.ends_with(a.text(0)?)))),
    ("repeat", 2, |a| Ok(text(a.text(1)?.repeat(a.count(0, a.text(1)?.len())?)))),
    ("replace", 3, |a| {
        let (old, new, subject) = (a.text(0)?, a.text(1)?, a.text(2)?);
        check_size(subject.matches(old).count().saturating_mul(new.len()))?;
        Ok(text(subject.replace(old, new)))
    }),
    ("indent", 2, |a| indent(a).map(text)),
    ("nindent", 2, |a| Ok(text(format!("\n{}", indent(a)?)))),
    ("trunc", 2, |a| match (a.whole(0)?, a.text(1)?) {
        (count @ 0.., subject) => cut(subject, 0, count).map(text),
        (count, subject) => cut(subject, subject.len() as i64 + count, -1).map(text),
    }),
    ("substr", 3, |a| cut(a.text(2)?, a.whole(0)?, a.whole(1)?).map(text)),
    ("abbrev", 2, |a| match (a.whole(0)?, a.text(1)?) {
        (width @ 4.., subject) if subject.len() as i64 > width => {
            Ok(text(format!("{}...", cut(subject, 0, width - 3)?)))
        }
        (_, subject) => Ok(text(subject)),
    }),
    ("plural", 3, |a| a.text(if a.whole(2)? == 1 { 0 } else { 1 }).map(text)),
    ("join", 2, |a| {
        let (glue, words) = (a.text(0)?, words(a.any(1)?));
        check_size(glue.len().saturating_mul(words.len())).map(|()| text(words.join(glue)))
    }),
    ("splitList", 2, |a| Ok(list(split(a.text(1)?, a.text(0)?, -1)))),
    ("split", 2, |a| Ok(numbered(split(a.text(1)?, a.text(0)?, -1)))),
    ("splitn", 3, |a| Ok(numbered(split(a.text(2)?, a.text(0)?, a.whole(1)?)))),
    ("regexMatch", 2, |a| Ok(Value::Bool(pattern(a)?.is_match(a.text(1)?)))),
    ("regexFind", 2, |a| Ok(text(pattern(a)?.find(a.text(1)?).map_or("", |found| found.as_str())))),
    ("regexFindAll", 3, |a| {
        let pattern = pattern(a)?;
        let found = pattern.find_iter(a.text(1)?).take(most(a.whole(2)?));
        Ok(list(found.map(|found| text(found.as_str()))))
    }),
    ("regexReplaceAll", 3, |a| Ok(text(replacing(a)?.replace_all(a.text(1)?, a.text(2)?)))),
    ("regexReplaceAllLiteral", 3, |a| {
        Ok(text(replacing(a)?.replace_all(a.text(1)?, NoExpand(a.text(2)?))))
    }),
    ("regexQuoteMeta", 1, |a| {
        let escaped =
            |c: char| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c]);
        Ok(text(a.text(0)?.chars().flat_map(escaped).collect::<String>()))
    }),
    ("regexSplit", 3, |a| Ok(list(pattern(a)?.splitn(a.text(1)?, most(a.whole(2)?)).map(text)))),
];

/// A space goes between two values of which neither is text.
fn print(values: &[Value]) -> String {
    let runs = values.chunk_by(|a, b| a.as_str().is_none() && b.as_str().is_none());
    runs.map(|run| run.iter().map(show).collect::<Vec<_>>().join(" ")).collect()
}

fn spaced(a: &Arguments, dress: fn(String) -> Outcome<String>) -> Outcome {
    let given = a.0.iter().filter(|value| **value != Value::Nil);
    Ok(text(given.map(show).map(dress).collect::<Outcome<Vec<_>>>()?.join(" ")))
}

/// Go maps one character to one, so `ß` stays.
fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn initials(subject: &str, change: fn(char) -> char, ends_word: fn(char) -> bool) -> Value {
    let starts = [true].into_iter().chain(subject.chars().map(ends_word));
    let changed = subject.chars().zip(starts).map(|(c, starts)| if starts { change(c) } else { c });
    text(changed.collect::<String>())
}

fn is_connector(c: char) -> bool {
    c == '_' || c == '-' || c.is_whitespace()
}

/// Connectors at either end stay. Of capitals that start a word, only the first does.
fn camel(subject: &str) -> String {
    let start = subject.len() - subject.trim_start_matches(is_connector).len();
    let end = subject.trim_end_matches(is_connector).len().max(start);
    let word = |word: &str| {
        let rest = word.trim_start_matches(char::is_uppercase);
        let lowered: String = word[..word.len() - rest.len()].chars().map(lower).collect();
        show(&initials(&(lowered + rest), upper, |_| false))
    };
    let words: String = subject[start..end].split(is_connector).map(word).collect();
    [&subject[..start], &words, &subject[end..]].concat()
}

/// `HTTPServer` has the words `http` and `server`.
fn separate(subject: &str, separator: char) -> String {
    let chars: Vec<char> = subject.chars().collect();
    let mut separated = String::new();
    for (at, c) in chars.iter().enumerate() {
        let before = chars[..at].last().filter(|before| before.is_alphanumeric());
        let lower_follows = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        if c.is_uppercase() && before.is_some_and(|before| !before.is_uppercase() || lower_follows)
        {
            separated.push(separator);
        }
        separated.push(if is_connector(*c) { separator } else { lower(*c) });
    }
    separated
}

fn trim_all(a: &Arguments) -> Outcome {
    let unwanted = a.text(0)?;
    Ok(text(a.text(1)?.trim_matches(|c| unwanted.contains(c))))
}

fn indent(a: &Arguments) -> Outcome<String> {
    let subject = a.text(1)?;
    let margin = " ".repeat(a.count(0, subject.split('\n').count())?);
    Ok(format!("{margin}{}", subject.replace('\n', &format!("\n{margin}"))))
}

/// An `end` that is negative or too large is the text's own.
pub(super) fn cut(subject: &str, start: i64, end: i64) -> Outcome<&str> {
    let range = usize::try_from(start).unwrap_or(0)..most(end).min(subject.len());
    subject.get(range).ok_or_else(|| "the range is outside the text, or splits a character".into())
}

/// A negative count is no limit.
fn most(count: i64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

fn split(subject: &str, separator: &str, count: i64) -> Vec<Value> {
    if separator.is_empty() && count != 0 {
        // Rust finds an empty separator at both ends too.
        let parts = subject.splitn(most(count).saturating_add(1), "");
        return parts.filter(|part| !part.is_empty()).map(text).collect();
    }
    subject.splitn(most(count), separator).map(text).collect()
}

fn numbered(parts: Vec<Value>) -> Value {
    dict(parts.into_iter().enumerate().map(|(index, part)| (format!("_{index}").into(), part)))
}

fn pattern(a: &Arguments) -> Outcome<Regex> {
    Regex::new(a.text(0)?).map_err(|_| "argument 1 is not a valid regular expression".into())
}

/// The pattern of a replacement whose result cannot be vast.
fn replacing(a: &Arguments) -> Outcome<Regex> {
    let pattern = pattern(a)?;
    check_size(pattern.find_iter(a.text(1)?).count().saturating_mul(a.text(2)?.len()))?;
    Ok(pattern)
}
