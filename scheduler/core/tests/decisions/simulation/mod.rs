//! A seeded, deterministic simulation of the real core among clients, runners and faults.
//!
//! `SIMULATION_SCHEDULES` says how many schedules to run, and `SIMULATION_SEED` the first seed.
//! A single schedule, and the first that fails, are played in full with each step printed.

mod calm;
mod client;
mod dice;
mod families;
mod files;
mod oracle;
mod releases;
mod runner;
mod schedule;
mod storm;
mod world;

use std::{
    env, panic,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use oracle::Counts;
use schedule::{Mode, Schedule};

fn setting(name: &str, default: u64) -> u64 {
    env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

#[test]
fn every_invariant_holds_under_random_faults() {
    let (first, count) = (setting("SIMULATION_SEED", 0), setting("SIMULATION_SCHEDULES", 5_000));
    let mode = if count == 1 { Mode::Printed } else { Mode::Quick };
    // A failure brings the end forward to its own seed, so the lowest that fails is found.
    let (next, end) = (AtomicU64::new(first), AtomicU64::new(first + count));
    let totals = [const { AtomicU64::new(0) }; 6];
    let work = || {
        while let seed = next.fetch_add(1, Relaxed)
            && seed < end.load(Relaxed)
        {
            let Ok((counts, _)) = panic::catch_unwind(|| Schedule::play(seed, mode)) else {
                end.fetch_min(seed, Relaxed);
                return;
            };
            let Counts { steps, requests, runs, attempts, destructions, faults, .. } = counts;
            let counts = [steps, requests, runs, attempts, destructions, faults];
            totals.iter().zip(counts).for_each(|(total, it)| _ = total.fetch_add(it, Relaxed));
            if (seed + 1 - first).is_multiple_of(100_000) {
                println!("{} schedules", seed + 1 - first);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let seed = end.into_inner();
    if seed < first + count {
        if mode == Mode::Quick {
            _ = panic::catch_unwind(|| Schedule::play(seed, Mode::Printed));
        }
        panic!("seed {seed} fails; play it again with: tests/simulate 1 {seed}");
    }
    let [steps, requests, runs, attempts, destructions, faults] =
        totals.map(|total| total.into_inner() as f64 / count as f64);
    println!(
        "every invariant held in {count} schedules, each with a mean of {steps:.1} steps, \
         {requests:.1} requests, {runs:.1} runs, {attempts:.1} attempts ({destructions:.2} of them \
         to destroy or prune) and {faults:.1} faults"
    );
    assert!(
        count < 1_000 || runs > 3.0 && destructions > 0.1 && faults > 2.0,
        "the schedules did next to nothing"
    );
}

/// Each shows something that the first 5,000 do not. A change to the draws makes them mean others.
#[test]
fn the_rare_schedules_hold() {
    for seed in [20_781, 281_744, 805_397, 832_038, 994_729] {
        Schedule::play(seed, Mode::Full);
    }
}

#[test]
fn a_seed_plays_the_same_with_a_reload_after_every_step() {
    for seed in 0..40 {
        let [quick, full] = [Mode::Quick, Mode::Full].map(|mode| Schedule::play(seed, mode));
        assert!(quick.0 == full.0 && quick.1.0 == full.1.0, "seed {seed}");
    }
}
