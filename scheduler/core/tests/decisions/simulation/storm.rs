//! The first part of a schedule: requests, work and faults in a random order.

use windlass_core::*;

use super::{
    dice::{one_in, pick},
    schedule::Schedule,
};

impl Schedule {
    pub(super) fn storm(&mut self) {
        let request = self.client.first_apply();
        assert!(self.ask(request), "the first files are refused");
        self.calm = false;
        // Where few attempts go wrong, runs get far enough for later changes to matter.
        let mishap_odds = pick(&mut self.rng, &[1, 3, 8]);
        for _ in 0..self.rng.u32(10..70) {
            let at = self.rng.usize(..self.runners.len());
            let calm = !one_in(&mut self.rng, mishap_odds);
            let runner = &mut self.runners[at];
            match self.rng.u32(..100) {
                0..24 => _ = self.exchange(calm),
                24..30 => (0..4).for_each(|_| _ = self.exchange(calm)),
                30..50 if runner.stream.is_none() => runner.connect(),
                30..37 => {
                    let most = self.rng.usize(1..4);
                    self.deliver(at, most);
                }
                37..44 => runner.receive(one_in(&mut self.rng, 4), &mut self.oracle),
                44..50 => _ = runner.work(&mut self.rng, calm, &mut self.oracle),
                50..72 => self.make_request(),
                72..79 => {
                    let seconds = pick(&mut self.rng, &[1, 5, 12, 31, 31, 70]);
                    self.pass(seconds);
                }
                79..84 if self.features.git => self.oracle.world.commit += self.rng.u32(1..3),
                84..89 if self.features.machines => {
                    self.oracle.counts.faults += 1;
                    self.print(|| "someone disturbs a machine".into());
                    self.oracle.world.machines.disturb(&mut self.rng);
                }
                89..93 if self.features.restores => self.back_up_or_restore(),
                93 | 94 => runner.repeat_itself(&mut self.rng),
                95.. => self.strike(at),
                _ => {}
            }
        }
    }

    fn make_request(&mut self) {
        let outstanding = self.client.outstanding();
        let request = outstanding.unwrap_or_else(|| self.client.draw(&mut self.rng, &self.fleet));
        self.ask(request);
    }

    /// A fault strikes the scheduler or a runner.
    fn strike(&mut self, at: usize) {
        self.oracle.counts.faults += 1;
        let runner = &mut self.runners[at];
        match self.rng.u32(..12) {
            0 => self.restart(),
            1 => self.fleet.set_clock_skew(self.rng.i64(-1..9000)),
            2 | 3 => runner.set_paused(!runner.paused),
            4 => runner.connect(),
            // It dies or is cut off, and the scheduler sees the stream end or does not.
            fault => {
                let attached = runner.stream.as_ref().is_some_and(|stream| stream.attached);
                if fault < 9 {
                    runner.crash(&mut self.oracle)
                } else {
                    runner.cut()
                }
                if attached && self.rng.bool() {
                    self.fleet.report(self.now, &runner.id, Report::Disconnected);
                    self.decide();
                }
            }
        }
    }

    /// Each runner reports, takes its messages, and works. False if none had anything to do.
    pub(super) fn exchange(&mut self, calm: bool) -> bool {
        let mut busy = false;
        for at in 0..self.runners.len() {
            let runner = &mut self.runners[at];
            if runner.stream.is_none() && (at == 0 || self.calm || one_in(&mut self.rng, 8)) {
                runner.connect();
            }
            if calm {
                while runner.work(&mut self.rng, true, &mut self.oracle) {}
            } else {
                runner.work(&mut self.rng, false, &mut self.oracle);
            }
            busy |= runner.stream.as_ref().is_none_or(|stream| !stream.up.is_empty());
            self.deliver(at, usize::MAX);
            let runner = &mut self.runners[at];
            while runner.stream.as_ref().is_some_and(|stream| !stream.down.is_empty()) {
                busy = true;
                runner.receive(false, &mut self.oracle);
            }
        }
        busy
    }
}
