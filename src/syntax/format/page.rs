//! Collects the formatted lines, and aligns the comments at the ends of neighbouring ones.

use unicode_width::UnicodeWidthStr;

const INDENT: &str = "    ";

/// The least space between code and the comment after it.
const COMMENT_GAP: usize = 2;

#[derive(Default)]
pub struct Page {
    finished: Vec<Line>,
    line: Line,
}

#[derive(Default)]
struct Line {
    level: usize,
    /// With the indentation.
    code: String,
    width: usize,
    /// A `%` comment after the code.
    comment: Option<String>,
    wants_space: bool,
}

impl Page {
    /// The level of the current line.
    pub fn indentation(&self) -> usize {
        self.line.level
    }

    pub fn column(&self) -> usize {
        self.line.width
    }

    /// Ends the current line, unless nothing at all has been written.
    pub fn break_line(&mut self, level: usize) {
        let ended = std::mem::replace(&mut self.line, Line { level, ..Line::default() });
        if !ended.code.is_empty() || !self.finished.is_empty() {
            self.finished.push(ended);
        }
    }

    pub fn space(&mut self) {
        self.line.wants_space = true;
    }

    pub fn write(&mut self, text: &str) {
        let line = &mut self.line;
        let start = line.code.len();
        if line.code.is_empty() {
            line.code = INDENT.repeat(line.level);
        } else if line.wants_space {
            line.code.push(' ');
        }
        line.code.push_str(text);
        line.width += line.code[start..].width();
        line.wants_space = false;
    }

    /// The later lines of a block comment keep their own indentation.
    pub fn comment(&mut self, comment: &str) {
        if !comment.starts_with("%*") && !self.line.code.is_empty() {
            self.line.comment = Some(comment.trim_end().to_string());
            return;
        }
        let level = self.line.level;
        for (at, line) in comment.lines().map(str::trim_end).enumerate() {
            if at > 0 {
                self.break_line(0);
            }
            self.write(line);
        }
        self.line.level = level;
    }

    pub fn finish(mut self, line_end: &str) -> String {
        self.break_line(0);
        let mut text = String::new();
        for neighbours in self.finished.chunk_by(|a, b| a.comment.is_some() && b.comment.is_some()) {
            let column = neighbours.iter().map(|line| line.width).max().unwrap_or(0) + COMMENT_GAP;
            for line in neighbours {
                text.push_str(&line.code);
                if let Some(comment) = &line.comment {
                    text.extend(std::iter::repeat_n(' ', column - line.width));
                    text.push_str(comment);
                }
                text.push_str(line_end);
            }
        }
        text
    }
}
