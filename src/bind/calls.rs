//! The shape of a function call, the names of the functions that exist, and the message for what does not exist.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use crate::expr::Checked;
use crate::hint;

/// The functions that the model is told of. A few more spellings, such as `ceiling`, are accepted.
const FUNCTIONS: &str = "count sum avg min max median percentile_cont percentile_disc mode stddev stddev_samp stddev_pop \
    variance var_samp var_pop bool_or bool_and string_agg lag lead first_value last_value rank dense_rank row_number ntile \
    coalesce nullif greatest least round trunc floor ceil abs mod sqrt power lower upper trim length left right substring \
    concat replace split_part position date_trunc extract to_char now current_date any_line cardinality unnest";

pub(super) struct Call<'t> {
    /// In lower case.
    pub(super) name: String,
    /// `count(*)` has none.
    pub(super) arguments: Vec<&'t ast::Expr>,
    /// The whole call, with its clauses.
    pub(super) tree: &'t ast::Function,
}

impl<'t> Call<'t> {
    pub(super) fn read(tree: &'t ast::Function) -> Checked<Self> {
        Ok(Self {
            name: tree.name.to_string().to_lowercase(),
            arguments: arguments_of(tree)?,
            tree,
        })
    }

    pub(super) fn is_of_listed_function(&self) -> bool {
        FUNCTIONS.split(' ').any(|listed| listed == self.name)
    }

    /// Whether it has `distinct`, `order by`, `within group` or the like: any clause but `filter` and `over`.
    pub(super) fn has_argument_clauses(&self) -> bool {
        let within_brackets = match &self.tree.args {
            FunctionArguments::List(list) => {
                list.duplicate_treatment.is_some() || !list.clauses.is_empty()
            }
            FunctionArguments::None | FunctionArguments::Subquery(_) => false,
        };
        within_brackets || !self.tree.within_group.is_empty()
    }

    pub(super) fn has_any_clause(&self) -> bool {
        self.has_argument_clauses() || self.tree.filter.is_some() || self.tree.over.is_some()
    }
}

fn arguments_of(function: &ast::Function) -> Checked<Vec<&ast::Expr>> {
    let list = match &function.args {
        FunctionArguments::List(list) => list.args.as_slice(),
        FunctionArguments::None => return Ok(Vec::new()),
        FunctionArguments::Subquery(_) => {
            return Err(unsupported("a subquery without brackets of its own"));
        }
    };
    if let [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] = list {
        return Ok(Vec::new());
    }
    let mut arguments = Vec::new();
    for argument in list {
        let FunctionArg::Unnamed(FunctionArgExpr::Expr(tree)) = argument else {
            return Err(unsupported(&argument.to_string()));
        };
        arguments.push(tree);
    }
    Ok(arguments)
}

/// The message for a function, operator or form that does not exist here. It lists those that do.
pub(super) fn unsupported(what: &str) -> String {
    let nearest = hint::nearest(what, FUNCTIONS.split(' '))
        .map(|name| format!(" Did you mean {name}?"))
        .unwrap_or_default();
    format!(
        "`{}` does not exist here.{nearest} Operators: + - * / % || = <> < <= > >= and or not in between like ilike case \
         is null, ::type, at time zone, interval, exists. Functions: {FUNCTIONS}.",
        hint::excerpt(what)
    )
}
