//! The formatter.
//!
//! It changes only the white space between tokens, so comments and meaning survive by construction. The author decides
//! where lines break, with three exceptions: a rule or a block gets lines of its own, so do the braces of a block that
//! spans lines, and a rule that is too wide is wrapped. Printing from the syntax tree would lose the comments; the tree
//! only tells [`spacing`] what a sign means.

mod page;
mod spacing;
#[cfg(test)]
mod tests;

use page::Page;
use spacing::Spacing;
use unicode_width::UnicodeWidthStr;

use super::ast::{Rule, Statement};
use super::lexer::{Token, tokens_and_comments};
use super::{deep_block, parse, split, stray_brace, unclosed_block};
use crate::budget::MAX_DEPTH;
use crate::diagnostic::{Diagnostic, Origin, Span};

const WIDTH: usize = 120;

/// A program, a network or a facts file in the standard layout; or its syntax errors.
pub fn format(text: &str) -> Result<String, Vec<Diagnostic>> {
    Ok(lay_out(text, &entries(text)?))
}

/// The same for a well-formed `.hyper` text, which has the tokens of programs but only lists of words.
pub fn format_hyperstream(text: &str) -> String {
    let entry = |span: Span| {
        let spacing = Spacing::of_words(&text[span.range()]);
        Entry { span, role: Role::Other, spacing, starts_line: true, ends_line: true }
    };
    lay_out(text, &split(text).into_iter().map(entry).collect::<Vec<_>>())
}

fn lay_out(text: &str, entries: &[Entry]) -> String {
    let mut formatter = Formatter { text, page: Page::default(), done: 0, depth: 0, after_open: false };
    let mut ends_line = false;
    for entry in entries {
        formatter.comments_before(entry.span.start as usize);
        formatter.depth -= usize::from(entry.role == Role::Close);
        formatter.move_to(entry.span.start as usize, ends_line || entry.starts_line, entry.role == Role::Close);
        formatter.statement(entry);
        formatter.depth += usize::from(entry.role == Role::Open);
        formatter.after_open = entry.role == Role::Open;
        ends_line = entry.ends_line;
    }
    formatter.comments_before(text.len());
    let has_crlf = text.split_once('\n').is_some_and(|(line, _)| line.ends_with('\r'));
    let mark = if text.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    mark.to_string() + &formatter.page.finish(if has_crlf { "\r\n" } else { "\n" })
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// One with a body.
    Rule,
    Open,
    Close,
    Other,
}

/// What the layout needs to know of a statement.
struct Entry {
    span: Span,
    role: Role,
    spacing: Spacing,
    starts_line: bool,
    ends_line: bool,
}

fn entries(text: &str) -> Result<Vec<Entry>, Vec<Diagnostic>> {
    let (mut entries, mut errors) = (Vec::new(), Vec::new());
    for span in split(text) {
        match parse(&text[span.range()]) {
            Err(error) => errors.push(error.moved_to(Origin { offset: span.start, ..Origin::default() })),
            Ok(statement) => {
                let role = match statement {
                    Statement::Rule(Rule { body: Some(_), .. }) | Statement::Optimise(..) => Role::Rule,
                    Statement::ShowTerm(_, Some(_)) | Statement::Heuristic(..) => Role::Rule,
                    Statement::Open(_) => Role::Open,
                    Statement::Close => Role::Close,
                    _ => Role::Other,
                };
                let (spacing, alone) = (Spacing::of(&statement), role != Role::Other);
                entries.push(Entry { span, role, spacing, starts_line: alone, ends_line: alone });
            }
        }
    }
    if errors.is_empty() {
        errors.extend(match_blocks(text, &mut entries).err());
    }
    if errors.is_empty() { Ok(entries) } else { Err(errors) }
}

/// Pairs the braces of blocks, and keeps a block on one line if it is written on one.
fn match_blocks(text: &str, entries: &mut [Entry]) -> Result<(), Diagnostic> {
    let mut open = Vec::new();
    for at in 0..entries.len() {
        match entries[at].role {
            Role::Open if open.len() >= MAX_DEPTH => return Err(deep_block(entries[at].span)),
            Role::Open => open.push(at),
            Role::Close => {
                let first = open.pop().ok_or_else(|| stray_brace(entries[at].span))?;
                if line_breaks(&text[entries[first].span.to(entries[at].span).range()]) == 0 {
                    entries[first..at].iter_mut().for_each(|entry| entry.ends_line = false);
                    entries[first + 1..=at].iter_mut().for_each(|entry| entry.starts_line = false);
                }
            }
            Role::Rule | Role::Other => {}
        }
    }
    open.pop().map_or(Ok(()), |first| Err(unclosed_block(entries[first].span)))
}

fn line_breaks(text: &str) -> usize {
    text.matches('\n').count().max(text.matches('\r').count())
}

struct Formatter<'a> {
    text: &'a str,
    page: Page,
    /// The end of the last token that is on the page.
    done: usize,
    /// How many blocks are open.
    depth: usize,
    /// Whether the page ends with the head of a block, or a comment beside it.
    after_open: bool,
}

/// A token of a statement, and what comes before it.
struct Piece<'a> {
    token: Token<'a>,
    written: &'a str,
    is_spaced: bool,
    starts_line: bool,
    /// It starts a part of a rule's body, outside all brackets.
    may_wrap: bool,
}

impl<'a> Formatter<'a> {
    fn comments_before(&mut self, end: usize) {
        let start = self.done;
        for (_, span) in tokens_and_comments(&self.text[start..end]) {
            self.move_to(start + span.start as usize, false, false);
            self.page.comment(&self.text[start..][span.range()]);
            self.done = start + span.end as usize;
        }
    }

    /// Writes the white space before a statement, or before a comment outside statements.
    fn move_to(&mut self, start: usize, must_break: bool, closes_block: bool) {
        let breaks = line_breaks(&self.text[self.done..start]);
        if breaks == 0 && !must_break {
            return self.page.space();
        }
        if breaks > 1 && !self.after_open && !closes_block {
            self.page.break_line(0);
        }
        self.page.break_line(self.depth);
        self.after_open = false;
    }

    fn statement(&mut self, entry: &Entry) {
        let pieces = pieces(&self.text[entry.span.range()], entry);
        // For each open bracket, the indentation of the line that it is on.
        let mut brackets = Vec::new();
        for (at, piece) in pieces.iter().enumerate() {
            let inside = brackets.last().copied().unwrap_or(self.depth) + 1;
            let closes = piece.token.closes_bracket() && brackets.pop().is_some();
            if piece.starts_line || (piece.may_wrap && self.page.column() + width_to_next_break(&pieces[at..]) > WIDTH)
            {
                self.page.break_line(inside - usize::from(closes));
            } else if piece.is_spaced {
                self.page.space();
            }
            match piece.token {
                Token::Comment => self.page.comment(piece.written),
                _ => self.page.write(piece.written),
            }
            brackets.extend(piece.token.opens_bracket().then(|| self.page.indentation()));
        }
        self.done = entry.span.end as usize;
    }
}

fn pieces<'a>(text: &'a str, entry: &Entry) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    let (mut previous, mut brackets): (Option<(Token<'_>, Span)>, usize) = (None, 0);
    for (token, span) in tokens_and_comments(text) {
        let mut piece =
            Piece { token, written: &text[span.range()], is_spaced: false, starts_line: false, may_wrap: false };
        if let Some((before, last)) = previous {
            let gap = &text[last.end as usize..span.start as usize];
            piece.is_spaced = entry.spacing.separates((before, last), (token, span));
            piece.starts_line = line_breaks(gap) > 0 && (token != Token::Dot || before == Token::Comment);
            piece.may_wrap = entry.role == Role::Rule
                && entry.ends_line
                && brackets == 0
                && token != Token::Comment
                && matches!(before, Token::If | Token::WeakIf | Token::Semicolon | Token::Comma | Token::Or);
        }
        brackets = (brackets + usize::from(token.opens_bracket())).saturating_sub(usize::from(token.closes_bracket()));
        previous = Some((token, span));
        pieces.push(piece);
    }
    pieces
}

fn width_to_next_break(pieces: &[Piece<'_>]) -> usize {
    let goes_on = |piece: &&Piece<'_>| !piece.starts_line && !piece.may_wrap && piece.token != Token::Comment;
    let unbroken = pieces[..1].iter().chain(pieces[1..].iter().take_while(goes_on));
    unbroken.map(|piece| usize::from(piece.is_spaced) + piece.written.width()).sum()
}
