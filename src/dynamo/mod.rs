//! Reads from DynamoDB: each request metered, bounded in time and retried, and each page whole or not at all.

mod cells;
mod fault;
mod layout;
mod page;
mod projection;
mod reader;
mod request;
mod shared;

use std::sync::Mutex;

use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::config::retry::RetryConfig;
use aws_sdk_dynamodb::config::timeout::TimeoutConfig;
use aws_sdk_dynamodb::config::{Builder, StalledStreamProtectionConfig};
use tokio::time::Instant;

pub(crate) use layout::Layout;
pub(crate) use page::Page;
pub(crate) use reader::{Cursor, Reader};
#[cfg(feature = "cli")]
pub(crate) use request::from_json;
pub(crate) use shared::{ReadId, SharedReads};

pub use crate::budget::Limit;
use crate::budget::lock;
use crate::coverage::{Reason, Shortfall};
use crate::failure::Failure;
use crate::net::IDLE_TIMEOUT;

/// Why a read ended before its last page. In a tool written by hand, `?` turns it into a [`Failure`].
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// One of the question's budgets ran out.
    Limit(Limit),
    /// The table could not be read.
    Fault {
        /// What is wrong, in words fit for any caller.
        message: String,
        /// AWS's own text, which goes to the log alone.
        detail: String,
    },
}

impl From<Stop> for Shortfall {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Limit(limit) => Reason::Limit(limit).into(),
            Stop::Fault { message, detail } => Self {
                detail: Some(detail),
                ..Self::new(Reason::TableFault, message)
            },
        }
    }
}

impl From<Stop> for Failure {
    fn from(stop: Stop) -> Self {
        Self::stopped(stop.into(), "")
    }
}

/// The process's connection to DynamoDB.
pub struct Dynamo {
    client: Client,
    last_used: Mutex<Option<Instant>>,
    descriptions: projection::Descriptions,
}

impl Dynamo {
    pub(crate) fn new(aws: &SdkConfig) -> Self {
        // Retries and time-outs are the reader's, where each attempt is metered and fits the deadline.
        let config = Builder::from(aws)
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        Self {
            client: Client::from_conf(config.build()),
            last_used: Mutex::default(),
            descriptions: Default::default(),
        }
    }

    /// A client for requests of one's own. The SDK retries them, and no budget or scope applies to them.
    pub fn client(&self) -> Client {
        let config = self
            .client
            .config()
            .to_builder()
            .retry_config(RetryConfig::standard());
        Client::from_conf(config.build())
    }

    /// Opens a connection unless one is likely to be open. It reads nothing.
    pub(crate) async fn warm_up(&self) {
        if self
            .mark_used()
            .is_none_or(|before| before.elapsed() > IDLE_TIMEOUT)
        {
            request::open_connection(&self.client).await;
        }
    }

    /// Gives the time of the use before this one.
    fn mark_used(&self) -> Option<Instant> {
        lock(&self.last_used).replace(Instant::now())
    }
}
