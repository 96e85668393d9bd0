//! What a conversion has to say about its input.

use std::{cell::RefCell, rc::Rc};

use windlass_spec::{Input, Problem, nearest, tree};

use super::Field;

/// The warnings and refusals of one conversion. Clones share them.
#[derive(Clone, Default)]
pub struct Notes(Rc<RefCell<Findings>>);

#[derive(Default)]
pub struct Findings {
    /// What is left out, with no change in what gets done.
    pub warnings: Vec<Problem>,
    pub refusals: Vec<Problem>,
}

impl Notes {
    /// The documents of a file. Faults of its YAML are refusals.
    pub fn read(&self, name: &str, bytes: &[u8]) -> Vec<Field> {
        let (roots, faults) = tree::read(Input { name, bytes });
        faults.into_iter().for_each(|fault| self.refuse(fault));
        roots.into_iter().map(|root| Field::root(name, root, self)).collect()
    }

    pub fn warn_file(&self, name: &str, message: impl Into<String>) {
        self.warn(about_file(name, message.into()));
    }

    pub fn refuse_file(&self, name: &str, message: impl Into<String>) {
        self.refuse(about_file(name, message.into()));
    }

    pub fn is_refused(&self) -> bool {
        !self.0.borrow().refusals.is_empty()
    }

    pub(super) fn warn(&self, problem: Problem) {
        self.0.borrow_mut().warnings.push(problem);
    }

    pub(super) fn refuse(&self, problem: Problem) {
        self.0.borrow_mut().refusals.push(problem);
    }

    /// All that was noted, in the order of the input. A field may be read often, but is named once.
    pub(super) fn take(&self) -> Findings {
        let mut findings = self.0.take();
        for list in [&mut findings.warnings, &mut findings.refusals] {
            list.sort_by_cached_key(|it| (it.position.clone(), it.to_string()));
            list.dedup();
        }
        findings
    }
}

/// The end of a message about an unknown word, if one of `known` is near it.
pub fn did_you_mean<'a, S: AsRef<str> + ?Sized + 'a>(
    word: &str,
    known: impl IntoIterator<Item = &'a S>,
) -> Option<String> {
    nearest(word, known).map(|near| format!("; did you mean `{near}`?"))
}

fn about_file(name: &str, message: String) -> Problem {
    Problem { position: None, field: name.to_owned(), message }
}
