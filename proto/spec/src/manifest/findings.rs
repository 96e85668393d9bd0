//! The errors of one spec, each placed in the Resource or in its Blueprint.

use std::fmt::Write;

use crate::FieldError;
use crate::limits::PROBLEMS;
use crate::problem::join;

/// The path of a field, in the spec itself or in the Blueprint that it inherits from.
#[derive(Clone)]
pub(super) struct Place {
    path: String,
    inherited: bool,
}

impl Place {
    pub(super) fn new(path: &str, inherited: bool) -> Self {
        Self { path: path.into(), inherited }
    }

    pub(super) fn at(&self, field: &str) -> Self {
        Self { path: join(&self.path, field), inherited: self.inherited }
    }

    pub(super) fn item(&self, field: &str, index: usize) -> Self {
        // Made for every task of every spec, where `format!` would allocate several times.
        let mut path = String::with_capacity(self.path.len() + field.len() + 8);
        let _ = write!(path, "{}.{field}[{index}]", self.path);
        Self { path, inherited: self.inherited }
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.inherited
    }

    pub(super) fn path(&self) -> &str {
        &self.path
    }
}

#[derive(Default)]
pub(super) struct Findings {
    pub errors: Vec<FieldError>,
    /// Some task or check could not be built. Any other error leaves a spec that can run.
    pub is_incomplete: bool,
}

impl Findings {
    pub(super) fn is_full(&self) -> bool {
        self.errors.len() > PROBLEMS
    }

    pub(super) fn add(&mut self, place: &Place, message: impl Into<String>) {
        self.add_with(place, || message.into());
    }

    /// For messages that search for a near name, which must not be done without bound.
    pub(super) fn add_with(&mut self, place: &Place, message: impl FnOnce() -> String) {
        if self.is_full() {
            return;
        }
        self.errors.push(if place.inherited {
            FieldError::new(
                "spec.blueprint",
                format!("in the Blueprint's {}: {}", place.path, message()),
            )
        } else {
            FieldError::new(&place.path, message())
        });
    }

    pub(super) fn check(
        &mut self,
        place: &Place,
        field: &str,
        verdict: Result<(), impl Into<String>>,
    ) {
        if let Err(message) = verdict {
            self.add(&place.at(field), message);
        }
    }
}
