//! The deployment's variables. This is the only reader of the environment, but for the AWS SDK's own `AWS_*`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::bind;
use crate::budget::{self, DEFAULT_FUNCTION_MEGABYTES, Limits};
use crate::catalog::Catalog;

/// The config of the demo shop.
pub const SAMPLE_CONFIG: &str = include_str!("../examples/shop.toml");
/// The config that is used where none is named, in the current folder.
pub const OWN_CONFIG: &str = "dynask.toml";
pub const DEFAULT_MODEL: &str = "claude-sonnet-5-6";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    Anthropic,
    Bedrock,
}

/// Where the page sends people to sign in.
#[derive(Clone, Debug)]
pub struct SignIn {
    pub url: String,
    pub client_id: String,
}

/// Not `Debug`, since it holds the key.
#[derive(Clone)]
pub struct Settings {
    pub provider: Provider,
    pub api_key: Option<String>,
    pub api_key_secret: Option<String>,
    pub base_url: Option<String>,
    /// Anthropic's API needs it beside a key that is not scoped to one workspace.
    pub workspace: Option<String>,
    pub model: String,
    pub effort: Option<String>,
    pub config: Option<PathBuf>,
    /// Each pair is a table's name in the config, and its name in this deployment.
    pub tables: Vec<(String, String)>,
    /// What the bucket, the workgroups and the database of the copies are named after.
    pub copy: Option<String>,
    /// This function keeps the copies, and answers no questions.
    pub is_sync: bool,
    pub demo: bool,
    pub limits: Limits,
    pub sign_in: Option<SignIn>,
    pub function_name: Option<String>,
}

/// Lambda sets this. With it and no arguments, the binary is the function.
pub fn runs_in_lambda() -> bool {
    std::env::var_os("AWS_LAMBDA_RUNTIME_API").is_some() && std::env::args_os().len() == 1
}

/// Whether one process serves several invocations at once, as on Managed Instances.
pub fn runs_concurrently() -> bool {
    std::env::var("AWS_LAMBDA_MAX_CONCURRENCY").is_ok_and(|count| count != "1")
}

impl Settings {
    pub fn from_environment() -> Result<Self, String> {
        let mut settings = Self::read(|name| std::env::var(name).ok())?;
        // A deployed function must not fall back on the sample's config, which would read real tables with no scope.
        let is_deployed = std::env::var_os("LAMBDA_TASK_ROOT").is_some();
        if settings.config.is_none() && (is_deployed || Path::new(OWN_CONFIG).exists()) {
            settings.config = Some(OWN_CONFIG.into());
        }
        Ok(settings)
    }

    /// An empty variable counts as unset, since a template cannot easily leave one out.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let variables = Variables { lookup: &variable };
        let limits = read_limits(&variables)?;
        let provider = read_provider(&variables)?;
        let effort = read_effort(&variables)?;
        let sign_in = read_sign_in(&variables)?;
        let base_url = match provider {
            Provider::Anthropic => variables.url("ANTHROPIC_BASE_URL")?,
            Provider::Bedrock => variables.url("ANTHROPIC_BEDROCK_BASE_URL")?,
        };
        let workspace = match provider {
            Provider::Anthropic => variables.text("ANTHROPIC_WORKSPACE_ID"),
            Provider::Bedrock => None,
        };
        let tables = read_renames(&variables)?;
        Ok(Self {
            provider,
            api_key: variables.text("ANTHROPIC_API_KEY"),
            api_key_secret: variables.text("DYNASK_API_KEY_SECRET"),
            base_url,
            workspace,
            model: variables
                .text("DYNASK_MODEL")
                .unwrap_or(DEFAULT_MODEL.into()),
            effort,
            config: variables.text("DYNASK_CONFIG").map(PathBuf::from),
            tables,
            copy: variables.text("DYNASK_COPY"),
            is_sync: variables.flag("DYNASK_SYNC")?,
            demo: variables.flag("DYNASK_DEMO")?,
            limits,
            sign_in,
            function_name: variables.text("AWS_LAMBDA_FUNCTION_NAME"),
        })
    }

    #[cfg(feature = "cli")]
    pub fn has_model(&self) -> bool {
        self.provider == Provider::Bedrock
            || self.api_key.is_some()
            || self.api_key_secret.is_some()
    }

    /// The checked config that these settings choose.
    pub fn catalog(&self) -> Result<Catalog, String> {
        if self.demo {
            return load(SAMPLE_CONFIG, "examples/shop.toml");
        }
        let mut catalog = match &self.config {
            None => load(SAMPLE_CONFIG, "examples/shop.toml")?,
            Some(path) => {
                let name = path.display().to_string();
                let text = std::fs::read_to_string(path).map_err(|error| {
                    format!("{name} cannot be read: {error}. --config or DYNASK_CONFIG must name a UTF-8 file.")
                })?;
                load(&text, &name)?
            }
        };
        catalog.rename_tables(&self.tables)?;
        Ok(catalog)
    }
}

/// A config's text as a catalog, with its expressions checked. `name` is for errors.
pub fn load(text: &str, name: &str) -> Result<Catalog, String> {
    let catalog = Catalog::parse(text).map_err(|error| format!("{name}, {error}"))?;
    bind::check_config(&catalog).map_err(|error| format!("{name}, {error}"))?;
    Ok(catalog)
}

fn read_limits(variables: &Variables) -> Result<Limits, String> {
    let default = Limits::default();
    let megabytes = variables.number(
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE",
        DEFAULT_FUNCTION_MEGABYTES,
        1.0,
    )?;
    let questions_at_once = variables.number("AWS_LAMBDA_MAX_CONCURRENCY", 1.0, 1.0)?;
    // A function is made larger for its CPU too, so that alone does not let a question take more.
    let most_megabytes =
        variables.number("DYNASK_MAX_MEGABYTES", DEFAULT_FUNCTION_MEGABYTES, 1.0)?;
    let scanned_megabytes = variables.number(
        "DYNASK_MAX_SCAN_MEGABYTES",
        default.scanned_bytes as f64 / 1e6,
        0.0,
    )?;
    let live_seconds = variables.number(
        "DYNASK_COPY_LIVE_SECONDS",
        default.live_time.as_secs_f64(),
        0.0,
    )?;
    Ok(Limits {
        timeout: variables.seconds("DYNASK_TIMEOUT_SECONDS", default.timeout)?,
        gateway: variables.seconds("DYNASK_GATEWAY_SECONDS", default.gateway)?,
        turns: variables.number("DYNASK_MAX_TURNS", default.turns.into(), 2.0)? as u32,
        tokens: variables.number("DYNASK_MAX_TOKENS", default.tokens as f64, 1.0)? as u64,
        read_units: variables.number("DYNASK_MAX_READ_UNITS", default.read_units, 0.5)?,
        read_units_per_second: variables.number(
            "DYNASK_READ_UNITS_PER_SECOND",
            default.read_units_per_second,
            0.5,
        )?,
        memory_bytes: budget::question_bytes(most_megabytes.min(megabytes / questions_at_once)),
        scanned_bytes: (scanned_megabytes * 1e6) as u64,
        live_time: Duration::from_secs_f64(live_seconds),
    })
}

fn read_provider(variables: &Variables) -> Result<Provider, String> {
    let name = variables.one_of("DYNASK_PROVIDER", "anthropic", &["anthropic", "bedrock"])?;
    if name == "bedrock" {
        Ok(Provider::Bedrock)
    } else {
        Ok(Provider::Anthropic)
    }
}

fn read_effort(variables: &Variables) -> Result<Option<String>, String> {
    let levels = ["none", "low", "medium", "high", "xhigh", "max"];
    let effort = variables.one_of("DYNASK_EFFORT", "low", &levels)?;
    if effort == "none" {
        Ok(None)
    } else {
        Ok(Some(effort))
    }
}

fn read_sign_in(variables: &Variables) -> Result<Option<SignIn>, String> {
    let url = variables.url("DYNASK_SIGN_IN_URL")?;
    let client_id = variables.text("DYNASK_SIGN_IN_CLIENT_ID");
    match (url, client_id) {
        (Some(url), Some(client_id)) => Ok(Some(SignIn { url, client_id })),
        (None, None) => Ok(None),
        _ => Err("Set both DYNASK_SIGN_IN_URL and DYNASK_SIGN_IN_CLIENT_ID, or neither.".into()),
    }
}

fn read_renames(variables: &Variables) -> Result<Vec<(String, String)>, String> {
    let text = variables.text("DYNASK_TABLES").unwrap_or_default();
    let mut renames = Vec::new();
    for pair in text.split(',') {
        if pair.trim().is_empty() {
            continue;
        }
        match pair.split_once('=') {
            Some((from, to)) if !to.trim().is_empty() => {
                renames.push((from.trim().to_string(), to.trim().to_string()));
            }
            _ => {
                return Err(format!(
                    "DYNASK_TABLES has `{pair}`. Write pairs such as Orders=Orders-staging, with commas between."
                ));
            }
        }
    }
    Ok(renames)
}

/// Reads a variable as one kind of value. Each error names the variable and says what to write.
struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
}

impl Variables<'_> {
    fn text(&self, name: &str) -> Option<String> {
        let value = (self.lookup)(name)?;
        let value = value.trim();
        if value.is_empty() {
            None
        } else {
            Some(value.to_string())
        }
    }

    /// One of the `known` words, which may be written in any case.
    fn one_of(&self, name: &str, default: &str, known: &[&str]) -> Result<String, String> {
        let Some(value) = self.text(name) else {
            return Ok(default.to_string());
        };
        let value = value.to_lowercase();
        if !known.contains(&value.as_str()) {
            return Err(format!(
                "{name} is `{value}`. Use one of {}.",
                known.join(", ")
            ));
        }
        Ok(value)
    }

    fn flag(&self, name: &str) -> Result<bool, String> {
        let word = self.one_of(name, "0", &["0", "1", "false", "true"])?;
        Ok(word == "1" || word == "true")
    }

    fn number(&self, name: &str, default: f64, least: f64) -> Result<f64, String> {
        let Some(value) = self.text(name) else {
            return Ok(default);
        };
        match value.parse::<f64>() {
            Ok(number) if (least..=1e9).contains(&number) => Ok(number),
            _ => Err(format!(
                "{name} is `{value}`. Use a plain number from {least} to 1000000000, such as {default}."
            )),
        }
    }

    fn seconds(&self, name: &str, default: Duration) -> Result<Duration, String> {
        let seconds = self.number(name, default.as_secs_f64(), 0.1)?;
        Ok(Duration::from_secs_f64(seconds))
    }

    /// An HTTP or HTTPS URL, without a slash at its end.
    fn url(&self, name: &str) -> Result<Option<String>, String> {
        let Some(value) = self.text(name) else {
            return Ok(None);
        };
        let is_http =
            reqwest::Url::parse(&value).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        if !is_http {
            return Err(format!("{name} is no URL. Write it like https://host."));
        }
        Ok(Some(value.trim_end_matches('/').to_string()))
    }
}
