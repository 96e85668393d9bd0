//! The command lines that the pages and the examples show, against the programs' own help.

use std::{collections::HashMap, fs};

use windlass_tests::{Process, Sandbox, binary, files_under, repository};

use super::{assert_none, page::Page};

const PROGRAMS: [&str; 3] = ["windlass", "windlass-scheduler", "windlass-runner"];

#[derive(Default)]
struct Help {
    sandbox: Sandbox,
    texts: HashMap<Vec<String>, String>,
}

impl Help {
    /// What a program prints for its subcommands in `path`, which starts with its name.
    fn of(&mut self, path: &[String]) -> String {
        let ask = || {
            let mut command = self.sandbox.command(binary(&path[0]));
            command.args(&path[1..]).arg("--help");
            Process::spawn(&self.sandbox, &mut command).finish().succeeds().stdout
        };
        self.texts.entry(path.to_vec()).or_insert_with(ask).clone()
    }

    /// The first of `words` that is no command or flag of `program`.
    fn unknown<'a>(&mut self, program: &str, words: &[&'a str]) -> Option<&'a str> {
        let mut path = vec![program.to_owned()];
        let top = self.of(&path);
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            let help = self.of(&path);
            let commands = subcommands(&help);
            if word.starts_with('-') && word != "-" {
                let flag = word.split('=').next().unwrap();
                let mut known = flags(&help).chain(flags(&top));
                let Some((_, takes_value)) = known.find(|(name, _)| *name == flag) else {
                    return Some(word);
                };
                if takes_value && flag == word {
                    words.next();
                }
            } else if commands.contains(&word) {
                path.push(word.to_owned());
            } else if !commands.is_empty() {
                // Anything but a word in lower case is a placeholder, such as COMMAND.
                return word.starts_with(char::is_lowercase).then_some(word);
            }
        }
        None
    }
}

/// The commands in a help text, however they are grouped under headings.
fn subcommands(help: &str) -> Vec<&str> {
    if !help.contains("COMMAND") {
        return Vec::new();
    }
    let names = help.lines().filter_map(|line| Some(line.strip_prefix("  ")?.split_once("  ")?.0));
    names.filter(|name| name.starts_with(char::is_lowercase) && !name.contains(' ')).collect()
}

/// The flags in a help text, and whether each takes a value.
fn flags(help: &str) -> impl Iterator<Item = (&str, bool)> {
    let lines = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
    lines.flat_map(|line| {
        let usage = line.split("  ").next().unwrap();
        let names = usage.split([' ', ',']).filter(|word| word.starts_with('-'));
        names.map(move |name| (name.trim_end_matches('.'), usage.contains('<')))
    })
}

/// Each use of one of the programs in shell text, with its arguments.
fn invocations(text: &str) -> Vec<(&str, Vec<&str>)> {
    let lines = text.lines().map(|line| line.split(" #").next().unwrap());
    let commands = lines.flat_map(|line| line.split(['|', ';', '&', '(', ')', '>']));
    let invocations = commands.filter_map(|command| {
        let words = command.split_whitespace().map(|word| word.trim_matches(['[', ']']));
        let mut words = words.skip_while(|word| *word == "$" || word.contains('='));
        let program = words.next()?.trim_start_matches("bin/");
        PROGRAMS.contains(&program).then(|| (program, words.collect()))
    });
    invocations.collect()
}

/// Shell text, and where it is from.
fn shown() -> Vec<(String, String)> {
    let mut shown = Vec::new();
    for page in Page::all() {
        let is_shell = |language: &str| ["", "sh", "console"].contains(&language);
        let blocks = page.blocks.into_iter().filter(|block| is_shell(&block.language));
        shown.extend(blocks.map(|block| (block.place, block.text.replace("\\\n", " "))));
        shown.extend(page.spans.into_iter().map(|span| (page.name.clone(), span)));
    }
    for file in files_under(&repository().join("examples")) {
        if file.extension().is_some_and(|it| it == "yaml") {
            let text = fs::read_to_string(&file).unwrap();
            let comments = text.lines().filter_map(|line| line.strip_prefix('#'));
            let parts = comments.flat_map(|comment| comment.split('`'));
            shown.extend(parts.map(|part| (file.display().to_string(), part.to_owned())));
        }
    }
    shown
}

#[test]
fn every_command_line_names_real_commands_and_flags() {
    let (mut help, mut faults) = (Help::default(), Vec::new());
    for (place, text) in shown() {
        for (program, words) in invocations(&text) {
            let unknown = help.unknown(program, &words);
            faults.extend(unknown.map(|word| format!("{place}: `{program}` has no `{word}`")));
        }
    }
    assert_none(&faults);

    for (line, wrong) in [
        ("$ windlass aply -f x", "aply"),
        ("a | windlass -V state push x --froce", "--froce"),
        ("echo $(windlass --token-file f token make)", "make"),
    ] {
        let (program, words) = &invocations(line)[0];
        assert_eq!(help.unknown(program, words), Some(wrong), "the check itself");
    }
}

#[test]
fn each_services_page_names_all_its_flags() {
    let mut faults = Vec::new();
    for service in ["scheduler", "runner"] {
        let help = Help::default().of(&[format!("windlass-{service}")]);
        let page = Page::read(format!("docs/{service}.md"));
        let is_named = |flag| page.spans.iter().any(|span| span.split(' ').next() == Some(flag));
        for (flag, _) in flags(&help).filter(|(flag, _)| flag.starts_with("--")) {
            if !is_named(flag) && !["--help", "--version"].contains(&flag) {
                faults.push(format!("{} lacks {flag}", page.name));
            }
        }
    }
    assert_none(&faults);
}
