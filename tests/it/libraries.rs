//! `init` on items as the common libraries write them. `tests/libraries` says where each file came from.

use serde_json::{Value as Json, json};

use crate::onboarding::{accepted, check, init_in};
use crate::support::World;
use crate::support::tables::must;

/// Each library, the name that its orders get, and how many questions `init` may ask.
const LIBRARIES: [(&str, &str, usize); 7] = [
    ("amplify", "orders", 1),
    ("dotnet", "dotnet_orders", 0),
    ("electrodb", "orders", 0),
    ("java", "java_orders", 0),
    ("onetable", "orders", 1),
    ("pynamodb", "pynamo_orders", 0),
    ("toolbox", "orders", 0),
];
const BOOKKEEPING: [&str; 9] = [
    "__typename",
    "_version",
    "_deleted",
    "__edb_e__",
    "_et",
    "_type",
    "version",
    "VersionNumber",
    "email",
];

/// Creates a fixture's table, and gives its name.
fn create(table: &Json) -> &str {
    let name = table["schema"]["TableName"].as_str().unwrap();
    must("CreateTable", &table["schema"]);
    for item in table["items"].as_array().unwrap() {
        must("PutItem", &json!({"TableName": name, "Item": item}));
    }
    if let Some(attribute) = table["ttl"].as_str() {
        let specification = json!({"Enabled": true, "AttributeName": attribute});
        must(
            "UpdateTimeToLive",
            &json!({"TableName": name, "TimeToLiveSpecification": specification}),
        );
    }
    name
}

fn plain(amount: &Json) -> &str {
    amount.as_str().unwrap().trim_end_matches('0')
}

#[tokio::test]
async fn each_librarys_tables_give_the_right_figures_from_init_alone() {
    for (library, orders, questions) in LIBRARIES {
        let path = format!(
            "{}/tests/libraries/fixtures/{library}.json",
            env!("CARGO_MANIFEST_DIR")
        );
        let fixture: Json = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        let tables: Vec<&str> = fixture["tables"]
            .as_array()
            .unwrap()
            .iter()
            .map(create)
            .collect();
        let (config, _) = init_in("UTC", &tables, &[]);
        assert_eq!(
            config.matches("\nconfirm = ").count(),
            questions,
            "{config}"
        );
        let config = accepted(&config);
        let (code, report) = check(&config);
        assert_eq!(code, 0, "{report}");

        let world = World::new(&config, &[]);
        let mut fields = world
            .app
            .catalog
            .datasets
            .iter()
            .flat_map(|dataset| dataset.fields.keys());
        assert!(
            fields.all(|name| !BOOKKEEPING.contains(&name.as_str())),
            "{config}"
        );

        let truth = &fixture["truth"];
        let tool = format!("aggregate_{orders}");
        let totals = ["count(*)", "sum(total)"];
        let all = world.rows(&tool, json!({"metrics": totals})).await;
        assert_eq!(
            all,
            json!([[truth["orders"], plain(&truth["total"])]]),
            "{library}"
        );
        let one_day = world
            .rows(&tool, json!({"date": truth["day"], "metrics": totals}))
            .await;
        assert_eq!(
            one_day,
            json!([[truth["orders_that_day"], plain(&truth["total_that_day"])]]),
            "{library}"
        );

        let customer = &truth["first_customer"];
        let by_link =
            json!({"where": format!("customer.name = '{}'", customer["name"].as_str().unwrap())});
        assert_eq!(
            world.rows(&tool, by_link).await,
            json!([[customer["orders"]]]),
            "{library}"
        );
        let untagged = json!({"where": "cardinality(tags) = 0"});
        assert_eq!(world.rows(&tool, untagged).await, json!([[3]]), "{library}");

        // The same customer by key, which must come through the library's index.
        let dataset = world
            .app
            .catalog
            .datasets
            .iter()
            .find(|dataset| dataset.name == orders)
            .unwrap();
        let key = &dataset.columns[dataset.links[0].by].name;
        let of_the_customer = json!({"where": format!("customer.name = '{}'", customer["name"].as_str().unwrap()), "group_by": [key]});
        let id = world.rows(&tool, of_the_customer).await[0][0].take();
        let by_key = json!({"where": format!("{key} = '{}'", id.as_str().unwrap()), "from": "2026-12-01", "to": "2026-12-31"});
        let result = world.result(&tool, by_key).await;
        assert_eq!(result["rows"], json!([[customer["orders"]]]), "{library}");
        assert_ne!(result["read"]["index"], "scan", "{library}");
    }
}
