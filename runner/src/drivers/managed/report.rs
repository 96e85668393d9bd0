//! What an `observe` script prints: any `drift:` lines, perhaps a reason, and last the state.

use windlass_proto::v1::ThingState;

use crate::drivers::lifecycle::Observation;

const DRIFT: &str = "drift:";
const WORDS: [(&str, ThingState); 12] = [
    ("absent", ThingState::Absent),
    ("running", ThingState::Running),
    ("stopped", ThingState::Stopped),
    ("terminated", ThingState::Stopped),
    ("pending", ThingState::Changing),
    ("starting", ThingState::Changing),
    ("restarting", ThingState::Changing),
    ("resizing", ThingState::Changing),
    ("stopping", ThingState::Changing),
    ("terminating", ThingState::Changing),
    ("error", ThingState::Error),
    ("unknown", ThingState::Unknown),
];

pub(super) fn read(printed: &str) -> Observation {
    let mut lines = printed.lines().map(str::trim).filter(|line| !line.is_empty());
    let last = lines.next_back().unwrap_or_default();
    let Some(&(_, state)) = WORDS.iter().find(|(word, _)| last.eq_ignore_ascii_case(word)) else {
        let words = WORDS.map(|(word, _)| word).join(", ");
        return Observation {
            state: ThingState::Unknown,
            detail: format!("unknown (the last line of `observe` is `{last}`, not one of {words})"),
            ..Observation::default()
        };
    };
    let (mut differences, mut detail) = (Vec::new(), last.to_owned());
    for line in lines {
        match line.strip_prefix(DRIFT) {
            Some(_) if state == ThingState::Absent => {}
            Some(difference) => differences.push(difference.trim_start().to_owned()),
            None => detail = format!("{last} ({line})"),
        }
    }
    Observation { state, detail, differences, outdated: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_line_is_the_state_in_any_case() {
        let seen = read("noise\ndrift: size is 1\nout of quota\n TERMINATED \r\n\n");
        assert_eq!(seen.state, ThingState::Stopped);
        assert_eq!(seen.detail, "TERMINATED (out of quota)");
        assert_eq!(seen.differences, ["size is 1"]);
    }

    #[test]
    fn anything_else_is_unknown_and_never_absent() {
        for printed in ["", "running\nup", "not running"] {
            let seen = read(printed);
            assert_eq!(seen.state, ThingState::Unknown);
            assert!(seen.detail.contains("not one of absent, running"));
        }
    }
}
