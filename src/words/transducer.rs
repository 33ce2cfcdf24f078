//! Word queries as finite transducers.
//!
//! A program that looks ahead shows a tick's facts only some letters later, and shows the last ticks when the word
//! ends. So a transducer prints on its transitions and has an *ending* in each state, which it prints if the word stops
//! there. In a monotone one the endings can be moved onto the transitions, which gives the Mealy machine of its kernel.

use super::automata::{Numbering, START, State, Symbol, Table, minimise};
use super::explorer::{Machine, Shown, only_stream};
use super::{Limits, NoResult, Result};
use crate::budget::Budget;
use crate::diagnostic::{Sources, counted};
use crate::program::Program;
use crate::value::Value;

/// An output word. A letter of the input alphabet has its symbol as its number.
pub type Text = Vec<u32>;

#[derive(Clone)]
pub struct Transducer {
    /// The input alphabet, and then the other values that are printed.
    pub letters: Numbering<Value>,
    pub table: Table,
    texts: Numbering<Text>,
    /// For each transition.
    outputs: Vec<u32>,
    /// For each state.
    endings: Vec<u32>,
}

impl Transducer {
    /// The smallest transducer that prints as the program does. It has no endings if it is monotone.
    pub fn compile(program: &Program, sources: &Sources, alphabet: &[Value], limits: Limits<'_>) -> Result<Transducer> {
        let stream = only_stream(program, "a word query")?;
        match &program.shown[..] {
            [shown] if (1..=2).contains(&program[shown.relation].arity()) => {}
            [shown] => {
                let (name, arity) = (&program[shown.relation].name, program[shown.relation].arity());
                let found = format!("`{name}` has {}", counted(arity, "column"));
                return Err(NoResult::Error(format!(
                    "a word query shows one column, or two of which the first orders, but {found}"
                )));
            }
            shown => {
                let found = format!("this program shows {}; choose one with `#show`", shown.len());
                return Err(NoResult::Error(format!("a word query shows one relation, but {found}")));
            }
        }
        let machine = Machine::explore(program, sources, stream, alphabet, limits)?;
        let (mut letters, mut texts) = (Numbering::default(), Numbering::default());
        alphabet.iter().for_each(|letter| _ = letters.number(letter.clone()));
        let mut spell = |facts: &Shown| -> Text {
            facts.iter().filter_map(|(_, values)| values.last()).map(|letter| letters.number(letter.clone())).collect()
        };
        let spelled: Vec<Text> = machine.shown.iter().map(&mut spell).collect();
        let mut join =
            |ticks: &[u32]| texts.number(ticks.iter().flat_map(|&tick| &spelled[tick as usize]).copied().collect());
        let outputs = machine.outputs.iter().map(|&tick| join(&[tick])).collect();
        let endings = machine.endings.iter().map(|ticks| join(ticks)).collect();
        Transducer { letters, table: machine.table, texts, outputs, endings }.reduced(limits.budget)
    }

    pub fn output(&self, state: State, symbol: Symbol) -> &[u32] {
        &self.texts[self.outputs[self.table.transition(state, symbol)]]
    }

    pub fn ending(&self, state: State) -> &[u32] {
        &self.texts[self.endings[state as usize]]
    }

    /// What is printed from `state` on if the word ends after `symbol`.
    pub fn last_output(&self, state: State, symbol: Symbol) -> Text {
        [self.output(state, symbol), self.ending(self.table.next(state, symbol))].concat()
    }

    /// Whether `symbol` changes what the word would have printed had it ended in `state`.
    pub fn retracts(&self, state: State, symbol: Symbol) -> bool {
        !self.last_output(state, symbol).starts_with(self.ending(state))
    }

    /// What the transitions of `word` print, and where they lead.
    pub fn run(&self, mut state: State, word: &[Symbol]) -> (Text, State) {
        let mut text = Text::new();
        for &symbol in word {
            text.extend(self.output(state, symbol));
            state = self.table.next(state, symbol);
        }
        (text, state)
    }

    /// The query's value on `word`.
    pub fn apply(&self, word: &[Symbol]) -> Text {
        let (text, state) = self.run(START, word);
        [&text, self.ending(state)].concat()
    }

    /// The letters with spaces between them, or `ε`.
    pub fn spell(&self, text: impl IntoIterator<Item = u32>) -> String {
        let letters: Vec<String> = text.into_iter().map(|letter| self.letters[letter].to_string()).collect();
        if letters.is_empty() { "ε".into() } else { letters.join(" ") }
    }

    fn transitions(&self) -> impl Iterator<Item = (State, Symbol)> + use<> {
        let symbols = self.table.symbols();
        self.table.states().flat_map(move |state| (0..symbols).map(move |symbol| (state, symbol)))
    }

    fn reduced(mut self, budget: &Budget) -> Result<Transducer> {
        if !self.transitions().any(|(state, symbol)| self.retracts(state, symbol)) {
            let mut texts = Numbering::default();
            let added = |(state, symbol)| self.last_output(state, symbol).split_off(self.ending(state).len());
            self.outputs = self.transitions().map(added).map(|text| texts.number(text)).collect();
            self.endings.fill(texts.number(Text::new()));
            self.texts = texts;
        }
        let row = |state: State| &self.outputs[self.table.transition(state, 0)..][..self.table.symbols()];
        let mut kinds = Numbering::default();
        let colours: Vec<u32> =
            self.table.states().map(|state| kinds.number((row(state), self.endings[state as usize]))).collect();
        let (table, old) = minimise(&self.table, &colours, budget)?;
        let outputs = old.iter().flat_map(|&state| row(state)).copied().collect();
        let endings = old.iter().map(|&state| self.endings[state as usize]).collect();
        Ok(Transducer { table, outputs, endings, ..self })
    }
}
