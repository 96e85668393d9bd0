//! A health check: tries at an interval, thresholds, and a report when something changes.

use std::sync::Arc;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use windlass_proto::v1::{CheckReport, StartCheck, check_report::Verdict, runner_message::Body};
use windlass_spec::{ProbeSpec, ProbeTarget};

use super::{Finding, Prober, layout::Layout};
use crate::{attempt::Masks, link::Outbox, services::Services};

/// Tries until `stop`, or until a check that is not continuous has passed.
pub async fn run_check(
    services: Arc<Services>,
    check: StartCheck,
    outbox: Outbox,
    stop: CancellationToken,
) {
    let masks = Masks::new(&check.masked);
    let report = |verdict: Verdict, message: &str| {
        let (check_id, message) = (check.check_id.clone(), masks.message(message));
        outbox.send(Body::Check(CheckReport { check_id, verdict: verdict.into(), message }));
    };
    let spec: ProbeSpec = match serde_json::from_str(&check.spec_json) {
        Ok(spec) => spec,
        Err(error) => {
            return report(
                Verdict::Failing,
                &format!("this runner cannot read the check: {error}"),
            );
        }
    };
    let mut streak = Streak::new(spec.success_threshold, spec.failure_threshold);
    let mut layout: Option<Layout> = None;
    loop {
        let tried = async {
            if layout.is_none() && matches!(spec.target, ProbeTarget::Exec { .. }) {
                let content = check.workspace.clone().unwrap_or_default();
                match stop.run_until_cancelled(Box::pin(Layout::new(&services, content))).await? {
                    Ok(prepared) => layout = Some(prepared),
                    Err(error) => {
                        return Some(Finding::fail(format!(
                            "cannot lay out the workspace: {error}"
                        )));
                    }
                }
            }
            let prober = Prober {
                services: &services,
                spec: &spec,
                masks: &masks,
                workspace: layout.as_ref().map(|it| &it.workspace),
                variables: &services.variables,
            };
            prober.try_once(stop.cancelled()).await
        };
        let Some(finding) = tried.await else { return };
        // A check that starts to fail gets fresh files, in case a cleaner has removed some.
        layout.take_if(|it| !it.is_kept() || !finding.passed && streak.passes > 0);
        if streak.is_changed_by(&finding) {
            report(streak.verdict, &finding.message);
        }
        if streak.verdict == Verdict::Passing && !check.continuous {
            return;
        }
        if stop.run_until_cancelled(sleep(spec.interval)).await.is_none() {
            return;
        }
    }
}

/// Counts equal results in a row.
struct Streak {
    success_threshold: u32,
    failure_threshold: u32,
    passes: u32,
    failures: u32,
    verdict: Verdict,
    /// The failure that was last reported, until a pass is.
    failure: Option<String>,
}

impl Streak {
    fn new(success_threshold: u32, failure_threshold: u32) -> Self {
        let verdict = Verdict::Unspecified;
        Self {
            success_threshold,
            failure_threshold,
            passes: 0,
            failures: 0,
            verdict,
            failure: None,
        }
    }

    /// Counts a try, and says whether it is news.
    fn is_changed_by(&mut self, finding: &Finding) -> bool {
        let before = (self.verdict, self.failure.clone());
        if finding.passed {
            (self.passes, self.failures) = (self.passes.saturating_add(1), 0);
            if self.passes >= self.success_threshold {
                (self.verdict, self.failure) = (Verdict::Passing, None);
            }
        } else {
            (self.passes, self.failures) = (0, self.failures.saturating_add(1));
            self.failure = Some(finding.message.clone());
            if self.failures >= self.failure_threshold {
                self.verdict = Verdict::Failing;
            }
        }
        before.0 != self.verdict || before.1 != self.failure
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `+` is a pass and a letter a failure. Gives the initial of each reported verdict, or `.`.
    fn reports(success: u32, failure: u32, tries: &str) -> String {
        let mut streak = Streak::new(success, failure);
        let report = |result: char| {
            let finding = Finding { passed: result == '+', ..Finding::fail(result.into()) };
            match (streak.is_changed_by(&finding), streak.verdict) {
                (false, _) => '.',
                (true, Verdict::Unspecified) => 'U',
                (true, Verdict::Passing) => 'P',
                (true, Verdict::Failing) => 'F',
            }
        };
        tries.chars().map(report).collect()
    }

    #[test]
    fn thresholds_count_results_in_a_row() {
        assert_eq!(reports(2, 3, "aa+aaa+a++"), "U....F...P");
    }

    #[test]
    fn only_a_new_verdict_or_a_new_failure_is_reported() {
        assert_eq!(reports(1, 2, "+++a+aaabb+"), "P..PPPF.F.P");
    }
}
