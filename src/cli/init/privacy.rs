//! Guesses which attributes hold secrets or contact details. A wrong yes costs an edit, and a wrong no a leak.

use super::names::{has_word, words};
use super::typing::Samples;

pub const REASON: &str = "it looks like a secret or a contact detail";

const SECRET_WORDS: &str =
    "token tokens secret secrets password passwd pwd pw passphrase credential credentials apikey";
const OTHER_WORDS: &str = "pin key keys card cvv cvc pan iban acct ssn sin hash salt signature session auth authorization cookie cookies \
    headers otp mfa totp seed recovery security reset webhook dsn email emails mail phone phones tel telephone mobile cell msisdn fax \
    address addr street line1 line2 zip zipcode postal postcode birth birthday birthdate dob ip passport 住所 電話 メール 郵便 生年";
/// `session_state` and `card_type` say something of a secret, and are none.
const ABOUT_WORDS: &str = "status state type count duration brand method";

pub fn is_private_name(name: &str) -> bool {
    let is_about_one = words(name)
        .last()
        .is_some_and(|last| has_word(last, ABOUT_WORDS))
        && !has_word(name, "address addr");
    names_a_secret(name) || (has_word(name, OTHER_WORDS) && !is_about_one)
}

pub fn names_a_secret(name: &str) -> bool {
    has_word(name, SECRET_WORDS)
}

pub fn looks_private(samples: &Samples) -> bool {
    let is_a_keys_own_name = samples.is_key && has_word(samples.label, "key hash");
    (is_private_name(samples.label) && !is_a_keys_own_name)
        || samples.mostly(|text| has_an_email(text) || is_a_phone_number(text))
        || samples.texts.iter().any(|text| has_a_credential(text))
}

pub fn has_an_email(text: &str) -> bool {
    text.split_whitespace().any(|word| {
        word.split_once('@')
            .is_some_and(|(name, host)| !name.is_empty() && host.contains('.'))
    })
}

fn is_a_phone_number(text: &str) -> bool {
    let is_of_one = |c: char| c.is_ascii_digit() || " -()".contains(c);
    text.strip_prefix('+').is_some_and(|rest| {
        rest.chars().all(is_of_one) && rest.matches(char::is_numeric).count() >= 9
    })
}

fn has_a_credential(text: &str) -> bool {
    let starts_as_one = [
        "tok_",
        "sk_",
        "sk-",
        "eyJ",
        "Bearer ",
        "AKIA",
        "ghp_",
        "xox",
        "-----BEGIN",
    ]
    .iter()
    .any(|start| text.starts_with(start));
    let authority = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split('/').next());
    let has_a_parameter = || {
        text.split(['?', '&', ';']).any(|pair| {
            pair.split_once('=')
                .is_some_and(|(name, _)| names_a_secret(name))
        })
    };
    starts_as_one || authority.is_some_and(|host| host.contains('@')) || has_a_parameter()
}
