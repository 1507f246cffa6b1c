//! Who is asking, and how long they can wait.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::query::Claims;

#[derive(Clone, Debug)]
pub struct Caller {
    /// From the gateway's authorizer or the command line, never from a request's body.
    pub claims: Claims,
    pub name: Option<String>,
    pub request_id: String,
    pub gateway_request_id: Option<String>,
    pub arrived: Instant,
    /// The time left at arrival, if Lambda or a gateway sets a limit.
    pub available: Option<Duration>,
    pub now: Timestamp,
}

impl Caller {
    pub fn new(claims: Claims) -> Self {
        Self {
            claims,
            name: None,
            request_id: format!("{:032x}", fastrand::u128(..)),
            gateway_request_id: None,
            arrived: Instant::now(),
            available: None,
            now: Timestamp::now(),
        }
    }

    pub fn limit_to(&mut self, time: Duration) {
        self.available = Some(self.available.map_or(time, |available| available.min(time)));
    }

    /// What is left now of `most`, or of the caller's own limit if that is less.
    pub fn time_left(&self, most: Duration) -> Duration {
        self.available
            .unwrap_or(most)
            .min(most)
            .saturating_sub(self.arrived.elapsed())
    }
}
