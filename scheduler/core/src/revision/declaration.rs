//! A resource's metadata, and which generation of its spec is current.

use serde_json::json;
use windlass_spec::{Labels, Metadata, check_label_key};

use crate::model::{Generation, HandoverId, MARKS, Name, Patch, Refusal, Time};

/// What applies, patches and a deletion have said of a resource, beside its spec.
#[derive(Clone, PartialEq)]
pub(crate) struct Declaration {
    pub metadata: Metadata,
    /// The metadata of the last apply, to tell what the next one changes from what a patch did.
    pub last_applied: Metadata,
    pub created: Time,
    pub deleting: Option<Time>,
    /// Counts changes of the spec and the metadata.
    pub edits: u64,
    pub generation: Generation,
    /// Who last changed its spec, or asked for its deletion.
    pub author: String,
    /// The resources whose specs changed with its own, if objects may have moved between them.
    pub handover: Option<HandoverId>,
}

impl Declaration {
    /// That of a resource whose first spec has yet to be given.
    pub fn new(metadata: &Metadata, now: Time) -> Self {
        Self {
            metadata: metadata.clone(),
            last_applied: metadata.clone(),
            created: now,
            deleting: None,
            edits: 0,
            generation: Generation(0),
            author: String::new(),
            handover: None,
        }
    }

    pub fn name(&self) -> Name {
        Name::new(&self.metadata.namespace, &self.metadata.name)
    }

    /// Takes the labels and annotations of an apply.
    pub fn apply(&mut self, new: &Metadata) {
        merge(&mut self.metadata.labels, &self.last_applied.labels, &new.labels);
        merge(&mut self.metadata.annotations, &self.last_applied.annotations, &new.annotations);
        self.last_applied = new.clone();
    }

    /// What it would be with the labels and annotations of a patch.
    pub fn patched(&self, patch: &Patch) -> Result<Self, Refusal> {
        for key in patch.labels.keys().chain(patch.annotations.keys()) {
            check_label_key(key).map_err(Refusal::Invalid)?;
        }
        let mut patched = self.clone();
        let Metadata { labels, annotations, .. } = &mut patched.metadata;
        labels.retain(|key, _| !patch.remove_labels.contains(key));
        annotations.retain(|key, _| !patch.remove_annotations.contains(key));
        labels.extend(patch.labels.clone());
        annotations.extend(patch.annotations.clone());
        if json!(patched.metadata).to_string().len() > windlass_spec::limits::DOCUMENT_BYTES {
            return Err(Refusal::Invalid(
                "the labels and annotations would be over the limit of 4 MiB for a document".into(),
            ));
        }
        patched.edits += u64::from(patched.metadata != self.metadata);
        Ok(patched)
    }

    pub fn check_not_deleting(&self) -> Result<(), Refusal> {
        match self.deleting {
            Some(_) => Err(Refusal::Precondition(format!(
                "resource {} is being deleted; wait until it is gone",
                self.name()
            ))),
            None => Ok(()),
        }
    }
}

/// Brings `stored` from the previous apply's labels to this one's. What a patch has set stays
/// unless the file names it, and a mark that the file only repeats is left as it is, so that a
/// loop that applies the file neither fires it nor undoes a patch.
fn merge(stored: &mut Labels, previous: &Labels, new: &Labels) {
    stored.retain(|key, _| new.contains_key(key) || !previous.contains_key(key));
    for (key, value) in new {
        if !(MARKS.contains(&key.as_str()) && previous.get(key) == Some(value)) {
            stored.insert(key.clone(), value.clone());
        }
    }
}
