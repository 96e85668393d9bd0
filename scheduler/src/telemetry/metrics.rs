//! The counters and histograms, which run on for as long as the process does.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use prometheus_client::{
    encoding::text::encode_registry,
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};
use windlass_core::{Milestone, selector_text};
use windlass_spec::Labels;

use super::batch::Committed;
use crate::words;

/// The labels of one series.
pub(super) type Series<const N: usize> = [(&'static str, String); N];
type Histograms<const N: usize> = Family<Series<N>, Histogram, fn() -> Histogram>;

/// Users write the selectors, so there is no end to them. Beyond this many, waits share one series.
const SELECTORS: usize = 200;
const OTHER_SELECTORS: &str = "(other)";

const WORK_SECONDS: [f64; 13] =
    [0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 1800.0, 3600.0, 14400.0];
const COMMIT_SECONDS: [f64; 11] =
    [0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 5.0];

pub(super) struct Metrics {
    registry: Registry,
    queue_wait: Histograms<1>,
    attempts: Family<Series<2>, Counter>,
    attempt_duration: Histograms<1>,
    run_duration: Histograms<1>,
    check_reports: Family<Series<1>, Counter>,
    commit_duration: Histogram,
    selectors: Mutex<BTreeSet<String>>,
}

impl Metrics {
    pub fn new() -> Self {
        let of_work = || Histograms::new_with_constructor(|| Histogram::new(WORK_SECONDS));
        let mut metrics = Self {
            registry: Registry::with_prefix("windlass"),
            queue_wait: of_work(),
            attempts: Family::default(),
            attempt_duration: of_work(),
            run_duration: of_work(),
            check_reports: Family::default(),
            commit_duration: Histogram::new(COMMIT_SECONDS),
            selectors: Mutex::new(BTreeSet::from([String::new()])),
        };
        let registry = &mut metrics.registry;
        let help = "How long tasks waited for a runner";
        registry.register("queue_wait_seconds", help, metrics.queue_wait.clone());
        registry.register("attempts", "Attempts that have ended", metrics.attempts.clone());
        let help = "How long attempts took";
        registry.register("attempt_duration_seconds", help, metrics.attempt_duration.clone());
        let help = "How long runs took, waiting included";
        registry.register("run_duration_seconds", help, metrics.run_duration.clone());
        let help = "Reports that a health check passes or fails, which runners send on a change";
        registry.register("check_reports", help, metrics.check_reports.clone());
        let help = "How long a transaction took to be stored";
        registry.register("commit_duration_seconds", help, metrics.commit_duration.clone());
        metrics
    }

    pub fn count(&self, batch: &Committed, commit: Option<Duration>) {
        if let Some(took) = commit {
            self.commit_duration.observe(took.as_secs_f64());
        }
        for milestone in batch.milestones {
            self.count_one(batch, milestone);
        }
    }

    fn count_one(&self, batch: &Committed, milestone: &Milestone) -> Option<()> {
        match milestone {
            Milestone::RunBegan(..) => {}
            Milestone::RunEnded(uid, number) => {
                let header = &batch.run(*uid, *number)?.1.header;
                let series = [("outcome", words::run_state(header.outcome()?.0).to_owned())];
                let took = header.ended?.since(header.started);
                self.run_duration.get_or_create(&series).observe(took.as_secs_f64());
            }
            Milestone::AttemptBegan { selector, waited, .. } => {
                let selector = self.remember(selector).unwrap_or_else(|| OTHER_SELECTORS.into());
                let series = [("selector", selector)];
                self.queue_wait.get_or_create(&series).observe(waited.as_secs_f64());
            }
            Milestone::AttemptEnded { id, outcome, took } => {
                let kind = ("kind", batch.task(id.task)?.1.kind.to_string());
                let series = [kind.clone(), ("outcome", words::outcome(*outcome).to_owned())];
                self.attempts.get_or_create(&series).inc();
                self.attempt_duration.get_or_create(&[kind]).observe(took.as_secs_f64());
            }
            Milestone::CheckReported { passing } => {
                let result = if *passing { "passing" } else { "failing" };
                self.check_reports.get_or_create(&[("result", result.into())]).inc();
            }
        }
        Some(())
    }

    /// Notes a selector, and gives its text; `None` if there are too many.
    pub fn remember(&self, selector: &Labels) -> Option<String> {
        let (text, mut known) = (selector_text(selector), self.selectors());
        if known.len() < SELECTORS && !known.contains(&text) {
            known.insert(text.clone());
        }
        known.contains(&text).then_some(text)
    }

    /// Those that have been seen. Their queues are reported even when they are empty.
    pub fn selectors(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.selectors.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn write(&self, page: &mut String) -> fmt::Result {
        encode_registry(page, &self.registry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_make_only_so_many_series() {
        let metrics = Metrics::new();
        let zone = |number: usize| Labels::from([("zone".to_owned(), number.to_string())]);
        let kept = (0..SELECTORS * 2).filter_map(|number| metrics.remember(&zone(number)));
        assert_eq!(kept.count(), SELECTORS - 1);
        assert_eq!(metrics.remember(&zone(0)).as_deref(), Some("zone=0"));
        assert_eq!(metrics.remember(&Labels::new()).as_deref(), Some(""));
    }
}
