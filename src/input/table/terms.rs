//! Evaluates the terms and the `where` of a declaration on one row.

use std::sync::Arc;

use super::cells::{Cells, Gravity, Problem, Read};
use super::record::Record;
use crate::program::{Formula, Scope, Shape, Term, Type, VariableId};
use crate::value::{Computed, Function, Unquoted, Value};

/// What a variable of a mapping stands for.
#[derive(Clone)]
pub enum Origin {
    /// A cell, read as in a column of that type.
    Cell {
        index: usize,
        type_: Type,
    },
    Row,
    File(Arc<str>),
}

/// Lets the functions on text see a cell as it is written, so that `#substr(zip, 1, 2)` works on digits too.
pub fn read_as_written(term: &mut Term, origins: &mut Vec<Origin>) {
    use Function::*;
    if let Term::Call(Concat | Length | Lower | Upper | Trim | Substr | Replace | Extract | Time, _) = term
        && let Term::Call(function, arguments) = term
    {
        let texts = if matches!(function, Concat | Replace) { arguments.len() } else { 1 };
        for argument in arguments.iter_mut().take(texts) {
            if let Term::Variable(variable, _) = argument
                && let Origin::Cell { index, .. } = origins[variable.index()]
            {
                *variable = VariableId(origins.len() as u32);
                origins.push(Origin::Cell { index, type_: Type::Text });
            }
        }
    }
    term.children_mut().into_iter().for_each(|child| read_as_written(child, origins));
}

pub struct RowScope<'a> {
    pub record: Record<'a>,
    pub number: u64,
    pub origins: &'a [Origin],
    pub names: &'a [String],
    pub cells: &'a mut Cells,
    /// Why the last term had no result, if that is known.
    pub problem: Option<Box<Problem>>,
}

impl RowScope<'_> {
    /// The result of a term. Without one, `problem` may say why; an ambiguous cell is an error, not a lack of result.
    pub fn evaluate(&mut self, term: &Term) -> Read<Option<Value>> {
        self.problem = None;
        let result = term.evaluate(self).map_err(|fault| Problem::new(fault.to_string()))?;
        self.problem.take_if(|problem| problem.gravity != Gravity::BadRow).map_or(Ok(result), Err)
    }

    pub fn holds(&mut self, formula: &Formula) -> Read<bool> {
        Ok(match &formula.shape {
            Shape::Compare(left, comparison, right) => {
                let sides = self.evaluate(left)?.zip(self.evaluate(right)?);
                sides.is_some_and(|(left, right)| comparison.holds(&left, &right))
            }
            Shape::Test(test) => self.evaluate(test)?.is_some(),
            Shape::Not { inner, .. } => !self.holds(inner)?,
            Shape::And(parts) => !self.any_is(parts, false)?,
            Shape::Or(parts) => self.any_is(parts, true)?,
            _ => false,
        })
    }

    fn any_is(&mut self, parts: &[Formula], truth: bool) -> Read<bool> {
        for part in parts {
            if self.holds(part)? == truth {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The cells that a term reads, for a message.
    pub fn describe_cells(&self, term: &Term) -> String {
        let mut described = Vec::new();
        term.visit_variables(&mut |variable, _| {
            if let Origin::Cell { index, .. } = self.origins[variable.index()] {
                let text = format!("`{}` is {}", self.names[index], crate::input::quoted(self.record.cell(index).text));
                described.extend((!described.contains(&text)).then_some(text));
            }
        });
        described.join(", ")
    }

    fn keep<T>(&mut self, result: Read<T>) -> Option<T> {
        result.map_err(|problem| self.problem = Some(problem)).ok()
    }
}

impl Scope for RowScope<'_> {
    fn variable(&mut self, variable: VariableId) -> Option<Value> {
        match &self.origins[variable.index()] {
            Origin::Row => Some(Value::Int(self.number as i64)),
            Origin::File(name) => Some(Value::Text(name.clone())),
            &Origin::Cell { index, type_ } => {
                let read = self.cells.read(self.record.cell(index), type_);
                let read = read.map(Value::from).map_err(|problem| problem.in_column(&self.names[index]));
                self.keep(read)
            }
        }
    }

    fn call(&mut self, function: Function, arguments: &[Value]) -> Computed {
        let (time, format) = match (function, arguments) {
            (Function::Time, [Value::Null, ..]) => return Ok(None),
            (Function::Time, [time]) => (time, None),
            (Function::Time, [time, Value::Text(format)]) => (time, Some(format)),
            _ => return function.apply(arguments, self.cells.setup.clock.as_ref()),
        };
        let tick = match time {
            Value::Text(text) => self.cells.time(text, format),
            other => self.cells.time(&Unquoted(other).to_string(), format),
        };
        Ok(self.keep(tick).map(Value::Int))
    }
}
