//! A real git host on loopback, with https, ssh and Git LFS.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{MetadataExt, chown},
        process::CommandExt,
    },
    path::Path,
};

use crate::{Process, Sandbox, eventually, files_under, tool, until};

const SUITE: &str = "git sources";
/// The id of `nobody`, which Gitea runs as if the tests run as root.
const UNPRIVILEGED: u32 = 65534;

/// Gitea, whose one user is `deploy`. A push creates a private repository.
///
/// The sandbox's folder `gitea` has its certificate `cert.pem`, its host key `host.pub`, the user's
/// key `user`, and a key `other` that it does not know.
pub struct Gitea {
    https: u16,
    ssh: u16,
    sandbox: Sandbox,
    _process: Process,
}

impl Gitea {
    /// The user's password.
    pub const PASSWORD: &str = "open-sesame";

    /// Starts it, unless a program is missing.
    pub fn start(sandbox: &Sandbox) -> Option<Self> {
        let [gitea, openssl, keygen] = ["gitea", "openssl", "ssh-keygen"].map(|it| tool(it, SUITE));
        let (gitea, openssl, keygen) = (gitea?, openssl?, keygen?);
        let home = sandbox.path("gitea");
        sandbox.write("gitea/app.ini", "");
        let command = |program: &Path, line: &str| {
            let mut command = sandbox.command(program);
            command
                .args(line.split(' '))
                .current_dir(&home)
                .env("HOME", &home)
                .env("TMPDIR", &home);
            command
        };
        let run = |mut command| Process::spawn(sandbox, &mut command).finish().succeeds();
        run(command(
            &openssl,
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out \
             cert.pem -subj /CN=gitea -addext subjectAltName=IP:127.0.0.1",
        ));
        for name in ["host", "user", "other"] {
            run(command(&keygen, &format!("-q -t ed25519 -N  -f {name}")));
        }

        let own = fs::metadata(&home).expect("the folder was made");
        let (user, group) = match own.uid() {
            0 => (UNPRIVILEGED, UNPRIVILEGED),
            user => (user, own.gid()),
        };
        for path in files_under(&home).iter().chain([&home]) {
            chown(path, Some(user), Some(group)).expect("the files are ours");
        }
        let gitea = |line: &str| {
            let mut command =
                command(&gitea, &format!("--config {}/app.ini {line}", home.display()));
            command.env("USER", "git").uid(user).gid(group);
            command
        };
        sandbox.write("gitea/app.ini", settings(&home, 0, 0));
        run(gitea("migrate"));
        run(gitea(&format!(
            "admin user create --username deploy --password {} --email deploy@example.com \
             --must-change-password=false",
            Self::PASSWORD
        )));

        // Gitea cannot choose its ports, and another test may take one that is chosen for it.
        let started = eventually("Gitea to listen", || {
            let listeners =
                [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
            let [https, ssh] = listeners.map(|it| it.local_addr().expect("it is bound").port());
            sandbox.write("gitea/app.ini", settings(&home, https, ssh));
            let mut process = Process::spawn(sandbox, &mut gitea("web"));
            let listens = |port| TcpStream::connect(("127.0.0.1", port)).is_ok();
            until("Gitea to start or end", || {
                !process.is_running() || listens(https) && listens(ssh)
            });
            let said = process.stdout() + &process.stderr();
            assert!(process.is_running() || said.contains("in use"), "{said}");
            let sandbox = sandbox.clone();
            process.is_running().then(|| Self { https, ssh, sandbox, _process: process })
        });

        let key = serde_json::json!({"title": "user", "key": sandbox.read("gitea/user.pub")});
        let key = key.to_string();
        // The header says `deploy:open-sesame`.
        let request = format!(
            "POST /api/v1/user/keys HTTP/1.0\r\nAuthorization: Basic ZGVwbG95Om9wZW4tc2VzYW1l\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{key}",
            key.len()
        );
        let mut post =
            command(&openssl, &format!("s_client -quiet -connect 127.0.0.1:{}", started.https));
        post.stdin(File::open(sandbox.write("gitea/request", request)).expect("it was written"));
        Process::spawn(sandbox, &mut post).finish().says("201 Created");
        Some(started)
    }

    /// The https URL of one of the user's repositories.
    pub fn https(&self, name: &str) -> String {
        format!("https://127.0.0.1:{}/deploy/{name}.git", self.https)
    }

    /// Its ssh URL.
    pub fn ssh(&self, name: &str) -> String {
        format!("ssh://git@127.0.0.1:{}/deploy/{name}.git", self.ssh)
    }

    /// A line of `known_hosts` that gives this server the key `host` or `other`.
    pub fn known_host(&self, key: &str) -> String {
        format!("[127.0.0.1]:{} {}", self.ssh, self.sandbox.read(&format!("gitea/{key}.pub")))
    }
}

fn settings(home: &Path, https: u16, ssh: u16) -> String {
    let home = home.display();
    format!(
        "WORK_PATH = {home}
[server]
PROTOCOL = https
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {https}
ROOT_URL = https://127.0.0.1:{https}/
CERT_FILE = {home}/cert.pem
KEY_FILE = {home}/key.pem
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_LISTEN_PORT = {ssh}
SSH_SERVER_HOST_KEYS = {home}/host
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[repository]
ENABLE_PUSH_CREATE_USER = true
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"
    )
}
