//! Forty questions that a shop's staff ask. Each takes one round of calls, and is held against a plain computation.
//! Today is Saturday 2027-01-02, at 15:00.

use std::collections::{BTreeMap, BTreeSet};

use jiff::ToSpan;
use jiff::civil::date;
use serde_json::{Value as Json, json};

use crate::support::model::{calls, says};
use crate::support::shop::*;
use crate::support::{World, same};

type Days = (&'static str, &'static str);
type Orders = Vec<&'static Order>;

const TODAY: Days = ("2027-01-02", "2027-01-02");
const YESTERDAY: Days = ("2027-01-01", "2027-01-01");
const LAST_WEEK: Days = ("2026-12-21", "2026-12-27");
const THIS_MONTH: Days = ("2027-01-01", "2027-01-02");
const DECEMBER: Days = ("2026-12-01", "2026-12-31");
const Q4: Days = ("2026-10-01", "2026-12-31");
const LAST_YEAR: Days = ("2026-01-01", "2026-12-31");
const UNDATED: Days = ("", "");

fn during(days: Days) -> Orders {
    placed(days.0, days.1)
}

fn shipped_during(days: Days) -> Orders {
    orders()
        .iter()
        .filter(|order| {
            order
                .shipped
                .is_some_and(|day| (days.0..=days.1).contains(&day.to_string().as_str()))
        })
        .collect()
}

fn lines(orders: Orders) -> Vec<(&'static Order, &'static Line)> {
    orders
        .into_iter()
        .flat_map(|order| order.lines.iter().map(move |line| (order, line)))
        .collect()
}

fn grouped<T: Copy, K: Ord>(rows: &[T], key: impl Fn(T) -> K) -> BTreeMap<K, Vec<T>> {
    let mut groups = BTreeMap::<K, Vec<T>>::new();
    rows.iter()
        .for_each(|row| groups.entry(key(*row)).or_default().push(*row));
    groups
}

fn revenue(orders: &[&Order]) -> f64 {
    orders
        .iter()
        .filter(|order| order.is_revenue())
        .map(|order| order.cents)
        .sum::<i64>() as f64
        / 100.0
}

fn units(lines: &[(&Order, &Line)]) -> f64 {
    lines.iter().map(|(_, line)| line.quantity).sum::<i64>() as f64
}

fn net<'a>(lines: impl IntoIterator<Item = &'a (&'a Order, &'a Line)>) -> f64 {
    lines
        .into_iter()
        .map(|(_, line)| line.quantity * line.cents * (100 - line.discount_percent))
        .sum::<i64>() as f64
        / 1e4
}

fn share<T>(rows: &[T], test: impl Fn(&T) -> bool) -> f64 {
    rows.iter().filter(|row| test(row)).count() as f64 / rows.len() as f64
}

/// The rows with the highest figure in one column; ties keep their order.
fn top(rows: impl IntoIterator<Item = Json>, column: usize, count: usize) -> Vec<Json> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by(|a, b| {
        b[column]
            .as_f64()
            .unwrap()
            .total_cmp(&a[column].as_f64().unwrap())
    });
    rows.into_iter().take(count).collect()
}

fn ids(mut orders: Orders) -> Vec<Json> {
    orders.sort_by_key(|order| &order.id);
    orders.iter().map(|order| json!([order.id])).collect()
}

fn by_customer(orders: &[&'static Order]) -> Vec<(Option<String>, Orders)> {
    grouped(orders, |order| customer_id(order.customer))
        .into_values()
        .map(|orders| (customer_name(orders[0].customer), orders))
        .collect()
}

async fn check(tool: &str, days: Days, mut input: Json, right: impl IntoIterator<Item = Json>) {
    if days != UNDATED {
        (input["from"], input["to"]) = (days.0.into(), days.1.into());
    }
    let (world, right) = (World::shop(), Json::from_iter(right));
    world.front.remember();
    world.model.play(&[calls(&[(tool, input)]), says("Done.")]);
    let reply = json!(world.ask().await.unwrap());
    let rows = &reply["evidence"][0]["result"]["rows"];
    assert!(
        right != json!([]) && same(rows, &right),
        "{}\nfor {right}",
        reply["evidence"][0]
    );
    assert_eq!(
        (&reply["status"], &reply["usage"]["model_calls"]),
        (&json!("complete"), &json!(2))
    );
    let scans = world.front.requests("Scan");
    assert!(scans.iter().all(|scan| scan["TableName"] != "TestOrders"));
}

macro_rules! questions {
    ($($name:ident: $tool:literal, $days:expr, $input:tt => $right:expr;)*) => {$(
        #[tokio::test]
        async fn $name() {
            check($tool, $days, json!($input), $right).await;
        }
    )*};
}

questions! {
    q01_shipped_today: "aggregate_orders", TODAY, {"date_field": "ship_date", "metrics": ["count(*) as n"]}
        => [json!([shipped_during(TODAY).len()])];
    q02_orders_today: "aggregate_orders", TODAY, {"metrics": ["count(*) as n"]}
        => [json!([during(TODAY).len()])];
    q03_status_of_an_order: "query_orders", UNDATED, {"where": "order_id = 10248", "fields": ["status"]}
        => [json!([orders()[247].status])];
    q04_sales_yesterday: "aggregate_orders", YESTERDAY, {"metrics": ["revenue"]}
        => [json!([revenue(&during(YESTERDAY))])];
    q05_today_by_status: "aggregate_orders", TODAY, {"group_by": ["status"], "metrics": ["count(*) as n"]}
        => grouped(&during(TODAY), |o| o.status).iter().map(|(status, all)| json!([status, all.len()]));
    q06_average_order: "aggregate_orders", LAST_WEEK, {"metrics": ["avg(total) as average"]}
        => [json!([during(LAST_WEEK).iter().map(|o| o.total()).sum::<f64>() / during(LAST_WEEK).len() as f64])];
    q07_last_five_of_a_customer: "query_orders", UNDATED,
        {"where": "customer_id = 'ALFKI'", "fields": ["order_id"], "order_by": ["ordered_at desc"], "limit": 5}
        => grouped(&Vec::from_iter(orders().iter().filter(|o| o.customer == 0)), |o| o.placed).values().rev().take(5).map(|o| json!([o[0].id]));
    q08_lines_of_an_order: "query_order_lines", UNDATED,
        {"where": "order_id = '10250'", "fields": ["product.name", "quantity * unit_price as subtotal"]}
        => orders()[249].lines.iter().map(|l| json!([product_name(l.product), (l.quantity * l.cents) as f64 / 100.0]));
    q09_ten_biggest: "query_orders", THIS_MONTH, {"fields": ["order_id", "total"], "order_by": ["total desc", "order_id"], "limit": 10}
        => top(during(THIS_MONTH).iter().map(|o| json!([o.id, o.total()])), 1, 10);
    q10_different_customers: "aggregate_orders", DECEMBER, {"metrics": ["count(distinct customer_id) as n"]}
        => [json!([by_customer(&during(DECEMBER)).len()])];
    q11_by_day_with_an_empty_one: "aggregate_orders", LAST_WEEK, {"group_by": ["order_date"], "metrics": ["count(*) as n"]}
        => (21..=27).map(|n| date(2026, 12, n)).map(|day| json!([day, orders().iter().filter(|o| o.day == day).count()]));
    q12_unshipped_after_three_days: "query_orders", UNDATED,
        {"from": "2026-11-01", "where": "ship_date is null and status <> 'cancelled' and current_date - order_date > 3",
         "fields": ["order_id"], "order_by": ["order_id"], "limit": 200}
        => ids(placed("2026-11-01", "2026-12-29").into_iter().filter(|o| o.status == "pending").collect());
    q13_revenue_by_month: "aggregate_orders", LAST_YEAR, {"group_by": ["date_trunc('month', order_date) as month"], "metrics": ["revenue"]}
        => grouped(&during(LAST_YEAR), |o| o.day.first_of_month()).iter().map(|(month, all)| json!([month, revenue(all)]));
    q14_top_prefectures: "aggregate_orders", DECEMBER, {"group_by": ["prefecture"], "metrics": ["revenue"], "order_by": ["revenue desc"], "limit": 5}
        => top(grouped(&during(DECEMBER), |o| o.prefecture).iter().map(|(name, all)| json!([name, revenue(all)])), 1, 5);
    q15_weekly_counts: "aggregate_orders", Q4, {"group_by": ["date_trunc('week', order_date) as week"], "metrics": ["count(*) as n"]}
        => grouped(&during(Q4), |o| o.day - o.day.weekday().to_monday_zero_offset().days()).iter().map(|(week, all)| json!([week, all.len()]));
    q16_busiest_weekday_and_hour: "aggregate_orders", Q4,
        {"group_by": ["extract(isodow from ordered_at) as weekday", "extract(hour from ordered_at) as hour"],
         "metrics": ["count(*) as n"], "order_by": ["n desc"], "limit": 3}
        => top(grouped(&during(Q4), |o| (o.day.weekday().to_monday_one_offset(), o.placed.hour())).iter().map(|(at, all)| json!([at.0, at.1, all.len()])), 2, 3);
    q17_spent_by_a_named_customer: "aggregate_orders", LAST_YEAR,
        {"where": "customer.name ilike '%quick-stop%'", "group_by": ["customer.name"], "metrics": ["revenue"]}
        => [json!(["QUICK-Stop", revenue(&Vec::from_iter(during(LAST_YEAR).into_iter().filter(|o| o.customer == 1)))])];
    q18_find_by_family_name: "query_orders", LAST_WEEK,
        {"where": "customer.name ilike '%山田%' or customer.name ilike '%ヤマダ%'", "fields": ["order_id"], "order_by": ["order_id"]}
        => ids(during(LAST_WEEK).into_iter().filter(|o| (2..=4).contains(&o.customer)).collect());
    q19_notes_that_mention_a_gift: "query_orders", ("2026-12-28", "2027-01-02"), {"where": "note ilike '%gift%'", "fields": ["order_id"], "order_by": [1]}
        => ids(placed("2026-12-28", "2027-01-02").into_iter().filter(|o| o.note == Some("A Gift, please")).collect());
    q20_share_cancelled: "aggregate_orders", DECEMBER, {"metrics": ["count(*) filter (where status = 'cancelled') / count(*) as rate"]}
        => [json!([share(&during(DECEMBER), |o| o.status == "cancelled")])];
    q21_growth_on_a_year_ago: "aggregate_orders", UNDATED,
        {"where": "order_date between '2026-01-01' and '2026-01-02' or order_date between '2027-01-01' and '2027-01-02'",
         "metrics": ["revenue filter (where order_date >= '2027-01-01') as now", "revenue filter (where order_date < '2027-01-01') as before",
                     "(now / before - 1) * 100 as percent"]}
        => [(revenue(&during(THIS_MONTH)), revenue(&placed("2026-01-01", "2026-01-02")))].map(|(a, b)| json!([a, b, (a / b - 1.0) * 100.0]));
    q22_ahead_of_last_saturday: "aggregate_orders", UNDATED,
        {"where": "order_date in (current_date, current_date - 7) and ordered_at::time <= now()::time",
         "group_by": ["order_date"], "metrics": ["count(*) as n", "revenue", "n - lag(n) over (order by order_date) as ahead"]}
        => {
            let (before, today) = (Vec::from_iter(placed("2026-12-26", "2026-12-26").into_iter().filter(|o| o.placed.hour() < 15)), during(TODAY));
            let ahead = today.len() as f64 - before.len() as f64;
            [json!(["2026-12-26", before.len(), revenue(&before), null]), json!(["2027-01-02", today.len(), revenue(&today), ahead])]
        };
    q23_top_products: "aggregate_order_lines", DECEMBER,
        {"group_by": ["product.name"], "metrics": ["sum(quantity) as units"], "order_by": ["units desc"], "limit": 10}
        => top(grouped(&lines(during(DECEMBER)), |(_, l)| l.product).iter().map(|(p, all)| json!([product_name(*p), units(all)])), 1, 10);
    q24_discounted_sales_by_category: "aggregate_order_lines", DECEMBER, {"group_by": ["product.category"], "metrics": ["sum(net) as sales"]}
        => grouped(&lines(during(DECEMBER)), |(_, l)| category(l.product)).iter().map(|(name, all)| json!([name, net(all)]));
    q25_median_and_95th: "aggregate_orders", Q4, {"metrics": ["median(total) as median", "percentile_cont(0.95) within group (order by total) as p95"]}
        => {
            let mut totals: Vec<_> = during(Q4).iter().map(|o| o.total()).collect();
            totals.sort_by(f64::total_cmp);
            let at = |place: f64| totals[place as usize] + (totals[place.ceil() as usize] - totals[place as usize]) * place.fract();
            [json!([0.5, 0.95].map(|fraction| at(fraction * (totals.len() - 1) as f64)))]
        };
    q26_days_to_ship_by_carrier: "aggregate_orders", DECEMBER,
        {"date_field": "ship_date", "group_by": ["carrier.name"], "metrics": ["avg(ship_date - order_date) as days"]}
        => grouped(&shipped_during(DECEMBER), |o| CARRIERS[o.carrier]).iter().map(|(name, all)| {
            json!([name, all.iter().map(|o| f64::from((o.shipped.unwrap() - o.day).get_days())).sum::<f64>() / all.len() as f64])
        });
    q27_late_by_carrier: "aggregate_orders", Q4,
        {"date_field": "ship_date", "group_by": ["carrier.name"], "metrics": ["100 * count(*) filter (where ship_date > required_date) / count(*) as late"]}
        => grouped(&shipped_during(Q4), |o| CARRIERS[o.carrier]).iter().map(|(name, all)| json!([name, 100.0 * share(all, |o| o.shipped > Some(o.required))]));
    q28_five_orders_or_more: "aggregate_orders", DECEMBER, {"group_by": ["customer.name"], "metrics": ["count(*) as n"], "having": "n >= 5"}
        => by_customer(&during(DECEMBER)).iter().filter(|(_, all)| all.len() >= 5).map(|(name, all)| json!([name, all.len()]));
    q29_by_tax_rate_less_returns: "aggregate_order_lines", DECEMBER,
        {"where": "status <> 'cancelled'", "group_by": ["tax_rate"], "metrics": ["sum(net) - sum(net) filter (where status = 'returned') as sales"]}
        => grouped(&lines(during(DECEMBER)), |(_, l)| l.tax_percent).iter().map(|(rate, all)| json!([*rate as f64 / 100.0, net(all.iter().filter(|(o, _)| o.is_revenue()))]));
    q30_net_of_refunds_by_currency: "aggregate_orders", DECEMBER,
        {"group_by": ["currency"], "metrics": ["sum(total - refund) filter (where status <> 'cancelled') as net"]}
        => grouped(&during(DECEMBER), |o| o.currency).iter().map(|(currency, all)| {
            json!([currency, all.iter().filter(|o| o.status != "cancelled").map(|o| o.cents - o.refund_cents.unwrap_or(0)).sum::<i64>() as f64 / 100.0])
        });
    q31_who_got_a_recalled_product: "query_orders", ("2026-12-01", "2026-12-15"),
        {"date_field": "ship_date", "where": "any_line(product_id = '42')", "fields": ["order_id", "customer.name"], "order_by": ["order_id"], "limit": 200}
        => shipped_during(("2026-12-01", "2026-12-15")).iter().filter(|o| o.lines.iter().any(|l| l.product == 42)).map(|o| json!([o.id, customer_name(o.customer)]));
    q32_duplicate_orders: "aggregate_orders", YESTERDAY,
        {"group_by": ["customer_id", "total"], "metrics": ["string_agg(order_id, ' ') as orders"], "having": "count(*) > 1"}
        => grouped(&during(YESTERDAY), |o| (o.customer, o.cents)).values().filter(|all| all.len() > 1).map(|all| {
            json!([customer_id(all[0].customer), all[0].total(), Vec::from_iter(all.iter().map(|o| o.id.as_str())).join(" ")])
        });
    q33_share_of_the_top_ten: "aggregate_orders", LAST_YEAR,
        {"group_by": ["customer.name"], "metrics": ["revenue / sum(revenue) over () as share"], "order_by": ["share desc"], "limit": 10}
        => top(by_customer(&during(LAST_YEAR)).iter().map(|(name, all)| json!([name, revenue(all) / revenue(&during(LAST_YEAR))])), 1, 10);
    q34_products_that_fell: "aggregate_order_lines", ("2026-11-01", "2026-12-31"),
        {"group_by": ["product.name"], "order_by": ["fall desc"], "limit": 3,
         "metrics": ["sum(quantity) filter (where order_date < '2026-12-01') - sum(quantity) filter (where order_date >= '2026-12-01') as fall"]}
        => top(grouped(&lines(placed("2026-11-01", "2026-12-31")), |(_, l)| l.product).iter().map(|(product, all)| {
            json!([product_name(*product), all.iter().map(|(o, l)| if o.day.month() == 11 { l.quantity } else { -l.quantity }).sum::<i64>()])
        }), 1, 3);
    q35_high_return_rates: "aggregate_order_lines", Q4,
        {"group_by": ["product.name"], "metrics": ["sum(quantity) as sold", "sum(quantity) filter (where status = 'returned') / sold as rate"],
         "having": "rate > 0.1 and sold >= 20"}
        => grouped(&lines(during(Q4)), |(_, l)| l.product).iter().filter_map(|(product, all)| {
            let rate = units(&Vec::from_iter(all.iter().copied().filter(|(o, _)| o.status == "returned"))) / units(all);
            (rate > 0.1 && units(all) >= 20.0).then(|| json!([product_name(*product), units(all), rate]))
        });
    q36_repeat_rate: "aggregate_orders", LAST_YEAR,
        {"group_by": ["customer_id"], "metrics": ["count(*) as n"], "then": {"metrics": ["count(*) filter (where n >= 2) / count(*) as rate"]}}
        => [json!([share(&by_customer(&during(LAST_YEAR)), |(_, all)| all.len() >= 2)])];
    q37_in_q3_but_not_q4: "aggregate_orders", ("2026-07-01", "2026-12-31"), {"group_by": ["customer.name"], "having": "max(order_date) < '2026-10-01'"}
        => by_customer(&placed("2026-07-01", "2026-12-31")).iter().filter(|(_, all)| all.iter().all(|o| o.day.month() < 10)).map(|(name, _)| json!([name]));
    q38_bought_with_chai: "aggregate_order_lines", Q4,
        {"where": "any_line(product.name = 'Chai') and product.name <> 'Chai'", "group_by": ["product.name"],
         "metrics": ["count(distinct order_id) as orders"], "order_by": ["orders desc"], "limit": 3}
        => {
            let with_chai = lines(during(Q4).into_iter().filter(|o| o.lines.iter().any(|l| l.product == 30)).collect());
            let others = grouped(&with_chai, |(_, l)| l.product).into_iter().filter(|(product, _)| *product != 30);
            top(others.map(|(product, all)| json!([product_name(product), BTreeSet::from_iter(all.iter().map(|(o, _)| &o.id)).len()])), 1, 3)
        };
    q39_top_three_of_each_category: "aggregate_order_lines", DECEMBER,
        {"group_by": ["product.category", "product.name"], "metrics": ["sum(quantity) as units"],
         "order_by": ["product.category", "units desc"], "limit_by": {"n": 3, "per": ["category"]}}
        => grouped(&lines(during(DECEMBER)), |(_, l)| category(l.product)).iter().flat_map(|(name, all)| {
            top(grouped(all, |(_, l)| l.product).iter().map(|(product, all)| json!([name, product_name(*product), units(all)])), 2, 3)
        });
    q40_first_time_customers: "aggregate_orders", UNDATED,
        {"to": "2026-12-31", "group_by": ["customer_id"], "metrics": ["min(order_date) as first"], "having": "first >= '2026-12-01'",
         "then": {"metrics": ["count(*) as n"]}}
        => [json!([by_customer(&placed("2025-12-01", "2026-12-31")).iter().filter(|(_, all)| all[0].day >= date(2026, 12, 1)).count()])];
}
