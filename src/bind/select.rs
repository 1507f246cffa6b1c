//! The parts of a subquery's `select`, once it is known to have no others.

use sqlparser::ast;

use crate::expr::Checked;
use crate::hint;

const FORM: &str = "A subquery is `select … from one_dataset alias`, with where, group by, having, order by and limit. It has \
    no join, union, with, offset or subquery in from: use a link such as customer.name, or a further subquery in where.";

#[derive(Default)]
pub(super) struct Select<'t> {
    /// It is empty for `*`.
    pub(super) items: Vec<&'t ast::Expr>,
    pub(super) dataset: String,
    pub(super) alias: Option<String>,
    pub(super) is_distinct: bool,
    pub(super) filter: Option<&'t ast::Expr>,
    pub(super) group_by: Vec<&'t ast::Expr>,
    pub(super) having: Option<&'t ast::Expr>,
    pub(super) order_by: Vec<ast::OrderByExpr>,
    pub(super) limit: Option<usize>,
}

/// What a subquery selects, and the name that it gives that.
struct Item<'t> {
    tree: &'t ast::Expr,
    alias: Option<&'t str>,
}

impl<'t> Select<'t> {
    pub(super) fn read(query: &'t ast::Query) -> Checked<Self> {
        let ast::SetExpr::Select(select) = &*query.body else {
            return Err(FORM.into());
        };
        let [
            ast::TableWithJoins {
                relation:
                    ast::TableFactor::Table {
                        name,
                        alias,
                        args: None,
                        sample: None,
                        ..
                    },
                joins,
            },
        ] = &select.from[..]
        else {
            return Err(FORM.into());
        };
        let has_other_clauses = query.with.is_some()
            || query.fetch.is_some()
            || select.top.is_some()
            || select.qualify.is_some()
            || select.into.is_some()
            || !select.named_window.is_empty()
            || matches!(select.distinct, Some(ast::Distinct::On(_)))
            || alias
                .as_ref()
                .is_some_and(|alias| !alias.columns.is_empty());
        if has_other_clauses || !joins.is_empty() {
            return Err(FORM.into());
        }

        let items = items_of(&select.projection)?;
        let ast::GroupByExpr::Expressions(group_by, _) = &select.group_by else {
            return Err(FORM.into());
        };
        let mut order_by = match query.order_by.as_ref().map(|order| &order.kind) {
            None => Vec::new(),
            Some(ast::OrderByKind::Expressions(keys)) => keys.clone(),
            Some(ast::OrderByKind::All(_)) => return Err(FORM.into()),
        };
        for key in &mut order_by {
            key.expr = meant(&key.expr, &items).clone();
        }
        Ok(Self {
            group_by: group_by.iter().map(|key| meant(key, &items)).collect(),
            items: items.iter().map(|item| item.tree).collect(),
            dataset: name.to_string().trim_matches('"').into(),
            alias: alias.as_ref().map(|alias| alias.name.value.clone()),
            is_distinct: select.distinct == Some(ast::Distinct::Distinct),
            filter: select.selection.as_ref(),
            having: select.having.as_ref(),
            order_by,
            limit: query.limit_clause.as_ref().map(limit_of).transpose()?,
        })
    }

    /// Whether it is no more than values and a condition.
    pub(super) fn is_bare(&self) -> bool {
        self.group_by.is_empty() && self.having.is_none() && self.limit.is_none()
    }
}

fn items_of(projection: &[ast::SelectItem]) -> Checked<Vec<Item<'_>>> {
    let mut items = Vec::new();
    for item in projection {
        match item {
            ast::SelectItem::UnnamedExpr(tree) => items.push(Item { tree, alias: None }),
            ast::SelectItem::ExprWithAlias { expr, alias } => items.push(Item {
                tree: expr,
                alias: Some(&alias.value),
            }),
            ast::SelectItem::Wildcard(_) | ast::SelectItem::QualifiedWildcard(..) => {}
            ast::SelectItem::ExprWithAliases { .. } => return Err(FORM.into()),
        }
    }
    Ok(items)
}

/// In `group by` and `order by`, a position or an alias stands for what is selected.
fn meant<'t>(key: &'t ast::Expr, items: &[Item<'t>]) -> &'t ast::Expr {
    let item = match key {
        ast::Expr::Identifier(name) => items.iter().find(|item| item.alias == Some(&name.value)),
        ast::Expr::Value(value) => value
            .to_string()
            .parse::<usize>()
            .ok()
            .and_then(|position| items.get(position.checked_sub(1)?)),
        _ => None,
    };
    item.map_or(key, |item| item.tree)
}

fn limit_of(clause: &ast::LimitClause) -> Checked<usize> {
    let ast::LimitClause::LimitOffset {
        limit: Some(limit),
        offset: None,
        ..
    } = clause
    else {
        return Err(FORM.into());
    };
    let written = limit.to_string();
    written.parse().map_err(|_| {
        format!(
            "A subquery's limit is a whole number, not {}.",
            hint::excerpt(&written)
        )
    })
}
