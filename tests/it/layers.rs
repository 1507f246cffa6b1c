//! Imports run one way: down the blocks of modules that `src/lib.rs` lists.

use std::collections::{BTreeSet, HashMap};
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each module's block, counted from the top.
fn layers() -> HashMap<String, usize> {
    let lib = read_to_string("src/lib.rs").unwrap().replace('\r', "");
    let declaration = Regex::new(r"(?m)^pub(?:\(crate\))? mod (\w+);").unwrap();
    let mut layers = HashMap::new();
    for (layer, block) in lib.split("\n\n").enumerate() {
        layers.extend(
            declaration
                .captures_iter(block)
                .map(|found| (found[1].to_string(), layer)),
        );
    }
    layers
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// A module's code, without its comments.
fn code_of(module: &str) -> String {
    let files = files_under(&Path::new("src").join(module));
    let text: String = files
        .iter()
        .filter_map(|file| read_to_string(file).ok())
        .collect();
    text.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn imports(module: &str) -> BTreeSet<String> {
    let code = code_of(module);
    let path = Regex::new(r"crate::(\w+|\{[\w, ]+\})").unwrap();
    let named = path.captures_iter(&code).flat_map(|found| {
        found[1]
            .split(['{', '}', ',', ' '])
            .map(String::from)
            .collect::<Vec<_>>()
    });
    named
        .filter(|name| !name.is_empty() && name != module)
        .collect()
}

#[test]
fn each_module_imports_only_from_those_below_it() {
    let layers = layers();
    assert!(imports("app").contains("agent"), "no imports were found");
    for (module, layer) in &layers {
        for imported in imports(module) {
            assert!(layers[&imported] > *layer, "{module} imports {imported}");
        }
    }
}

#[test]
fn nothing_above_a_source_knows_how_it_reads() {
    for module in ["execute", "agent", "log"] {
        let imports = imports(module);
        assert!(
            ["live", "dynamo", "plan"]
                .iter()
                .all(|reader| !imports.contains(*reader)),
            "{module}: {imports:?}"
        );
        assert!(
            !code_of(module).contains(".storage("),
            "{module} asks for a table"
        );
    }
}

#[test]
fn the_parts_that_only_compute_hold_no_async_code_and_no_aws_type() {
    for module in [
        "plan", "partial", "query", "bind", "coverage", "expr", "catalog", "input", "value",
    ] {
        let code = code_of(module);
        assert!(
            !code.is_empty() && !code.contains("async ") && !code.contains("aws_"),
            "{module}"
        );
    }
}
