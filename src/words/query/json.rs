//! Automata written as JSON. Each value is kept as a slice of the text, so that an error can point at it.

use hashbrown::HashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::nfa::{Letters, Nfa};
use super::{MOST_VARIABLES, Marks};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::value::Value;
use crate::words::automata::State;
use crate::words::hyper::{Alphabet, Letter};

const SHAPE: &str =
    r#"an automaton is {"variables": ["x"], "initial": [0], "final": [1], "transitions": [[0, "a", ["x"], 1]]}"#;

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Written<'a> {
    #[serde(borrow, default)]
    variables: Vec<&'a RawValue>,
    initial: Vec<&'a RawValue>,
    #[serde(rename = "final")]
    accepting: Vec<&'a RawValue>,
    transitions: Vec<(&'a RawValue, &'a RawValue, Vec<&'a RawValue>, &'a RawValue)>,
}

pub fn parse_automaton(text: &str, alphabet: &Alphabet) -> Result<Nfa, Diagnostic> {
    let written: Written<'_> = serde_json::from_str(text).map_err(|error| malformed(text, &error))?;
    let mut reader = Reader { text, nfa: Nfa::default(), states: HashMap::new() };
    for raw in written.variables {
        reader.declare(raw)?;
    }
    reader.nfa.initial = written.initial.into_iter().map(|raw| reader.state(raw)).collect::<Result<_, _>>()?;
    reader.nfa.accepting = written.accepting.into_iter().map(|raw| reader.state(raw)).collect::<Result<_, _>>()?;
    for (from, letter, variables, to) in written.transitions {
        let letters = Letters { listed: vec![reader.letter(letter, alphabet)?], is_complement: false };
        let marks = variables.into_iter().try_fold(0, |marks, raw| reader.variable(raw).map(|mark| marks | mark))?;
        let (from, to) = (reader.state(from)?, reader.state(to)?);
        reader.nfa.add_reading(from, letters, marks, to);
    }
    Ok(reader.nfa)
}

fn malformed(text: &str, error: &serde_json::Error) -> Diagnostic {
    let line_start: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(&message[..], |(cause, _)| cause);
    Diagnostic::new(Code::Syntax, Span::new(offset, text.ceil_char_boundary(offset + 1)), message).help(SHAPE)
}

struct Reader<'a> {
    text: &'a str,
    nfa: Nfa,
    states: HashMap<Value, State>,
}

impl Reader<'_> {
    fn span(&self, raw: &RawValue) -> Span {
        let start = raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        Span::new(start, start + raw.get().len())
    }

    fn value(&self, raw: &RawValue, what: &str) -> Result<Value, Diagnostic> {
        let text = serde_json::from_str::<String>(raw.get()).map(|text| text[..].into());
        text.or_else(|_| raw.get().parse().map(Value::Int)).map_err(|_| {
            Diagnostic::new(Code::Syntax, self.span(raw), format!("{what} is an integer or a string")).help(SHAPE)
        })
    }

    fn name(&self, raw: &RawValue) -> Result<String, Diagnostic> {
        let is_name =
            |name: &String| !name.is_empty() && name.chars().all(|part| part.is_alphanumeric() || part == '_');
        serde_json::from_str(raw.get()).ok().filter(is_name).ok_or_else(|| {
            Diagnostic::new(Code::Syntax, self.span(raw), "a variable is a string of letters, digits and `_`")
        })
    }

    fn declare(&mut self, raw: &RawValue) -> Result<(), Diagnostic> {
        let name = self.name(raw)?;
        if self.nfa.variables.contains(&name) {
            return Err(Diagnostic::new(Code::KindConflict, self.span(raw), format!("`{name}` is listed twice")));
        }
        if self.nfa.variables.len() == MOST_VARIABLES {
            let message = format!("a query has at most {MOST_VARIABLES} variables");
            return Err(Diagnostic::new(Code::Limit, self.span(raw), message));
        }
        self.nfa.variables.push(name);
        Ok(())
    }

    fn variable(&self, raw: &RawValue) -> Result<Marks, Diagnostic> {
        let (name, declared) = (self.name(raw)?, &self.nfa.variables);
        declared.iter().position(|known| *known == name).map(|bit| 1 << bit).ok_or_else(|| {
            Diagnostic::new(Code::UnknownName, self.span(raw), format!("`{name}` is not among the \"variables\""))
                .suggest(&name, declared.iter().map(String::as_str))
        })
    }

    fn state(&mut self, raw: &RawValue) -> Result<State, Diagnostic> {
        let name = self.value(raw, "a state")?;
        Ok(*self.states.entry(name).or_insert_with(|| self.nfa.add_state()))
    }

    fn letter(&self, raw: &RawValue, alphabet: &Alphabet) -> Result<Letter, Diagnostic> {
        let value = self.value(raw, "a letter")?;
        let letter = alphabet.find(&value).or_else(|| alphabet.find_bare(value.as_text()?));
        letter.ok_or_else(|| alphabet.lacks(&value, self.span(raw)))
    }
}
