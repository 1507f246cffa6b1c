//! Compiles the user's `dynask.toml` into the function, or the sample's while there is none.

use std::path::Path;

fn main() {
    let has_own = Path::new("dynask.toml").exists();
    let chosen = if has_own {
        "dynask.toml"
    } else {
        "examples/shop.toml"
    };
    println!("cargo::rustc-env=DYNASK_COMPILED_CONFIG={chosen}");
    // Naming a file that is absent rebuilds every time. The Lambda build pays that, so that it can never ship the
    // sample by mistake; other builds rely on Cargo's noticing a new file in the package.
    if has_own || std::env::var_os("CARGO_FEATURE_CLI").is_none() {
        println!("cargo::rerun-if-changed=dynask.toml");
    }
}
