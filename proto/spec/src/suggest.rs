//! Guesses at what a misspelt word was meant to be.

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a, S: AsRef<str> + ?Sized + 'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a S>,
) -> Option<&'a str> {
    if word.len() > crate::limits::NAME_CHARS {
        return None;
    }
    let word = word.to_lowercase();
    let allowed = word.len().div_ceil(3).min(4);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let shorter = word.len().min(candidate.len());
        if word.len().abs_diff(candidate.len()) <= allowed {
            let edits = strsim::osa_distance(&word, &candidate);
            if edits <= allowed && edits < shorter.max(1) {
                return Some(edits);
            }
        }
        let abbreviates = candidate.starts_with(&word) || word.starts_with(&candidate);
        (shorter >= 3 && abbreviates).then_some(allowed + 1)
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate.as_ref())?, candidate.as_ref())))
        .min()
        .map(|(_, candidate)| candidate)
}

/// The end of a message about an unknown word: the nearest candidate, or else all of a few.
pub(crate) fn advice<'a, S: AsRef<str> + ?Sized + 'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a S>,
) -> String {
    let mut candidates: Vec<&str> = candidates.into_iter().map(AsRef::as_ref).collect();
    if let Some(near) = nearest(word, candidates.iter().copied()) {
        return format!("; did you mean `{near}`?");
    }
    if candidates.is_empty() || candidates.len() > 20 {
        return String::new();
    }
    candidates.sort_unstable();
    candidates.dedup();
    format!("; expected one of {}", candidates.join(", "))
}
