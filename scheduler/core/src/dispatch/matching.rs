//! Which runners meet a need.

use std::collections::BTreeSet;

use super::runners::{Runner, Runners};
use crate::model::{Namespaces, Need, RunnerId, describe_selector};

impl Need {
    pub(super) fn is_met_by(&self, runner: &Runner) -> bool {
        self.has_kind_and_labels(runner)
            && self.capabilities.is_subset(&runner.profile.capabilities)
    }

    fn has_kind_and_labels(&self, runner: &Runner) -> bool {
        runner.profile.kinds.contains(self.kind.facts().name) && runner.has_labels(&self.selector)
    }

    /// The runners that meet it, and the namespaces that they serve between them.
    pub(super) fn matches(&self, runners: &Runners) -> (BTreeSet<RunnerId>, Namespaces) {
        let (mut ids, mut reach) = (BTreeSet::new(), Namespaces::Only(BTreeSet::new()));
        for (id, runner) in runners.iter().filter(|(_, runner)| self.is_met_by(runner)) {
            ids.insert(id.clone());
            reach.add(&runner.profile.namespaces);
        }
        (ids, reach)
    }

    /// What a task waits for when no runner meets it.
    pub(super) fn describe(&self, namespace: &str, runners: &Runners) -> String {
        let text = format!("kind {}{}", self.kind, describe_selector(&self.selector));
        let near = runners.iter().map(|(_, runner)| runner).find(|runner| {
            self.has_kind_and_labels(runner) && runner.profile.namespaces.covers(namespace)
        });
        let Some(Runner { profile, .. }) = near else {
            return text;
        };
        let lacking: Vec<_> =
            self.capabilities.difference(&profile.capabilities).cloned().collect();
        format!("{text}; upgrade runner `{}`, which lacks {}", profile.name, lacking.join(", "))
    }
}
