//! Why work stopped, and what to try next.

use windlass_proto::v1::{Failure, Run, RunState, Task, TaskState};

use super::{Line, Tone};
use crate::{key::Key, status::TaskExt};

/// The task, the cause, the exit code and the end of the log.
pub fn details(failure: &Failure) -> Vec<Line> {
    let mut lines = vec![Line::default().detail("Task:       ", &failure.task)];
    for (index, text) in failure.message.lines().enumerate() {
        let label = if index == 0 { "Cause:" } else { "" };
        lines.push(format!("{label:12}{text}").into());
    }
    let exit_code = failure.exit_code;
    lines.extend(exit_code.map(|code| format!("Exit code:  {code}").into()));
    if !failure.log_tail.is_empty() {
        lines.push("Log:".into());
    }
    let quote = |text: &String| Line::toned("  | ", Tone::Faint).then(Line::logged(text));
    lines.extend(failure.log_tail.iter().map(quote));
    lines.retain(|line| line.width() > 0);
    lines
}

/// The commands to try after a run that did not succeed.
pub fn next_commands(key: &Key, run: &Run) -> Vec<Line> {
    if !matches!(run.state(), RunState::Failed | RunState::Cancelled) {
        return Vec::new();
    }
    let mut lines = vec![Line::from("Next:")];
    if let Some(failure) = run.failure.as_ref().filter(|it| !it.log_tail.is_empty()) {
        lines.push(Line::from(key.command("logs", &[&failure.task])).indent(2));
    }
    lines.push(Line::from(key.command("retry", &[])).indent(2));
    lines
}

/// What a person must do before `task` can go on, if anything. `flags` end each command.
pub fn request(key: &Key, task: &Task, flags: &[&str]) -> Vec<Line> {
    let command = |verb, arguments: &[&str]| {
        Line::from(key.command(verb, &[arguments, flags].concat())).indent(2)
    };
    let say = |text| Line::toned(format!("{key}: task {} {text}", task.name), Tone::Wary);
    if task.awaits_approval() {
        let arguments = ["--task", &task.name];
        vec![
            say("waits for an approval. Give one of:"),
            command("approve", &arguments),
            command("reject", &arguments),
        ]
    } else if task.state() == TaskState::Lost {
        vec![
            say("is Lost: its outcome is unknown. Check what it did, then give one of:"),
            command("retry", &["--abandon"]),
            command("cancel", &["--abandon"]),
        ]
    } else {
        Vec::new()
    }
}

/// What a task asks to have approved, and its digest.
pub fn approval(task: &Task) -> Vec<Line> {
    let mut lines = vec![Line::from(format!("{} asks:", task.path()))];
    let asked = task.message.lines().chain(task.approval_text.lines());
    lines.extend(asked.map(|text| Line::from(text).indent(2)));
    lines.push(format!("Digest: {}", task.approval_digest).into());
    lines
}
