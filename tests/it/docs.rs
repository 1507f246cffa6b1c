//! The docs name every setting, key and code, and their examples work.

use std::fs::read_to_string;
use std::path::Path;

use crate::caller::Caller;
use crate::error::Code;
use crate::live::Prepared;
use crate::log::Log;
use crate::settings::load;
use crate::tools::DirectCall;
use crate::tools::RowLimits;
use regex_lite::Regex;

use crate::support::{World, run, settings};

fn text(path: &str) -> String {
    read_to_string(path).unwrap().replace('\r', "")
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    let found: Vec<_> = Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|found| found[1].to_string())
        .collect();
    assert!(!found.is_empty(), "nothing matches {pattern}");
    found
}

#[track_caller]
fn assert_named(names: Vec<String>, docs: &str) {
    let missing: Vec<_> = names
        .iter()
        .filter(|name| {
            !Regex::new(&format!("[` ]{name}(`| =)"))
                .unwrap()
                .is_match(docs)
        })
        .collect();
    assert!(missing.is_empty(), "undocumented: {missing:?}");
}

#[test]
fn every_setting_is_documented() {
    let names = captures(
        r#""((?:DYNASK|ANTHROPIC)_[A-Z_]+)""#,
        &text("src/settings.rs"),
    );
    assert_named(names, &(text("docs/deploy.md") + &text("docs/limits.md")));
}

#[test]
fn every_config_key_is_documented() {
    let source = text("src/catalog/file.rs")
        .replace("pub ty:", "pub type:")
        .replace("pub condition:", "pub where:");
    assert_named(
        captures(r"pub (\w+):", &source),
        &(text("docs/your-table.md") + &text("docs/limits.md")),
    );
}

#[test]
fn every_error_code_and_reason_is_documented() {
    for (code, name, status) in Code::ALL {
        assert_eq!(code.name(), name);
        assert!(
            text("docs/limits.md").contains(&format!("| `{name}` | {status} |"))
                && text("openapi.yaml").contains(name),
            "{name}"
        );
    }
    assert_named(
        captures(r#"=> "(\w+)",\n"#, &text("src/coverage.rs")),
        &text("docs/api.md"),
    );
}

#[tokio::test]
async fn the_dozen_calls_give_rows_in_the_demo() {
    let demo = crate::start::app(
        settings(&[("DYNASK_DEMO", "1")]).unwrap(),
        Vec::new(),
        Log::Details,
    )
    .await
    .unwrap();
    let calls = captures(
        r"(?m)^((?:query|aggregate)_\w+ \{.*)$",
        &text("docs/tools.md"),
    );
    assert_eq!(calls.len(), 12);
    for (tool, input) in calls.iter().filter_map(|call| call.split_once(' ')) {
        let call = demo
            .call_tool(
                &DirectCall::new(tool, &serde_json::from_str(input).unwrap()),
                &Caller::new(Default::default()),
            )
            .await
            .unwrap();
        assert!(
            call.shortfall().is_none()
                && call
                    .result()
                    .is_some_and(|result| result["rows"][0].is_array()),
            "{call:?}"
        );
    }
}

#[test]
fn each_config_loads_and_can_plan_a_question() {
    let blocks = captures(r"(?s)```toml\n(.*?)```", &text("docs/your-table.md"));
    let start = &blocks[0][..blocks[0].find("key = ").unwrap()];
    load(&blocks[0], "docs").unwrap();
    for ending in &blocks[1..] {
        let world = World::in_memory(&format!("{start}{ending}"), &[]);
        let access = world.app.access(&world.caller).unwrap();
        let input = serde_json::json!({"date": "today", "status": "open", "where": "customer_id = 'a'", "metrics": ["revenue"]});
        let query = world
            .app
            .agent
            .tools
            .query(
                &DirectCall::new("aggregate_orders", &input),
                &access,
                RowLimits::RESULT,
            )
            .unwrap();
        let plan = Prepared::new(&query).unwrap().to_string();
        assert!(
            plan.contains("reads  ") && !plan.contains("reads       0"),
            "{ending}"
        );
    }
}

#[test]
fn the_readme_shows_the_demos_real_output() {
    let shown = captures(r"(?s)```console\n(.*?)```", &text("README.md")).remove(0);
    let (command, output) = shown.split_once('\n').unwrap();
    let arguments: Vec<_> = command
        .strip_prefix("$ cargo run -- ")
        .unwrap()
        .split(' ')
        .map(|word| word.trim_matches('"'))
        .collect();
    let undated = |text: &str| {
        Regex::new(r"\d+年\d+月\d+日")
            .unwrap()
            .replace_all(text, "")
            .into_owned()
    };
    assert_eq!(undated(&run(&arguments, &[]).1), undated(output));
}

#[test]
fn links_lead_to_files_and_headings() {
    let pages = std::fs::read_dir("docs")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain(["README.md".into()]);
    for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
        for link in captures(r"\]\(([^)]+)\)", &read_to_string(&page).unwrap()) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.parent().unwrap_or(Path::new("")).join(file)
            };
            let has_heading = || {
                read_to_string(&target)
                    .unwrap()
                    .to_lowercase()
                    .contains(&format!("# {}", heading.replace('-', " ")))
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
