//! Random templates and damaged manifests, given to a scheduler whose memory is capped. It must
//! answer each, and stay up. `tests/fuzz` runs more of them.

use std::{env, fs, time::Duration};

use fastrand::Rng;
use serde_json::json;
use tonic::Code;
use windlass_proto::v1::{ApplyRequest, ManifestFile};
use windlass_tests::{
    Api, Process, Sandbox, Scheduler, binary, block_on, files_under, repository, resource,
};

const MEMORY_KIB: u32 = 1_500_000;
const FILTERS: &str = "abs attr batch bool capitalize chain default dictsort escape first float format \
    groupby indent int items join last length lines list lower map max min pprint reject rejectattr \
    replace reverse round safe select selectattr slice sort split string sum title tojson trim unique \
    upper urlencode zip";
const ATOMS: &str = "0 1 -1 7 99999 3000000000 9223372036854775807 1.5e308 'a' '%99999999s' '' true none \
    [] {} n n.a n.b params params.list resource.name";
const OPERATORS: &str = "+ - * / // % ** ~ == != < in and or";
const PIECES: [&str; 22] = [
    "&a ",
    "*a",
    "<<: *a",
    "[",
    "]",
    "{",
    "}",
    ": ",
    "- ",
    "? ",
    "|\n",
    ">-\n",
    "!!str ",
    "'",
    "\"",
    "\n---\n",
    "{{",
    "{%",
    "\t",
    "\u{feff}",
    "99999999999999999999",
    "\n  ",
];

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

fn expression(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 {
        return pick(rng, ATOMS).into();
    }
    let [a, b] = [depth - 1, rng.u32(..depth)].map(|depth| expression(rng, depth));
    match rng.u8(..9) {
        0 | 1 => format!("({a} {} {b})", pick(rng, OPERATORS)),
        2 | 3 => format!("({a} | {})", pick(rng, FILTERS)),
        4 | 5 => format!("({a} | {}({b}))", pick(rng, FILTERS)),
        6 => format!("[{a}, {b}]"),
        7 => format!("{}({a})", pick(rng, "range dict namespace")),
        _ => format!("{a}[{b}:]"),
    }
}

fn template(rng: &mut Rng) -> String {
    let [a, b, shown] = [1, 1, rng.u32(1..4)].map(|depth| expression(rng, depth));
    let (a, b) =
        (if rng.bool() { "[n.a, n.a]".into() } else { a }, if rng.bool() { "n".into() } else { b });
    format!(
        "{{% set n = namespace(a=[1], b='ab') %}}{{% for i in range({}) %}}{{% set n.a = {a} %}}\
         {{% set n.b = {b} %}}{{% endfor %}}{{{{ {shown} }}}}",
        pick(rng, "0 1 50 5000")
    )
}

fn damaged(rng: &mut Rng, manifest: &[u8]) -> Vec<u8> {
    let mut bytes = manifest.to_vec();
    for _ in 0..rng.u32(1..6) {
        let start = rng.usize(..=bytes.len());
        let end = bytes.len().min(start + rng.usize(..40));
        let new = match rng.u8(..4) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => bytes[start..end].repeat(rng.usize(2..2000)),
            _ => PIECES[rng.usize(..PIECES.len())].repeat([1, 1, 5000][rng.usize(..3)]).into(),
        };
        bytes.splice(start..if rng.bool() { start } else { end }, new);
    }
    bytes
}

#[test]
fn no_template_and_no_manifest_stops_the_scheduler() {
    let number = |name, default| env::var(name).map_or(default, |it: String| it.parse().unwrap());
    let (rounds, seed) = (number("FUZZ_ROUNDS", 40), number("FUZZ_SEED", 1));
    let sandbox = Sandbox::new();
    let mut first = Scheduler::start(&sandbox, &[]);
    first.terminate();
    let mut capped = sandbox.command("sh");
    capped
        .args(["-c", &format!(r#"ulimit -d {MEMORY_KIB}; exec "$@""#), "sh"])
        .arg(binary("windlass-scheduler"));
    let mut scheduler = Process::spawn(
        &sandbox,
        capped.args(["--data-dir", "scheduler", "--listen", "127.0.0.1:0"]),
    );
    let api =
        Api::new(&format!("http://{}", scheduler.wait_for("listening on ")), &first.admin_token());
    let mut examples = files_under(&repository().join("examples"));
    examples.retain(|it| it.extension().is_some_and(|it| it == "yaml"));
    examples.sort();

    let mut accepted = 0;
    let mut apply = |content: Vec<u8>, validate_only: bool| {
        let shown = String::from_utf8_lossy(&content).into_owned();
        let files = vec![ManifestFile { name: "fuzz.yaml".into(), content: content.into() }];
        let (mut client, request) =
            (api.resources(), ApplyRequest { files, validate_only, ..ApplyRequest::default() });
        let answer = block_on(async {
            tokio::time::timeout(Duration::from_secs(60), client.apply(request)).await
        });
        match answer.map(|it| it.map_err(|status| status.code())) {
            Ok(Ok(_)) => accepted += 1,
            Ok(Err(Code::InvalidArgument | Code::FailedPrecondition)) => {}
            other => panic!("seed {seed}: {other:?} for:\n{shown}"),
        }
    };
    let mut rng = Rng::with_seed(seed);
    for round in 0..rounds {
        // An approval's message is rendered before the apply is answered, and needs no runner.
        let task =
            json!({"name": "t", "kind": "Approval", "spec": {"message": template(&mut rng)}});
        let spec = json!({"params": {"list": [1, "a", {"b": 2}]}, "tasks": [task]});
        apply(resource(&format!("r{round}"), &spec.to_string()).into(), false);
        for _ in 0..5 {
            let example = fs::read(&examples[rng.usize(..examples.len())]).unwrap();
            apply(damaged(&mut rng, &example), true);
        }
    }
    println!("{rounds} templates and {} manifests; {accepted} were accepted", rounds * 5);
    assert!(accepted >= rounds / 2 && scheduler.is_running());
}
