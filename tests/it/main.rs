//! The one test binary. Its tests run against the embedded DynamoDB and a loopback Messages server.
//!
//! It compiles the library's source as a module of its own. So the unit tests beside that code run here too, and the
//! tests in this folder can reach what the library keeps private.

#[path = "../../src/lib.rs"]
pub mod product;
// The library's `crate::` paths resolve through this.
use product::*;
// And so do the `dynask::` paths of the example that the tests include.
extern crate self as dynask;

mod across;
mod calls;
mod commands;
mod config;
mod conventions;
mod conversation;
mod copy_statements;
mod descriptions;
mod docs;
mod expressions;
mod faults;
mod figures;
mod fuzz;
mod gateway;
mod layers;
mod libraries;
mod limits;
mod model_service;
mod onboarding;
mod proof;
mod questions;
mod reading;
mod scope;
mod shapes;
mod stored;
mod support;
