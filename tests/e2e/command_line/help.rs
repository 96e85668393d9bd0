//! Help and completion.

use windlass_tests::Sandbox;

#[test]
fn the_first_help_has_groups_and_a_commands_help_only_what_is_its_own() {
    let cli = Sandbox::new().cli();
    let first = cli.run("--help").succeeds().says("Inspect:").says("--context").says("--ca-cert");
    let commands = first.stdout.split("Options:").next().unwrap().lines();
    let commands: Vec<_> =
        commands.filter_map(|it| it.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.contains(&"retry"), "{first}");
    for command in commands {
        let help = cli.run(&format!("{command} --help")).succeeds().never_says("--ca-cert");
        help.says("Examples:").says(&format!("\n  windlass {command}"));
    }
    cli.run("help token create").succeeds().says("Examples:").never_says("--server");
    cli.run("context add -h").succeeds().says("--ca-cert");
    cli.run("retyr").is_refused().says("retry");
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let cli = Sandbox::new().cli();
    let completed = |line: &str| {
        let script = format!(
            r#"source <(windlass completion bash)
            COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _windlass windlass "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
            echo "${{COMPREPLY[*]}}""#
        );
        cli.shell(&script).succeeds().stdout.trim().to_owned()
    };
    assert_eq!(completed("windlass ret"), "retry");
    assert_eq!(completed("windlass token wh"), "whoami");
    assert_eq!(completed("windlass retry shop --ab"), "--abandon");
    assert_eq!(completed("windlass logs --con"), "--context");
    assert_eq!(completed("windlass get -o ''"), "json yaml name");
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        cli.run(&format!("completion {shell}")).succeeds().says("abandon");
    }
    cli.run("completion csh").is_refused().says("bash");
}
