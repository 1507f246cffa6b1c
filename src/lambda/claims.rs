//! Turns what a gateway says of a caller into claims: those of its authorizer, and those of IAM.

use serde_json::Value as Json;

use crate::query::Claims;

/// `authorizer` and `iam` are parts of an event's request context. Either may be null.
pub fn read(authorizer: &Json, iam: &Json) -> Claims {
    let mut claims = from_authorizer(authorizer);
    // Only IAM may fill these. Otherwise a token with a claim of such a name could pose as a role.
    claims.retain(|name, _| !name.starts_with("iam:"));
    add_iam(&mut claims, iam);
    claims
}

/// The claim that best says who the caller is.
pub fn caller_name(claims: &Claims) -> Option<String> {
    ["sub", "iam:arn", "principalId"]
        .iter()
        .find_map(|claim| claims.get(*claim))
        .cloned()
}

fn from_authorizer(authorizer: &Json) -> Claims {
    let places = [
        // A REST API's Cognito authorizer.
        &authorizer["claims"],
        // An HTTP API's JWT authorizer.
        &authorizer["jwt"]["claims"],
        // An HTTP API's Lambda authorizer.
        &authorizer["lambda"],
        // A REST API's Lambda authorizer.
        authorizer,
    ];
    let mut claims = Claims::new();
    let Some(fields) = places.into_iter().find_map(Json::as_object) else {
        return claims;
    };
    for (name, value) in fields {
        let text = match value {
            Json::String(text) => text.clone(),
            Json::Number(_) | Json::Bool(_) | Json::Array(_) => value.to_string(),
            Json::Null | Json::Object(_) => continue,
        };
        claims.insert(name.clone(), text);
    }
    claims
}

fn add_iam(claims: &mut Claims, iam: &Json) {
    let Some(arn) = iam["userArn"].as_str() else {
        return;
    };
    claims.insert("iam:arn".into(), arn.into());
    if let Some(account) = iam["accountId"].as_str() {
        claims.insert("iam:account".into(), account.into());
    }
    if let Some(name) = iam_name(arn) {
        claims.insert("iam:name".into(), name.into());
    }
}

/// The NAME in `assumed-role/NAME/SESSION` or `user/PATH/NAME`. A session's name is the caller's own choice, so it
/// must not be taken for who they are.
fn iam_name(arn: &str) -> Option<&str> {
    let mut steps = arn.split('/');
    if arn.contains(":assumed-role/") {
        steps.nth(1)
    } else {
        steps.next_back()
    }
}
