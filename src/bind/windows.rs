//! Checks a call with `over (…)`, and gives it a slot in its group's row. A window looks across groups, so all
//! that it reads is lifted to slots.

use sqlparser::ast::{self, WindowFrameBound};

use super::calls::Call;
use super::casts::Unified;
use super::{Binder, Typed};
use crate::expr::{Checked, Expr, Slot, Window, WindowFunction};
use crate::value::Type;

/// A moving figure is worked out afresh for each row.
const MAX_PRECEDING: usize = 100;
const MAX_OFFSET: i64 = (1 << 32) - 1;

/// A window function and the type of its result.
struct TypedFunction {
    function: WindowFunction,
    ty: Type,
    midnight: Option<Type>,
}

/// The fields of [`Window`] that its frame gives.
#[derive(Default)]
struct Frame {
    by_rows: bool,
    preceding: Option<usize>,
    /// It runs to the partition's end.
    is_whole: bool,
}

impl Binder<'_> {
    pub(super) fn window(&mut self, call: &Call, spec: &ast::WindowSpec) -> Checked<Typed> {
        let TypedFunction {
            function,
            ty,
            midnight,
        } = self.window_function(call)?;
        let mut partition = Vec::new();
        for tree in &spec.partition_by {
            partition.push(self.bind(tree)?.expr);
        }
        let mut order = self.sort_keys(&spec.order_by)?;
        let frame = match &spec.window_frame {
            Some(frame) => Frame::read(frame)?,
            None => Frame::default(),
        };
        match function {
            WindowFunction::End { is_last, .. }
                if frame.preceding.is_some()
                    || (is_last && !frame.is_whole && !order.is_empty()) =>
            {
                return Err("first_value takes no moving frame, and last_value needs `rows between unbounded preceding and \
                    unbounded following`: without that it gives the row's own value.".into());
            }
            WindowFunction::Aggregate(_) if frame.is_whole => order.clear(),
            _ => {}
        }
        let mut window = Window {
            function,
            partition,
            order,
            by_rows: frame.by_rows,
            preceding: frame.preceding,
        };
        check_running_aggregate(&window)?;
        self.lift_window(&mut window)?;
        let expr = self.slot(Slot::Window(window));
        Ok(Typed { expr, ty, midnight })
    }

    fn window_function(&mut self, call: &Call) -> Checked<TypedFunction> {
        let is_bare = !call.has_argument_clauses() && call.tree.filter.is_none();
        let function = match (call.name.as_str(), call.arguments.len()) {
            ("row_number", 0) if is_bare => WindowFunction::RowNumber,
            ("rank", 0) if is_bare => WindowFunction::Rank { dense: false },
            ("dense_rank", 0) if is_bare => WindowFunction::Rank { dense: true },
            ("ntile", 1) if is_bare => match self.constant_integer(call.arguments[0])? {
                Some(buckets @ 1..) => WindowFunction::Tile(buckets as usize),
                _ => return Err("ntile takes a number of buckets, as in ntile(4).".into()),
            },
            ("first_value" | "last_value", 1) if is_bare => {
                let Typed { expr, ty, midnight } = self.bind(call.arguments[0])?;
                let function = WindowFunction::End {
                    value: expr,
                    is_last: call.name == "last_value",
                };
                return Ok(TypedFunction {
                    function,
                    ty,
                    midnight,
                });
            }
            ("lag" | "lead", 1..=3) if is_bare => return self.shift(call),
            _ => {
                let bound = self.aggregate(call)?;
                return Ok(TypedFunction {
                    function: WindowFunction::Aggregate(bound.aggregate),
                    ty: bound.ty,
                    midnight: bound.midnight,
                });
            }
        };
        Ok(TypedFunction {
            function,
            ty: Type::Number,
            midnight: None,
        })
    }

    /// `lag(value, offset, default)` or `lead(…)`. The call has the first argument, and may lack the others.
    fn shift(&mut self, call: &Call) -> Checked<TypedFunction> {
        let offset = match call.arguments.get(1) {
            Some(offset) => self.shift_offset(offset)?,
            None => 1,
        };
        let back = if call.name == "lag" { offset } else { -offset };

        let mut results = vec![self.bind(call.arguments[0])?];
        if let Some(default) = call.arguments.get(2) {
            results.push(self.bind(default)?);
        }
        let Unified {
            mut values,
            ty,
            midnight,
        } = self.unify(results)?;
        let value = values.remove(0);
        let default = values.pop().unwrap_or(Expr::NULL);
        Ok(TypedFunction {
            function: WindowFunction::Shift {
                value,
                back,
                default,
            },
            ty,
            midnight,
        })
    }

    fn shift_offset(&mut self, tree: &ast::Expr) -> Checked<i64> {
        let offset = self
            .constant_integer(tree)?
            .filter(|offset| (0..=MAX_OFFSET).contains(offset));
        offset.ok_or_else(|| "The offset is a whole number, as in lag(amount, 12).".into())
    }

    fn lift_window(&mut self, window: &mut Window) -> Checked<()> {
        match &mut window.function {
            WindowFunction::Aggregate(aggregate) => {
                self.lift(&mut aggregate.argument)?;
                if let Some(filter) = &mut aggregate.filter {
                    self.lift(filter)?;
                }
            }
            WindowFunction::Shift { value, default, .. } => {
                self.lift(value)?;
                self.lift(default)?;
            }
            WindowFunction::End { value, .. } => self.lift(value)?,
            WindowFunction::RowNumber | WindowFunction::Rank { .. } | WindowFunction::Tile(_) => {}
        }
        for expr in &mut window.partition {
            self.lift(expr)?;
            // Namesakes are separate groups, so they are separate partitions too.
            self.use_key_for_label(expr);
        }
        for key in &mut window.order {
            self.lift(&mut key.expr)?;
        }
        Ok(())
    }
}

/// An aggregate that keeps all its values can be worked out for a whole partition, but not row by row.
fn check_running_aggregate(window: &Window) -> Checked<()> {
    let WindowFunction::Aggregate(aggregate) = &window.function else {
        return Ok(());
    };
    let is_running = window.by_rows || !window.order.is_empty();
    if !aggregate.order.is_empty() || (aggregate.keeps_values() && is_running) {
        return Err("Only count, sum, avg, min and max can run in an order.".into());
    }
    Ok(())
}

impl Frame {
    fn read(frame: &ast::WindowFrame) -> Checked<Self> {
        if (&frame.start_bound, &frame.end_bound)
            == (
                &WindowFrameBound::Preceding(None),
                &Some(WindowFrameBound::Following(None)),
            )
        {
            return Ok(Self {
                is_whole: true,
                ..Self::default()
            });
        }
        if !matches!(frame.end_bound, None | Some(WindowFrameBound::CurrentRow)) {
            return Err(unsupported_frame());
        }
        let by_rows = frame.units == ast::WindowFrameUnits::Rows;
        let preceding = match &frame.start_bound {
            WindowFrameBound::Preceding(None) => None,
            WindowFrameBound::Preceding(Some(rows)) if by_rows => {
                match rows.to_string().parse::<usize>() {
                    Ok(rows) if rows <= MAX_PRECEDING => Some(rows),
                    _ => return Err(unsupported_frame()),
                }
            }
            _ => return Err(unsupported_frame()),
        };
        Ok(Self {
            by_rows,
            preceding,
            is_whole: false,
        })
    }
}

fn unsupported_frame() -> String {
    format!(
        "A frame is `rows between N preceding and current row`, with N up to {MAX_PRECEDING} or unbounded, or the whole partition."
    )
}
