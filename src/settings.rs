//! The deployment's variables. This is the only reader of the environment, but for the AWS SDK's own `AWS_*`.

use std::path::PathBuf;
use std::time::Duration;

use crate::budget::Limits;
use crate::catalog::Catalog;
use crate::expr;

pub const SAMPLE_CONFIG: &str = include_str!("../examples/shop.toml");
const COMPILED_CONFIG: &str = include_str!(concat!("../", env!("DYNASK_COMPILED_CONFIG")));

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
    pub model: String,
    pub effort: Option<String>,
    pub config: Option<PathBuf>,
    pub tables: Vec<(String, String)>,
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
        Self::read(|name| std::env::var(name).ok())
    }

    /// An empty variable counts as unset, since a template cannot easily leave one out.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let text = |name: &str| {
            variable(name)
                .map(|value| value.trim().to_string())
                .filter(|value| !value.is_empty())
        };
        let one_of = |name: &str, default: &str, known: &[&str]| match text(name)
            .map(|value| value.to_lowercase())
        {
            Some(value) if !known.contains(&value.as_str()) => Err(format!(
                "{name} is `{value}`. Use one of {}.",
                known.join(", ")
            )),
            value => Ok(value.unwrap_or(default.into())),
        };
        let number = |name: &str, default: f64, least: f64| {
            match text(name) {
            None => Ok(default),
            Some(value) => value.parse().ok().filter(|number| (least..=1e9).contains(number)).ok_or_else(|| {
                format!("{name} is `{value}`. Use a plain number from {least} to 1000000000, such as {default}.")
            }),
        }
        };
        let url = |name: &str| match text(name) {
            Some(value)
                if !reqwest::Url::parse(&value)
                    .is_ok_and(|url| ["http", "https"].contains(&url.scheme())) =>
            {
                Err(format!("{name} is no URL. Write it like https://host."))
            }
            value => Ok(value.map(|value| value.trim_end_matches('/').to_string())),
        };
        let default = Limits::default();
        let limits = Limits {
            timeout: Duration::from_secs_f64(number(
                "DYNASK_TIMEOUT_SECONDS",
                default.timeout.as_secs_f64(),
                0.1,
            )?),
            gateway: Duration::from_secs_f64(number(
                "DYNASK_GATEWAY_SECONDS",
                default.gateway.as_secs_f64(),
                0.1,
            )?),
            turns: number("DYNASK_MAX_TURNS", default.turns.into(), 2.0)? as u32,
            tokens: number("DYNASK_MAX_TOKENS", default.tokens as f64, 1.0)? as u64,
            read_units: number("DYNASK_MAX_READ_UNITS", default.read_units, 0.5)?,
            read_units_per_second: number(
                "DYNASK_READ_UNITS_PER_SECOND",
                default.read_units_per_second,
                0.5,
            )?,
        };
        let on_bedrock =
            one_of("DYNASK_PROVIDER", "anthropic", &["anthropic", "bedrock"])? == "bedrock";
        let effort = one_of(
            "DYNASK_EFFORT",
            "low",
            &["none", "low", "medium", "high", "xhigh", "max"],
        )?;
        let sign_in = match (url("DYNASK_SIGN_IN_URL")?, text("DYNASK_SIGN_IN_CLIENT_ID")) {
            (Some(url), Some(client_id)) => Some(SignIn { url, client_id }),
            (None, None) => None,
            _ => {
                return Err(
                    "Set both DYNASK_SIGN_IN_URL and DYNASK_SIGN_IN_CLIENT_ID, or neither.".into(),
                );
            }
        };
        Ok(Self {
            provider: if on_bedrock {
                Provider::Bedrock
            } else {
                Provider::Anthropic
            },
            api_key: text("ANTHROPIC_API_KEY"),
            api_key_secret: text("DYNASK_API_KEY_SECRET"),
            base_url: url(if on_bedrock {
                "ANTHROPIC_BEDROCK_BASE_URL"
            } else {
                "ANTHROPIC_BASE_URL"
            })?,
            model: text("DYNASK_MODEL").unwrap_or("claude-sonnet-5-6".into()),
            effort: Some(effort).filter(|effort| effort != "none"),
            config: text("DYNASK_CONFIG").map(PathBuf::from),
            tables: renames(&text("DYNASK_TABLES").unwrap_or_default())?,
            demo: ["1", "true"]
                .contains(&one_of("DYNASK_DEMO", "0", &["0", "1", "false", "true"])?.as_str()),
            limits,
            sign_in,
            function_name: text("AWS_LAMBDA_FUNCTION_NAME"),
        })
    }

    pub fn has_model(&self) -> bool {
        self.provider == Provider::Bedrock
            || self.api_key.is_some()
            || self.api_key_secret.is_some()
    }

    /// The checked config that these settings choose.
    pub fn catalog(&self) -> Result<Catalog, String> {
        let mut catalog = match &self.config {
            _ if self.demo => return load(SAMPLE_CONFIG, "examples/shop.toml"),
            None => load(COMPILED_CONFIG, env!("DYNASK_COMPILED_CONFIG"))?,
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
    let checked =
        Catalog::parse(text).and_then(|catalog| expr::check_config(&catalog).map(|()| catalog));
    checked.map_err(|error| format!("{name}, {error}"))
}

fn renames(text: &str) -> Result<Vec<(String, String)>, String> {
    let each = text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| match pair.split_once('=') {
        Some((from, to)) if !to.trim().is_empty() => Ok((from.trim().into(), to.trim().into())),
        _ => {
            Err(format!("DYNASK_TABLES has `{pair}`. Write pairs such as Orders=Orders-staging, with commas between."))
        }
    });
    each.collect()
}
