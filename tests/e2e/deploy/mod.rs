//! The quick checks of `deploy/`. The script `deploy/verify` has the slow ones.

mod manifests;

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use windlass_tests::{Output, Process, Sandbox, binary, files_under, repository, tool};

const PROGRAMS: [&str; 3] = ["scheduler", "runner", "operator"];

pub fn deployed(relative: &str) -> PathBuf {
    repository().join("deploy").join(relative)
}

fn run(sandbox: &Sandbox, program: PathBuf, arguments: &[&str]) -> Output {
    Process::spawn(sandbox, sandbox.command(program).args(arguments)).finish()
}

/// The words of a text that start with `prefix`, a word being a name of a variable or a metric.
fn names<'a>(text: &'a str, prefix: &str) -> Vec<&'a str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with(prefix)).collect()
}

/// The files give no flags, only variables, and a misspelt variable is ignored without a word.
#[test]
fn every_variable_is_one_that_its_program_reads() {
    let sandbox = Sandbox::new();
    let helps = PROGRAMS.map(|program| {
        run(&sandbox, binary(&format!("windlass-{program}")), &["--help"]).succeeds().stdout
    });
    let mut files = ["kubernetes", "systemd"].map(|it| files_under(&deployed(it))).concat();
    files.extend(["Containerfile", "compose/compose.yaml"].map(deployed));
    let mut seen = 0;
    for file in files {
        let name = file.file_name().unwrap().to_str().unwrap();
        let known = match PROGRAMS.iter().position(|program| name.contains(program)) {
            Some(program) => helps[program].clone(),
            None => helps.concat(),
        };
        for variable in names(&fs::read_to_string(&file).unwrap(), "WINDLASS_") {
            assert!(names(&known, "WINDLASS_").contains(&variable), "{name} sets {variable}");
            seen += 1;
        }
    }
    assert!(seen > 0);
}

#[test]
fn systemd_has_nothing_to_say_about_the_units() {
    let Some(analyze) = tool("systemd-analyze", "systemd") else { return };
    let sandbox = Sandbox::new();
    for program in ["windlass-scheduler", "windlass-runner"] {
        let unit = fs::read_to_string(deployed(&format!("systemd/{program}.service"))).unwrap();
        // It checks that the program exists.
        let built = binary(program);
        let unit = unit.replace(&format!("/usr/local/bin/{program}"), built.to_str().unwrap());
        let file = sandbox.write(&format!("{program}.service"), unit);
        // An unknown setting is only a warning.
        let arguments = ["verify", file.to_str().unwrap()];
        run(&sandbox, analyze.clone(), &arguments).succeeds().never_says(&format!("{program}."));
    }
}

#[test]
fn secrets_are_made_once_and_only_in_a_private_folder() {
    if tool("openssl", "deployment").is_none() {
        return;
    }
    let sandbox = Sandbox::new();
    let make = || run(&sandbox, deployed("make-secrets"), &["secrets"]);
    make().succeeds();
    let key = sandbox.read("secrets/secrets.key");
    make().succeeds();
    assert_eq!(sandbox.read("secrets/secrets.key"), key);

    fs::set_permissions(sandbox.path("secrets"), fs::Permissions::from_mode(0o755)).unwrap();
    make().fails().says("Other users can reach secrets");
}
