//! How a playbook ended. The exit code alone does not say: it is 0 when nothing ran, and 4 for
//! both a syntax error and an unreachable host.

use std::{collections::BTreeSet, process::ExitStatus};

use windlass_spec::{AnsibleSpec, JsonMap};

use super::events::{HostResult, Report};
use crate::{
    attempt::{DriverError, Failure},
    process,
};

/// The codes with which Ansible refuses its input: an error, an unknown flag, a parser's error and
/// a bad option.
const REFUSALS: [i32; 4] = [1, 2, 4, 5];
const NAMED_HOSTS: usize = 3;

/// The playbook's outputs, if it succeeded. `tail` is the end of its log.
pub fn judge(
    report: Report,
    status: ExitStatus,
    spec: &AnsibleSpec,
    tail: &[String],
) -> Result<JsonMap, DriverError> {
    let refused = status.code().is_some_and(|code| REFUSALS.contains(&code));
    let idle = left_undone(&report, spec);
    match (report.recap, status.success()) {
        (Some(recap), true) => idle.map_or(Ok(recap.data), |why| Err(DriverError::fatal(why))),
        (None, true) => Err(DriverError::fatal(match report.read_error {
            Some(read_error) => {
                format!("the playbook ended, but its results cannot be read: {read_error}")
            }
            None => "ansible-playbook ended without reporting any result; see its log".to_owned(),
        })),
        (Some(recap), false) => {
            let failed = recap.failed.iter();
            let failures: Vec<_> = failed.filter_map(|host| report.failures.get(host)).collect();
            if failures.is_empty() {
                return Err(ended("ansible-playbook", status, false, tail));
            }
            Err(DriverError::Failed(Failure {
                message: describe(&failures),
                exit_code: status.code(),
                ..Failure::default()
            }))
        }
        (None, false) => Err(ended("ansible-playbook", status, refused, tail)),
    }
}

/// How a playbook that Ansible calls a success did not do what was meant.
fn left_undone(report: &Report, spec: &AnsibleSpec) -> Option<String> {
    let AnsibleSpec { job_tags, skip_tags, .. } = spec;
    if !job_tags.is_empty() && !report.work.iter().any(|tags| selects(job_tags, tags)) {
        Some(format!(
            "no host matched a task with the tags `{job_tags}`; \
             check `job_tags`, `skip_tags`, `inventory` and `limit`"
        ))
    } else if !skip_tags.is_empty() && report.work.is_empty() {
        Some(format!(
            "the playbook did nothing: no host matched a task without the tags `{skip_tags}`; \
             check `skip_tags`, `inventory` and `limit`"
        ))
    } else {
        (report.plays_with_hosts == 0).then(|| {
            "the playbook did nothing: no host matched any play; \
             check `inventory`, `limit` and the plays' `hosts`"
                .into()
        })
    }
}

/// Whether `job_tags` asks for a task with `tags`. One tagged `always` runs unasked.
fn selects(job_tags: &str, tags: &BTreeSet<String>) -> bool {
    job_tags.split(',').any(|wanted| match wanted.trim() {
        "all" => true,
        "tagged" => !tags.is_empty(),
        "untagged" if tags.is_empty() => true,
        wanted => tags.contains(wanted),
    })
}

/// The failure of one of Ansible's programs, with the last error that it printed.
pub fn ended(program: &str, status: ExitStatus, fatal: bool, tail: &[String]) -> DriverError {
    let error = tail.iter().rev().find_map(|line| {
        let marks = ["[ERROR]:", "ERROR!", "ERROR:"];
        marks.iter().find_map(|mark| line.strip_prefix(mark))
    });
    let error = error.map(|text| format!(": {}", text.trim()));
    DriverError::Failed(Failure {
        message: format!("{program} {}{}", process::describe(status), error.unwrap_or_default()),
        fatal,
        exit_code: status.code(),
        retry_after: None,
    })
}

fn describe(failures: &[&HostResult]) -> String {
    let one = |failure: &&HostResult| {
        let HostResult { host, task, cause, .. } = failure;
        let verb = match failure.status.as_str() {
            "unreachable" => "was unreachable",
            _ => "failed",
        };
        let colon = if cause.is_empty() { "" } else { ": " };
        format!("host `{host}` {verb} at task `{task}`{colon}{cause}")
    };
    let mut parts: Vec<_> = failures.iter().take(NAMED_HOSTS).map(one).collect();
    if failures.len() > NAMED_HOSTS {
        parts.push(format!("and {} more", failures.len() - NAMED_HOSTS));
    }
    parts.join("; ")
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn with_no_recap_a_refusal_is_fatal_a_crash_is_not_and_nothing_is_a_success() {
        let spec = serde_json::from_str(r#"{"playbook": "play.yml"}"#).unwrap();
        let is_fatal =
            |status| match judge(Report::default(), ExitStatus::from_raw(status), &spec, &[]) {
                Err(DriverError::Failed(failure)) => failure.fatal,
                other => panic!("{other:?}"),
            };
        assert!([0, 1, 2, 4, 5].into_iter().all(|code| is_fatal(code << 8)));
        assert!(![99 << 8, 250 << 8, 9].into_iter().any(is_fatal));
    }
}
