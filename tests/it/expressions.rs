//! What expressions mean, and where dynask differs from PostgreSQL on purpose.

use crate::bind::{Binder, ListColumns};
use crate::expr::Row;
use crate::settings::{SAMPLE_CONFIG, load};
use crate::value::Number;
use fastrand::Rng;

use crate::support::{assert_has, cases, shop};

fn evaluate_in(zone: &str, text: &str) -> Result<String, String> {
    let catalog = load(&SAMPLE_CONFIG.replace("Asia/Tokyo", zone), "sample")?;
    let ListColumns { outputs, .. } =
        Binder::new(&catalog, &catalog.datasets[0], shop::now()).list(&[text.into()], &[])?;
    let value = outputs[0]
        .expr
        .owned(&Row::new(&catalog.zone, &[], &[]))
        .map_err(|error| error.to_string())?;
    Ok(value.text(&catalog.zone).unwrap_or("null".into()).into())
}

#[track_caller]
fn assert_values(zone: &str, cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, right)| {
        assert_eq!(evaluate_in(zone, text).as_deref(), Ok(*right), "{text}")
    });
}

#[test]
fn numbers_are_exact() {
    assert_values(
        "UTC",
        &[
            ("0.1 + 0.2", "0.3"),
            ("1 / 3", "0.33333333333333333"),
            ("-2 / 3", "-0.66666666666666667"),
            ("1 / 0", "null"),
            (
                "99999999999999999999999999999999999999 + 1",
                "100000000000000000000000000000000000000",
            ),
            (
                "12345678901234567890123456789.012345678 * 1000 / 1000",
                "12345678901234567890123456789.012345678",
            ),
            ("9223372036854775807 + 1", "9223372036854775808"),
            ("1e-30 * 1e-30 = 1e-60", "true"),
            ("round(2.5) || round(-2.5) || round(1234.5, -2)", "3-31200"),
            ("floor(-0.1) || ceil(0.1) || -7 % 3", "-11-1"),
            ("2.567::numeric(10, 2) + 2.5::int", "5.57"),
        ],
    );
}

#[test]
fn nulls_follow_three_valued_logic() {
    assert_values(
        "UTC",
        &[
            ("1 in (2, null)", "null"),
            ("1 not in (2, 3)", "true"),
            ("not (nullif(1, 1) > 0 and false)", "true"),
            ("nullif(1, 1) > 0 or false", "null"),
            ("case when nullif(1, 1) > 0 then 'a' else 'b' end", "b"),
            ("coalesce(null, greatest(null, 2, 1))", "2"),
            ("nullif(1, 1) is distinct from 1", "true"),
        ],
    );
}

#[test]
fn patterns_match_as_people_type() {
    assert_values(
        "UTC",
        &[
            ("'ﾔﾏﾀﾞ商店' ilike '%ヤマダ%'", "true"),
            ("'ＡＢＣ' ilike 'a_c'", "true"),
            ("'abc' like 'A%'", "false"),
            ("'50 off' ilike '50％%'", "false"),
            (r"'a%c' like 'a\%c' and 'abc' not like 'a\%c'", "true"),
            ("'ab' like 'ab%b'", "false"),
            ("substring('あいうえ', 2, 2) = any(array['いう'])", "true"),
        ],
    );
}

#[test]
fn times_are_the_shops() {
    assert_values(
        "Asia/Tokyo",
        &[
            ("current_date", "2027-01-02"),
            (
                "timestamptz '2026-12-31T15:00:00Z'",
                "2027-01-01T00:00:00+09:00",
            ),
            ("timestamptz '2026-12-31 23:59' <= '2026-12-31'", "true"),
            (
                "extract(hour from now()) || date_trunc(week, now()) || date_part('dow', now())",
                "152026-12-286",
            ),
            (
                "date_trunc('day', now() at time zone 'UTC') at time zone 'UTC'",
                "2027-01-02T09:00:00+09:00",
            ),
            (
                "extract(epoch from date_trunc('day', now())) = extract(epoch from timestamptz '2027-01-02')",
                "true",
            ),
            ("date '2026-01-31' + interval '1 month'", "2026-02-28"),
            ("now() - timestamptz '2027-01-01 12:30'", "1 day 02:30:00"),
            (
                "now() at time zone 'America/New_York'",
                "2027-01-02T01:00:00",
            ),
            (
                "to_char(now(), 'YYYY-\"Q\"Q Dy FMDD日 HH24')",
                "2027-Q1 Sat 2日 15",
            ),
        ],
    );
}

#[test]
fn daylight_saving_makes_a_short_day() {
    assert_values(
        "America/New_York",
        &[
            (
                "timestamptz '2026-03-09' - timestamptz '2026-03-08'",
                "23:00:00",
            ),
            (
                "timestamptz '2026-03-07 12:00' + interval '1 day'",
                "2026-03-08T12:00:00-04:00",
            ),
            (
                "timestamptz '2026-03-07 12:00' + interval '24 hours'",
                "2026-03-08T13:00:00-04:00",
            ),
            (
                "date_trunc('hour', timestamptz '2026-11-01T05:30:00Z')",
                "2026-11-01T01:00:00-04:00",
            ),
        ],
    );
}

#[test]
fn errors_say_what_to_write() {
    let errors: [(&str, &[&str]); 12] = [
        ("totl", &["`totl`", "Did you mean total?"]),
        (
            "status = 'Shiped'",
            &["'Shiped'", "Did you mean shipped?", "pending"],
        ),
        (
            "status ilike 'canceled'",
            &["None of the field's values", "cancelled"],
        ),
        (
            "lower(status) in ('shiped')",
            &["None of the field's values"],
        ),
        ("ship_date = null", &["is null"]),
        (
            "order_date > '2026-02-30'",
            &["'2026-02-30'", "'2026-03-31'"],
        ),
        ("kurtosis(total)", &["`kurtosis`", "percentile_cont"]),
        (
            "extract(hour from order_date)",
            &["no time of day", "ordered_at"],
        ),
        ("quantity", &["any_line"]),
        ("sum(total)", &["aggregate"]),
        ("1e400 * 1e400", &["500 digits"]),
        ("(select 1)", &["from one_dataset"]),
    ];
    errors
        .iter()
        .for_each(|(text, parts)| assert_has(&evaluate_in("UTC", text).unwrap_err(), parts));
}

#[test]
fn size_and_nesting_have_limits() {
    let bombs = [
        "(".repeat(150) + "1" + &")".repeat(150),
        ["1"; 300].join("+"),
        "not ".repeat(500) + "true",
        "1".repeat(9000),
        format!("1{} ^ 2", "::int".repeat(190)),
    ];
    for bomb in bombs {
        let error = evaluate_in("UTC", &bomb).unwrap_err();
        assert!(
            error.contains("nests more than") || error.contains("too long"),
            "{error}"
        );
    }
}

/// The word-sized path and the big one must agree, so the same sum is done at two magnitudes.
#[test]
fn small_numbers_behave_as_big_ones() {
    use bigdecimal::BigDecimal;
    for seed in 0..cases(3000) {
        let mut random = Rng::with_seed(seed);
        let mut text = || {
            format!(
                "{}e-{}",
                random.i128(..) >> random.u32(40..127),
                random.u32(0..22)
            )
            .parse::<BigDecimal>()
            .unwrap()
        };
        let (a, b) = (text(), text());
        let number = |big: &BigDecimal| Number::parse(big.to_plain_string().as_bytes()).unwrap();
        let (x, y) = (number(&a), number(&b));
        let spelt = |big: BigDecimal| big.normalized().to_plain_string();
        assert_eq!(
            x.plus(&y).unwrap().to_string(),
            spelt(&a + &b),
            "seed {seed}"
        );
        assert_eq!(
            x.times(&y).unwrap().to_string(),
            spelt(&a * &b),
            "seed {seed}"
        );
        let mut sum = x.clone();
        sum.accumulate(&y).unwrap();
        assert_eq!(sum.to_string(), spelt(&a + &b), "seed {seed}");
        assert_eq!(x.cmp(&y), a.cmp(&b), "seed {seed}");
        if let Some(quotient) = x.divided_by(&y).unwrap() {
            let error = (quotient.to_string().parse::<BigDecimal>().unwrap() * &b - &a).abs();
            assert!(
                error * 10i64.pow(16) <= a.abs(),
                "seed {seed}: {a} / {b} = {quotient}"
            );
        }
    }
}
