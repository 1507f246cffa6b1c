//! Names for the three formulas that most questions come to: a rate, a share and a change.

use super::namer::Namer;
use crate::expr::{Aggregate, Binary, Expr, Function, Slot, WindowFunction};
use crate::value::Value;

impl<'a> Namer<'a> {
    pub fn well_known_formula(self, expr: &Expr) -> Option<String> {
        let hundred = Expr::Const(Value::integer(100));
        match (expr, expr.children()) {
            (Expr::Binary(Binary::Round(_), _), [inner, _]) => self.well_known_formula(inner),
            (Expr::Binary(Binary::Multiply, _), [inner, factor] | [factor, inner])
                if *factor == hundred =>
            {
                self.well_known_formula(inner)
            }
            (Expr::Binary(Binary::Divide, _), [part, whole]) => {
                self.rate(part, whole).or_else(|| self.share(part, whole))
            }
            (Expr::Binary(Binary::Subtract, _), [now, before]) => {
                match self.window_function(before)? {
                    WindowFunction::Shift { value, back: 1, .. } if value == now => {
                        Some(self.say("change in {0}", "{0}の増減", &[&self.value(now)]))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// An aggregate with a filter, over the same without one.
    fn rate(self, part: &Expr, whole: &Expr) -> Option<String> {
        let (Slot::Aggregate(part), Slot::Aggregate(whole)) =
            (self.slot_of(part)?, self.slot_of(whole)?)
        else {
            return None;
        };
        let condition = self.briefly(part.filter.as_ref()?);
        let unfiltered = Aggregate {
            filter: None,
            ..part.clone()
        };
        (unfiltered == *whole).then(|| {
            self.say(
                "share of {0} ({1})",
                "{0}のうち「{1}」の割合",
                &[&self.function(whole), &condition],
            )
        })
    }

    /// A figure over its sum for all groups.
    fn share(self, part: &Expr, whole: &Expr) -> Option<String> {
        let WindowFunction::Aggregate(total) = self.window_function(whole)? else {
            return None;
        };
        let is_of_part = total.function == Function::Sum && total.argument == *part;
        is_of_part.then(|| self.say("share of {0}", "{0}の構成比", &[&self.value(part)]))
    }

    fn slot_of(self, expr: &Expr) -> Option<&'a Slot> {
        match expr {
            Expr::Slot(slot) => self.stage?.slots.get(*slot),
            _ => None,
        }
    }

    fn window_function(self, expr: &Expr) -> Option<&'a WindowFunction> {
        match self.slot_of(expr)? {
            Slot::Window(window) => Some(&window.function),
            _ => None,
        }
    }
}
