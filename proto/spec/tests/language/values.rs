use super::*;

#[test]
fn durations_read_back_as_they_print() {
    for (text, printed) in [
        ("90s", "1m30s"),
        ("1h30m", "1h30m"),
        ("2d", "2d"),
        ("45", "45s"),
        ("0.25", "250ms"),
        ("1.5h", "1h30m"),
        ("0", "0s"),
    ] {
        assert_eq!(format_duration(parse_duration(text).unwrap()), printed);
        assert_eq!(parse_duration(printed), parse_duration(text));
    }
    for text in ["", "s", "-1s", "1h30", "5 minutes", "1M", "1e9", "99999999999999999999d"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn selectors_match_as_in_kubernetes() {
    let labels: Labels = [("zone".into(), "eu".into()), ("a.io/tier".into(), "web".into())].into();
    let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&labels);
    for text in
        ["", "zone=eu", "zone == eu, a.io/tier", "zone in (us, eu),!x", "x!=1", "x notin (1)"]
    {
        assert!(matches(text), "{text}");
    }
    for text in ["zone!=eu", "zone notin (eu,us)", "!zone", "x", "x in (1)", "zone=eu,x="] {
        assert!(!matches(text), "{text}");
    }
    for text in ["=x", "zone=eu,", "zone in eu", "zone in (eu", "zone eu", "!zone=eu"] {
        assert!(text.parse::<Selector>().is_err(), "{text}");
    }
}

#[test]
fn only_a_close_word_is_suggested() {
    assert_eq!(nearest("comand", ["script", "command"]), Some("command"));
    assert_eq!(nearest("environment", ["env", "script"]), Some("env"));
    assert_eq!(nearest("banana", ["script", "command"]), None);
}
