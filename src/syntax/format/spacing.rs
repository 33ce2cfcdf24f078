//! Decides whether a space stands between two tokens on one line.

use crate::diagnostic::Span;
use crate::syntax::ast::{Block, Head, Kind, Prefix, Rule, Separator, Statement};
use crate::syntax::lexer::{Token, tokens};

/// What the tokens alone do not tell. The lists hold offsets in the statement, and are sorted.
#[derive(Default)]
pub struct Spacing {
    /// Each unary `-`, and each `|` that opens an absolute value.
    prefixes: Vec<u32>,
    /// Each `|` that closes one.
    suffixes: Vec<u32>,
    /// Each `(` that groups, rather than holding the arguments of the name before it.
    groups: Vec<u32>,
    /// The end of each weight, which its `@` follows at once.
    weights: Vec<u32>,
    /// Each `:` after the name of a column in an atom.
    labels: Vec<u32>,
    /// The start of the atom that follows the `+` of a change to a table.
    added: Option<u32>,
    /// `-` and `/` are part of a name, as in `#show -p/1.`
    has_signatures: bool,
    /// `:` comes before a type.
    has_columns: bool,
}

impl Spacing {
    pub fn of(statement: &Statement) -> Spacing {
        let mut spacing = Spacing {
            has_signatures: match statement {
                Statement::Show(_) | Statement::Defined(..) | Statement::Allow(_) => true,
                Statement::Open(Block::Template(..)) | Statement::Least(..) | Statement::Greatest(..) => true,
                Statement::Project(projected) => matches!(projected.kind, Kind::Chain(..)),
                _ => false,
            },
            has_columns: matches!(statement, Statement::Show(_) | Statement::Declaration(_)),
            ..Spacing::default()
        };
        match statement {
            Statement::Optimise(_, costs) => {
                spacing.weights.extend(costs.iter().map(|cost| cost.tuple.weight.span.end))
            }
            Statement::Heuristic(_, modifier) => spacing.weights.push(modifier.weight.span.end),
            Statement::Rule(Rule { prefix: Prefix::Add, head: Head::Formula(head), .. }) => {
                spacing.added = head.children().last().map(|atom| atom.span.start);
            }
            _ => {}
        }
        for outermost in statement.expressions() {
            outermost.visit(&mut |expr| match &expr.kind {
                Kind::Apply { arguments: Some(list), .. } => {
                    let colons = list.items().separators.iter().filter(|(separator, _)| *separator == Separator::Colon);
                    spacing.labels.extend(colons.map(|(_, colon)| colon.start));
                }
                Kind::Minus(_) => spacing.prefixes.push(expr.span.start),
                Kind::Parens(_) => spacing.groups.push(expr.span.start),
                Kind::Abs(_) => {
                    spacing.prefixes.push(expr.span.start);
                    spacing.suffixes.push(expr.span.end - 1);
                }
                _ => {}
            });
        }
        for list in [&mut spacing.prefixes, &mut spacing.suffixes, &mut spacing.groups, &mut spacing.labels] {
            list.sort();
        }
        spacing
    }

    /// For a statement in which each `-` is the sign of a number.
    pub fn of_words(text: &str) -> Spacing {
        let signs = tokens(text).filter(|(token, _)| *token == Token::Minus);
        Spacing { prefixes: signs.map(|(_, span)| span.start).collect(), ..Spacing::default() }
    }

    pub fn separates(&self, (left, before): (Token<'_>, Span), (right, after): (Token<'_>, Span)) -> bool {
        use Token::*;
        let is_in = |list: &[u32], span: Span| list.binary_search(&span.start).is_ok();
        match (left, right) {
            (Comment, _) | (_, Comment) | (DotDot | If | WeakIf | Colon | Comparison(_), Dot) => true,
            (_, At) if self.weights.binary_search(&before.end).is_ok() => false,
            _ if is_in(&self.prefixes, before) || is_in(&self.suffixes, after) => false,
            _ if is_in(&self.labels, after) || self.added == Option::Some(after.start) => false,
            (OpenParen | OpenBracket | At | WindowSign | DoubleColon | DotDot, _) => false,
            (_, Comma) => after.range().len() == '∧'.len_utf8(),
            (_, CloseParen | CloseBracket | Semicolon | Dot | DoubleColon | DotDot) => false,
            (Name(_) | Hash(_) | Aggregator(_) | Ranking(_), OpenParen) => is_in(&self.groups, after),
            (Name(_), Colon) => !self.has_columns,
            (Name(_), Minus | Slash) | (Minus | Slash, Name(_) | Int(_)) => !self.has_signatures,
            (Not, _) => before.range().len() != '¬'.len_utf8(),
            _ => true,
        }
    }
}
