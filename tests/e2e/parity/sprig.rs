//! Beside `helm template`, which has the real Sprig: the same calls print the same text.

use serde_json::{Value, json};
use windlass_tests::{Cluster, Kubernetes, Process, resource, tool};

const CALLS: &str = r#"
derivePassword 1 "long" "password" "user" "example.com"
decryptAES "secretkey" "30tEfhuJSVRhpG97XCuWgz2okj7L8vQ1s6V9zVUPeDQ="
mustSlice (list 1 2 3) 1 2
mustFirst (list 4 5)
mustToJson (dict "a" 1)
toDate "2006-01-02" "2024-02-29" | date "Monday, 2 Jan 06 at 3:04PM"
toDate "2006-01-02T15:04:05Z07:00" "2024-02-29T10:20:30+02:00" | unixEpoch
dateInZone "2006-01-02 15:04:05 -0700" 1700000000 "UTC"
htmlDate 86400
toDate "2006-01-02" "2024-02-29" | dateModify "-1.5h" | date "2006-01-02T15:04:05Z07:00"
duration "3725"
durationRound "2h10m5s"
b32enc "abc"
b32dec "MFRGG==="
adler32sum "Wikipedia"
list (base "a/b.c/") (dir "a/b/c") (clean "a//b/../c/.") (ext "a/b.tar.gz") (isAbs "/a") (base "") (dir "a")
urlParse "https://me:pw@example.com:8080/a%20b?q=1#top" | toJson
urlJoin (dict "scheme" "https" "host" "example.com:8080" "path" "/a" "query" "q=1" "fragment" "top")
list (addf 1.5 2 "3") (add1f 0.5) (subf 7.5 2) (mulf 1.5 2) (divf 10 4) (maxf 1 2.5) (minf 1.5 3) (addf 0.1 0.2)
list (initials "First Try") (swapcase "This Is A.Test") (abbrevboth 5 10 "1234 5678 9123") (hello)
wrap 8 "one two three four"
wrapWith 5 "|" "a longerword b"
regexQuoteMeta "1.2.3+a[b]"
typeIsLike "string" "a"
list (semver "v1.2.3-rc.1+b5").Major (semver "1.2").Patch (semver "1.2.3-rc.1").Prerelease
"#;

const RANGES: [&str; 14] = [
    "1.2.3",
    "1.x",
    "*",
    "^1.2",
    "^0.2.3",
    "~1.2",
    "~1",
    ">= 1.2, < 2",
    ">1.2",
    "<=1.2",
    "!=1.2.3",
    "1.2 - 1.4.5",
    "<1 || >=2",
    ">=1.2.3-0",
];
const VERSIONS: &str =
    r#""0.2.9" "0.3.0" "1.2.0" "v1.2.3" "1.2.4-rc.1" "1.2.9" "1.4.5" "1.10.0" "2.0.0""#;

#[test]
fn each_call_prints_what_it_prints_in_helm() {
    let Some((kube, helm)) = Kubernetes::start("sprig").zip(tool("helm", "Helm")) else { return };
    let cluster = Cluster::with(&[], [kube.runner("a")]);
    let comparisons = RANGES.map(|range| {
        format!(
            "list {}",
            VERSIONS
                .split(' ')
                .map(|it| format!("(semverCompare \"{range}\" {it}) "))
                .collect::<String>()
        )
    });
    let calls: Vec<_> =
        CALLS.trim().lines().chain(comparisons.iter().map(String::as_str)).collect();
    let fields: Vec<_> = calls
        .iter()
        .enumerate()
        .map(|(index, call)| format!("\"c{index}\": {{{{ {call} | toString | toJson }}}}"))
        .collect();
    let template = format!(
        r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "calls"}}, "data": {{ {} }} }}"#,
        fields.join(",\n ")
    );
    cluster.sandbox.write("chart/Chart.yaml", "{apiVersion: v2, name: calls, version: 1.0.0}");
    cluster.sandbox.write("chart/templates/calls.yaml", &template);
    let mut command = cluster.sandbox.command(helm);
    let printed =
        Process::spawn(&cluster.sandbox, command.env("TZ", "UTC").args(["template", "chart"]))
            .finish()
            .succeeds()
            .stdout;
    let theirs: Value = serde_json::from_str(&printed[printed.find('{').unwrap()..]).unwrap();

    let task = json!({"name": "t", "kind": "Apply", "spec": {"engine": "go", "resources": ["calls.yaml"]}});
    cluster
        .apply_and_wait(&resource(
            "app",
            &json!({"source": {"files": {"calls.yaml": template}}, "tasks": [task]}).to_string(),
        ))
        .succeeds();
    let ours = kube.get("configmap/calls").unwrap();
    let pairs = calls
        .iter()
        .enumerate()
        .map(|(index, call)| (call, [&ours, &theirs].map(|it| &it["data"][format!("c{index}")])));
    let differing: Vec<_> =
        pairs.filter(|(_, [ours, theirs])| ours != theirs || ours.is_null()).collect();
    assert!(differing.is_empty(), "{differing:#?}");
}
