//! Compiles the user's `dynask.toml` into the function, or the sample's while there is none.

use std::path::Path;

fn main() {
    let chosen = if Path::new("dynask.toml").exists() { "dynask.toml" } else { "examples/shop.toml" };
    println!("cargo::rustc-env=DYNASK_COMPILED_CONFIG={chosen}");
    // No `rerun-if-changed`: naming a file that is absent would rebuild every time, and without the line Cargo
    // reruns this script whenever the package's files change.
}
