//! Lets a question's reads start only within its cap and its rates.
//!
//! What a page costs is known only afterwards, so each request holds a full page's units while it runs and is then
//! charged what it used. Earlier reads go first, so that a cut question has some days whole rather than all half read.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Limit, Limits, Memory, Reservation, lock};

/// An eventually consistent read of 1 MB, and the item that crosses the line.
pub const PAGE_UNITS: f64 = 129.0;
/// About what the JSON of a full page takes while it arrives.
const PAGE_BYTES: usize = 2 << 20;
const MAX_IN_FLIGHT: usize = 64;
/// The lane that every request of the question is in.
const QUESTION_LANE: u64 = 0;
/// Keeps a pause within what a `Duration` holds, however low a rate is.
const MAX_PAUSE_SECONDS: f64 = 3600.0;

/// Reads that share a rate: a whole question's, one table's or one partition key's.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    /// Lanes with the same id draw on the same balance. The id 0 is taken by the question's own lane.
    pub id: u64,
    /// How many read units the lane may use each second.
    pub units_per_second: f64,
}

/// What some reads have cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// The items read, matching or not.
    pub items: u64,
    /// The read units that DynamoDB reported.
    pub units: f64,
}

/// Holds all the reads of one question to its cap on read units, and to its rates.
///
/// Before each request to DynamoDB, wait for a ticket from [`Meter::admit`]. Afterwards, call the ticket's `settle`
/// with the units that DynamoDB reported. A request that is sent without a ticket is neither limited nor counted.
pub struct Meter {
    cap: f64,
    rate: f64,
    memory: Memory,
    state: Mutex<State>,
    /// Wakes the waiting requests whenever a request starts, ends or leaves the queue.
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// What DynamoDB has said that the ended requests cost.
    reported: f64,
    /// What requests that were cut off may have cost.
    unreported: f64,
    /// The most that the running requests may cost. Were it not held against the cap, many requests could start just
    /// below the cap, and each could pass it by a page.
    held: f64,
    in_flight: usize,
    /// How many requests may run at once.
    window: usize,
    /// By lane id. A lane that is not here is full.
    balances: HashMap<u64, Balance>,
    /// The requests that have not started, each with its lanes.
    waiting: BTreeMap<Place, Vec<Lane>>,
    arrivals: u64,
}

/// A request's place in the queue. The derived order is by rank and then by arrival, so the fields must keep this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    rank: usize,
    arrival: u64,
}

/// The units that a lane had to spare at one moment. Below zero, the lane is shut until time pays the debt off.
struct Balance {
    units: f64,
    at: Instant,
}

enum Admission {
    Started,
    /// The request's lanes are open, but it must wait for another request to start or end.
    Queued,
    /// One of the request's lanes stays shut for this long, unless a refund opens it sooner.
    Paused(Duration),
}

/// Leave to send one request. Dropped without [`Ticket::settle`], it is charged a full page.
pub struct Ticket<'a> {
    meter: &'a Meter,
    place: Place,
    lanes: Vec<Lane>,
    /// The units held against the cap. Set once the request may start.
    held: Option<f64>,
    used: Option<f64>,
    room: Reservation,
}

impl Meter {
    /// A meter with nothing spent. Its cap is `limits.read_units`, and its rate `limits.read_units_per_second`.
    pub(crate) fn new(limits: &Limits, memory: &Memory) -> Self {
        let state = State {
            window: MAX_IN_FLIGHT,
            ..State::default()
        };
        Self {
            cap: limits.read_units,
            rate: limits.read_units_per_second,
            memory: memory.clone(),
            state: Mutex::new(state),
            changed: Notify::new(),
        }
    }

    /// The read units a second that the whole question may use.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The units that DynamoDB has reported. Requests that are running, or were cut off, are not in it.
    pub fn used(&self) -> f64 {
        self.state().reported
    }

    /// Halves the requests that may run at once; each success adds one back. Call it when DynamoDB throttles.
    pub fn slow_down(&self) {
        let mut state = self.state();
        state.window = (state.window / 2).max(1);
    }

    /// Waits until a request can start, and gives its ticket.
    ///
    /// - `rank` orders the waiting requests. A lower one goes first, and equal ones go in order of arrival.
    /// - `lanes` are the rates to keep besides the question's own. There may be none.
    /// - `worst` is the most units that the request may cost: [`PAGE_UNITS`] for a Query or a Scan.
    ///
    /// Call the ticket's `settle` with what the request cost. A ticket that is only dropped is charged a full page.
    /// The wait has no deadline of its own, and may be cancelled at no cost.
    ///
    /// # Errors
    ///
    /// [`Limit::ReadUnits`] once the cap is spent.
    pub async fn admit(
        &self,
        rank: usize,
        lanes: &[Lane],
        worst: f64,
    ) -> Result<Ticket<'_>, Limit> {
        // The ticket exists while the request waits, so that a cancelled wait leaves the queue. A place that stayed
        // there would hold up every request behind it for good.
        let mut ticket = self.enqueue(rank, lanes);
        loop {
            // Listen before looking. Otherwise a change between the look and the wait would be missed, and the
            // request might never wake.
            let changed = self.changed.notified();
            let admission = self.try_start(&mut ticket, worst)?;
            match admission {
                Admission::Started => return Ok(ticket),
                Admission::Queued => changed.await,
                Admission::Paused(pause) => {
                    let _ = tokio::time::timeout(pause, changed).await;
                }
            }
        }
    }

    fn enqueue(&self, rank: usize, other_lanes: &[Lane]) -> Ticket<'_> {
        let question = Lane {
            id: QUESTION_LANE,
            units_per_second: self.rate,
        };
        let mut lanes = Vec::with_capacity(other_lanes.len() + 1);
        lanes.extend_from_slice(other_lanes);
        lanes.push(question);

        let mut state = self.state();
        state.arrivals += 1;
        let place = Place {
            rank,
            arrival: state.arrivals,
        };
        state.waiting.insert(place, lanes.clone());
        Ticket {
            meter: self,
            place,
            lanes,
            held: None,
            used: None,
            room: self.memory.reservation(),
        }
    }

    /// The checks and the start share one lock. Otherwise two requests could both take the last of the room.
    fn try_start(&self, ticket: &mut Ticket, worst: f64) -> Result<Admission, Limit> {
        let mut state = self.state();
        let now = Instant::now();
        if state.spent() >= self.cap {
            return Err(Limit::ReadUnits);
        }
        let pause = state.pause(&ticket.lanes, now);
        if !pause.is_zero() {
            return Ok(Admission::Paused(pause));
        }
        if !state.has_room(self.cap, &self.memory)
            || state.has_ready_request_before(ticket.place, now)
        {
            return Ok(Admission::Queued);
        }

        state.waiting.remove(&ticket.place);
        // The lanes pay for a page now, and are refunded at the end. If they paid only then, a whole window of
        // requests would start at once, whatever the rate.
        state.charge(&ticket.lanes, PAGE_UNITS, now);
        state.in_flight += 1;
        state.held += worst;
        ticket.held = Some(worst);
        // A lone request starts even if it does not fit. The figures that it adds to will then say so.
        let _ = ticket.room.grow(PAGE_BYTES);
        // The requests that gave way to this one may be able to start now.
        self.changed.notify_waiters();
        Ok(Admission::Started)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn spent(&self) -> f64 {
        self.reported + self.unreported
    }

    fn has_room(&self, cap: f64, memory: &Memory) -> bool {
        // With nothing running, no request will end and wake this one, so it must not be made to wait.
        if self.in_flight == 0 {
            return true;
        }
        self.in_flight < self.window && self.spent() + self.held < cap && !memory.is_half_full()
    }

    /// Only an earlier request whose lanes are open counts. Otherwise one slow table would hold up all the others.
    fn has_ready_request_before(&self, place: Place, now: Instant) -> bool {
        self.waiting
            .range(..place)
            .any(|(_, lanes)| self.pause(lanes, now).is_zero())
    }

    /// A lane's balance now. It saves at most a second's worth, or an idle spell would be followed by a burst.
    fn spare_units(&self, lane: &Lane, now: Instant) -> f64 {
        let full = lane.units_per_second;
        let Some(balance) = self.balances.get(&lane.id) else {
            return full;
        };
        let earned = (now - balance.at).as_secs_f64() * lane.units_per_second;
        (balance.units + earned).min(full)
    }

    /// How long it is until none of the lanes is in debt.
    fn pause(&self, lanes: &[Lane], now: Instant) -> Duration {
        let mut seconds: f64 = 0.0;
        for lane in lanes {
            let debt = -self.spare_units(lane, now);
            seconds = seconds.max(debt / lane.units_per_second);
        }
        Duration::from_secs_f64(seconds.min(MAX_PAUSE_SECONDS))
    }

    /// Takes `units` from each lane. A negative amount is a refund.
    fn charge(&mut self, lanes: &[Lane], units: f64, now: Instant) {
        for lane in lanes {
            let balance = Balance {
                units: self.spare_units(lane, now) - units,
                at: now,
            };
            self.balances.insert(lane.id, balance);
        }
    }

    /// Replaces the page that a request's lanes paid for with what it did cost.
    fn record_cost(&mut self, lanes: &[Lane], units: f64) {
        self.charge(lanes, units - PAGE_UNITS, Instant::now());
        self.reported += units;
        // A refused request costs nothing. If it widened the window, a throttled one would undo `slow_down`.
        if units > 0.0 {
            self.window = (self.window + 1).min(MAX_IN_FLIGHT);
        }
    }
}

impl Ticket<'_> {
    /// Ends the request, which cost `units`: what DynamoDB reported, or zero if it refused the request.
    pub fn settle(mut self, units: f64) {
        self.used = Some(units);
    }
}

/// The books are closed here and not in `settle`, since a request can be cancelled at any `await`. One that went on
/// holding its units and its slot would starve the rest.
impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.meter.state();
        state.waiting.remove(&self.place);
        if let Some(held) = self.held {
            state.in_flight -= 1;
            state.held -= held;
            match self.used {
                Some(units) => state.record_cost(&self.lanes, units),
                // DynamoDB may have read the page all the same. Were it free, retries could spend without limit.
                None => state.unreported += PAGE_UNITS,
            }
        }
        self.meter.changed.notify_waiters();
    }
}
