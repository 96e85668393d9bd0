//! A preview as one comment on a pull request. Whatever a user or a tool wrote stands in a code block,
//! or is escaped, so that it can neither format, link nor mention anyone.

use std::slice;

use windlass_proto::v1::DocumentPreview;

use super::{Totals, text};
use crate::{manifests::FileChanges, view::Line};

/// In bytes, which are never fewer than the characters.
const LIMIT: usize = 60_000;
const DESTRUCTION: usize = LIMIT / 3;
/// For the note on what was left out.
const FOOT: usize = 200;
/// No section is cut shorter than this. Those that do not fit then are left out.
const SHORTEST: usize = 1_200;
const HEADLINE_COLUMNS: usize = 100;

pub fn comment(documents: &[DocumentPreview], files: &FileChanges, totals: &Totals) -> String {
    let mut comment = String::from("### Windlass preview\n\n");
    let destruction = text::destruction(documents);
    if !destruction.is_empty() {
        comment += "**:warning: Would be destroyed**\n\n";
        comment += &block(&destruction, DESTRUCTION);
        comment += "\n";
    }
    comment += &format!("**{totals}**\n\n");

    let mut ranked: Vec<_> = documents.iter().collect();
    // If some must be left out, it is those that matter least.
    ranked.sort_by_key(|it| {
        let own = slice::from_ref(*it);
        (text::destruction(own).is_empty(), Totals::of(own).untold == 0)
    });
    let room = LIMIT - FOOT - comment.len();
    let all: Vec<_> = ranked.into_iter().map(|it| text::document(it, files)).collect();
    let share =
        fair_share(all.iter().map(|it| section(it, room).len()).collect(), room).max(SHORTEST);
    for (index, lines) in all.iter().enumerate() {
        let section = section(lines, share);
        if comment.len() + section.len() > LIMIT - FOOT {
            return comment
                + &format!(
                    "{} more did not fit; `windlass preview` shows all.\n",
                    all.len() - index
                );
        }
        comment += &section;
    }
    comment
}

/// The greatest size to which each of `sizes` can be cut, so that all fit into `room`.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (index, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - index);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

fn section(lines: &[Line], room: usize) -> String {
    let headline = lines.first().cloned().unwrap_or_default().fit(HEADLINE_COLUMNS).render(false);
    let headline = headline.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let (head, tail) =
        (format!("<details><summary><code>{headline}</code></summary>\n\n"), "\n</details>\n\n");
    let block = block(lines, room.saturating_sub(head.len() + tail.len()));
    head + &block + tail
}

/// As many of `lines` as fit, within a fence that none of them can close.
fn block(lines: &[Line], room: usize) -> String {
    const CUT: usize = 40;
    let (mut text, mut ticks) = (String::new(), 3);
    for (index, line) in lines.iter().enumerate() {
        let line = line.render(false);
        let needed = line.split(|c| c != '`').map(|run| run.len() + 1).fold(ticks, usize::max);
        if text.len() + line.len() + 2 * needed + CUT > room {
            text += &format!("… {} more lines\n", lines.len() - index);
            break;
        }
        (text, ticks) = (text + &line + "\n", needed);
    }
    let fence = "`".repeat(ticks);
    format!("{fence}diff\n{text}{fence}\n")
}

#[cfg(test)]
mod tests {
    use windlass_proto::v1::{
        ApplyResult, Forecast, ObjectChange, TaskPreview, object_change::Action,
        task_preview::Outlook,
    };

    use super::*;

    fn document(name: &str, action: Action, text: String) -> DocumentPreview {
        let changes = vec![ObjectChange {
            action: action.into(),
            object: format!("{name}.vpc"),
            ..Default::default()
        }];
        let task = TaskPreview {
            outlook: Outlook::Known.into(),
            forecast: Some(Forecast { changes, text }),
            ..Default::default()
        };
        let result = ApplyResult {
            name: name.into(),
            reason: "</code><img src=x>".into(),
            ..Default::default()
        };
        DocumentPreview { result: Some(result), tasks: vec![task], ..Default::default() }
    }

    fn render(documents: &[DocumentPreview]) -> String {
        comment(documents, &FileChanges::default(), &Totals::of(documents))
    }

    #[test]
    fn any_preview_fits_and_keeps_its_destruction_and_its_totals() {
        for count in [1, 30, 2_000] {
            let mut documents =
                vec![document("a", Action::Update, "é line\n".repeat(20_000 / count + 50)); count];
            documents.push(document("last", Action::Replace, "its plan".into()));
            let comment = render(&documents);
            assert!(
                comment.len() <= LIMIT && comment.len() > LIMIT / 2,
                "{count}: {}",
                comment.len()
            );
            assert!(
                comment.find("last.vpc").unwrap()
                    < comment.find(&format!("{count} to update")).unwrap()
            );
            assert!(comment.contains("its plan"));
            assert_eq!(
                comment.matches("<details>").count(),
                comment.matches("\n</details>").count()
            );
        }
    }

    #[test]
    fn text_cannot_leave_its_place() {
        let comment = render(&[document("a", Action::Update, "````\n@everyone".into())]);
        assert!(comment.contains("&lt;/code&gt;&lt;img src=x&gt;</code></summary>"));
        let (_, inside) = comment.split_once("\n`````diff\n").unwrap();
        assert!(inside.split_once("\n`````\n").unwrap().0.ends_with("@everyone"));
    }
}
