//! Marks: labels and annotations whose new value asks for a retry.

use windlass_spec::Metadata;

use crate::model::MARKS;

/// The marks that an apply or a patch has given a new value.
pub(crate) struct NewMarks {
    /// The first of them, as `key=value`.
    pub(super) reason: String,
    /// One of them asks for `setup` to run again too.
    pub(super) from_setup: bool,
}

impl NewMarks {
    pub fn between(old: &Metadata, new: &Metadata) -> Option<Self> {
        let slots = [(&old.labels, &new.labels), (&old.annotations, &new.annotations)];
        let marks: Vec<_> = (slots.iter())
            .flat_map(|(old, new)| {
                MARKS.iter().filter_map(|key| {
                    new.get_key_value(*key).filter(|(key, value)| old.get(*key) != Some(value))
                })
            })
            .collect();
        let (key, value) = marks.first()?;
        let from_setup =
            marks.iter().any(|(_, value)| value.ends_with("/setup") || value.ends_with(".setup"));
        Some(Self { reason: format!("{key}={value}"), from_setup })
    }
}
