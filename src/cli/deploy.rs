//! The command that deploys a config. Its parameters give the stack the rights that this config needs, and no more.

use std::path::Path;

use aws_sdk_dynamodb::Client;
use indexmap::IndexSet;

use super::terminal::{harmless, print};
use crate::catalog::Catalog;
use crate::settings::{DEFAULT_MODEL, OWN_CONFIG, Provider, Settings};

/// The one custom attribute of the pool that the stack makes.
const OWN_POOLS_CLAIM: &str = "custom:store_id";

/// What only AWS can say of the tables.
#[derive(Default)]
pub struct Account {
    region: Option<String>,
    table_keys: IndexSet<String>,
}

impl Account {
    /// A table that cannot be described is left out, since `check` has reported it.
    pub async fn look_up(client: &Client, catalog: &Catalog) -> Self {
        let mut table_keys = IndexSet::new();
        for name in tables(catalog) {
            let described = client.describe_table().table_name(name).send().await;
            let table = described.ok().and_then(|described| described.table);
            table_keys.extend(table.and_then(|table| table.sse_description?.kms_master_key_arn));
        }
        Self {
            region: client.config().region().map(ToString::to_string),
            table_keys,
        }
    }
}

/// Prints nothing for the sample, which the stack's defaults deploy.
pub fn print_command(settings: &Settings, catalog: &Catalog, account: &Account) {
    let Some(config) = settings.config.as_deref().filter(|_| !settings.demo) else {
        return;
    };
    let mut words = Vec::new();
    if config != Path::new(OWN_CONFIG) {
        let path = std::path::absolute(config).unwrap_or_else(|_| config.into());
        words.push(format!("DYNASK_CONFIG={}", quoted(&path.to_string_lossy())));
    }
    words.push("sam build && sam deploy --stack-name dynask".into());
    if let Some(region) = &account.region {
        words.push(format!("--region {}", quoted(region)));
    }
    words.push("--resolve-s3 --capabilities CAPABILITY_IAM --parameter-overrides".into());
    for (name, value) in parameters(settings, catalog, account) {
        // SAM refuses a name with nothing after it.
        let value = if value.is_empty() { "\"\"" } else { &value };
        words.push(quoted(&format!("{name}={value}")));
    }
    let command = words.join(" ");
    for claim in custom_claims(catalog) {
        if claim != OWN_POOLS_CLAIM {
            print(&harmless(&format!(
                "\nThe stack's own sign-in has no {claim}, so it would refuse everyone. Scope by {OWN_POOLS_CLAIM}, or add \
                 UserPoolId and UserPoolDomain for a pool of yours.\n"
            )));
        }
    }
    print(&harmless(&format!(
        "\nTo deploy this config:\n\n{command}\n"
    )));
}

/// A parameter that is left out keeps its value from the last deploy, so an empty list is given too.
fn parameters(
    settings: &Settings,
    catalog: &Catalog,
    account: &Account,
) -> Vec<(&'static str, String)> {
    let renames = settings.tables.iter();
    let renames = renames.map(|(from, to)| format!("{from}={to}"));
    let mut parameters = vec![
        // It must be what a plain `sam build` compiles.
        ("Architecture", "arm64".into()),
        ("Tables", list(tables(catalog))),
        ("TableMapping", list(renames)),
        ("CopyTables", list(&catalog.copy.tables)),
    ];
    let (profile, model) = match settings.model.split_once(".anthropic.") {
        Some(on_bedrock) => on_bedrock,
        None => ("", settings.model.as_str()),
    };
    // These may have been set by hand in an earlier deploy, so only what is known of them is given.
    let found = [
        (
            "Provider",
            list((settings.provider == Provider::Bedrock).then_some("bedrock")),
        ),
        ("BedrockProfile", profile.into()),
        ("Model", list((model != DEFAULT_MODEL).then_some(model))),
        ("WorkspaceId", list(&settings.workspace)),
        ("TableKeyArn", list(&account.table_keys)),
        ("UserPoolReadable", list(custom_claims(catalog))),
    ];
    parameters.extend(found.into_iter().filter(|(_, value)| !value.is_empty()));
    parameters
}

fn tables(catalog: &Catalog) -> IndexSet<&String> {
    let datasets = catalog.datasets.iter();
    datasets
        .map(|dataset| &catalog.storage(dataset).table)
        .collect()
}

/// The scopes' claims that are a Cognito pool's custom attributes.
fn custom_claims(catalog: &Catalog) -> IndexSet<&String> {
    let datasets = catalog.datasets.iter();
    datasets
        .filter_map(|dataset| Some(&dataset.scope.as_ref()?.claim))
        .filter(|claim| claim.starts_with("custom:"))
        .collect()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(",")
}

/// The text as one word of a POSIX shell.
fn quoted(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,:/=".contains(c);
    if text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
