//! A strict stand-in for HCP Terraform, with remote execution. It runs the real `tofu` on what is
//! uploaded, and refuses a wrong token, an unknown call and an action that a run's status forbids.

use std::{
    fs,
    path::PathBuf,
    process::Output,
    sync::{Arc, Mutex, MutexGuard},
};

use serde_json::{Value, json};
use windlass_tests::{HttpServer, Request, Response, Sandbox};

const TOKEN: &str = "service-token";
const WORKSPACES: [&str; 2] = ["shop-test", "shop-prod"];

pub struct Service {
    server: HttpServer,
    inner: Arc<Mutex<Inner>>,
}

pub struct Inner {
    sandbox: Sandbox,
    url: String,
    /// Logs are JSON events, and the client renders the plan.
    pub structured: bool,
    /// Runs that can be applied wait in the queue.
    pub paused: bool,
    /// Is written into the module of each run that can be applied, as a change since the last plan.
    pub surprise: String,
    /// For each upload, whether it is speculative.
    uploads: Vec<bool>,
    runs: Vec<Run>,
}

#[derive(Default)]
struct Run {
    workspace: String,
    dir: PathBuf,
    status: &'static str,
    has_changes: bool,
    plan_log: Vec<u8>,
    apply_log: Vec<u8>,
}

impl Service {
    /// Starts it, and tells the programs in `sandbox` of it.
    pub fn start(sandbox: &Sandbox) -> Self {
        let inner = Arc::new(Mutex::new(Inner {
            sandbox: sandbox.clone(),
            url: String::new(),
            structured: false,
            paused: false,
            surprise: String::new(),
            uploads: Vec::new(),
            runs: Vec::new(),
        }));
        let shared = inner.clone();
        let server = HttpServer::start(move |request| {
            let response = shared.lock().unwrap().answer(request);
            response.header("TFP-API-Version: 2.6").header("X-TFE-Version: v202406-1")
        });
        let (host, url) = (server.address(), server.url());
        let services =
            ["tfe.v2", "tfe.v2.1", "state.v2"].map(|it| format!("{it:?} = \"{url}/api/v2/\""));
        let settings = format!(
            "{}host {host:?} {{\n services = {{ {} }}\n}}\ncredentials {host:?} {{ token = {TOKEN:?} }}\n",
            sandbox.read("home/.terraformrc"),
            services.join(", ")
        );
        sandbox.write("home/.terraformrc", settings);
        inner.lock().unwrap().url = url;
        Self { server, inner }
    }

    /// A `terraform` block with `block`, which is `cloud` or `backend "remote"`.
    pub fn block(&self, block: &str, workspaces: &str) -> String {
        format!(
            "\nterraform {{\n {block} {{\n hostname = {:?}\n organization = \"acme\"\n \
             workspaces {{ {workspaces} }}\n }}\n}}\n",
            self.server.address()
        )
    }

    pub fn settings(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap()
    }

    /// The workspace of each run that has this status.
    pub fn runs(&self, status: &str) -> Vec<String> {
        let inner = self.settings();
        inner.runs.iter().filter(|it| it.status == status).map(|it| it.workspace.clone()).collect()
    }
}

fn object(kind: &str, id: &str, attributes: Value) -> Value {
    let mut object = json!({"type": kind, "id": id});
    object["attributes"] = attributes;
    object
}

fn found(data: Value) -> Response {
    let mut body = json!({"meta": {"pagination": {"current-page": 1, "total-pages": 1}}});
    body["data"] = data;
    Response::status(200).body(body.to_string())
}

impl Inner {
    fn answer(&mut self, request: &Request) -> Response {
        let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
        let signed_in = request.header("authorization") == format!("Bearer {TOKEN}");
        if path.starts_with("/api/") && !signed_in {
            return Response::status(401);
        }
        let parts: Vec<_> = path.trim_start_matches("/api/v2").split('/').skip(1).collect();
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let index = |id: &str| id.rsplit('-').next().unwrap().parse::<usize>().unwrap();
        match (request.method.as_str(), &parts[..]) {
            ("GET", ["ping"]) => Response::status(204),
            ("GET", ["organizations", "acme", "entitlement-set"]) => {
                found(object("entitlement-sets", "org-1", json!({"operations": true})))
            }
            ("GET", ["organizations", "acme", "workspaces"]) => {
                found(WORKSPACES.map(|name| self.workspace(name)).into())
            }
            ("GET", ["organizations", "acme", "workspaces", name] | ["workspaces", name])
                if WORKSPACES.contains(name) =>
            {
                found(self.workspace(name))
            }
            ("GET", ["workspaces", name, "current-state-version"]) if self.state(name).exists() => {
                let url = format!("{}/api/v2/states/{name}", self.url);
                found(object("state-versions", "sv-1", json!({"hosted-state-download-url": url})))
            }
            ("GET", ["states", name]) => {
                Response::status(200).body(fs::read(self.state(name)).unwrap())
            }
            ("POST", ["workspaces", _, "configuration-versions"]) => {
                self.uploads.push(body["data"]["attributes"]["speculative"] == true);
                self.upload(self.uploads.len() - 1)
            }
            ("GET", ["configuration-versions", id]) => self.upload(index(id)),
            ("PUT", ["uploads", id]) => {
                self.sandbox.write(&format!("service/{id}/upload.tgz"), &request.body);
                Response::status(200)
            }
            ("POST", ["runs"]) => {
                let related =
                    |name: &str| body["data"]["relationships"][name]["data"]["id"].as_str();
                let upload = index(related("configuration-version").unwrap());
                self.plan(related("workspace").unwrap(), upload, &body["data"]["attributes"]);
                self.run(self.runs.len() - 1)
            }
            ("GET", ["runs", id]) => self.run(index(id)),
            ("GET", ["runs", _, "run-events"] | ["workspaces", _, "runs"])
            | ("GET", ["organizations", "acme", "runs", "queue"]) => found(json!([])),
            ("GET", ["organizations", "acme", "capacity"]) => {
                found(object("organization-capacity", "acme", json!({})))
            }
            ("POST", ["runs", id, "actions", action]) => self.act(index(id), action),
            ("GET", [kind @ ("plans" | "applies"), id]) => found(self.stage(kind, index(id))),
            ("GET", ["plans", id, "json-output-redacted"]) => self.redacted_plan(index(id)),
            ("GET", ["logs", kind, id]) => {
                let run = &self.runs[index(id)];
                let log = if *kind == "plans" { &run.plan_log } else { &run.apply_log };
                let number = |name: &str| {
                    let value = query.split('&').find_map(|it| it.strip_prefix(name));
                    value.unwrap().parse::<usize>().unwrap()
                };
                let framed = [2].iter().chain(log).chain(&[3]).copied();
                let part: Vec<_> = framed.skip(number("offset=")).take(number("limit=")).collect();
                Response::status(200).body(part)
            }
            _ => Response::status(404),
        }
    }

    fn workspace(&self, name: &str) -> Value {
        let attributes = json!({
            "name": name,
            "execution-mode": "remote",
            "terraform-version": "latest",
            "tag-names": ["shop"],
            "structured-run-output-enabled": self.structured,
            "permissions": {"can-queue-run": true, "can-queue-apply": true},
        });
        object("workspaces", name, attributes)
    }

    fn state(&self, workspace: &str) -> PathBuf {
        self.sandbox.path(&format!("service/{workspace}.tfstate"))
    }

    fn upload(&self, index: usize) -> Response {
        let is_there = self.sandbox.path(&format!("service/{index}/upload.tgz")).exists();
        let status = if is_there { "uploaded" } else { "pending" };
        let url = format!("{}/uploads/{index}", self.url);
        let attributes = json!({"status": status, "upload-url": url});
        found(object("configuration-versions", &format!("cv-{index}"), attributes))
    }

    fn tofu(&self, run: &Run, words: &[&str]) -> Output {
        self.sandbox.command("tofu").current_dir(&run.dir).args(words).output().unwrap()
    }

    /// Runs a command for its log, which has colours unless it is structured.
    fn logged(&self, run: &Run, words: &[&str]) -> (Option<i32>, Vec<u8>) {
        let mut words = words.to_vec();
        words.insert(1, if self.structured { "-json" } else { "-input=false" });
        let output = self.tofu(run, &words);
        // Clients skip the first three lines of an apply's log.
        let log =
            [&b"Terraform v1\non linux_amd64\nInitializing\n"[..], &output.stdout, &output.stderr];
        (output.status.code(), log.concat())
    }

    fn plan(&mut self, workspace: &str, upload: usize, options: &Value) {
        let dir = self.sandbox.path(&format!("service/{upload}"));
        let mut run = Run { workspace: workspace.into(), dir, status: "pending", ..Run::default() };
        if self.paused && !self.uploads[upload] {
            return self.runs.push(run);
        }
        let mut tar = self.sandbox.command("tar");
        assert!(tar.current_dir(&run.dir).args(["xzf", "upload.tgz"]).status().unwrap().success());
        let state = self.state(workspace);
        let mut text = format!("terraform {{\n backend \"local\" {{ path = {state:?} }}\n}}\n");
        if !self.uploads[upload] {
            text += &self.surprise;
        }
        fs::write(run.dir.join("zzz_override.tf"), text).unwrap();
        let variables = options["variables"].as_array().into_iter().flatten();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let lines =
            variables.map(|it| [text(&it["key"]), "=".into(), text(&it["value"]), "\n".into()]);
        fs::write(run.dir.join("run.tfvars"), String::from_iter(lines.flatten())).unwrap();
        self.tofu(&run, &["init"]);
        let mut words = vec!["plan", "-detailed-exitcode", "-out=plan", "-var-file=run.tfvars"];
        words.extend((options["is-destroy"] == true).then_some("-destroy"));
        words.extend((options["refresh"] == false).then_some("-refresh=false"));
        let (code, log) = self.logged(&run, &words);
        (run.has_changes, run.plan_log) = (code == Some(2), log);
        run.status = match code {
            Some(1) => "errored",
            _ if !run.has_changes || self.uploads[upload] => "planned_and_finished",
            _ if options["save-plan"] == true => "planned_and_saved",
            _ => "planned",
        };
        self.runs.push(run);
    }

    fn act(&mut self, index: usize, action: &str) -> Response {
        self.runs[index].status = match (action, self.runs[index].status) {
            ("apply", "planned" | "planned_and_saved") => {
                let (code, log) = self.logged(&self.runs[index], &["apply", "plan"]);
                self.runs[index].apply_log = log;
                if code == Some(0) { "applied" } else { "errored" }
            }
            ("discard", "planned" | "planned_and_saved") => "discarded",
            ("cancel", "pending") => "canceled",
            _ => return Response::status(409),
        };
        Response::status(202)
    }

    fn run(&self, index: usize) -> Response {
        let run = &self.runs[index];
        let waits = matches!(run.status, "planned" | "planned_and_saved");
        let attributes = json!({
            "status": run.status,
            "has-changes": run.has_changes,
            "permissions": {"can-apply": true},
            "actions": {
                "is-confirmable": waits,
                "is-discardable": waits,
                "is-cancelable": run.status == "pending",
            },
        });
        let mut data = object("runs", &format!("run-{index}"), attributes);
        let included = [
            ("plan", self.stage("plans", index)),
            ("apply", self.stage("applies", index)),
            ("workspace", self.workspace(&run.workspace)),
        ];
        for (name, it) in &included {
            data["relationships"][name] = json!({"data": {"type": it["type"], "id": it["id"]}});
        }
        let body = json!({"data": data, "included": included.map(|(_, it)| it)});
        Response::status(200).body(body.to_string())
    }

    fn stage(&self, kind: &str, index: usize) -> Value {
        let attributes = json!({
            "status": "finished",
            "has-changes": self.runs[index].has_changes,
            "log-read-url": format!("{}/logs/{kind}/{index}", self.url),
        });
        object(kind, &format!("{kind}-{index}"), attributes)
    }

    fn redacted_plan(&self, index: usize) -> Response {
        let printed = |words: &[&str]| -> Value {
            serde_json::from_slice(&self.tofu(&self.runs[index], words).stdout).unwrap()
        };
        let mut plan = printed(&["show", "-json", "plan"]);
        let schemas = printed(&["providers", "schema", "-json"]);
        plan["plan_format_version"] = plan["format_version"].clone();
        plan["provider_format_version"] = schemas["format_version"].clone();
        plan["provider_schemas"] = schemas["provider_schemas"].clone();
        Response::status(200).body(plan.to_string())
    }
}
