//! Git sources, with the real git.

mod hosts;
mod registry;

use std::{
    io::Write,
    path::PathBuf,
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use windlass_tests::{
    Cluster, HttpServer, Process, Request, Response, Sandbox, files_under, resource, tool,
};

/// The repository `origin` in a sandbox.
#[derive(Clone)]
pub struct Origin {
    git: PathBuf,
    sandbox: Sandbox,
    packs_sent: Arc<AtomicUsize>,
}

impl Origin {
    pub fn create(sandbox: &Sandbox) -> Option<Self> {
        let origin = Self {
            git: tool("git", "git sources")?,
            sandbox: sandbox.clone(),
            packs_sent: Arc::default(),
        };
        sandbox.write("home/.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
        sandbox.write("origin/README", "");
        origin.git("init --initial-branch main");
        Some(origin)
    }

    pub fn git(&self, line: &str) -> String {
        let mut command = self.sandbox.command(&self.git);
        command.args(["-C", "origin"]).args(line.split(' '));
        Process::spawn(&self.sandbox, &mut command).finish().succeeds().stdout.trim().to_owned()
    }

    /// Commits one file, and gives the commit.
    pub fn commit(&self, file: &str, content: &str) -> String {
        self.sandbox.write(&format!("origin/{file}"), content);
        self.git("add .");
        self.git("commit -m change");
        self.git("rev-parse HEAD")
    }

    pub fn path(&self) -> String {
        self.sandbox.path("origin").display().to_string()
    }

    /// Passes a request on to `git http-backend`.
    fn answer(&self, request: &Request) -> Response {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let mut backend = (self.sandbox.command(&self.git).arg("http-backend"))
            .env("GIT_PROJECT_ROOT", self.sandbox.root())
            .envs([
                ("GIT_HTTP_EXPORT_ALL", "1"),
                ("GIT_PROTOCOL", request.header("git-protocol")),
                ("REQUEST_METHOD", &request.method),
                ("CONTENT_TYPE", request.header("content-type")),
                ("PATH_INFO", path),
                ("QUERY_STRING", query),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        backend.stdin.take().unwrap().write_all(&request.body).unwrap();
        let output = backend.wait_with_output().unwrap().stdout;
        self.packs_sent.fetch_add(output.windows(9).any(|it| it == b"packfile\n").into(), Relaxed);
        let end = output.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
        Response::status(200)
            .header(str::from_utf8(&output[..end]).unwrap())
            .body(&output[end + 4..])
    }
}

/// A resource that records the file `app/version`. `git` is the rest of `source.git`.
fn manifest(git: &str) -> String {
    let spec = "
  source: {git: {path: app, GIT}}
  plans:
    deploy:
      setup: [{name: init, kind: Exec, spec: {command: record setup}}]
      tasks: [{name: show, kind: Exec, spec: {script: record $(cat version)}}]";
    resource("app", &spec.replace("GIT", git))
}

#[test]
fn a_mark_keeps_the_pinned_commit_and_a_setup_mark_takes_the_newest() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else {
        return;
    };
    let first = origin.commit("app/version", "one");
    cluster.apply_and_wait(&manifest(&format!("url: '{}', ref: main", origin.path()))).succeeds();
    assert_eq!(cluster.trace.take(), ["setup", "one"]);

    let second = origin.commit("app/version", "two");
    cluster.run("annotate app windlass/retry=1 --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["one"]);
    cluster.run("annotate app windlass/retry=2/setup --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["setup", "two"]);
    let commits: Vec<_> = cluster.runs("app").iter().map(|run| run["commit"].clone()).collect();
    assert_eq!(commits, [&*first, &*first, &*second]);
}

#[test]
fn only_new_content_under_the_path_is_a_change_at_an_apply_or_an_interval() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else {
        return;
    };
    let manifest = manifest(&format!("url: '{}'", origin.path()));
    for (file, content) in [("app/version", "one"), ("README", "elsewhere"), ("app/version", "two")]
    {
        origin.commit(file, content);
        cluster.apply_and_wait(&manifest).succeeds();
    }
    assert_eq!(cluster.trace.take(), ["setup", "one", "setup", "two"]);

    cluster.apply_and_wait(&(manifest + "  interval: 1s\n")).succeeds();
    origin.commit("app/version", "three");
    cluster.trace.wait_for("three");
}

#[test]
fn one_fetch_takes_a_commit_to_all_that_follow_its_ref_and_to_a_dependency_first() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else {
        return;
    };
    let host = origin.clone();
    let server = HttpServer::start(move |request| host.answer(request));
    let follower = |name: &str, fields: &str| {
        let source = format!("{{git: {{url: '{}/origin', path: {name}}}}}", server.url());
        let task = "{name: show, kind: Exec, spec: {script: record $(cat version)}}";
        resource(name, &format!("{{source: {source}, tasks: [{task}], {fields}}}"))
    };
    let push = |version: &str| {
        cluster.sandbox.write("origin/db/version", format!("db{version}"));
        origin.commit("app/version", &format!("app{version}"));
    };
    push("1");
    let both = follower("db", "") + &follower("app", "interval: 1s, dependsOn: [db]");
    cluster.apply_and_wait(&both).succeeds();
    push("2");
    cluster.trace.wait_for("app2");
    assert_eq!(cluster.trace.lines(), ["db1", "app1", "db2", "app2"]);
    assert_eq!(origin.packs_sent.load(Relaxed), 2);
}

#[test]
fn a_tag_or_a_commit_stays_put_and_an_unknown_ref_is_named() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else {
        return;
    };
    let first = origin.commit("app/version", "one");
    origin.commit("app/version", "two");
    origin.git("tag -a v2 -m release");
    origin.commit("app/version", "three");
    let apply = |name: &str| {
        cluster.apply_and_wait(&manifest(&format!("url: '{}', ref: '{name}'", origin.path())))
    };
    apply("v9").fails().says("v9");
    apply(&first).succeeds();
    apply("v2").succeeds();
    assert_eq!(cluster.trace.lines(), ["setup", "one", "setup", "two"]);
}

#[test]
fn credentials_come_from_a_secret_and_are_kept_nowhere() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else {
        return;
    };
    origin.commit("app/version", "one");
    let server = HttpServer::start(move |request| match request.header("authorization") {
        // deploy:open-sesame
        "Basic ZGVwbG95Om9wZW4tc2VzYW1l" => origin.answer(request),
        _ => Response::status(401).header("WWW-Authenticate: Basic realm=\"git\""),
    });
    let apply = |password: &str| {
        let secret = format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{username: deploy, password: {password}}}}}\n"
        );
        cluster.apply_and_wait(
            &(secret + &manifest(&format!("url: '{}/origin', secret: login", server.url()))),
        )
    };
    apply("closed-sesame").fails();
    assert_eq!(cluster.describe("app").ready(), ("False", "SourceFailed"));
    apply("open-sesame").succeeds();
    assert_eq!(cluster.trace.lines(), ["setup", "one"]);
    for file in files_under(cluster.sandbox.root()) {
        let content = std::fs::read(&file).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains("-sesame"), "{}", file.display());
    }
}

#[test]
fn a_range_of_versions_follows_its_highest_tag_and_submodules_may_be_left_out() {
    let cluster = Cluster::start();
    let Some(origin) = Origin::create(&cluster.sandbox) else { return };
    let release = |tag: &str| {
        let commit = origin.commit("app/version", tag);
        origin.git(&format!("tag -a -m release {tag}"));
        commit
    };
    let first = release("v1.9.0");
    cluster
        .sandbox
        .write("origin/.gitmodules", "[submodule \"gone\"]\npath = app/gone\nurl = ../gone\n");
    cluster.sandbox.write("origin/app/gone/.git", "");
    origin.git(&format!("update-index --add --cacheinfo 160000,{first},app/gone"));
    std::fs::remove_file(cluster.sandbox.path("origin/app/gone/.git")).unwrap();
    ["1.10.0", "v1.11.0-rc.1", "v2.0.0", "latest"].into_iter().for_each(|tag| drop(release(tag)));
    let following = |more: &str| manifest(&format!("url: '{}', {more}", origin.path()));

    cluster.apply_and_wait(&following("semver: 1.x")).fails().says("gone");
    cluster.apply_and_wait(&following("semver: 1.x, submodules: false")).succeeds();
    release("v1.10.1");
    cluster.run("sync app --wait").succeeds();
    assert_eq!(cluster.trace.take(), ["setup", "1.10.0", "setup", "v1.10.1"]);
    cluster.apply_and_wait(&following("semver: '>= 3'")).fails().says(">= 3");
}
