//! Starting and stopping a scheduler.

use std::{future::pending, net::SocketAddr, time::Duration};

use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;

use crate::{
    Config, SchedulerError, api,
    data_dir::{DataDir, Tokens},
    engine::{self, Engine, Health, Options},
    store::sqlite,
};

/// How long clients get to take their last answers.
const FAREWELL: Duration = Duration::from_millis(500);

/// A scheduler that is serving. Dropping it stops it too, without waiting.
pub struct Scheduler {
    address: SocketAddr,
    tokens: Tokens,
    engine: Engine,
    server: JoinHandle<()>,
    stop: CancellationToken,
}

/// Opens the data directory, loads what it holds, and starts serving.
pub async fn start(config: Config) -> Result<Scheduler, SchedulerError> {
    config.check()?;
    let prepare = move || -> Result<_, SchedulerError> {
        let dir = DataDir::lock(&config.data_dir)?;
        // Before the engine, so that a start that cannot serve decides nothing.
        let listener = api::Listener::bind(&config)?;
        Ok((listener, open(dir, &config)?))
    };
    let prepared = spawn_blocking(prepare).await;
    let (listener, (engine, tokens)) = prepared.map_err(|_| SchedulerError::Panicked)??;
    let (address, stop) = (listener.address, CancellationToken::new());
    let server = listener.serve(engine.clone(), tokens.clone(), stop.clone()).await?;
    Ok(Scheduler { address, tokens, engine, server, stop })
}

fn open(dir: DataDir, config: &Config) -> Result<(Engine, Tokens), SchedulerError> {
    let failed = |source| SchedulerError::Open { dir: config.data_dir.clone(), source };
    if !sqlite::exists(&dir).map_err(failed)? {
        sqlite::create(&dir, &dir.key_or_new()?).map_err(failed)?;
    }
    let store = sqlite::open(&dir, dir.key()?, config.log_limits()).map_err(failed)?;
    let tokens = dir.tokens()?;
    let options = Options { lease: config.lease, min_free_disk: config.min_free_disk };
    Ok((engine::spawn(store, options, dir).map_err(failed)?, tokens))
}

impl Scheduler {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The token for clients.
    pub fn admin_token(&self) -> &str {
        &self.tokens.admin
    }

    /// The token for runners.
    pub fn runner_token(&self) -> &str {
        &self.tokens.runner
    }

    /// Waits until it has stopped by itself, and says why. Safe to cancel.
    pub async fn failed(&self) -> SchedulerError {
        let mut health = self.engine.health();
        loop {
            match &*health.borrow_and_update() {
                Health::Failed(error) => return SchedulerError::Store(error.clone()),
                Health::Panicked => return SchedulerError::Panicked,
                Health::Serving | Health::Recovering | Health::Stopped => {}
            }
            if health.changed().await.is_err() {
                return pending().await;
            }
        }
    }

    /// Stops serving, and returns once the data directory is free. To runners and to what is
    /// stored it is no different from a crash: no lease ends, and no attempt is given up.
    pub async fn shutdown(mut self) {
        // The engine first, so that it never hears of the streams that closing the server ends.
        self.engine.stop();
        let mut health = self.engine.health();
        while health.changed().await.is_ok() {}
        self.stop.cancel();
        let _ = tokio::time::timeout(FAREWELL, &mut self.server).await;
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.engine.stop();
        self.stop.cancel();
    }
}
