//! Turning a backup into a data directory's database.

use std::{fs::File, path::Path};

use crate::{
    Config, DataDirError, SchedulerError,
    data_dir::DataDir,
    engine::{Clock, load_fleet},
    store::{Batch, Store, sqlite},
};

/// Makes `backup` the database of `data_dir`, which must hold the backup's `secrets.key` and no
/// database. A scheduler started there dispatches nothing until all is resumed. Blocks.
pub fn restore(backup: &Path, data_dir: &Path) -> Result<(), SchedulerError> {
    let failed = |source| SchedulerError::Restore { backup: backup.to_owned(), source };
    let file = File::open(backup).map_err(|error| failed(error.into()))?;
    let dir = DataDir::lock(data_dir)?;
    if !sqlite::is_vacant(&dir).map_err(|error| failed(error.into()))? {
        return Err(DataDirError::Occupied(data_dir.to_owned()).into());
    }

    // The budget is for the scheduler that starts here to enforce.
    let config = Config { log_budget: u64::MAX, ..Config::new(data_dir) };
    sqlite::restore(&dir, dir.key()?, config.log_limits(), file, |store| {
        let now = Clock::start().now();
        let mut fleet = load_fleet(store, config.lease, now)?;
        fleet.restored(now);
        store.commit(&Batch { changes: fleet.decide(now).changes, ..Batch::default() })
    })
    .map_err(failed)
}
