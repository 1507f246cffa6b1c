//! What one question may still spend on the model, and what it has spent.

use tokio::time::Instant;

use super::stream::{Assembly, Tokens};

pub struct Allowance {
    pub deadline: Instant,
    pub max_tokens: u64,
    /// What the attempts that have ended cost, failed ones included.
    settled: Tokens,
    /// The attempt under way. It is kept here so that it is counted even if the question is dropped.
    pub(super) assembly: Assembly,
    /// The API's ids for the requests, failed ones included.
    pub request_ids: Vec<String>,
}

impl Allowance {
    pub fn new(deadline: Instant, max_tokens: u64) -> Self {
        Self {
            deadline,
            max_tokens,
            settled: Tokens::default(),
            assembly: Assembly::default(),
            request_ids: Vec::new(),
        }
    }

    pub fn spent(&self) -> Tokens {
        self.settled.plus(self.assembly.tokens())
    }

    pub fn tokens_left(&self) -> u64 {
        self.max_tokens.saturating_sub(self.spent().total())
    }

    pub(super) fn start_attempt(&mut self, max_output_tokens: u64) {
        self.assembly = Assembly::of_at_most(max_output_tokens);
    }

    /// Fixes the attempt's cost. Without this, the estimate for a broken stream would go on growing with the clock.
    pub(super) fn end_attempt(&mut self) {
        self.settled = self.spent();
        self.assembly = Assembly::default();
    }
}
