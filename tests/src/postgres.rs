//! A PostgreSQL server.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{self, Command},
    sync::atomic::{AtomicUsize, Ordering},
};

use nix::unistd::geteuid;

use crate::{
    Process, Sandbox, Signal, eventually, repository,
    shared::{self, Request},
    tools::skip_if_missing,
};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// A server with synced commits, in a sandbox of its own. Its databases belong to the role
/// `windlass`, which is no superuser.
pub struct Postgres {
    /// `None` if it belongs to the whole test run.
    process: Option<Process>,
    port: u16,
    programs: PathBuf,
    sandbox: Sandbox,
}

impl Postgres {
    /// The password of the role `windlass`.
    pub const PASSWORD: &str = "sw0rdfish";

    /// Starts one on a free port of loopback. If PostgreSQL is missing, `suite` is skipped.
    pub fn start(suite: &str) -> Option<Self> {
        Self::start_with(suite, |_| String::new())
    }

    /// As [`Self::start`]. `prepare` may add files to the data directory, and gives more lines for
    /// `postgresql.conf`.
    pub fn start_with(suite: &str, prepare: impl FnOnce(&Path) -> String) -> Option<Self> {
        let sandbox = Sandbox::new();
        let wanted = "a PostgreSQL that a user other than root can run";
        let programs = skip_if_missing(find(&sandbox), wanted, suite)?;
        let data = sandbox.path("data");
        fs::set_permissions(sandbox.root(), fs::Permissions::from_mode(0o755)).expect("it is ours");
        fs::create_dir(&data).expect("the sandbox is writable");
        hand_over(&data);
        let mut initdb = unprivileged(&sandbox, &programs.join("initdb"));
        initdb.args(["--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", "data"]);
        Process::spawn(&sandbox, &mut initdb).finish().succeeds();

        sandbox
            .write("data/pg_hba.conf", "host all postgres all trust\nhost all all all password\n");
        let settings = "listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n";
        sandbox.write("data/postgresql.conf", settings.to_owned() + &prepare(&data));
        for entry in fs::read_dir(&data).expect("initdb made it").flatten() {
            hand_over(&entry.path());
        }
        let (process, port) = eventually("PostgreSQL to start", || {
            let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).ok()?.port();
            Some((launch(&sandbox, &programs, free)?, free))
        });
        let server = Self { process: Some(process), port, programs, sandbox };
        server
            .sql("postgres", &format!("CREATE ROLE windlass LOGIN PASSWORD '{}'", Self::PASSWORD));
        Some(server)
    }

    /// The one that the tests of a run share.
    pub fn shared(suite: &str) -> Option<Self> {
        let Some(address) = shared::ask(&Request::Postgres) else {
            return Self::start(suite);
        };
        let (port, programs) = skip_if_missing(address, "PostgreSQL", suite)?;
        Some(Self { process: None, port, programs, sandbox: Sandbox::new() })
    }

    /// What a test needs to use it as the shared one.
    pub(crate) fn address(&self) -> (u16, &Path) {
        (self.port, &self.programs)
    }

    /// Makes an empty database, and gives its name.
    pub fn create_database(&self) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("db{}_{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        self.sql("postgres", &format!("CREATE DATABASE {name} OWNER windlass"));
        name
    }

    /// What `--database-url` takes.
    pub fn url(&self, database: &str) -> String {
        format!("postgres://windlass:{}@127.0.0.1:{}/{database}", Self::PASSWORD, self.port)
    }

    /// Runs SQL as the superuser, and gives the rows, one a line.
    #[track_caller]
    pub fn sql(&self, database: &str, sql: &str) -> String {
        let mut psql = self.client("psql", database);
        psql.args(["-U", "postgres", "-XAtq", "-c", sql]);
        Process::spawn(&self.sandbox, &mut psql).finish().succeeds().stdout.trim().to_owned()
    }

    /// Starts a session of the role `windlass`, and does not wait for it.
    pub fn session(&self, database: &str, sql: &str) -> Process {
        let mut psql = self.client("psql", database);
        Process::spawn(&self.sandbox, psql.args(["-U", "windlass", "-X", "-c", sql]))
    }

    /// Whether any value of a database holds these bytes.
    pub fn holds(&self, database: &str, bytes: &[u8]) -> bool {
        let mut dump = self.client("pg_dump", database);
        let dump = Process::spawn(&self.sandbox, dump.args(["-U", "postgres"])).finish().succeeds();
        dump.stdout.contains(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    /// Ends it with no checkpoint, so that its next start is a recovery.
    pub fn crash(&mut self) {
        let process = self.process.as_mut().expect("the test has a server of its own");
        process.signal(Signal::SIGQUIT);
        process.finish();
    }

    /// Starts it again after a crash, on the same port.
    pub fn restart(&mut self) {
        self.process = Some(eventually("PostgreSQL's port to be free", || {
            launch(&self.sandbox, &self.programs, self.port)
        }));
    }

    fn client(&self, program: &str, database: &str) -> Command {
        let mut command = self.sandbox.command(self.programs.join(program));
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-d", database]);
        command.env("PGOPTIONS", "-c search_path=windlass").env("PGPASSWORD", Self::PASSWORD);
        command
    }
}

impl Drop for Postgres {
    /// Killed outright, it would leave its shared memory behind.
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            process.signal(Signal::SIGQUIT);
            crate::waiting::poll(crate::PATIENCE, || (!process.is_running()).then_some(()));
        }
    }
}

/// `None` if the port was taken meanwhile.
fn launch(sandbox: &Sandbox, programs: &Path, port: u16) -> Option<Process> {
    let mut command = unprivileged(sandbox, &programs.join("postgres"));
    let mut process =
        Process::spawn(sandbox, command.args(["-D", "data", "-p", &port.to_string()]));
    let started = eventually("PostgreSQL to accept connections", || {
        let (ended, log) = (!process.is_running(), process.stderr());
        assert!(!ended || log.contains("Address already in use"), "PostgreSQL did not start");
        (ended || log.contains("ready to accept connections")).then_some(!ended)
    });
    started.then_some(process)
}

/// The first folder whose server can be run. A checkout may be out of another user's reach.
fn find(sandbox: &Sandbox) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let debian = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let folders = [repository().join(".tools/bin")]
        .into_iter()
        .chain(env::split_paths(&path))
        .chain(debian.map(|version| version.path().join("bin")));
    // The other programs are beside the server itself, and not beside a link to it.
    let mut servers = folders.filter_map(|folder| folder.join("postgres").canonicalize().ok());
    let server = servers.find(|server| {
        let mut version = unprivileged(sandbox, server);
        version.arg("-V").current_dir("/").output().is_ok_and(|it| it.status.success())
    })?;
    server.parent().map(Path::to_owned)
}

fn unprivileged(sandbox: &Sandbox, program: &Path) -> Command {
    let mut command = sandbox.command(program);
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

fn hand_over(path: &Path) {
    if geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).expect("root may give files away");
    }
}
