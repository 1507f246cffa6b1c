//! One test binary, against the embedded DynamoDB and a loopback Messages server.

mod cli;
mod config;
mod conversation;
mod docs;
mod expressions;
mod faults;
mod figures;
mod fuzz;
mod gateway;
mod onboarding;
mod questions;
mod reading;
mod scope;
mod shapes;
mod support;
mod tools;
