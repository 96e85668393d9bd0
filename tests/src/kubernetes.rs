//! A real etcd and kube-apiserver, with no kubelet and no controllers: tests write each status.

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Output, Process, RunnerSetup, Sandbox, eventually,
    shared::{self, Request},
    tool,
    tools::skip_if_missing,
};

const SUITE: &str = "Kubernetes";

/// One test's namespace on the API server. The tests of a run share a server, so the names of
/// cluster-scoped objects must differ between tests.
pub struct Kubernetes {
    _own_server: Option<Server>,
    kubectl: PathBuf,
    sandbox: Sandbox,
    kubeconfig: PathBuf,
    address: Address,
}

pub(crate) struct Server {
    _processes: [Process; 2],
    pub address: Address,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Address {
    url: String,
    authority: PathBuf,
    self_signed: PathBuf,
}

impl Kubernetes {
    /// The bearer token in every kubeconfig.
    pub const TOKEN: &str = "token-of-the-test-cluster";

    /// The name under which the server shows a self-signed certificate.
    pub const SELF_SIGNED_NAME: &str = "cluster.localhost";

    /// Makes `namespace`, which no other test may use. `None` if the suite is skipped.
    #[track_caller]
    pub fn start(namespace: &str) -> Option<Self> {
        Self::on(shared::ask(&Request::Kubernetes), namespace)
    }

    /// The same, in a cluster that no other test has.
    #[track_caller]
    pub fn start_apart(namespace: &str) -> Option<Self> {
        Self::on(None, namespace)
    }

    #[track_caller]
    fn on(shared: Option<Option<Address>>, namespace: &str) -> Option<Self> {
        let kubectl = tool("kubectl", SUITE)?;
        let (_own_server, address) = match shared {
            Some(None) => return skip_if_missing(None, "kube-apiserver", SUITE),
            Some(Some(address)) => (None, address),
            None => {
                let server = Server::start()?;
                let address = server.address.clone();
                (Some(server), address)
            }
        };
        let sandbox = Sandbox::new();
        let kubeconfig = sandbox.write("kubeconfig", address.kubeconfig(namespace).to_string());
        let this = Self { _own_server, kubectl, sandbox, kubeconfig, address };
        this.kubectl(&["create", "namespace", namespace]).succeeds();
        Some(this)
    }

    /// The path of a kubeconfig whose context is in the test's namespace.
    pub fn kubeconfig_path(&self) -> &str {
        self.kubeconfig.to_str().expect("the path is text")
    }

    /// That kubeconfig, as one line of JSON.
    pub fn kubeconfig(&self) -> String {
        self.sandbox.read("kubeconfig")
    }

    /// The server's `HOST:PORT`.
    pub fn socket_address(&self) -> &str {
        self.address.url.trim_start_matches("https://")
    }

    /// The file of the certificate for [`Self::SELF_SIGNED_NAME`].
    pub fn self_signed_certificate(&self) -> &Path {
        &self.address.self_signed
    }

    /// A runner whose own kubeconfig is this one.
    pub fn runner(&self, name: &str) -> RunnerSetup {
        RunnerSetup::named(name).env("KUBECONFIG", self.kubeconfig_path())
    }

    /// Starts `kubectl` in the test's namespace.
    #[track_caller]
    pub fn spawn_kubectl(&self, arguments: &[&str]) -> Process {
        let mut command = self.sandbox.command(&self.kubectl);
        Process::spawn(&self.sandbox, command.env("KUBECONFIG", &self.kubeconfig).args(arguments))
    }

    /// Runs `kubectl` in the test's namespace.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> Output {
        self.spawn_kubectl(arguments).finish()
    }

    /// Applies YAML as someone else would, and waits until its CRDs are served.
    #[track_caller]
    pub fn apply(&self, manifest: &str) {
        // kubectl takes a file that starts with a brace for JSON.
        let text = format!("---\n{manifest}");
        let file = self.sandbox.write("applied.yaml", text);
        let file = file.to_string_lossy();
        let applied =
            self.kubectl(&["apply", "--server-side", "-o", "name", "-f", &file]).succeeds();
        for crd in applied.lines().iter().filter(|it| it.starts_with("customresourcedefinition")) {
            eventually("the CRD to be established", || {
                let conditions = self.get(crd)?["status"]["conditions"].take();
                let established =
                    |it: &Value| it["type"] == "Established" && it["status"] == "True";
                conditions.as_array()?.iter().any(established).then_some(())
            });
        }
    }

    /// The object `KIND/NAME`, if it exists.
    #[track_caller]
    pub fn get(&self, object: &str) -> Option<Value> {
        let found = self.kubectl(&["get", object, "--ignore-not-found", "-o", "json"]).succeeds();
        (!found.stdout.is_empty()).then(|| found.json())
    }

    /// Waits until the object `KIND/NAME` exists and `holds`.
    #[track_caller]
    pub fn until(&self, object: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(object, || self.get(object).filter(&holds))
    }

    /// Merges `patch` into an object.
    #[track_caller]
    pub fn patch(&self, object: &str, patch: &Value) {
        self.kubectl(&["patch", object, "--type=merge", "-p", &patch.to_string()]).succeeds();
    }

    /// Merges `status` into an object's status subresource, as its controller would.
    #[track_caller]
    pub fn set_status(&self, object: &str, status: &Value) {
        let patch = json!({"status": status}).to_string();
        self.kubectl(&["patch", object, "--subresource=status", "--type=merge", "-p", &patch])
            .succeeds();
    }
}

impl Server {
    #[track_caller]
    pub fn start() -> Option<Self> {
        let (etcd, apiserver) = (tool("etcd", SUITE)?, tool("kube-apiserver", SUITE)?);
        let (kubectl, openssl) = (tool("kubectl", SUITE)?, tool("openssl", SUITE)?);
        let sandbox = Sandbox::new();
        let spawn = |mut command: Command, line: String| {
            Process::spawn(&sandbox, command.args(line.split_whitespace()))
        };
        let key = "ecparam -name prime256v1 -genkey -noout -out accounts.key";
        let name = Kubernetes::SELF_SIGNED_NAME;
        let certificate = format!(
            "req -x509 -key accounts.key -out self-signed.crt -subj /CN={name} -addext subjectAltName=DNS:{name}"
        );
        for line in [key.into(), certificate] {
            spawn(sandbox.command(&openssl), line).finish().succeeds();
        }
        sandbox.write("tokens.csv", format!("{},tester,1,system:masters\n", Kubernetes::TOKEN));

        // Neither can be told to choose a port and name it.
        let [store, peers, port] = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").expect("loopback has a free port"))
            .map(|listener| listener.local_addr().expect("it is bound").port());
        let (store, peers) =
            (format!("http://127.0.0.1:{store}"), format!("http://127.0.0.1:{peers}"));
        let etcd = spawn(
            sandbox.command(etcd),
            format!(
                "--data-dir etcd --unsafe-no-fsync --log-level error --listen-client-urls {store}
                 --advertise-client-urls {store} --listen-peer-urls {peers}
                 --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
            ),
        );
        let mut apiserver = spawn(
            sandbox.command(apiserver),
            format!(
                "--etcd-servers {store} --cert-dir certs --bind-address 127.0.0.1 --secure-port {port}
                 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
                 --authorization-mode RBAC --token-auth-file tokens.csv --service-account-issuer https://127.0.0.1
                 --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
                 --service-cluster-ip-range 10.0.0.0/16 --tls-sni-cert-key self-signed.crt,accounts.key
                 --disable-admission-plugins ServiceAccount,StorageObjectInUseProtection"
            ),
        );
        let url = format!("https://127.0.0.1:{port}");
        let ready = format!(
            "--server {url} --certificate-authority certs/apiserver.crt --token {} get --raw /readyz",
            Kubernetes::TOKEN
        );
        eventually("kube-apiserver to be ready", || {
            assert!(apiserver.is_running(), "kube-apiserver has ended");
            (spawn(sandbox.command(&kubectl), ready.clone()).finish().code == Some(0)).then_some(())
        });
        let [authority, self_signed] =
            ["certs/apiserver.crt", "self-signed.crt"].map(|it| sandbox.path(it));
        let address = Address { url, authority, self_signed };
        Some(Self { _processes: [apiserver, etcd], address })
    }
}

impl Address {
    fn kubeconfig(&self, namespace: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": self.authority}}],
            "users": [{"name": "test", "user": {"token": Kubernetes::TOKEN}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        })
    }
}
