//! Every name in the text, with what it names.
//!
//! The index is made from syntax trees and not from the checked program, which lacks the rules that have errors, the
//! templates that nothing uses, and all constants. A rename must not miss those.

mod walk;

use std::sync::Arc;

use super::analysis::File;
use crate::diagnostic::{FileId, Place};
use crate::syntax::lexer::{Token, tokens};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Relation,
    Constant,
    /// A bare name that is only text; a letter of a hyperstream.
    Text,
    Node,
    Variable,
    Column,
    Type,
    Template,
    Module,
    Test,
    Claim,
    /// The file name after `#include`.
    File,
    /// Of a hyperstream.
    Part,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Scope {
    #[default]
    Global,
    /// The statement of a variable, or the head of the template that has a parameter or a private relation.
    Within(Place),
    /// The relation of a column, or the module of a template.
    Of(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    pub sort: Sort,
    pub name: Arc<str>,
    pub scope: Scope,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Read,
    /// Given to a template, which may derive it.
    Passed,
    /// A relation in a head; a variable that is an argument of an atom elsewhere.
    Defined,
    Declared,
}

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub place: Place,
    pub symbol: Symbol,
    /// Of a relation, where the text tells it.
    pub arity: Option<usize>,
    pub usage: Usage,
}

#[derive(Default)]
pub struct Index {
    /// In the order of their places.
    pub occurrences: Vec<Occurrence>,
    /// Each template from its head to its closing brace, with the place of the head.
    templates: Vec<(Place, Place)>,
}

impl Index {
    pub fn of_program(files: &[File]) -> Index {
        let mut index = walk::index(files);
        index.occurrences.sort_by_key(|occurrence| occurrence.place);
        index
    }

    pub fn of_hyperstream(text: &str) -> Index {
        let mut index = Index::default();
        let mut tokens = tokens(text).peekable();
        let mut in_alphabet = tokens.next_if(|(token, _)| *token == Token::Name("alphabet")).is_some();
        while let Some((token, span)) = tokens.next() {
            in_alphabet &= token != Token::Dot;
            let (sort, is_declared) = match token {
                Token::Variable(_) => (Sort::Part, matches!(tokens.peek(), Some((Token::Comparison(_), _)))),
                Token::Name(_) | Token::Int(_) => (Sort::Text, in_alphabet),
                _ => continue,
            };
            let symbol = Symbol { sort, name: text[span.range()].into(), scope: Scope::Global };
            let usage = if is_declared { Usage::Declared } else { Usage::Read };
            index.occurrences.push(Occurrence { place: span.into(), symbol, arity: None, usage });
        }
        index
    }

    /// The name under the cursor, or just before it.
    pub fn at(&self, cursor: Place) -> Option<&Occurrence> {
        let start = |place: Place| (place.file, place.span.start);
        let before = self.occurrences.partition_point(|occurrence| start(occurrence.place) <= start(cursor));
        self.occurrences[..before].last().filter(|occurrence| occurrence.place.covers(cursor))
    }

    pub fn in_file(&self, file: FileId) -> impl Iterator<Item = &Occurrence> {
        self.occurrences.iter().filter(move |occurrence| occurrence.place.file == file)
    }

    /// All occurrences of what `one` names. Relations that differ only in arity go together if something, such as
    /// `#show p.`, names them all.
    pub fn same_as(&self, one: &Occurrence) -> Vec<&Occurrence> {
        let mut same: Vec<&Occurrence> = self.occurrences.iter().filter(|other| other.symbol == one.symbol).collect();
        if same.iter().all(|other| other.arity.is_some()) {
            same.retain(|other| other.arity == one.arity);
        }
        same
    }

    /// The declaration, else the heads, else the uses of templates. For a variable, the atoms of the body that have it.
    pub fn definitions(&self, one: &Occurrence) -> Vec<&Occurrence> {
        let mut same = self.same_as(one);
        let strongest = same.iter().map(|other| other.usage).max().unwrap_or(Usage::Read);
        same.retain(|other| other.usage == strongest && strongest != Usage::Read);
        same
    }

    /// The scope of the relations that can be named at the cursor.
    pub fn scope_at(&self, cursor: Place) -> Scope {
        let around = self.templates.iter().find(|(whole, _)| whole.covers(cursor));
        around.map_or(Scope::Global, |&(_, head)| Scope::Within(head))
    }
}
