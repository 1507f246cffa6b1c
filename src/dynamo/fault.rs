//! Why a request gave no page, what to say of that, and whether to try again.

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};

use super::Stop;
use crate::net;

#[derive(Debug)]
pub struct Failed {
    /// DynamoDB's name for the error, if it answered at all.
    code: Option<String>,
    status: Option<u16>,
    was_sent: bool,
    detail: String,
}

/// What a request asked for, as an error names it.
pub struct Subject<'a> {
    pub action: &'static str,
    pub table: &'a str,
    pub index: Option<&'a str>,
}

impl Failed {
    /// A request that was sent, and got no usable answer.
    pub fn unanswered(detail: &str) -> Self {
        Self {
            code: None,
            status: None,
            was_sent: true,
            detail: detail.into(),
        }
    }

    /// A refused request costs nothing, but one that was cut off may have cost a page.
    pub fn may_be_billed(&self) -> bool {
        self.was_sent && self.status.is_none()
    }

    pub fn is_throttling(&self) -> bool {
        matches!(
            self.code.as_deref(),
            Some(
                "ProvisionedThroughputExceededException"
                    | "ThrottlingException"
                    | "RequestLimitExceeded"
            )
        )
    }

    pub fn may_pass(&self) -> bool {
        self.is_throttling() || (self.was_sent && !matches!(self.status, Some(400..500)))
    }

    pub fn into_stop(
        self,
        Subject {
            action,
            table,
            index,
        }: &Subject,
    ) -> Stop {
        let place = match index {
            Some(index) => format!("index {index} of table {table}"),
            None => format!("table {table}"),
        };
        let message = match (self.code.as_deref(), self.status) {
            _ if self.is_throttling() => format!("DynamoDB is throttling {place}."),
            (Some("ResourceNotFoundException"), _) => {
                format!(
                    "DynamoDB has no table {table}, or it lacks the index. Check the name, the region and DYNASK_TABLES."
                )
            }
            (Some("AccessDeniedException"), _) => {
                format!("The role lacks dynamodb:{action} on {place}, or kms:Decrypt on its key.")
            }
            (Some("ValidationException"), _) => {
                format!(
                    "The config does not match {place}, or it does not exist. Run `dynask check`."
                )
            }
            (_, Some(400..500)) => {
                format!("DynamoDB refused the request for {place}. Check the AWS credentials.")
            }
            _ if !self.was_sent => {
                "No request could be sent to DynamoDB. Set AWS credentials and a region.".into()
            }
            _ => format!("DynamoDB did not answer for {place}."),
        };
        Stop::Fault {
            message,
            detail: self.detail,
        }
    }
}

impl<E: ProvideErrorMetadata + std::error::Error + 'static> From<SdkError<E>> for Failed {
    fn from(error: SdkError<E>) -> Self {
        let was_sent = match &error {
            SdkError::ConstructionFailure(_) => false,
            // Missing credentials and a missing region arrive as "other" failures to dispatch.
            SdkError::DispatchFailure(failure) => failure.is_io() || failure.is_timeout(),
            _ => true,
        };
        Self {
            code: error.code().map(String::from),
            status: error
                .raw_response()
                .map(|response| response.status().as_u16()),
            was_sent,
            detail: net::describe(&error),
        }
    }
}
