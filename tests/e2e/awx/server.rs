//! Starts the stand-in for AWX, whose configuration `stand_in/__main__.py` describes.

use serde_json::{Value, json};
use windlass_tests::{Process, Sandbox, repository, tool};

pub const TOKEN: &str = "t0ken-value";

pub struct Awx {
    pub url: String,
    sandbox: Sandbox,
    _process: Process,
}

impl Awx {
    /// `None` if there is no Python, and the test is to be skipped.
    pub fn start(sandbox: &Sandbox, config: &Value) -> Option<Self> {
        let mut command = sandbox.command(tool("python3", "AWX")?);
        command
            .arg("-B")
            .arg(repository().join("tests/e2e/awx/stand_in"))
            .arg(sandbox.write("awx.json", config.to_string()));
        let mut process = Process::spawn(sandbox, &mut command);
        let port = process.wait_for("port");
        let scheme = config.get("certificate").map_or("http", |_| "https");
        Some(Self {
            url: format!("{scheme}://127.0.0.1:{port}"),
            sandbox: sandbox.clone(),
            _process: process,
        })
    }

    /// The Secret `tower`, with this server's `host` and with `keys`.
    pub fn secret_with(&self, mut keys: Value) -> String {
        keys["host"] = self.url.as_str().into();
        let metadata = json!({"name": "tower"});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": keys});
        format!("---\n{secret}\n")
    }

    /// The Secret `tower`, with a token that ends in a line break, as one from a file does.
    pub fn secret(&self) -> String {
        self.secret_with(json!({"token": format!("{TOKEN}\n")}))
    }

    /// What a job runs with. Ids count from 100.
    pub fn job(&self, id: u32) -> Value {
        serde_json::from_str(&self.sandbox.read(&format!("awx/{id}.json"))).unwrap()
    }

    /// How many launches have been carried out.
    pub fn launches(&self) -> usize {
        let lines = self.sandbox.trace().lines();
        lines.iter().filter(|it| it.starts_with("launch ")).count()
    }
}
