//! An explanation as a tree of lines.

use std::fmt;

use super::facts::Goal;
use crate::diagnostic::printable;

#[derive(Clone, Default)]
pub struct Line {
    /// Whether `text` holds; `None` for a remark.
    pub holds: Option<bool>,
    pub text: String,
    /// Follows the text, in parentheses.
    pub aside: Option<String>,
    /// Stands under the text: the rule that gave the fact.
    pub reason: Option<String>,
    pub children: Vec<Line>,
    /// The line only stands in for the explanation of this goal.
    pub goal: Option<Goal>,
}

impl Line {
    pub fn remark(text: impl Into<String>) -> Line {
        Line { text: text.into(), ..Line::default() }
    }

    pub fn verdict(holds: bool, text: String) -> Line {
        Line { holds: Some(holds), text, ..Line::default() }
    }

    pub fn link(goal: Goal) -> Line {
        Line { goal: Some(goal), ..Line::default() }
    }

    pub fn aside(self, aside: impl Into<String>) -> Line {
        Line { aside: Some(aside.into()), ..self }
    }

    pub fn over(self, children: Vec<Line>) -> Line {
        Line { children, ..self }
    }

    /// The goals that the line and those under it stand in for.
    pub fn goals(&self) -> Vec<&Goal> {
        self.goal.iter().chain(self.children.iter().flat_map(Line::goals)).collect()
    }

    /// Writes all that follows the text.
    fn write_rest(&self, f: &mut fmt::Formatter<'_>, margin: &str) -> fmt::Result {
        match &self.aside {
            Some(aside) => writeln!(f, "  ({})", printable(aside))?,
            None => writeln!(f)?,
        }
        if let Some(reason) = &self.reason {
            writeln!(f, "{margin}{} {}", if self.children.is_empty() { ' ' } else { '│' }, printable(reason))?;
        }
        for (at, child) in self.children.iter().enumerate() {
            let (branch, rail) = if at + 1 == self.children.len() { ("└─", "   ") } else { ("├─", "│  ") };
            let mark = child.holds.map_or("", |holds| if holds { "✓ " } else { "✗ " });
            write!(f, "{margin}{branch} {mark}{}", printable(&child.text))?;
            child.write_rest(f, &format!("{margin}{rail}"))?;
        }
        Ok(())
    }
}

/// The root's verdict is in words, and those below it are marks.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = self.holds.map_or("", |holds| if holds { " holds" } else { " does not hold" });
        write!(f, "{}{verdict}", printable(&self.text))?;
        self.write_rest(f, "")
    }
}
