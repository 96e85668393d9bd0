//! Which fault strikes when. The seed decides all of it.

use std::{collections::HashMap, time::Duration};

use fastrand::Rng;

use super::{LEASE, RUNNERS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Scheduler,
    Runner(usize),
    RunnerLink(usize),
    ClientLink,
}

#[derive(Clone, Copy, Debug)]
pub enum Harm {
    Kill,
    Freeze,
    Cut,
    /// Traffic is held, and arrives late.
    Delay,
    /// The scheduler is reached, but its answers are held and then dropped.
    LoseAnswers,
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub target: Target,
    pub harm: Harm,
}

#[derive(Clone, Copy)]
pub enum Edge {
    Begin,
    End,
}

/// How long a fault lasts, against the lease.
#[derive(Clone, Copy)]
enum Length {
    Shorter,
    Longer,
}

/// The beginnings and ends of `count` faults, each with the pause before it. Faults of different
/// targets overlap.
pub fn draw(count: usize, seed: u64) -> Vec<(Duration, Edge, Fault)> {
    let mut rng = Rng::with_seed(seed);
    let (mut edges, mut deck) = (Vec::new(), Vec::new());
    let mut healed = HashMap::<Target, Duration>::new();
    let mut now = Duration::ZERO;
    for _ in 0..count {
        if deck.is_empty() {
            deck = shuffled_deck(&mut rng);
        }
        let (target, harm, length) = deck.pop().unwrap();
        now += LEASE.mul_f64(1.2 * rng.f64());
        now = now.max(healed.get(&target).copied().unwrap_or_default());
        let leases = match length {
            Length::Shorter => 0.6 * rng.f64(),
            Length::Longer => 1.1 + rng.f64(),
        };
        let end = now + LEASE.mul_f64(leases);
        healed.insert(target, end);
        let fault = Fault { target, harm };
        edges.extend([(now, Edge::Begin, fault), (end, Edge::End, fault)]);
    }
    edges.sort_by_key(|&(time, ..)| time);
    let mut before = Duration::ZERO;
    for (time, ..) in &mut edges {
        (*time, before) = (*time - before, *time);
    }
    edges
}

/// One fault of every sort, so that a short run meets them all.
fn shuffled_deck(rng: &mut Rng) -> Vec<(Target, Harm, Length)> {
    let mut deck = vec![
        (Target::ClientLink, Harm::LoseAnswers, Length::Shorter),
        (Target::RunnerLink(rng.usize(..RUNNERS.len())), Harm::LoseAnswers, Length::Shorter),
    ];
    for length in [Length::Shorter, Length::Longer] {
        for harm in [Harm::Kill, Harm::Freeze] {
            deck.push((Target::Scheduler, harm, length));
            deck.push((Target::Runner(rng.usize(..RUNNERS.len())), harm, length));
        }
        for harm in [Harm::Cut, Harm::Delay] {
            deck.push((Target::RunnerLink(rng.usize(..RUNNERS.len())), harm, length));
        }
    }
    rng.shuffle(&mut deck);
    deck
}
