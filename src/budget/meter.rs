//! Lets a question's reads start only within its cap and its rates.
//!
//! What a page costs is known only afterwards, so each request holds a full page's units while it runs and is then
//! charged what it used. Earlier reads go first, so that a cut question has some days whole rather than all half read.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Limit, Limits, lock};

/// An eventually consistent read of 1 MB, and the item that crosses the line.
pub const PAGE_UNITS: f64 = 129.0;
const MAX_IN_FLIGHT: usize = 64;

/// Reads that share a rate: a whole question's, one table's or one partition key's.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub id: u64,
    pub units_per_second: f64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub items: u64,
    pub units: f64,
}

pub struct Meter {
    cap: f64,
    rate: f64,
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    reported: f64,
    /// What requests that were cut off may have cost.
    unreported: f64,
    held: f64,
    in_flight: usize,
    window: usize,
    /// Each lane's units to spare, at most a second's worth, and when that was so.
    spare: HashMap<u64, (f64, Instant)>,
    waiting: BTreeMap<(usize, u64), Vec<Lane>>,
    arrivals: u64,
}

/// Leave to send one request. Dropped without [`Ticket::settle`], it is charged in full.
pub struct Ticket<'a> {
    meter: &'a Meter,
    turn: (usize, u64),
    lanes: Vec<Lane>,
    /// Set once the request may start.
    held: Option<f64>,
    used: Option<f64>,
}

impl Meter {
    pub fn new(limits: &Limits) -> Self {
        let state = Mutex::new(State {
            window: MAX_IN_FLIGHT,
            ..State::default()
        });
        Self {
            cap: limits.read_units,
            rate: limits.read_units_per_second,
            state,
            changed: Notify::new(),
        }
    }

    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The units that DynamoDB has reported.
    pub fn used(&self) -> f64 {
        self.state().reported
    }

    /// Halves the requests that may run at once; each success adds one back.
    pub fn slow_down(&self) {
        let mut state = self.state();
        state.window = (state.window / 2).max(1);
    }

    /// Waits until a request that may cost `worst` units can start. A lower `rank` goes first.
    pub async fn admit(
        &self,
        rank: usize,
        lanes: &[Lane],
        worst: f64,
    ) -> Result<Ticket<'_>, Limit> {
        let lanes: Vec<_> = lanes
            .iter()
            .copied()
            .chain([Lane {
                id: 0,
                units_per_second: self.rate,
            }])
            .collect();
        let turn = self.state().enqueue(rank, &lanes);
        let mut ticket = Ticket {
            meter: self,
            turn,
            lanes,
            held: None,
            used: None,
        };
        loop {
            let changed = self.changed.notified();
            let pause = self.try_start(&mut ticket, worst)?;
            match pause {
                _ if ticket.held.is_some() => return Ok(ticket),
                Duration::ZERO => changed.await,
                _ => drop(tokio::time::timeout(pause, changed).await),
            }
        }
    }

    /// Starts the ticket if it can, or gives how long its lanes stay shut.
    fn try_start(&self, ticket: &mut Ticket, worst: f64) -> Result<Duration, Limit> {
        let (mut state, now) = (self.state(), Instant::now());
        let spent = state.reported + state.unreported;
        if spent >= self.cap {
            return Err(Limit::ReadUnits);
        }
        let pause = state.pause(&ticket.lanes, now);
        let room = state.in_flight == 0
            || (state.in_flight < state.window && spent + state.held < self.cap);
        let behind = || {
            state
                .waiting
                .range(..ticket.turn)
                .any(|(_, lanes)| state.pause(lanes, now).is_zero())
        };
        if pause.is_zero() && room && !behind() {
            state.waiting.remove(&ticket.turn);
            state.charge(&ticket.lanes, PAGE_UNITS, now);
            (state.in_flight, state.held, ticket.held) =
                (state.in_flight + 1, state.held + worst, Some(worst));
            self.changed.notify_waiters();
        }
        Ok(pause)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn enqueue(&mut self, rank: usize, lanes: &[Lane]) -> (usize, u64) {
        self.arrivals += 1;
        self.waiting.insert((rank, self.arrivals), lanes.to_vec());
        (rank, self.arrivals)
    }

    fn spare(&self, lane: &Lane, now: Instant) -> f64 {
        let refilled = |(units, then): &(f64, Instant)| {
            units + (now - *then).as_secs_f64() * lane.units_per_second
        };
        self.spare
            .get(&lane.id)
            .map_or(f64::MAX, refilled)
            .min(lane.units_per_second)
    }

    fn pause(&self, lanes: &[Lane], now: Instant) -> Duration {
        let seconds = lanes
            .iter()
            .map(|lane| -self.spare(lane, now) / lane.units_per_second)
            .fold(0.0, f64::max);
        Duration::from_secs_f64(seconds.min(3600.0))
    }

    fn charge(&mut self, lanes: &[Lane], units: f64, now: Instant) {
        for lane in lanes {
            self.spare
                .insert(lane.id, (self.spare(lane, now) - units, now));
        }
    }
}

impl Ticket<'_> {
    pub fn settle(mut self, units: f64) {
        self.used = Some(units);
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.meter.state();
        state.waiting.remove(&self.turn);
        if let Some(held) = self.held {
            (state.in_flight, state.held) = (state.in_flight - 1, state.held - held);
            match self.used {
                Some(units) => {
                    state.charge(&self.lanes, units - PAGE_UNITS, Instant::now());
                    state.reported += units;
                    state.window = (state.window + usize::from(units > 0.0)).min(MAX_IN_FLIGHT);
                }
                None => state.unreported += PAGE_UNITS,
            }
        }
        self.meter.changed.notify_waiters();
    }
}
