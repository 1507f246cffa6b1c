//! Decides which days of a query come from the copy. Only speed and the load on the table depend on it, never a figure's
//! meaning.

use crate::budget::Limits;
use crate::catalog::{Calendar, ColumnId, Dataset};
use crate::copy::schema::Field;
use crate::copy::{Copied, Copy};
use crate::coverage::{Reason, Shortfall};
use crate::expr::Expr;
use crate::live::Prepared;
use crate::plan::Plan;
use crate::query::{Dates, Query, Shape, days_condition};
use crate::value::{Day, DayRange, Days, FIRST_DAY, LAST_DAY};

/// What an eventually consistent read unit pays for.
const BYTES_A_UNIT: f64 = 8192.0;
const UNITS_A_REQUEST: f64 = 0.5;
/// DynamoDB reckons a table's size only every six hours, and until then an item is taken to be this large.
const USUAL_ITEM_BYTES: f64 = 400.0;

pub struct Route<'q> {
    /// The plan for all of it, by which a result says what was asked for.
    pub whole: Option<Prepared<'q>>,
    /// `None` if all rows come from the copy.
    pub cut: Option<Cut<'q>>,
}

/// A query's days, divided at the watermark.
pub struct Cut<'q> {
    pub calendar: Calendar,
    /// The column that tells which side a row is on.
    column: ColumnId,
    pub needed: Days,
    pub copy_days: Days,
    pub live_days: Days,
    /// `None` if it has no live days.
    pub live: Option<Prepared<'q>>,
    /// The copy holds rows that the call asks for, outside the days that are `needed`.
    pub unread_rows: Option<Shortfall>,
}

/// What a question can read live without keeping anyone waiting.
pub struct Allowance<'a> {
    pub limits: &'a Limits,
    pub units_used: f64,
}

impl<'q> Route<'q> {
    /// `None` if the dataset has no copy.
    pub fn all_from_copy(query: &'q Query<'q>, copied: &Copied) -> Option<Self> {
        copied.of(query.access().catalog, query.dataset())?;
        let whole = Prepared::new(query).ok();
        Some(Self { whole, cut: None })
    }

    /// `None` if the live table should answer alone.
    pub fn of(query: &'q Query<'q>, copied: &Copied, allowance: &Allowance) -> Option<Self> {
        let catalog = query.access().catalog;
        let copy = copied.of(catalog, query.dataset())?;
        let whole = Prepared::new(query).ok();
        let cut = Cut::of(query, whole.as_ref().map(Prepared::plan), copy, copied);
        if cut.as_ref().is_some_and(|cut| cut.copy_days.is_empty()) {
            return None;
        }
        if let Some(whole) = &whole {
            let Allowance { limits, units_used } = allowance;
            let own_rate = catalog.storage(query.dataset()).read_rate;
            let rate = own_rate.map_or(limits.read_units_per_second, |rate| {
                rate.min(limits.read_units_per_second)
            });
            let quick_units =
                (rate * limits.live_time.as_secs_f64()).min(limits.read_units - units_used);
            if units_of(query, whole.plan(), copy, copied) < quick_units {
                return None;
            }
        }
        Some(Self { whole, cut })
    }
}

impl<'q> Cut<'q> {
    /// `None` unless an index can give the days since the watermark.
    fn of(query: &'q Query<'q>, whole: Option<&Plan>, copy: Copy, copied: &Copied) -> Option<Self> {
        let dataset = query.dataset();
        let access = query.access();
        let axis = whole.and_then(|plan| plan.axis.as_ref());
        let calendar = match axis {
            Some(axis) => axis.calendar,
            None => dataset.calendar(dataset.date_field?),
        };
        // A row that is newer than a linked table's copy might link to a row that is not in it yet.
        let linked = linked_datasets(query)
            .into_iter()
            .filter_map(|target| copied.of(access.catalog, target));
        let as_of = linked.fold(copy.published.as_of, |oldest, other| {
            oldest.min(other.published.as_of)
        });
        let first_live = access.catalog.day_at(as_of);
        let since = Dates {
            column: calendar.column(),
            days: DayRange::new(first_live, LAST_DAY),
        };
        let live = Prepared::within(query, since).ok()?;
        let live_axis = live
            .plan()
            .axis
            .as_ref()
            .filter(|axis| axis.calendar == calendar)?;
        let mut index_columns = live.plan().index?.columns();
        let column = index_columns
            .find(|column| calendar.has(*column))
            .unwrap_or(calendar.column());

        let needed = axis.map_or_else(
            || query.lenient_facts().days(calendar),
            |axis| axis.days.clone(),
        );
        // A live read with no last day ends tomorrow, so any row that is dated later must come from the copy.
        let last_day_held = copy.held.rows_by_day.keys().next_back();
        let has_later_rows =
            live_axis.ends_today && last_day_held.is_some_and(|last| *last > access.today() + 1);
        let last_live = if has_later_rows {
            access.today() + 1
        } else {
            LAST_DAY
        };
        let outside =
            Days::between(FIRST_DAY, first_live - 1).or(&Days::between(last_live + 1, LAST_DAY));
        let live_days = needed.and(&Days::between(first_live, last_live));
        Some(Self {
            calendar,
            column,
            copy_days: needed.and(&outside),
            live: (!live_days.is_empty()).then_some(live),
            live_days,
            unread_rows: unread_rows(query, calendar, &needed, copy),
            needed,
        })
    }

    /// That a row is of the copy's days. One with no date is in no index, so it is the copy's.
    pub fn condition(&self, dataset: &Dataset) -> Option<Expr> {
        let among_days = days_condition(dataset, self.column, &self.copy_days)?;
        Some(match self.copy_days.has_start() {
            true => among_days,
            false => Expr::Or(vec![
                among_days,
                Expr::IsNull(Box::new(Expr::Column(self.column))),
            ]),
        })
    }
}

/// A plan closes an open range at `first_date` and at today. The copy's counts can show that this was wrong.
fn unread_rows(query: &Query, calendar: Calendar, needed: &Days, copy: Copy) -> Option<Shortfall> {
    let dataset = query.dataset();
    let own = dataset.date_field.filter(|own| calendar.has(*own))?;
    let name = &dataset.columns[own].name;
    let asked = query.lenient_facts().days(calendar);
    let read = needed.hull()?;
    let held = &copy.held.rows_by_day;
    if !asked.has_end()
        && held
            .keys()
            .next_back()
            .is_some_and(|last| *last > read.last)
    {
        let message = format!(
            "Some rows have a {name} after today, and those were not read. Give a last day."
        );
        return Some(Shortfall::new(Reason::FutureRows, message));
    }
    if !asked.has_start() && held.keys().next().is_some_and(|first| *first < read.first) {
        let message = format!(
            "Some rows have a {name} before the config's first_date, and those were not read. Give a first day."
        );
        return Some(Shortfall::new(Reason::Incomplete, message));
    }
    None
}

/// About how many read units the live table would take for the rows that the copy has.
fn units_of(query: &Query, plan: &Plan, copy: Copy, copied: &Copied) -> f64 {
    let (rows, units) = if plan.index.is_some() {
        let rows = rows_read(query, plan, copy);
        let fetches = if plan.fetches_items { rows } else { 0.0 };
        let requests = plan.reads.len() as f64 + fetches;
        (
            rows,
            rows * item_bytes(copy) / BYTES_A_UNIT + requests * UNITS_A_REQUEST,
        )
    } else {
        (copy.held.rows as f64, units_of_scan(copy))
    };
    units + units_of_links(query, rows, copied)
}

fn item_bytes(Copy { published, .. }: Copy) -> f64 {
    match published.table_items {
        0 => USUAL_ITEM_BYTES,
        items => published.table_bytes as f64 / items as f64,
    }
}

fn units_of_scan(copy: Copy) -> f64 {
    copy.published.table_items.max(copy.held.rows) as f64 * item_bytes(copy) / BYTES_A_UNIT
}

/// A key's value is taken to be its commonest, since too high a guess costs seconds and too low a one a partial result.
fn rows_read(query: &Query, plan: &Plan, Copy { held, .. }: Copy) -> f64 {
    let dataset = query.dataset();
    let all = held.rows.max(1) as f64;
    let mut rows = match &plan.axis {
        None => all,
        // Any other date is taken to be spread like the dataset's own.
        Some(axis) => {
            let on_days = |days: &DayRange| held.rows_by_day.range(days.first..=days.last);
            let counts = axis.days.ranges().iter().flat_map(on_days);
            let counted: u64 = counts.map(|(_, rows): (&Day, _)| rows).sum();
            if held.rows_by_day.is_empty() {
                all
            } else {
                counted as f64
            }
        }
    };
    let facts = query.facts();
    for &column in &plan.keys {
        let most = Field::of(dataset, column, query.zone())
            .and_then(|field| held.most_rows.get(&field.name));
        if let Some((most, values)) = most.zip(facts.named_values(column)) {
            rows *= (*most as f64 * values.len() as f64 / all).min(1.0);
        }
    }
    match &query.shape {
        Shape::List(list) if stops_at_its_limit(query, plan) => rows.min(list.limit as f64),
        _ => rows,
    }
}

/// Whether a list is read in its own order, and every row that is read matches.
fn stops_at_its_limit(query: &Query, plan: &Plan) -> bool {
    let is_in_key = |column| {
        plan.keys.contains(&column)
            || plan
                .axis
                .as_ref()
                .is_some_and(|axis| axis.calendar.has(column))
    };
    plan.order.is_some() && query.filter.columns().all(is_in_key)
}

/// The look-ups that a join in the copy would save.
fn units_of_links(query: &Query, rows: f64, copied: &Copied) -> f64 {
    let catalog = query.access().catalog;
    let units_of_target = |target: &Dataset| {
        let copy = copied.of(catalog, target)?;
        let by_keys = rows.min(copy.held.rows as f64) * UNITS_A_REQUEST;
        let may_scan = catalog.storage(target).may_scan;
        Some(if may_scan {
            by_keys.min(units_of_scan(copy))
        } else {
            by_keys
        })
    };
    linked_datasets(query)
        .into_iter()
        .filter_map(units_of_target)
        .sum()
}

/// Those that the query follows a link to for each row.
fn linked_datasets<'q>(query: &Query<'q>) -> Vec<&'q Dataset> {
    let expressions = query.row_expressions().into_iter().chain([&query.filter]);
    let columns = expressions
        .flat_map(Expr::columns)
        .flat_map(|column| query.dataset().with_prerequisites(column));
    let mut targets =
        Vec::from_iter(columns.filter_map(|column| Some(query.lookup(column)?.target.dataset)));
    targets.sort_by_key(|target| target.id);
    targets.dedup_by_key(|target| target.id);
    targets
}
