//! Decide, commit, act: one batch after another.

use std::{
    collections::VecDeque,
    mem,
    sync::mpsc::RecvTimeoutError,
    thread,
    time::{Duration, Instant},
};

use windlass_core::{AttemptId, Decisions, Refusal, Reply, Report, Time};

use super::{
    Clock, Comparisons, Observer, Options, RunnerEvent, View,
    backlog::{Backlog, DiskGuard},
    event::{Answer, Event, Held, Read},
    inbox::Inbox,
    rotation::Rotation,
    streams::{Contenders, Hello, Order, Registry, Session},
    watchdog::Steps,
    writer::{Write, Writer, Written},
};
use crate::store::{Batch, Store, StoreError};

/// The most events in one batch, and the longest that taking them may go on.
const BATCH_EVENTS: usize = 1024;
const BATCH_TIME: Duration = Duration::from_millis(50);

/// Past this many events, a batch goes on only while they are cheap beside a commit. On a slow disk
/// it takes all there is. On a quick one the runners get its answers, and work on them, while the
/// rest is decided; otherwise each side would wait for the other.
const SMALL_BATCH: usize = 30;

/// How long runners get to be heard after a stall, before any lease can end.
const CATCH_UP: Duration = Duration::from_millis(250);

/// How soon an idle leader notices that it leads no more.
const LOOK_UP: Duration = Duration::from_millis(500);

/// How soon an engine with nothing else to do takes up the end of a write beside it.
const AFTER_WRITE: Duration = Duration::from_micros(500);

/// All that lives from one load of the fleet to the next.
pub(super) struct Term {
    view: View,
    sessions: Registry,
    contenders: Contenders,
    backlog: Backlog,
    pending: Pending,
    batch: Batch,
    /// Oldest first, and two at most. They are dropped with the term, once callers can learn why.
    unstored: VecDeque<Unstored>,
    observer: Box<dyn Observer>,
    comparisons: Comparisons,
    lease: Duration,
    clock: Clock,
    last_commit: Duration,
    stopping: bool,
}

/// A batch that is decided, and what is held back until it is committed.
struct Unstored {
    decisions: Decisions,
    held: Vec<Held>,
}

/// What waits for the end of the current batch.
#[derive(Default)]
struct Pending {
    orders: Vec<(Session, Order)>,
    answers: Vec<(Answer, Result<Reply, Refusal>)>,
    progress: Vec<(AttemptId, String)>,
    reads: Vec<Read>,
}

impl Term {
    pub fn new(mut view: View, options: &Options, clock: Clock) -> Self {
        Self {
            observer: (options.observe)(&mut view.fleet),
            view,
            sessions: Registry::default(),
            contenders: Contenders::default(),
            backlog: Backlog::default(),
            pending: Pending::default(),
            batch: Batch::default(),
            unstored: VecDeque::new(),
            comparisons: options.comparisons.clone(),
            lease: options.lease,
            clock,
            last_commit: Duration::ZERO,
            stopping: false,
        }
    }

    /// Goes on until it is told to stop or the store fails. After a failure the fleet is ahead of
    /// the store, and the term must be dropped.
    pub fn serve(
        &mut self,
        store: &mut impl Store,
        inbox: &mut Inbox<Event>,
        room: &mut DiskGuard,
        steps: &Steps,
    ) -> Result<(), StoreError> {
        let mut rotation = Rotation::of(store);
        thread::scope(|scope| {
            let (writer, mut idle, mut now) =
                (Writer::start(scope)?, Some(store), self.clock.now());
            loop {
                steps.begin(self.view.history.resources());
                self.decide(now);
                let store = match idle.take() {
                    Some(store) => store,
                    None => {
                        let (store, written) = writer.finish();
                        self.conclude(written, room)?;
                        store
                    }
                };
                rotation.advance(store)?;
                let is_short = !self.backlog.is_empty() && room.is_short(store)?;
                let write = self.complete(now, is_short);
                // With nothing to decide meanwhile, to wake another thread would only add to the wait.
                let overlaps = !inbox.is_empty() && writer.pays_off(self.last_commit);
                if self.stopping || write.batch.is_empty() || !overlaps {
                    let written = write.commit(store);
                    self.prepare_answers();
                    self.conclude(written, room)?;
                    idle = Some(store);
                } else {
                    writer.begin(store, write);
                    self.prepare_answers();
                }
                if self.stopping {
                    return Ok(());
                }
                let at_most =
                    if idle.is_some() { rotation.due_in().min(LOOK_UP) } else { AFTER_WRITE };
                now = self.listen(inbox, at_most, now);
            }
        })
    }

    /// Takes the events of the batch after the one that was `decided`, and gives the time then.
    fn listen(&mut self, inbox: &mut Inbox<Event>, at_most: Duration, decided: Time) -> Time {
        self.gather(inbox, at_most);
        // The process was stopped, or a commit was slow. The heartbeats of that time are
        // still in their sockets, and runners must not pay for the scheduler's absence.
        if self.clock.now().since(decided) > self.lease / 3 {
            self.catch_up(inbox);
        }
        let now = self.clock.now();
        while let Some((session, hello)) = self.contenders.unopposed(now) {
            self.admit(now, session, hello);
        }
        now
    }

    /// Waits for an event or a timer, then takes what else is queued.
    fn gather(&mut self, inbox: &mut Inbox<Event>, at_most: Duration) {
        // Waking regularly is what tells a stall from a quiet time.
        let mut patience = at_most.min(self.lease / 6);
        if !self.backlog.is_empty() {
            patience = Duration::ZERO;
        } else if let Some(timer) = self.view.fleet.next_timer() {
            patience = patience.min(timer.since(self.clock.now()));
        }
        self.wait(inbox, patience);
        let began = Instant::now();
        for (count, event) in inbox.queued().take(BATCH_EVENTS).enumerate() {
            self.take(event);
            let enough = if count < SMALL_BATCH { BATCH_TIME } else { self.last_commit / 4 };
            if began.elapsed() > enough.min(BATCH_TIME) {
                break;
            }
        }
    }

    fn catch_up(&mut self, inbox: &mut Inbox<Event>) {
        let end = Instant::now() + CATCH_UP.min(self.lease / 6);
        while let Some(left) = end.checked_duration_since(Instant::now())
            && !self.stopping
        {
            self.wait(inbox, left);
        }
    }

    fn wait(&mut self, inbox: &mut Inbox<Event>, patience: Duration) {
        match inbox.next(patience) {
            Ok(event) => self.take(event),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => self.stopping = true,
        }
    }

    fn take(&mut self, event: Event) {
        let now = self.clock.now();
        match event {
            Event::Command(command, answer) => {
                self.view.fleet.set_clock_skew(self.clock.skew());
                let reply = self.view.fleet.command(now, *command);
                self.pending.answers.push((answer, reply));
            }
            Event::Read(read) => {
                self.view.fleet.hurry();
                self.pending.reads.push(read);
            }
            Event::Change(change) => self.pending.reads.push(change(&mut self.view, self.clock)),
            Event::Runner(session, said) => self.hear(now, session, said),
            Event::Upload(upload) => self.backlog.push_upload(upload),
            Event::Touch(digests) => self.view.blobs.touch(digests, now, &mut self.batch),
            Event::Stop => self.stopping = true,
        }
    }

    fn hear(&mut self, now: Time, session: Session, said: RunnerEvent) {
        let (fleet, runner) = (&mut self.view.fleet, session.runner());
        let is_current = self.sessions.is_current(&session);
        match said {
            RunnerEvent::Closed => self.contenders.withdraw(&session),
            _ if is_current => self.contenders.refuse(runner),
            _ => {}
        }
        match said {
            RunnerEvent::Hello(hello) => self.greet(now, session, *hello),
            // A stream that was replaced or ended has no more say.
            _ if !is_current => {}
            RunnerEvent::Report(report) => fleet.report(now, runner, *report),
            RunnerEvent::Heartbeat(sequence) => {
                fleet.report(now, runner, Report::Heartbeat);
                self.pending.orders.push((session, Order::Echo(sequence)));
            }
            RunnerEvent::Progress(attempt, _)
                if !fleet.attempts().may_report_on(runner, attempt) => {}
            RunnerEvent::Log(write, _)
                if !fleet.attempts().may_report_on(runner, write.attempt) =>
            {
                session.send(Order::LogStored(write.attempt, write.chunk.next_line()));
            }
            RunnerEvent::Progress(attempt, message) => {
                self.pending.progress.push((attempt, message))
            }
            RunnerEvent::Log(write, permit) => self.backlog.push_log(session, write, permit),
            RunnerEvent::Closed => {
                tracing::info!(%runner, "runner disconnected");
                fleet.report(now, runner, Report::Disconnected);
                self.sessions.close(runner);
            }
        }
    }

    fn greet(&mut self, now: Time, session: Session, hello: Hello) {
        match self.view.fleet.incumbent(session.runner(), &hello.profile) {
            None => self.admit(now, session, hello),
            Some(incumbent) => {
                self.sessions.ping(session.runner());
                self.contenders.add(session, hello, &incumbent.name, now);
            }
        }
    }

    fn admit(&mut self, now: Time, session: Session, hello: Hello) {
        let runner = session.runner();
        tracing::info!(%runner, "runner attached");
        self.contenders.refuse(runner);
        self.view.fleet.report(now, runner, hello.into());
        self.sessions.open(session.clone());
        self.pending.orders.push((session, Order::Welcome(self.lease)));
    }

    fn decide(&mut self, now: Time) {
        self.view.fleet.set_clock_skew(self.clock.skew());
        self.view.previews.cancel_abandoned(&mut self.view.fleet);
        let decisions = self.view.fleet.decide(now);
        self.unstored.push_back(Unstored { decisions, held: Vec::new() });
    }

    /// Makes a transaction of the batch that has just been decided.
    fn complete(&mut self, now: Time, is_short_of_disk: bool) -> Write {
        let mut write = Write { batch: mem::take(&mut self.batch), orders: Vec::new() };
        let Some(Unstored { decisions, held }) = self.unstored.back_mut() else { return write };
        write.batch.changes = mem::take(&mut decisions.changes);
        for rename in &decisions.renamed {
            self.view.states.follow(rename);
        }
        write.batch.states = self.view.states.take_changed();
        write.orders.extend(self.pending.orders.drain(..).map(|(session, it)| (session, vec![it])));
        write.orders.extend(self.sessions.address(mem::take(&mut decisions.effects)));
        self.backlog.fill(&mut write, held, is_short_of_disk);
        let in_use = || {
            let mut in_use = self.view.fleet.blobs_in_use();
            in_use.extend(self.view.states.blobs());
            in_use
        };
        // No one knows which archives a record names that cannot be read.
        if self.view.fleet.unreadable().next().is_none() {
            self.view.blobs.sweep(in_use, now, &mut write.batch);
        }
        self.view.previews.publish(mem::take(&mut decisions.previews), held);
        held.push(self.view.publish(
            decisions,
            &write.batch,
            mem::take(&mut self.pending.progress),
        ));
        write
    }

    /// No event may come between this and the decision.
    fn prepare_answers(&mut self) {
        let Some(Unstored { decisions, held }) = self.unstored.back_mut() else { return };
        held.extend(
            self.pending.answers.drain(..).map(|(answer, reply)| answer(&self.view, reply)),
        );
        held.extend(self.pending.reads.drain(..).map(|read| read(&mut self.view)));
        self.observer.decided(&mut self.view.fleet, decisions);
    }

    /// Acts on the oldest batch that was not known to be stored.
    fn conclude(&mut self, written: Written, room: &mut DiskGuard) -> Result<(), StoreError> {
        let took = written.map_err(|(error, batch)| {
            room.note_failure(&batch, &error);
            error
        })?;
        self.last_commit = took.unwrap_or(self.last_commit);
        if let Some(Unstored { mut decisions, held }) = self.unstored.pop_front() {
            held.into_iter().for_each(|act| act());
            for comparison in mem::take(&mut decisions.comparisons) {
                let _ = self.comparisons.send(comparison);
            }
            let next = self.unstored.front().map(|it| &it.decisions);
            self.observer.committed(&self.view.fleet, &decisions, next, took);
        }
        Ok(())
    }
}
