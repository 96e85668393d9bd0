//! `windlass-runner`.

use std::{fs, io, path::PathBuf, process::ExitCode, thread};

use anyhow::Context;
use bytesize::ByteSize;
use clap::Parser;
use nix::sys::{
    resource::{Resource, getrlimit, setrlimit},
    signal::Signal,
};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use windlass_logging::Logging;
use windlass_proto::connect::ClientTls;
use windlass_runner::{Config, Environment, TaskUser};
use windlass_spec::tree::decode_text;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Executes the tasks and health checks of a Windlass scheduler.
///
/// The first SIGTERM or SIGINT lets running tasks finish; a second stops them.
#[derive(Parser)]
#[command(name = "windlass-runner", version)]
struct Flags {
    /// The scheduler's address; several are tried in turn
    #[arg(long, env = "WINDLASS_SCHEDULER", value_name = "URL", value_delimiter = ',')]
    #[arg(default_value = "http://127.0.0.1:7420")]
    scheduler: Vec<String>,
    /// A file with a runner token, such as the scheduler's `runner.token`, or an identity token
    #[arg(long, env = "WINDLASS_TOKEN_FILE", value_name = "FILE")]
    token_file: PathBuf,
    /// The folder for this runner's identity, journal and workspaces
    #[arg(long, env = "WINDLASS_DATA_DIR", value_name = "DIR")]
    data_dir: PathBuf,
    /// A label for `runnerSelector` to match; may be repeated
    #[arg(long, env = "WINDLASS_LABEL", value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    label: Vec<(String, String)>,
    /// How many attempts run at once
    #[arg(long, env = "WINDLASS_SLOTS", value_name = "N", default_value_t = Config::DEFAULT_SLOTS)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    slots: u32,
    /// The runner's display name [default: the host name]
    #[arg(long, env = "WINDLASS_NAME")]
    name: Option<String>,
    /// An environment variable to pass on to tasks; may be repeated
    #[arg(long, env = "WINDLASS_PASS_ENV", value_name = "NAME", value_delimiter = ',', value_parser = variable)]
    pass_env: Vec<String>,
    /// Accept no work while free disk space is below this size
    #[arg(long, env = "WINDLASS_MIN_FREE_DISK", value_name = "SIZE", default_value = "256MiB")]
    min_free_disk: ByteSize,
    /// Run tasks, checks and git as this user, a name or UID:GID[,GID...]; the runner must be root
    #[arg(long, env = "WINDLASS_TASK_USER", value_name = "USER")]
    task_user: Option<TaskUser>,
    /// Let tasks read this runner's token and each other's files; for tasks that need `sudo`
    #[arg(long, env = "WINDLASS_UNCONFINED")]
    unconfined: bool,
    /// Do not detect the versions of git, Terraform, Helm and other tools at startup
    #[arg(long, env = "WINDLASS_NO_TOOL_VERSIONS")]
    no_tool_versions: bool,
    #[command(flatten)]
    tls: ClientTls,
    #[command(flatten)]
    logging: Logging,
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    windlass_spec::check_label_key(key)?;
    Ok((key.into(), value.into()))
}

fn variable(text: &str) -> Result<String, &'static str> {
    if text.contains('=') {
        return Err(
            "give the variable's name alone; its value comes from the runner's environment",
        );
    }
    Ok(text.into())
}

fn main() -> ExitCode {
    windlass_isolation::install();
    let flags = Flags::parse();
    let logging = flags.logging.clone();
    logging.install();
    match configure(flags).and_then(|config| runtime()?.block_on(serve(config))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging.report_fatal(error);
            ExitCode::FAILURE
        }
    }
}

fn configure(flags: Flags) -> anyhow::Result<Config> {
    let token = fs::read(&flags.token_file)
        .and_then(decode_text)
        .with_context(|| format!("cannot read the token file {}", flags.token_file.display()))?;
    let secrets = Vec::from_iter(flags.tls.client_key.iter().chain([&flags.token_file]).cloned());
    if let Some(user) = flags.task_user {
        user.adopt(&flags.data_dir, windlass_runner::JOURNAL_KEY_FILE, &secrets)?;
    }
    if flags.unconfined {
        tracing::warn!(
            "tasks are unconfined: they can read all that their user can, in every workspace"
        );
    } else {
        let by = windlass_runner::confine(&flags.data_dir, &secrets)?;
        tracing::info!(by, "tasks are confined");
    }
    Ok(Config {
        token_file: Some(flags.token_file),
        tls: flags.tls,
        name: flags.name,
        labels: flags.label.into_iter().collect(),
        slots: flags.slots,
        environment: Environment::Minimal { pass: flags.pass_env },
        min_free_disk: flags.min_free_disk.as_u64(),
        tool_versions: !flags.no_tool_versions,
        ..Config::new(flags.scheduler, token, flags.data_dir)
    })
}

/// Starting a process blocks a worker, so a small machine gets more workers than it has cores.
/// `spawn_blocking` would not do: its threads exit when idle, and `bwrap --die-with-parent` dies with
/// the thread that started it.
fn runtime() -> io::Result<Runtime> {
    let workers = thread::available_parallelism().map_or(1, usize::from).max(4);
    Builder::new_multi_thread().worker_threads(workers).enable_all().build()
}

async fn serve(config: Config) -> anyhow::Result<()> {
    // Each health check in flight takes a descriptor. With fewer, they take turns.
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(16_384)), hard);
    }

    // With a handler, a limit on file size fails a write as a full disk does, and kills nothing.
    let _file_too_large = signal(SignalKind::from_raw(Signal::SIGXFSZ as i32))?;

    let (drain, abort) = (CancellationToken::new(), CancellationToken::new());
    let (mut term, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let steps = [
        (drain.clone(), "draining: running tasks will finish; a second signal stops them"),
        (abort.clone(), "stopping running tasks"),
    ];
    tokio::spawn(async move {
        for (step, message) in steps {
            tokio::select! {
                _ = term.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("{message}");
            step.cancel();
        }
    });
    Ok(windlass_runner::run(config, drain, abort).await?)
}
