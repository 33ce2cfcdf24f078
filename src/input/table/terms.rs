//! Compiles the terms and the `where` of a declaration for one table, and evaluates them on a row.
//!
//! A cell has no type of its own: it is text as written where it meets text, and a number where it meets a number.
//! Text stays borrowed from the row through the functions that only cut it, so most rows cost no allocation.

use std::sync::Arc;

use memchr::memmem::Finder;
use smallvec::SmallVec;

use super::cells::{Cells, Datum, Gravity, Problem, Read, Reading};
use super::header::{Format, Layout};
use super::patterns::Pattern;
use super::record::{Cell, Form, Record};
use super::times::SiteId;
use crate::input::job::{Job, Target};
use crate::input::{Error, quoted};
use crate::program::{Formula, Mapping, Relation, Shape, Source, Term, Type};
use crate::value::{Comparison, Fault, Function, Operator, Unquoted, Value, substring};

/// `#id` grows by this for each earlier input of a relation.
const IDS_PER_INPUT: i64 = 1_000_000_000_000;

#[derive(Clone)]
pub enum Expression {
    Constant(Value),
    Cell(usize, Reading),
    /// The number of the row, plus this.
    Row(i64),
    /// In `where`: the value of a declared column, unless the row has the JSON key of its name.
    Declared {
        key: Option<usize>,
        term: Box<Expression>,
        type_: Type,
        reading: Reading,
    },
    /// A test has a result exactly when it holds.
    Contains(Box<Expression>, Box<Finder<'static>>),
    Matches(Box<Expression>, Pattern),
    Extract(Box<Expression>, Pattern),
    Substring {
        text: Box<Expression>,
        from: i64,
        length: i64,
    },
    Time {
        text: Box<Expression>,
        varying_format: Option<Box<Expression>>,
        site: SiteId,
    },
    Call(Function, Vec<Expression>),
    Compound(Arc<str>, Vec<Expression>),
    Chain(Box<Expression>, Vec<(Operator, Expression)>),
}

#[derive(Clone)]
pub enum Condition {
    Compare(Expression, Comparison, Expression),
    Test(Expression),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

pub struct Compiler<'a> {
    pub relation: &'a Relation,
    pub mapping: &'a Mapping,
    pub layout: &'a Layout,
    pub job: &'a Job,
    pub target: Target,
    pub cells: &'a mut Cells,
    pub uses_row_numbers: bool,
}

/// The declared column that a name in `where` stands for if the table has no column of that name.
pub fn declared_column(relation: &Relation, mapping: &Mapping, source: usize) -> Option<usize> {
    let Source::Column(name) = &mapping.sources[source] else { return None };
    let mut is_used_outside = false;
    for term in mapping.columns.iter().chain(&mapping.at) {
        term.visit_variables(&mut |variable, _| is_used_outside |= variable.index() == source);
    }
    if is_used_outside { None } else { relation.columns.iter().position(|column| column.name == *name) }
}

impl Compiler<'_> {
    /// `reading` applies if the term is a cell.
    pub fn term(&mut self, term: &Term, reading: Reading) -> Result<Expression, Error> {
        Ok(match term {
            Term::Value(value) => Expression::Constant(value.clone()),
            Term::Now => Expression::Constant(Value::Null),
            Term::Variable(variable, _) => self.source(variable.index(), reading)?,
            Term::Compound(name, arguments) => Expression::Compound(name.clone(), self.terms(arguments, Reading::Any)?),
            Term::Call(function, arguments) => self.call(*function, arguments, reading)?,
            Term::Chain(first, rest) => {
                let (first, mut steps) = (self.term(first, Reading::Number)?, Vec::new());
                for (operator, operand) in rest {
                    steps.push((*operator, self.term(operand, Reading::Number)?));
                }
                Expression::Chain(Box::new(first), steps)
            }
        })
    }

    fn terms(&mut self, terms: &[Term], reading: Reading) -> Result<Vec<Expression>, Error> {
        terms.iter().map(|term| self.term(term, reading)).collect()
    }

    fn source(&mut self, source: usize, reading: Reading) -> Result<Expression, Error> {
        let name = match &self.mapping.sources[source] {
            Source::Column(name) => name,
            Source::File => return Ok(Expression::Constant(self.job.source.stem().into())),
            Source::Row | Source::Id => {
                self.uses_row_numbers = true;
                let is_id = self.mapping.sources[source] == Source::Id;
                return Ok(Expression::Row(if is_id { self.target.earlier_inputs as i64 * IDS_PER_INPUT } else { 0 }));
            }
        };
        let key = self.layout.positions(name).first().copied();
        if let Some(column) = declared_column(self.relation, self.mapping, source)
            && (key.is_none() || self.layout.format == Format::Json)
        {
            let (term, type_) =
                (self.term(&self.mapping.columns[column], reading)?, self.relation.columns[column].type_);
            if key.is_none() && matches!(term, Expression::Cell(..)) && type_ != Type::Time {
                return Ok(term);
            }
            return Ok(Expression::Declared { key, term: Box::new(term), type_, reading: self.cells.reading(type_) });
        }
        Ok(Expression::Cell(self.layout.position(name, &self.job.source.name)?, reading))
    }

    fn call(&mut self, function: Function, arguments: &[Term], outer: Reading) -> Result<Expression, Error> {
        use Function::*;
        let mut compiled = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let reading = match function {
                Substr if position > 0 => Reading::Number,
                Concat | Length | Lower | Upper | Trim | Substr | Replace | Time => Reading::Text,
                Part if position == 2 => Reading::Number,
                Extract | Matches | Contains | InNetwork | Part | Json => Reading::Text,
                // A cell that does not fit its column must be a bad row, and not give way to the next option.
                Coalesce => match outer {
                    Reading::Int | Reading::Float => Reading::Number,
                    Reading::Time(_) => Reading::Text,
                    other => other,
                },
                Text => Reading::Any,
                _ => Reading::Number,
            };
            compiled.push(self.term(argument, reading)?);
        }
        let constant = match compiled.get(1) {
            Some(Expression::Constant(Value::Text(text))) => Some(text.clone()),
            _ => None,
        };
        let first = |mut compiled: Vec<Expression>| Box::new(compiled.swap_remove(0));
        let patterns = &self.job.setup.patterns;
        Ok(match (function, constant) {
            (Contains, Some(part)) => Expression::Contains(first(compiled), Box::new(Finder::new(&*part).into_owned())),
            (Matches, Some(regex)) if let Some(regex) = patterns.get(&regex) => {
                Expression::Matches(first(compiled), regex)
            }
            (Extract, Some(regex)) if let Some(regex) = patterns.get(&regex) => {
                Expression::Extract(first(compiled), regex)
            }
            (Substr, _) if let [_, Term::Value(Value::Int(from)), Term::Value(Value::Int(length))] = *arguments => {
                Expression::Substring { text: first(compiled), from, length }
            }
            (Time, Some(format)) if let Some(site) = self.cells.times.site_with_format(&format) => {
                Expression::Time { text: first(compiled), varying_format: None, site }
            }
            (Time, _) => {
                let varying_format = compiled.get(1).cloned().map(Box::new);
                Expression::Time { text: first(compiled), varying_format, site: self.cells.times.site() }
            }
            _ => Expression::Call(function, compiled),
        })
    }

    pub fn condition(&mut self, formula: &Formula) -> Result<Condition, Error> {
        let mut all = |parts: &[Formula]| parts.iter().map(|part| self.condition(part)).collect::<Result<_, _>>();
        Ok(match &formula.shape {
            Shape::And(parts) => Condition::All(all(parts)?),
            Shape::Or(parts) => Condition::Any(all(parts)?),
            Shape::Not { inner, .. } => Condition::Not(Box::new(self.condition(inner)?)),
            Shape::Test(test) => Condition::Test(self.term(test, Reading::Any)?),
            Shape::Compare(left, comparison, right) => {
                Condition::Compare(self.term(left, Reading::Any)?, *comparison, self.term(right, Reading::Any)?)
            }
            _ => Condition::Any(Vec::new()),
        })
    }
}

impl Expression {
    /// Adds the positions of the cells that it reads.
    pub fn add_cells(&self, cells: &mut Vec<usize>) {
        match self {
            Expression::Constant(_) | Expression::Row(_) => {}
            Expression::Cell(index, _) => {
                if !cells.contains(index) {
                    cells.push(*index);
                }
            }
            Expression::Declared { term: inner, .. }
            | Expression::Contains(inner, _)
            | Expression::Matches(inner, _)
            | Expression::Extract(inner, _)
            | Expression::Substring { text: inner, .. }
            | Expression::Time { text: inner, .. } => inner.add_cells(cells),
            Expression::Call(_, arguments) | Expression::Compound(_, arguments) => {
                for argument in arguments {
                    argument.add_cells(cells);
                }
            }
            Expression::Chain(first, rest) => {
                first.add_cells(cells);
                for (_, operand) in rest {
                    operand.add_cells(cells);
                }
            }
        }
    }
}

/// One row, as terms see it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub record: Record<'a>,
    pub number: u64,
    /// Of the table's columns.
    pub names: &'a [String],
}

impl Row<'_> {
    /// The cells that a term reads, for a message.
    pub fn describe_cells(&self, term: &Expression) -> String {
        let mut cells = Vec::new();
        term.add_cells(&mut cells);
        let describe = |index: usize| format!("`{}` is {}", self.names[index], quoted(self.record.cell(index).text));
        cells.into_iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

pub struct Evaluation<'a, 'b> {
    pub row: Row<'a>,
    pub cells: &'b mut Cells,
    /// Why the last term had no result, if that is known.
    pub cause: Option<Box<Problem>>,
    /// What is worse than a lack of result: an overflow, or a cell that can be read in two ways.
    failure: Option<Box<Problem>>,
}

impl<'a, 'b> Evaluation<'a, 'b> {
    #[inline(always)]
    pub fn new(row: Row<'a>, cells: &'b mut Cells) -> Evaluation<'a, 'b> {
        Evaluation { row, cells, cause: None, failure: None }
    }

    #[inline(always)]
    pub fn result(&mut self, term: &'a Expression) -> Read<Option<Datum<'a>>> {
        let result = self.value(term);
        self.failure.take().map_or(Ok(result), Err)
    }

    #[inline(always)]
    pub fn verdict(&mut self, condition: &'a Condition) -> Read<bool> {
        let holds = self.holds(condition);
        self.failure.take().map_or(Ok(holds), Err)
    }

    fn holds(&mut self, condition: &'a Condition) -> bool {
        match condition {
            Condition::Compare(left, comparison, right) => self.compare(left, *comparison, right) == Some(true),
            Condition::Test(test) => self.value(test).is_some(),
            Condition::Not(inner) => !self.holds(inner),
            Condition::All(parts) => parts.iter().all(|part| self.holds(part)),
            Condition::Any(parts) => parts.iter().any(|part| self.holds(part)),
        }
    }

    #[inline]
    fn compare(&mut self, left: &'a Expression, comparison: Comparison, right: &'a Expression) -> Option<bool> {
        let (one, comparison, other) = match (self.as_cell(left), self.as_cell(right)) {
            (None, None) => return Some(self.value(left)?.compare(comparison, self.value(right)?)),
            (Some(cell), None) => (cell, comparison, self.value(right)?),
            (None, Some(cell)) => (cell, comparison.flipped(), self.value(left)?),
            (Some(left), Some(right)) => {
                let (one, other) = (self.cell(left, Reading::Any)?, self.cell(right, Reading::Any)?);
                if !one.is_number() && !other.is_number() {
                    return Some(one.compare(comparison, other));
                }
                (left, comparison, self.cell(right, Reading::Number)?)
            }
        };
        if let Some(text) = other.as_text() {
            let cell = self.row.record.cell(one);
            return Some(match comparison {
                Comparison::Equal => cell.text == text,
                Comparison::NotEqual => cell.text != text,
                _ => !self.cells.is_null(cell) && comparison.accepts(cell.text.cmp(text)),
            });
        }
        let one = self.cell(one, if other.is_number() { Reading::Number } else { Reading::Any })?;
        if one.is_number() && other.is_number() {
            return Some(comparison.accepts(Value::from(one).compare(&other.into())?));
        }
        Some(one.compare(comparison, other))
    }

    #[inline(always)]
    fn as_cell(&self, term: &Expression) -> Option<usize> {
        match term {
            Expression::Cell(index, _) => Some(*index),
            Expression::Declared { key: Some(key), .. } if self.row.record.has(*key) => Some(*key),
            Expression::Declared { term, type_, .. } if *type_ != Type::Time => match **term {
                Expression::Cell(index, _) => Some(index),
                _ => None,
            },
            _ => None,
        }
    }

    #[inline(always)]
    fn cell(&mut self, index: usize, reading: Reading) -> Option<Datum<'a>> {
        let read = self.cells.read(self.row.record.cell(index), reading);
        self.keep(read.map_err(|problem| problem.in_column(&self.row.names[index])))
    }

    #[inline(always)]
    fn value(&mut self, term: &'a Expression) -> Option<Datum<'a>> {
        match term {
            Expression::Constant(value) => Some(Datum::borrowed(value)),
            Expression::Cell(index, reading) => self.cell(*index, *reading),
            _ => self.compute(term),
        }
    }

    fn compute(&mut self, term: &'a Expression) -> Option<Datum<'a>> {
        match term {
            Expression::Constant(_) | Expression::Cell(..) => self.value(term),
            Expression::Row(offset) => Some(Datum::Int(offset + self.row.number as i64)),
            Expression::Declared { key: Some(key), .. } if self.row.record.has(*key) => self.cell(*key, Reading::Any),
            Expression::Declared { term, type_, reading, .. } => {
                let value = self.value(term).unwrap_or(Datum::Null);
                let fitted = fit(value, *type_, *reading, self.cells);
                self.keep(fitted)
            }
            Expression::Contains(text, part) => part.find(self.value(text)?.as_text()?.as_bytes()).map(|_| Datum::Null),
            Expression::Matches(text, regex) => regex.matches(self.value(text)?.as_text()?).then_some(Datum::Null),
            Expression::Extract(text, regex) => self.value(text)?.part(|text| regex.extract(text)),
            Expression::Substring { text, from, length } => {
                self.value(text)?.part(|text| Some(substring(text, *from, *length)))
            }
            Expression::Time { text, varying_format, site } => self.time(text, varying_format.as_deref(), *site),
            Expression::Call(Function::Coalesce, options) => {
                let found =
                    options.iter().find_map(|option| self.value(option).filter(|datum| !matches!(datum, Datum::Null)));
                Some(found.unwrap_or(Datum::Null))
            }
            Expression::Call(function, arguments) => self.call(*function, arguments),
            Expression::Compound(name, arguments) => {
                let values = arguments.iter().map(|argument| self.value(argument).map(Value::from));
                let compound = Value::compound(name.clone(), values.collect::<Option<_>>()?);
                self.computed(compound.map(Some))
            }
            Expression::Chain(first, rest) => {
                let mut result = self.value(first)?;
                for (operator, operand) in rest {
                    result = match (result, self.value(operand)?) {
                        (Datum::Int(a), Datum::Int(b)) if let Ok(int) = operator.on_ints(a, b) => Datum::Int(int?),
                        (left, right) => self.computed(operator.apply(&left.into(), &right.into()))?,
                    };
                }
                Some(result)
            }
        }
    }

    fn time(&mut self, text: &'a Expression, format: Option<&'a Expression>, site: SiteId) -> Option<Datum<'a>> {
        let time = self.value(text)?;
        if let Some(format) = format {
            let format = self.value(format)?;
            if !self.cells.times.set_format(site, format.as_text()?) {
                return None;
            }
        }
        let tick = match time {
            Datum::Null => return None,
            Datum::Text(text) => self.cells.time(site, text),
            other => self.cells.time(site, &Unquoted(&other.into()).to_string()),
        };
        self.keep(tick).map(Datum::Int)
    }

    fn call(&mut self, function: Function, arguments: &'a [Expression]) -> Option<Datum<'a>> {
        let first = self.value(arguments.first()?)?;
        match (function, &first) {
            (Function::Trim, _) => first.part(|text| Some(text.trim())),
            (Function::Int, Datum::Text(text)) if let Ok(int) = text.parse() => Some(Datum::Int(int)),
            (Function::Float, Datum::Text(text)) => Value::float(text.trim().parse().ok()?).map(Datum::from),
            _ => {
                let mut values = SmallVec::<[Value; 3]>::new();
                values.push(first.into());
                for argument in &arguments[1..] {
                    values.push(match argument {
                        Expression::Constant(value) => value.clone(),
                        _ => self.value(argument)?.into(),
                    });
                }
                self.computed(function.apply(&values, self.cells.setup.clock.as_ref()))
            }
        }
    }

    fn computed(&mut self, result: Result<Option<Value>, Fault>) -> Option<Datum<'a>> {
        result.map_err(|fault| self.failure = Some(Problem::new(fault.to_string()))).ok()?.map(Datum::from)
    }

    #[inline(always)]
    fn keep<T>(&mut self, result: Read<T>) -> Option<T> {
        match result {
            Ok(value) => return Some(value),
            Err(problem) if problem.gravity == Gravity::BadRow => self.cause = Some(problem),
            Err(problem) => self.failure = Some(problem),
        }
        None
    }
}

/// The result of a term as a value of its column. One of another type is read as a cell would be.
#[inline]
pub fn fit<'a>(datum: Datum<'a>, type_: Type, reading: Reading, cells: &mut Cells) -> Read<Datum<'a>> {
    match (datum, type_) {
        (datum, Type::Any) => Ok(datum),
        (datum @ Datum::Int(_), Type::Int | Type::Time) | (datum @ Datum::Text(_), Type::Text) => Ok(datum),
        (Datum::Text(text), _) => cells.read(Cell { text, form: Form::Text }, reading),
        (other, _) => {
            let value = Value::from(other);
            if let Some(value) = type_.fit(value.clone()) {
                return Ok(value.into());
            }
            let text = Unquoted(&value).to_string();
            Ok(Value::from(cells.read(Cell { text: &text, form: Form::Text }, reading)?).into())
        }
    }
}
