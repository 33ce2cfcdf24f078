//! Expressions over registers, and comparisons of words.

use std::sync::Arc;

use smallvec::SmallVec;

use super::batch::Columns;
use super::onset::{Number, onset};
use crate::ir::{Moment, Timebase};
use crate::store::{Interner, Word};
use crate::value::{Comparison, Fault, Function, Operator, Value};

pub type Register = u32;

#[derive(Clone, Debug)]
pub enum Code {
    Register(Register),
    Compound(Arc<str>, Vec<Code>),
    Call(Function, Vec<Code>),
    Chain(Box<Code>, Vec<(Operator, Code)>),
    /// Its variable is the register of the same number.
    Moment(Moment),
    Onset(Vec<(Operator, Code)>, Comparison, Box<Code>),
    OrNull(Box<Code>),
    Kind(Box<Code>),
}

type Computed = Result<Option<Word>, Fault>;

/// One binding of a batch.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub words: &'a [Word],
    /// The distance between its registers.
    pub stride: usize,
}

impl Binding<'_> {
    #[inline(always)]
    pub fn get(self, register: Register) -> Word {
        self.words[register as usize * self.stride]
    }

    /// Whether the registers hold these words.
    #[inline(always)]
    pub fn spells(self, registers: &[Register], words: impl Iterator<Item = Word>) -> bool {
        registers.iter().zip(words).all(|(&register, word)| self.get(register) == word)
    }
}

impl Code {
    /// The commonest terms are evaluated without a call.
    #[inline(always)]
    pub fn evaluate(&self, registers: Binding<'_>, interner: &mut Interner, time: &Timebase) -> Computed {
        match self {
            Code::Register(register) => Ok(Some(registers.get(*register))),
            Code::Chain(first, rest)
                if let (Code::Register(left), [(operator, Code::Register(right))]) = (&**first, &rest[..]) =>
            {
                apply(*operator, registers.get(*left), registers.get(*right), interner)
            }
            _ => self.compute(registers, interner, time),
        }
    }

    fn compute(&self, registers: Binding<'_>, interner: &mut Interner, time: &Timebase) -> Computed {
        match self {
            Code::Register(register) => Ok(Some(registers.get(*register))),
            Code::Moment(moment) => {
                let variable = moment.variable().map_or(Some(0), |variable| registers.get(variable.0).as_int());
                Ok(variable.map(|variable| Word::small(moment.evaluate(variable, time))))
            }
            Code::Chain(first, rest) => {
                let mut result = first.evaluate(registers, interner, time)?;
                for (operator, next) in rest {
                    let Some((left, right)) = result.zip(next.evaluate(registers, interner, time)?) else {
                        return Ok(None);
                    };
                    result = apply(*operator, left, right, interner)?;
                }
                Ok(result)
            }
            Code::Call(Function::Coalesce, options) => {
                for option in options {
                    if let Some(word) = option.evaluate(registers, interner, time)?
                        && word != Word::NULL
                    {
                        return Ok(Some(word));
                    }
                }
                Ok(Some(Word::NULL))
            }
            Code::Call(function, parts) => {
                let Some(values) = values(parts, registers, interner, time)? else { return Ok(None) };
                Ok(function.apply(&values, time.clock.as_ref())?.map(|value| interner.word(&value)))
            }
            Code::Compound(name, parts) => {
                let Some(values) = values(parts, registers, interner, time)? else { return Ok(None) };
                Ok(Some(interner.word(&Value::compound(name.clone(), values.into_vec())?)))
            }
            Code::Onset(operations, comparison, bound) => {
                let mut number = |code: &Code| {
                    Ok(code.evaluate(registers, interner, time)?.and_then(|word| Number::of(&interner.value(word))))
                };
                let mut known: SmallVec<[(Operator, Number); 3]> = SmallVec::new();
                for (operator, operand) in operations {
                    let Some(operand) = number(operand)? else { return Ok(None) };
                    known.push((*operator, operand));
                }
                Ok(number(bound)?.map(|bound| Word::small(onset(&known, *comparison, bound))))
            }
            Code::OrNull(inner) => Ok(inner.evaluate(registers, interner, time).unwrap_or(Some(Word::NULL))),
            Code::Kind(inner) => Ok(inner.evaluate(registers, interner, time)?.and_then(|word| kind(word, interner))),
        }
    }

    /// Evaluates it for all bindings at once, if it only adds and subtracts ints that are far from an overflow. Returns
    /// whether it does.
    pub fn add_up(&self, columns: &Columns, sums: &mut [Word]) -> bool {
        let are_small =
            |words: &[Word]| words.iter().fold(0, |all, word| all | word.bits().wrapping_add(1 << 60)) >> 61 == 0;
        match self {
            Code::Register(register) => sums.copy_from_slice(columns.column(*register)),
            Code::Chain(first, rest) if first.add_up(columns, sums) => {
                for step in rest {
                    let (operator @ (Operator::Add | Operator::Subtract), Code::Register(term)) = step else {
                        return false;
                    };
                    let terms = columns.column(*term);
                    if !are_small(terms) || !are_small(sums) {
                        return false;
                    }
                    for (sum, term) in sums.iter_mut().zip(terms) {
                        *sum = Word::small(
                            sum.tick() + if *operator == Operator::Add { term.tick() } else { -term.tick() },
                        );
                    }
                }
            }
            _ => return false,
        }
        true
    }

    pub fn registers(&self) -> Vec<Register> {
        match self {
            Code::Register(register) => vec![*register],
            Code::Moment(moment) => moment.variable().map(|variable| variable.0).into_iter().collect(),
            Code::Call(_, parts) | Code::Compound(_, parts) => parts.iter().flat_map(Code::registers).collect(),
            Code::Chain(operand, rest) | Code::Onset(rest, _, operand) => {
                rest.iter().map(|(_, next)| next).chain([&**operand]).flat_map(Code::registers).collect()
            }
            Code::OrNull(inner) | Code::Kind(inner) => inner.registers(),
        }
    }
}

/// `None` if a part has no result.
pub fn values(
    parts: &[Code],
    registers: Binding<'_>,
    interner: &mut Interner,
    time: &Timebase,
) -> Result<Option<SmallVec<[Value; 3]>>, Fault> {
    let mut values = SmallVec::new();
    for part in parts {
        let Some(word) = part.evaluate(registers, interner, time)? else { return Ok(None) };
        values.push(interner.value(word).into_owned());
    }
    Ok(Some(values))
}

/// See [`crate::ir::Expr::Kind`].
#[inline]
pub fn kind(word: Word, interner: &Interner) -> Option<Word> {
    match *interner.value(word) {
        Value::Null => None,
        Value::Int(_) | Value::Float(_) => Some(Word::small(0)),
        Value::Text(_) => Some(Word::small(1)),
        Value::Compound(_) => Some(Word::small(2)),
    }
}

#[inline]
fn as_number(word: Word) -> Option<f64> {
    word.as_float().or(word.as_int().map(|int| int as f64))
}

#[inline(always)]
fn apply(operator: Operator, left: Word, right: Word, interner: &mut Interner) -> Computed {
    match (left.as_int(), right.as_int()) {
        (Some(a), Some(b)) => Ok(operator.on_ints(a, b)?.map(|int| interner.int(int))),
        _ => apply_to_others(operator, left, right, interner),
    }
}

#[inline(never)]
fn apply_to_others(operator: Operator, left: Word, right: Word, interner: &mut Interner) -> Computed {
    if let Some(word) =
        as_number(left).zip(as_number(right)).and_then(|(a, b)| Word::from_float(operator.on_floats(a, b)))
    {
        return Ok(Some(word));
    }
    let result = operator.apply(&interner.value(left), &interner.value(right))?;
    Ok(result.map(|value| interner.word(&value)))
}

#[inline(always)]
pub fn compare(comparison: Comparison, left: Word, right: Word, interner: &Interner) -> bool {
    match (left.as_int(), right.as_int()) {
        (Some(a), Some(b)) => comparison.accepts(a.cmp(&b)),
        _ if comparison.tests_identity() => (left == right) == (comparison == Comparison::Equal),
        _ => order(comparison, left, right, interner),
    }
}

#[inline(never)]
fn order(comparison: Comparison, left: Word, right: Word, interner: &Interner) -> bool {
    // Small ints are floats without rounding.
    let exact = |word: Word| as_number(word).filter(|number| number.abs() < 1e15);
    match exact(left).zip(exact(right)) {
        Some((a, b)) => comparison.accepts(a.total_cmp(&b)),
        None => comparison.holds(&interner.value(left), &interner.value(right)),
    }
}
