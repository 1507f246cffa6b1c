//! Where Bedrock differs from Anthropic's own API.

/// The official SDKs take `ANTHROPIC_BEDROCK_BASE_URL` as a bare host, and Bedrock serves Messages under this path.
const MESSAGES_PATH: &str = "/anthropic";

/// The base of the Messages API on `host`, which may end in that path already.
pub fn messages_base(host: &str) -> String {
    format!("{}{MESSAGES_PATH}", host.trim_end_matches(MESSAGES_PATH))
}

/// Before 4.7, Bedrock's models have ids of another form and refuse the request's top-level `cache_control`.
pub fn check_model(model: &str) -> Result<(), String> {
    let name = model.rsplit_once("claude-").map_or("", |(_, name)| name);
    let mut version = name.split('-').filter_map(|part| part.parse::<u8>().ok());
    // An id with no version, such as an application profile's ARN, is left for Bedrock to judge.
    let Some(major) = version.next() else {
        return Ok(());
    };
    if (major, version.next().unwrap_or(0)) >= (4, 7) {
        return Ok(());
    }
    Err(format!(
        "DYNASK_MODEL is `{model}`. On Bedrock, use a model of version 4.7 or later, such as claude-sonnet-5-6 or \
         claude-haiku-5-5."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_added_once() {
        for host in ["https://proxy", "https://proxy/anthropic"] {
            assert_eq!(messages_base(host), "https://proxy/anthropic");
        }
    }

    #[test]
    fn older_models_are_refused_in_each_spelling() {
        for model in [
            "claude-haiku-4-5",
            "claude-sonnet-4-6",
            "jp.anthropic.claude-haiku-4-5-20251001-v1:0",
            "us.anthropic.claude-opus-4-20250514-v1:0",
            "apac.anthropic.claude-3-7-sonnet-20250219-v1:0",
        ] {
            assert!(check_model(model).is_err(), "{model}");
        }
        for model in [
            "claude-opus-4-7",
            "claude-sonnet-5",
            "jp.anthropic.claude-sonnet-5-6",
            "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2",
        ] {
            assert_eq!(check_model(model), Ok(()), "{model}");
        }
    }
}
