//! Seeded mutations of good input, for all that dynask parses itself. Nothing may panic, hang or pass for whole.

use crate::agent::unverified;
use crate::bind::{Binder, ListColumns};
use crate::claude::Assembly;
use crate::demo::{script, typed};
use crate::dynamo::{Layout, Page};
use crate::expr::{Place, Row};
use crate::live::Prepared;
use crate::query::Facts;
use crate::settings::{SAMPLE_CONFIG, load};
use crate::tools::DirectCall;
use crate::tools::{Evidence, Outcome, RowLimits};
use crate::value::Value;
use crate::wording::{Description, Language};
use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::gateway::{rest, send};
use crate::support::{World, cases, shop};

const SQL: &str = "total status ordered_at order_date ship_date note customer.name quantity revenue 0 1 -1 0.5 1e125 9223372036854775807 \
    1e-130 '' 'a' '%' '0001-01-01' '9999-12-31' '2026-12-01T00:00Z' '1' 'day' '99999999999' '12:30' null true ( ) ( ) , + - * / % || = <> < >= :: . [ ] \
    and or not in between like ilike is case when then else end interval date time timestamptz text int numeric(5,999) at zone 'UTC' \
    count( sum( avg( median( lag( round( left( coalesce( nullif( date_trunc( to_char( extract( cast( any_line( from as over filter where \
    distinct order by desc now() current_date year epoch 万 ' \" \\";
const EXPRESSIONS: [&str; 9] = [
    "case when status = 'shipped' then total * 1.1 / 3 else - total % 7 end",
    "ordered_at + interval '1 month' * total > order_date - 30 and note ilike 'a' or not any_line( quantity in ( 1 , 2 ) )",
    "to_char( date_trunc( 'week' , ordered_at at time zone 'UTC' ) , 'YYYY-MM' ) || left( note , -1 )",
    "extract( epoch from ( ordered_at - order_date ) / total ) :: int",
    "round( coalesce( nullif( total , 0 ) , 1 ) , total )",
    "sum( total ) filter ( where order_date between '2026-12-01' and current_date ) / count( distinct note )",
    "lag( revenue , 1 , 0 ) over ( partition by status order by 1 desc )",
    "ordered_at :: time + interval '99999999999 hours' < '12:30'",
    "order_date + total - interval '1 year' >= date '2026-12-01'",
];

/// Swaps, drops, repeats and adds a few pieces.
fn mutate<T: Clone>(pieces: &mut Vec<T>, spare: &[T], random: &mut Rng) {
    for _ in 0..random.u8(1..4) {
        let (at, new) = (
            random.usize(..=pieces.len()),
            spare[random.usize(..spare.len())].clone(),
        );
        let end = (at + random.usize(..4)).min(pieces.len());
        let again: Vec<_> = pieces[at..end]
            .iter()
            .cycle()
            .take((end - at) * random.usize(2..30))
            .cloned()
            .collect();
        match random.u8(..6) {
            0 => pieces.insert(at, new),
            1 => drop(pieces.drain(at..end)),
            2 => drop(pieces.splice(at..end, again)),
            _ => drop(pieces.splice(at..(at + 1).min(pieces.len()), [new])),
        }
    }
}

fn mutated_words(text: &str, random: &mut Rng) -> String {
    let mut words: Vec<_> = text.split(' ').collect();
    mutate(&mut words, &Vec::from_iter(SQL.split_whitespace()), random);
    words.join(" ")
}

fn mutated_text(text: &str, spare: &str, random: &mut Rng) -> String {
    let mut characters: Vec<_> = text.chars().collect();
    mutate(&mut characters, &Vec::from_iter(spare.chars()), random);
    characters.into_iter().collect()
}

/// Replaces one value somewhere inside.
fn mutate_json(json: &mut Json, random: &mut Rng) {
    let odd = [
        Json::Null,
        json!(-1),
        json!(u64::MAX),
        json!(i64::MIN),
        json!(""),
        json!("\0é"),
        json!([]),
        json!({}),
        json!(true),
        json!([[null]]),
        json!({"N": "1e999"}),
        json!(1.5),
    ];
    let mut children: Vec<_> = match json {
        Json::Array(items) => items.iter_mut().collect(),
        Json::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if children.is_empty() || random.u8(..6) == 0 {
        *json = odd[random.usize(..odd.len())].clone();
    } else {
        mutate_json(children.swap_remove(random.usize(..children.len())), random);
    }
}

#[test]
fn no_expression_panics_in_checking_planning_or_evaluating() {
    let world = World::in_memory(SAMPLE_CONFIG, &[]);
    let (catalog, caller, mut accepted) = (&world.app.catalog, world.caller(), 0);
    let dataset = &catalog.datasets[1];
    let access = world.app.access(&caller).unwrap();
    let places: Vec<_> = (0..dataset.columns.len()).map(Place::Item).collect();
    let extremes = [
        "9999-12-30",
        "0001-01-01",
        "2026-03-08T02:30:00",
        "-9223372036854775808",
        "9.9e125",
        "0",
        "3",
        "é",
    ];
    for seed in 0..cases(3000) {
        let mut random = Rng::with_seed(seed);
        let text = mutated_words(EXPRESSIONS[random.usize(..EXPRESSIONS.len())], &mut random);
        let inputs = [
            json!({"where": text}),
            json!({"date": "today", "group_by": ["status", text]}),
            json!({"date": "today", "group_by": ["status"], "metrics": [text]}),
        ];
        for input in &inputs {
            if let Ok(query) = world.app.agent.tools.query(
                &DirectCall::new("aggregate_order_lines", input),
                &access,
                RowLimits::RESULT,
            ) {
                drop(Prepared::new(&query));
                let language = [Language::English, Language::Japanese][seed as usize % 2];
                assert!(
                    !Description::of_query(&query, usize::MAX, language)
                        .title
                        .is_empty()
                );
            }
        }
        let Ok(ListColumns { outputs, .. }) =
            Binder::new(catalog, dataset, caller.now).list(&[text], &[])
        else {
            continue;
        };
        accepted += 1;
        for _ in 0..20 {
            let cells = dataset.columns.iter().map(|column| {
                Value::parse(
                    extremes[random.usize(..extremes.len())],
                    column.ty,
                    &catalog.zone,
                )
                .unwrap_or_default()
            });
            drop(
                outputs[0]
                    .expr
                    .owned(&Row::new(&catalog.zone, &places, &Vec::from_iter(cells)))
                    .map(|value| value.text(&catalog.zone)),
            );
        }
    }
    assert!(
        accepted > cases(3000) / 100,
        "too few texts got past the checker: {accepted}"
    );
}

#[test]
fn no_key_template_panics_in_loading_or_planning() {
    let templates = [
        "ORDER#{ordered_at:%Y-%m@UTC}#{00..09}",
        "{status}#{ordered_at:epoch_millis}#{*}",
        "{total:06}{order_date:%Y%m%d}",
    ];
    let mut loaded = 0;
    for seed in 0..cases(500) {
        let mut random = Rng::with_seed(seed);
        let template = mutated_text(
            templates[random.usize(..3)],
            "{}:.@#%*09YHzQé-",
            &mut random,
        );
        let place = [
            "partition = { order_date = \"{order_date}\" }",
            "sort = { ordered_at = \"{ordered_at}\" }",
        ][random.usize(..2)];
        let config = SAMPLE_CONFIG.replacen(
            place,
            &format!("{}k = '{template}' }}", &place[..=place.find('{').unwrap()]),
            1,
        );
        let Ok(catalog) = load(&config, "fuzz") else {
            continue;
        };
        loaded += 1;
        let filter = Binder::new(&catalog, &catalog.datasets[0], shop::now())
            .condition("order_date >= '2026-12-30' and total = 5 and status is not null")
            .unwrap();
        drop(crate::plan::plan(&crate::plan::Need {
            catalog: &catalog,
            storage: catalog.storage(&catalog.datasets[0]),
            facts: &Facts::new(filter, &catalog.datasets[0], &catalog.zone),
            attributes: &[],
            unlisted: &Default::default(),
            order: None,
            now: shop::now(),
        }));
    }
    assert!(
        loaded > cases(500) / 20,
        "too few templates loaded: {loaded}"
    );
}

#[test]
fn a_damaged_page_is_refused_or_keeps_its_count() {
    let catalog = load(SAMPLE_CONFIG, "sample").unwrap();
    let layout = Layout::new(&catalog.datasets[1], 0..catalog.datasets[1].columns.len())
        .with_lines(&catalog.datasets[1]);
    let item = typed(
        &json!({"order_id": "é\n", "total": 1.5, "ordered_at": shop::now(), "note": true, "lines": [{"quantity": 2}, 7, {"quantity": [1]}]}),
    );
    let page = json!({"Count": 2, "Items": [item, item], "LastEvaluatedKey": {"k": {"S": "a"}}, "ConsumedCapacity": {"CapacityUnits": 0.5}});
    for seed in 0..cases(3000) {
        let (mut random, mut changed) = (Rng::with_seed(seed), page.clone());
        mutate_json(&mut changed, &mut random);
        let text = if random.bool() {
            changed.to_string()
        } else {
            mutated_text(&page.to_string(), "{}[]\":,\\SNLM09e-é", &mut random)
        };
        assert!(
            Page::decode(
                &page.to_string().as_bytes()[..random.usize(..page.to_string().len())],
                &layout,
                &catalog.zone
            )
            .is_err()
        );
        let Ok(decoded) = Page::decode(text.as_bytes(), &layout, &catalog.zone) else {
            continue;
        };
        assert_eq!(
            decoded.items.len(),
            decoded.count * layout.item_width,
            "{text}"
        );
        assert!(decoded.units >= 0.0, "{text}");
        (0..decoded.count).for_each(|item| {
            _ = decoded
                .row(item, &layout, &catalog.zone)
                .each_line()
                .count()
        });
    }
}

#[test]
fn a_damaged_stream_never_panics_or_ends_without_its_stop() {
    let blocks = [
        json!({"type": "thinking", "thinking": "a", "signature": "s"}),
        json!({"type": "text", "text": "こんにちは"}),
        json!({"type": "tool_use", "id": "1", "name": "n", "input": {"a": [1]}}),
    ];
    let events = script::events(&blocks, "tool_use", &json!({"input_tokens": 5}));
    let events: Vec<Json> = events
        .iter()
        .map(|event| serde_json::from_str(event.split_once("data: ").unwrap().1).unwrap())
        .collect();
    for seed in 0..cases(3000) {
        let (mut random, mut changed, mut assembly) =
            (Rng::with_seed(seed), events.clone(), Assembly::default());
        let at = random.usize(..changed.len());
        mutate_json(&mut changed[at], &mut random);
        mutate(&mut changed, &events, &mut random);
        if changed
            .iter()
            .all(|event| assembly.take(&event.to_string()).is_ok())
            && let Ok(turn) = assembly.finish()
        {
            assert!(
                changed.iter().any(|event| event["type"] == "message_stop")
                    && turn.calls().len() <= turn.content.len()
                    && turn.text().len() < 9999
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn every_event_gets_a_reply_that_is_no_internal_error() {
    let world = World::in_memory(SAMPLE_CONFIG, &[]);
    let question = json!({"question": "?", "history": [{"question": "a", "answer": "b", "calls": [{"tool": "t", "input": {}}]}], "tool_choice": {"type": "any"}});
    let samples = ["rest", "http-api"].map(|name| {
        serde_json::from_slice(&std::fs::read(format!("events/{name}.json")).unwrap()).unwrap()
    });
    let rpc = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "query_orders", "arguments": {"limit": 1}}});
    for seed in 0..cases(400) {
        let mut random = Rng::with_seed(seed);
        let mut event: Json =
            [&samples[0], &samples[1], &question, &rpc][random.usize(..4)].clone();
        mutate_json(&mut event, &mut random);
        if event.get("jsonrpc").is_some() {
            event = rest("POST", "/mcp", &event.to_string());
        }
        let sent = send(&world, &event).await;
        assert!(
            sent.status < 500 && sent.body != "internal" && world.model.refusals().is_empty(),
            "{event}: {}",
            sent.body
        );
    }
}

#[test]
fn no_answer_panics_the_figure_check() {
    for seed in 0..cases(500) {
        let mut random = Rng::with_seed(seed);
        let [answer, source] = [(); 2].map(|()| {
            mutated_text(
                "約1億2,346万円 (6.25%) 2026-12-01T00:00 18 234,5 1.2k",
                "09.,%万億千T- '\u{a0}１kbé",
                &mut random,
            )
        });
        let evidence = Evidence::new("t", &json!({}), Outcome::Json(json!({"rows": [[source]]})));
        assert!(
            unverified(&answer, "?", &[evidence], jiff::civil::date(2027, 1, 2))
                .iter()
                .all(|figure| !figure.is_empty())
        );
    }
}
