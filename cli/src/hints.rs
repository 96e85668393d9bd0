//! Commands for the user to paste, which reach the same scheduler and namespace as this one did.

use std::borrow::Cow;

use windlass_spec::DEFAULT_NAMESPACE;

use crate::key::Key;

#[derive(Clone, Debug, PartialEq)]
pub struct Hints {
    /// What a command with no `-n` means.
    pub namespace: String,
    /// What names the scheduler, such as `--context prod`.
    pub flags: Vec<String>,
}

impl Default for Hints {
    fn default() -> Self {
        Self { namespace: DEFAULT_NAMESPACE.into(), flags: Vec::new() }
    }
}

impl Hints {
    /// Such as `windlass runners --context prod`.
    pub fn command(&self, words: &[&str]) -> String {
        let flags = self.flags.iter().map(String::as_str);
        let words = ["windlass"].into_iter().chain(words.iter().copied()).chain(flags);
        words.map(quote).collect::<Vec<_>>().join(" ")
    }

    /// Such as `windlass retry shop -n eu --context prod`.
    pub fn about(&self, key: &Key, verb: &str, arguments: &[&str]) -> String {
        let mut words = vec![verb, &key.name];
        words.extend(arguments);
        if key.namespace != DEFAULT_NAMESPACE || self.namespace != DEFAULT_NAMESPACE {
            words.extend(["-n", &key.namespace]);
        }
        self.command(&words)
    }
}

/// `word`, as a shell must be given it.
pub fn quote(word: &str) -> Cow<'_, str> {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:,=".contains(c);
    if !word.is_empty() && !word.starts_with('=') && word.chars().all(plain) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_word() {
        assert_eq!(
            Hints::default().about(&Key::new("eu", "shop"), "logs", &["it's $(late)"]),
            r"windlass logs shop 'it'\''s $(late)' -n eu"
        );
    }

    #[test]
    fn the_default_namespace_is_named_where_a_context_has_another() {
        let hints = Hints { namespace: "eu".into(), flags: vec!["--context".into(), "p".into()] };
        assert_eq!(
            hints.about(&Key::new("default", "shop"), "retry", &[]),
            "windlass retry shop -n default --context p"
        );
    }
}
