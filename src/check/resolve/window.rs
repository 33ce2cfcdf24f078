//! Resolves the words and sizes between a window's brackets.

use super::{Resolved, Resolver, fail};
use crate::diagnostic::{Code, Diagnostic};
use crate::program::{Reach, Window};
use crate::syntax::ast::{self, Expr};
use crate::value::{CalendarUnit, Value};

const WORDS: [&str; 12] =
    ["range", "last", "ahead", "step", "tumble", "each", "this", "previous", "past", "future", "all", "rows"];

const FORMS: &str = "the windows are `[range n ahead n step n]`, `[last n]`, `[tumble n step n]`, \
    `[each n step n]`, `[each day]`, `[this day]`, `[previous day]`, `[past]`, `[future]`, `[all]` and \
    `[rows n of STREAM by COLUMNS]`";

impl<'a> Resolver<'a> {
    pub fn window(&mut self, window: &'a ast::Window) -> Resolved<Window> {
        let parts: Vec<(&str, &[Expr])> = window.parts.iter().map(|(word, terms)| (&*word.text, &terms[..])).collect();
        Ok(match parts[..] {
            [("past", [])] => Window::Past,
            [("future", [])] => Window::Future,
            [("all", [])] => Window::All,
            [("last", [size])] => Window::Range { back: self.size(size, 1)? - 1, ahead: 0, step: 1 },
            [("each", [unit])] if self.is_unit(unit) => Window::EachUnit(self.unit(unit, window)?),
            [("tumble", [length @ step])] | [("tumble", [length]), ("step", [step])] => {
                Window::Tumble { length: self.size(length, 1)?, step: self.size(step, 1)? }
            }
            [("each", [length @ step])] | [("each", [length]), ("step", [step])] => {
                Window::Each { length: self.size(length, 1)?, step: self.size(step, 1)? }
            }
            [("this", [unit])] => Window::This(self.unit(unit, window)?),
            [("previous", [unit])] => Window::Previous(self.unit(unit, window)?),
            [("rows", [_]), ..] if self.in_head => {
                let help = "it counts stream facts, which a rule cannot add; use a window of time";
                return fail(Code::BadHead, window.span, "a `rows` window cannot stand in a head", help);
            }
            [("rows", [count])] => self.rows(count, None, &[])?,
            [("rows", [count]), ("of", [stream])] => self.rows(count, Some(stream), &[])?,
            [("rows", [count]), ("of", [stream]), ("by", columns)] => self.rows(count, Some(stream), columns)?,
            _ => {
                let mut rest = &parts[..];
                let mut part = |word: &str, least: i64| match rest {
                    [(found, [size]), later @ ..] if *found == word => {
                        rest = later;
                        self.size(size, least)
                    }
                    _ => Ok(least),
                };
                let range = Window::Range { back: part("range", 0)?, ahead: part("ahead", 0)?, step: part("step", 1)? };
                if let [(word, _), ..] = rest {
                    let diagnostic = Diagnostic::new(Code::Syntax, window.span, "this is not a window").help(FORMS);
                    if matches!(*word, "slide" | "hop" | "every") {
                        return Err(diagnostic
                            .help("write `step`: `[range 60 step 10]`, or `[each 60 step 10]` to report once a step")
                            .into());
                    }
                    return Err(if WORDS.contains(word) { diagnostic } else { diagnostic.suggest(word, WORDS) }.into());
                }
                range
            }
        })
    }

    fn size(&mut self, expr: &'a Expr, least: i64) -> Resolved<i64> {
        match self.constant(expr, Code::BadWindow, "the size of a window")? {
            Value::Int(size) if size >= least => Ok(size),
            Value::Int(size) => {
                fail(Code::BadWindow, expr.span, format!("this size must be at least {least}, but is {size}"), "")
            }
            other => {
                let help = match other.as_text() {
                    Some("second" | "minute" | "hour" | "day" | "week") => {
                        "write a duration: `1s`, `1min`, `1h` or `7d`"
                    }
                    Some(_) => "define the name with `#const`",
                    None => "",
                };
                fail(Code::BadWindow, expr.span, format!("the size of a window is an int, and `{other}` is not"), help)
            }
        }
    }

    /// After `each`, a `#const` called `day` is a size.
    fn is_unit(&self, expr: &Expr) -> bool {
        expr.as_name()
            .is_some_and(|name| CalendarUnit::named(&name.text).is_some() && !self.constants.defines(&name.text))
    }

    fn unit(&self, expr: &Expr, window: &ast::Window) -> Resolved<CalendarUnit> {
        let Some(unit) = expr.as_name().and_then(|name| CalendarUnit::named(&name.text)) else {
            let help = "write `hour`, `day`, `week`, `month` or `year`";
            return fail(Code::BadWindow, expr.span, "this is not a unit of the calendar", help);
        };
        self.clock("a calendar window", window.span).map(|_| unit)
    }

    fn rows(&mut self, count: &'a Expr, stream: Option<&'a Expr>, columns: &'a [Expr]) -> Resolved<Window> {
        let name = |expr: &'a Expr, what: &str| {
            expr.as_name()
                .map_or_else(|| fail(Code::BadWindow, expr.span, format!("expected the name of {what}"), ""), Ok)
        };
        let count = self.size(count, 1)?;
        let of =
            stream.map(|stream| name(stream, "a stream")).transpose()?.map(|stream| self.reference(None, stream, None));
        let mut by = Vec::new();
        for column in columns {
            by.push(self.columns.len());
            self.columns.push(name(column, "a column, as the stream declares it")?.clone());
        }
        Ok(Window::Rows { count, of, by, reach: Reach::ALL, reference: Reach::ALL })
    }
}
