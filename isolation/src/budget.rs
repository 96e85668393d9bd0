//! The time that one namespace's slow templates may take together. A limit for each is not enough, since one apply
//! can hold thousands.

use std::time::{Duration, Instant};

/// A template that is quicker costs nothing, and each gets this much while the budget is tight.
pub const QUICK: Duration = Duration::from_millis(250);
const TIGHT: Duration = Duration::from_secs(3);
const SPENT: Duration = Duration::from_secs(8);
/// Slow templates get at most one part in this many of the time that passes between them.
const SHARE: u32 = 4;

#[derive(Default)]
pub struct Budget {
    debt: Duration,
    /// When the last evaluation ended.
    since: Option<Instant>,
}

impl Budget {
    /// How much of `wanted` an evaluation that starts `now` gets, if it may start.
    pub fn grant(&mut self, wanted: Duration, now: Instant) -> Option<Duration> {
        let idle = self.since.replace(now).map_or(Duration::ZERO, |since| now - since);
        self.debt = self.debt.saturating_sub(idle / SHARE);
        // A large request takes its time to read.
        let least = QUICK * u32::try_from(wanted.as_secs()).unwrap_or(u32::MAX).max(1);
        (self.debt < SPENT).then_some(if self.debt < TIGHT { wanted } else { least })
    }

    pub fn charge(&mut self, took: Duration, now: Instant) {
        self.since = Some(now);
        if took >= QUICK {
            self.debt += took;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// How long `count` evaluations in a row take, each of which would take `cost`.
    fn spend(budget: &mut Budget, now: &mut Instant, count: usize, cost: Duration) -> Duration {
        let began = *now;
        for _ in 0..count {
            let took = budget.grant(SECOND, *now).unwrap_or_default().min(cost);
            *now += took;
            budget.charge(took, *now);
        }
        *now - began
    }

    #[test]
    fn any_number_of_slow_templates_take_a_bounded_time_and_are_then_forgotten() {
        let (mut budget, mut now) = (Budget::default(), Instant::now());
        assert_eq!(spend(&mut budget, &mut now, 100_000, SECOND * 60), SPENT);
        assert_eq!(budget.grant(SECOND, now + SECOND), Some(QUICK));
        assert_eq!(budget.grant(SECOND, now + SECOND * 60), Some(SECOND));
    }

    #[test]
    fn quick_templates_never_use_it_up() {
        let (mut budget, mut now) = (Budget::default(), Instant::now());
        spend(&mut budget, &mut now, 100_000, QUICK / 2);
        assert_eq!(budget.grant(SECOND, now), Some(SECOND));
    }
}
