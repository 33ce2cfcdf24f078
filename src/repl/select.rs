//! Finds the statements that `:remove` and `:edit` name.

use crate::diagnostic::Span;
use crate::syntax::ast::{Aggregation, Block, Expr, Head, Kind, Separator, Statement};
use crate::syntax::lexer::{Token, tokens};
use crate::syntax::{parse, split};

/// `path` or `path/2`.
pub struct Named<'a> {
    name: &'a str,
    arity: Option<usize>,
}

impl Named<'_> {
    pub fn parse(text: &str) -> Option<Named<'_>> {
        match words(text)[..] {
            [Token::Name(name)] => Some(Named { name, arity: None }),
            [Token::Name(name), _, Token::Int(arity)] if text.contains('/') => {
                Some(Named { name, arity: Some(arity.parse().ok()?) })
            }
            _ => None,
        }
    }

    /// The statements of `text` that declare or derive the relation, or define the constant. Each comes with the head of
    /// the `node` block that it stands in. The relations of templates and the facts of tests are not the program's.
    pub fn definitions(&self, text: &str) -> Vec<(Span, Option<Span>)> {
        let (mut found, mut blocks) = (Vec::new(), Vec::<(Span, Block)>::new());
        for span in split(text) {
            match parse(&text[span.range()]) {
                Ok(Statement::Open(block)) => blocks.push((span, block)),
                Ok(Statement::Close) => _ = blocks.pop(),
                Ok(statement) => {
                    let is_own = blocks.iter().all(|(_, block)| matches!(block, Block::Nodes(_)));
                    if is_own && self.is_defined_by(&statement) {
                        found.push((span, blocks.last().map(|(head, _)| *head)));
                    }
                }
                Err(_) => {}
            }
        }
        found
    }

    fn is(&self, name: &str, arity: usize) -> bool {
        self.name == name && self.arity.is_none_or(|own| own == arity)
    }

    fn is_defined_by(&self, statement: &Statement) -> bool {
        match statement {
            Statement::Declaration(declaration) => self.is(&declaration.name.text, declaration.columns.len()),
            Statement::Least(name, arity) | Statement::Greatest(name, arity) => self.is(&name.text, *arity),
            Statement::Const(name, _) => self.arity.is_none() && self.name == &*name.text,
            Statement::Rule(rule) => match &rule.head {
                Head::Formula(head) => self.is_in(head),
                Head::Choice { aggregation, elements: Some(list), .. } => {
                    let tuples = usize::from(*aggregation != Aggregation::Literals);
                    let elements = list.items().split(Separator::Semicolon);
                    let chosen =
                        elements.iter().filter_map(|element| element.split(Separator::Colon).get(tuples).copied());
                    chosen.flat_map(|atoms| atoms.items).any(|atom| self.is_in(atom))
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn is_in(&self, head: &Expr) -> bool {
        match &head.kind {
            Kind::Apply { name, arguments: None, .. } => self.is(&name.text, 0),
            Kind::Apply { name, arguments: Some(list), .. } => {
                list.items().split(Separator::Semicolon).iter().any(|pooled| self.is(&name.text, pooled.items.len()))
            }
            Kind::At(_, inner) | Kind::Window(_, inner) => self.is_in(inner),
            Kind::List(..) => head.items().literals().0.iter().any(|literal| self.is_in(literal.formula)),
            _ => head.children().into_iter().any(|part| self.is_in(part)),
        }
    }
}

/// The tokens of a statement, without its full stop.
pub fn words(text: &str) -> Vec<Token<'_>> {
    tokens(text).map(|(token, _)| token).filter(|token| *token != Token::Dot).collect()
}
