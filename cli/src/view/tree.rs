//! A run as a tree of plan, section or phase, step and task, in a given number of rows.

use std::ops::Range;

use windlass_proto::v1::{CheckStatus, Run, Task, TaskState};

use super::{Line, Tone, time};
use crate::status::{Progressing, TaskExt, subject};

/// Long names push their own row's state to the right, and not that of every row.
const WIDEST_LABEL: usize = 44;

enum Row<'a> {
    Group {
        depth: usize,
        name: &'a str,
        /// Any one of its tasks.
        member: usize,
    },
    Task {
        depth: usize,
        index: usize,
    },
    /// Tasks that there is no room for.
    Gap(Range<usize>),
}

/// Such as `run 3 (deploy) Running 4.0s`.
pub fn headline(run: &Run) -> Line {
    Line::from(format!("run {} ({}) ", run.number, subject(run, ", ")))
        .then(Line::state(run.word()))
        .detail(" ", &time::elapsed(run.start_time, run.end_time))
}

/// At most `height` lines. What does not fit is counted; tasks that need attention go last.
pub fn lines(tasks: &[Task], height: usize) -> Vec<Line> {
    let mut chosen = by_interest(tasks);
    chosen.truncate(height);
    let rows = loop {
        let rows = layout(tasks, &chosen);
        if rows.len() <= height || chosen.pop().is_none() {
            break rows;
        }
    };
    let cells = rows.iter().take(height).map(|row| cells(tasks, row));
    let cells: Vec<(Line, Line)> = cells.collect();
    let labels = cells.iter().filter(|(_, rest)| rest.width() > 0);
    let width = labels.map(|(label, _)| label.width()).max().unwrap_or(0);
    let join = |(label, rest): (Line, Line)| match rest.width() {
        0 => label,
        _ => label.pad(width.min(WIDEST_LABEL)).then(rest.indent(2)),
    };
    cells.into_iter().map(join).collect()
}

pub fn check(check: &CheckStatus) -> Line {
    let (symbol, word) = match check.status.as_str() {
        "True" => ("✓", "passed"),
        "False" => ("✗", "failed"),
        _ => ("◌", "is being tried"),
    };
    let tone = Tone::of(&check.status);
    Line::toned(symbol, tone)
        .text(format!(" check {} ", check.name))
        .with(word, tone)
        .detail(": ", &check.message)
}

/// What a task is doing or waiting for, beyond its state.
pub fn remark(task: &Task) -> String {
    let mut parts = Vec::new();
    if task.kept_from != 0 && task.message.is_empty() {
        parts.push(format!("kept from run {}", task.kept_from));
    }
    if task.try_number() > 1 {
        parts.push(format!("attempt {}", task.try_number()));
    }
    if !task.message.is_empty() {
        parts.push(task.message.clone());
    }
    let next = time::until(task.next_attempt_time);
    parts.extend(next.map(|next| format!("again in {next}")));
    parts.join("; ")
}

/// How much a state needs to be seen: 0 most.
fn urgency(task: &Task) -> u8 {
    match task.state() {
        TaskState::Lost | TaskState::Failed => 0,
        TaskState::Waiting | TaskState::Retrying => 1,
        TaskState::Running => 2,
        _ => 3,
    }
}

/// The tasks' places: the urgent first, then those nearest to where the run has got to.
fn by_interest(tasks: &[Task]) -> Vec<usize> {
    let front = tasks.iter().position(|it| !it.has_ended() || urgency(it) == 0);
    let front = front.unwrap_or(tasks.len());
    let mut places: Vec<usize> = (0..tasks.len()).collect();
    places.sort_by_cached_key(|&index| (urgency(&tasks[index]), index.abs_diff(front)));
    places
}

fn layout<'a>(tasks: &'a [Task], chosen: &[usize]) -> Vec<Row<'a>> {
    let mut chosen = chosen.to_vec();
    chosen.sort_unstable();
    let (mut rows, mut open, mut next) = (Vec::new(), Vec::new(), 0);
    for index in chosen {
        if next < index {
            rows.push(Row::Gap(next..index));
        }
        let groups = tasks[index].groups();
        let shared = groups.iter().zip(&open).take_while(|(a, b)| a == b).count();
        let entered = groups.iter().enumerate().skip(shared);
        rows.extend(entered.map(|(depth, name)| Row::Group { depth, name, member: index }));
        let depth = groups.len();
        rows.push(Row::Task { depth, index });
        (open, next) = (groups, index + 1);
    }
    if next < tasks.len() {
        rows.push(Row::Gap(next..tasks.len()));
    }
    rows
}

/// The tasks of the group at `depth` that lie together with `member`. A plan may come in two
/// stretches, with things being destroyed between them.
fn members(tasks: &[Task], member: usize, depth: usize) -> &[Task] {
    let groups = tasks[member].groups();
    let inside = |task: &Task| task.groups().starts_with(&groups[..=depth]);
    if depth == 0 && tasks.iter().any(|task| task.section == "destroy") {
        let before = tasks[..member].iter().rev().take_while(|it| inside(it));
        let after = tasks[member..].iter().take_while(|it| inside(it));
        return &tasks[member - before.count()..member + after.count()];
    }
    let start = tasks[..member].partition_point(|task| !inside(task));
    &tasks[start..member + tasks[member..].partition_point(inside)]
}

fn symbol(word: &str) -> Line {
    let symbol = match word {
        "Succeeded" => "✓",
        "Failed" => "✗",
        "Running" => "▸",
        "Retrying" | "Waiting" => "◌",
        "Lost" => "?",
        "Skipped" | "Cancelled" => "-",
        _ => "·",
    };
    Line::toned(symbol, Tone::of(word)).text(" ")
}

/// The state that stands for several tasks.
fn overall(tasks: &[Task]) -> &'static str {
    let rank = |task: &&Task| match task.state() {
        TaskState::Cancelled => 3,
        TaskState::Pending => 4,
        TaskState::Succeeded => 5,
        TaskState::Skipped => 6,
        _ => urgency(task),
    };
    tasks.iter().min_by_key(rank).map_or("", Task::word)
}

fn cells(tasks: &[Task], row: &Row) -> (Line, Line) {
    let ended = |tasks: &[Task]| tasks.iter().filter(|task| task.has_ended()).count();
    match *row {
        Row::Group { depth, name, member } => {
            let members = members(tasks, member, depth);
            let label = symbol(overall(members)).text(name).indent(2 * depth);
            let count = format!("{}/{}", ended(members), members.len());
            (label, Line::toned(count, Tone::Faint))
        }
        Row::Task { depth, index } => {
            let task = &tasks[index];
            let verb = task.verb_word().map(|verb| format!("{verb} "));
            let label =
                symbol(task.word()).text(verb.unwrap_or_default()).with(&task.name, Tone::Strong);
            let took = time::elapsed(task.start_time, task.end_time);
            let rest = Line::state(task.word()).detail("  ", &took);
            (label.indent(2 * depth), rest.detail("  ", &remark(task)))
        }
        Row::Gap(ref range) => {
            let hidden = &tasks[range.clone()];
            let text = format!("… {} more, {} ended", hidden.len(), ended(hidden));
            (Line::toned(text, Tone::Faint), Line::default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(index: usize, state: TaskState) -> Task {
        Task {
            name: format!("t{index}"),
            plan: "deploy".into(),
            section: "phases".into(),
            phase: "main".into(),
            step: format!("s{}", index / 2),
            state: state.into(),
            ..Default::default()
        }
    }

    fn text(tasks: &[Task], height: usize) -> Vec<String> {
        let lines = lines(tasks, height).into_iter();
        lines.map(|line| line.render(false)).collect()
    }

    #[test]
    fn each_task_stands_under_its_plan_phase_and_step() {
        use TaskState::{Pending, Running, Succeeded};
        let tasks = [task(0, Succeeded), task(1, Running), task(2, Pending)];
        let expected = [
            "▸ deploy    1/3",
            "  ▸ main    1/3",
            "    ▸ s0    1/2",
            "      ✓ t0  Succeeded",
            "      ▸ t1  Running",
            "    · s1    0/1",
            "      · t2  Pending",
        ];
        assert_eq!(text(&tasks, usize::MAX), expected);
    }

    #[test]
    fn ten_thousand_tasks_fit_any_height_and_the_urgent_stay_in_view() {
        let state = |index| match index {
            17 => TaskState::Failed,
            5000 => TaskState::Running,
            ..5000 => TaskState::Succeeded,
            _ => TaskState::Pending,
        };
        let tasks: Vec<Task> = (0..10_000).map(|it| task(it, state(it))).collect();
        for height in 0..30 {
            assert!(text(&tasks, height).len() <= height);
        }
        let shown = text(&tasks, 12).join("\n");
        assert!(shown.contains("✗ t17 ") && shown.contains("▸ t5000 "), "{shown}");
    }

    #[test]
    fn only_failures_count_as_attempts() {
        let after = |outcomes: &[&str]| {
            let attempt = |(outcome, number): (&&str, u32)| windlass_proto::v1::Attempt {
                number,
                outcome: (*outcome).into(),
                ..Default::default()
            };
            let attempts = outcomes.iter().zip(1..).map(attempt).collect();
            remark(&Task { attempts, ..Default::default() })
        };
        assert_eq!(after(&["Yielded", "Interrupted", "Yielded", ""]), "");
        assert_eq!(after(&["Yielded", "Failed", "Yielded", ""]), "attempt 2");
        assert_eq!(after(&["Failed", "Failed"]), "attempt 2");
    }
}
