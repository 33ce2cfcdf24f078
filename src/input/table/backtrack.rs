//! A backtracking matcher for the regexes that take lines apart: literals, repeated classes and alternatives.
//!
//! To find a group, the `regex` crate goes over a line up to three times, and on a short line its set-up costs more than
//! that. This goes over it once, with the same leftmost-first result. It gives up, and leaves the line to `regex`, when
//! it needs more than linear time or a class meets a character that is not ASCII.

use std::ops::Range;

use memchr::memmem::Finder;
use regex_syntax::hir::{Capture, Class, Hir, HirKind, Look, Repetition};

/// It also bounds the depth of the recursion.
const MOST_STEPS: usize = 200;
const FUEL_PER_BYTE: usize = 4;

pub struct Backtracker {
    steps: Vec<Step>,
    /// The literal with which every match starts.
    prefix: Option<Finder<'static>>,
    is_anchored: bool,
}

pub struct GaveUp;

enum Step {
    Literal(Box<[u8]>),
    Repeat(Repeat),
    Look(Look),
    /// The ends of a part that is wanted, with its position among those.
    Open(usize),
    Close(usize),
    /// Goes on with the next step, and if that fails with this one.
    Fork(usize),
    Jump(usize),
}

struct Repeat {
    members: Box<[bool; 256]>,
    /// If the class has every character but this one.
    all_but: Option<u8>,
    least: usize,
    most: usize,
    is_greedy: bool,
    /// Nothing that it gives back could start what follows.
    is_possessive: bool,
}

/// Where a wanted group lies in a match. It is small, since each choice point has a copy of all.
#[derive(Clone, Copy)]
pub struct Part {
    start: u32,
    end: u32,
}

impl Part {
    const NONE: Part = Part { start: u32::MAX, end: 0 };

    /// `None` if the group took no part in the match.
    #[inline(always)]
    pub fn range(self) -> Option<Range<usize>> {
        (self.start <= self.end).then_some(self.start as usize..self.end as usize)
    }
}

impl Backtracker {
    /// Finds the first group, or all of the match if there is no group. `None` for a regex that is not of that kind.
    pub fn new(pattern: &str) -> Option<Backtracker> {
        let has_groups = regex_syntax::parse(pattern).ok()?.properties().explicit_captures_len() > 0;
        Backtracker::of_groups(pattern, &[usize::from(has_groups)])
    }

    /// Finds the groups with these numbers, where 0 is all of the match.
    pub fn of_groups(pattern: &str, wanted: &[usize]) -> Option<Backtracker> {
        let sub = Box::new(regex_syntax::parse(pattern).ok()?);
        let mut steps = Vec::new();
        compile(&Hir::capture(Capture { index: 0, name: None, sub }), wanted, &mut steps)?;
        for index in 0..steps.len() {
            let following = first_step(&steps[index + 1..]).and_then(Step::literal).map(|literal| literal[0]);
            if let (Step::Repeat(repeat), Some(byte)) = (&mut steps[index], following) {
                repeat.is_possessive = byte.is_ascii() && !repeat.members[usize::from(byte)];
            }
        }
        let prefix = first_step(&steps).and_then(Step::literal).map(|literal| Finder::new(literal).into_owned());
        let is_anchored = matches!(first_step(&steps), Some(Step::Look(Look::Start)));
        Some(Backtracker { steps, prefix, is_anchored })
    }

    /// The wanted groups of the first match, of which there are at most `N`; `None` without a match.
    #[inline]
    pub fn find<const N: usize>(&self, text: &str) -> Result<Option<[Part; N]>, GaveUp> {
        u32::try_from(text.len()).map_err(|_| GaveUp)?;
        let mut search = Search { steps: &self.steps, text, fuel: FUEL_PER_BYTE * text.len() + MOST_STEPS };
        let mut start = 0;
        while start <= text.len() {
            if let Some(prefix) = &self.prefix {
                let Some(skipped) = prefix.find(&text.as_bytes()[start..]) else { break };
                start += skipped;
            }
            if text.is_char_boundary(start)
                && let Some(parts) = search.run(0, start, [Part::NONE; N])?
            {
                return Ok(Some(parts));
            }
            if self.is_anchored {
                break;
            }
            start += 1;
        }
        Ok(None)
    }
}

impl Step {
    fn literal(&self) -> Option<&[u8]> {
        if let Step::Literal(literal) = self { Some(literal) } else { None }
    }
}

fn first_step(steps: &[Step]) -> Option<&Step> {
    steps.iter().find(|step| !matches!(step, Step::Open(_) | Step::Close(_)))
}

fn compile(tree: &Hir, wanted: &[usize], steps: &mut Vec<Step>) -> Option<()> {
    match tree.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => steps.push(Step::Literal(literal.0.clone())),
        HirKind::Class(_) => steps.push(Step::Repeat(Repeat::new(tree, 1, Some(1), true)?)),
        HirKind::Look(look @ (Look::Start | Look::End | Look::WordUnicode)) => steps.push(Step::Look(*look)),
        HirKind::Look(_) => return None,
        HirKind::Capture(group) if let Some(part) = wanted.iter().position(|&index| index == group.index as usize) => {
            steps.push(Step::Open(part));
            compile(&group.sub, wanted, steps)?;
            steps.push(Step::Close(part));
        }
        HirKind::Capture(group) => compile(&group.sub, wanted, steps)?,
        HirKind::Concat(parts) => {
            for part in parts {
                compile(part, wanted, steps)?;
            }
        }
        HirKind::Alternation(options) => compile_options(options, wanted, steps)?,
        HirKind::Repetition(Repetition { min, max, greedy, sub }) => match (Repeat::new(sub, *min, *max, *greedy), max)
        {
            (Some(repeat), _) => steps.push(Step::Repeat(repeat)),
            (None, Some(1)) if *min == 0 && *greedy => {
                compile_options(&[(**sub).clone(), Hir::empty()], wanted, steps)?
            }
            (None, Some(max)) if max == min && *max as usize <= MOST_STEPS => {
                for _ in 0..*max {
                    compile(sub, wanted, steps)?;
                }
            }
            (None, _) => return None,
        },
    }
    (steps.len() <= MOST_STEPS).then_some(())
}

fn compile_options(options: &[Hir], wanted: &[usize], steps: &mut Vec<Step>) -> Option<()> {
    let (last, others) = options.split_last()?;
    let mut jumps = Vec::new();
    for option in others {
        let fork = steps.len();
        steps.push(Step::Fork(0));
        compile(option, wanted, steps)?;
        jumps.push(steps.len());
        steps.push(Step::Jump(0));
        steps[fork] = Step::Fork(steps.len());
    }
    compile(last, wanted, steps)?;
    for jump in jumps {
        steps[jump] = Step::Jump(steps.len());
    }
    Some(())
}

impl Repeat {
    /// `None` unless `tree` is a class or one ASCII character.
    fn new(tree: &Hir, least: u32, most: Option<u32>, is_greedy: bool) -> Option<Repeat> {
        let (mut members, mut all_but) = (Box::new([false; 256]), None);
        match tree.kind() {
            HirKind::Literal(literal) if literal.0.len() == 1 => members[usize::from(literal.0[0])] = true,
            HirKind::Class(Class::Unicode(class)) => {
                for character in class.iter().flat_map(|range| range.start()..=range.end().min('\x7f')) {
                    members[character as usize] = true;
                }
                let mut others = class.clone();
                others.negate();
                // Bytes can stand for characters only where they need not be counted.
                if let (Some(&[byte]), 0..=1, None) = (others.literal().as_deref(), least, most) {
                    all_but = Some(byte);
                }
            }
            _ => return None,
        }
        let most = most.map_or(usize::MAX, |most| most as usize);
        Some(Repeat { members, all_but, least: least as usize, most, is_greedy, is_possessive: false })
    }

    /// How many bytes it can take from the start of `rest`.
    #[inline(always)]
    fn longest(&self, rest: &[u8]) -> Result<usize, GaveUp> {
        if let Some(byte) = self.all_but {
            return Ok(memchr::memchr(byte, rest).unwrap_or(rest.len()));
        }
        let rest = &rest[..rest.len().min(self.most)];
        match rest.iter().position(|&byte| !self.members[usize::from(byte)]) {
            Some(length) if !rest[length].is_ascii() => Err(GaveUp),
            length => Ok(length.unwrap_or(rest.len())),
        }
    }
}

struct Search<'a> {
    steps: &'a [Step],
    text: &'a str,
    fuel: usize,
}

impl Search<'_> {
    /// Matches the steps from `next` on against the text from `at` on.
    fn run<const N: usize>(
        &mut self,
        mut next: usize,
        mut at: usize,
        mut parts: [Part; N],
    ) -> Result<Option<[Part; N]>, GaveUp> {
        let bytes = self.text.as_bytes();
        while let Some(step) = self.steps.get(next) {
            next += 1;
            match step {
                Step::Literal(literal) => {
                    let same = literal.iter().zip(&bytes[at..]).take_while(|(one, other)| one == other).count();
                    self.spend(same + 1)?;
                    if same < literal.len() {
                        return Ok(None);
                    }
                    at += same;
                }
                Step::Repeat(repeat) => {
                    let longest = repeat.longest(&bytes[at..])?;
                    self.spend(longest + 1)?;
                    if longest < repeat.least {
                        return Ok(None);
                    }
                    if !repeat.is_possessive && longest > repeat.least {
                        return self.try_lengths(repeat, longest, next, at, parts);
                    }
                    at += longest;
                }
                Step::Look(look) => {
                    if !self.sees(*look, at)? {
                        return Ok(None);
                    }
                }
                Step::Open(part) => parts[*part].start = at as u32,
                Step::Close(part) => parts[*part].end = at as u32,
                Step::Fork(other) => {
                    self.spend(1)?;
                    if let Some(found) = self.run(next, at, parts)? {
                        return Ok(Some(found));
                    }
                    next = *other;
                }
                Step::Jump(target) => next = *target,
            }
        }
        Ok(Some(parts))
    }

    fn try_lengths<const N: usize>(
        &mut self,
        repeat: &Repeat,
        longest: usize,
        next: usize,
        at: usize,
        parts: [Part; N],
    ) -> Result<Option<[Part; N]>, GaveUp> {
        let following = first_step(&self.steps[next..]).and_then(Step::literal).map(|literal| &literal[0]);
        for tried in 0..=longest - repeat.least {
            let end = at + if repeat.is_greedy { longest - tried } else { repeat.least + tried };
            if (following.is_none() || following == self.text.as_bytes().get(end))
                && self.text.is_char_boundary(end)
                && let Some(found) = self.run(next, end, parts)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn sees(&self, look: Look, at: usize) -> Result<bool, GaveUp> {
        let is_word = |at: usize| match self.text.as_bytes().get(at) {
            Some(byte) if !byte.is_ascii() => Err(GaveUp),
            byte => Ok(byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')),
        };
        Ok(match look {
            Look::Start => at == 0,
            Look::End => at == self.text.len(),
            _ => is_word(at.wrapping_sub(1))? != is_word(at)?,
        })
    }

    #[inline(always)]
    fn spend(&mut self, fuel: usize) -> Result<(), GaveUp> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(GaveUp)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_pattern(random: &mut fastrand::Rng, depth: usize) -> String {
        let part = |random: &mut fastrand::Rng| {
            let atom = match random.usize(..if depth < 2 { 9 } else { 6 }) {
                0 => return random.choice(["^", "$", r"\b"]).unwrap().to_string(),
                1..6 => {
                    random.choice(["a", "b", " ", "é", "ab", ".", "[^a]", "[ab]", r"\w", r"\S"]).unwrap().to_string()
                }
                6 => format!("(?:{}|{})", random_pattern(random, depth + 1), random_pattern(random, depth + 1)),
                _ => format!("({})", random_pattern(random, depth + 1)),
            };
            atom + random.choice(["", "", "", "", "*", "+", "?", "*?", "+?", "{2}", "{1,2}", "{2,}"]).unwrap()
        };
        (0..random.usize(1..4)).map(|_| part(random)).collect()
    }

    #[test]
    fn it_finds_what_the_regex_crate_finds() {
        let (random, mut compared) = (&mut fastrand::Rng::with_seed(5), 0);
        for _ in 0..1000 {
            let pattern = random_pattern(random, 0);
            let Some(backtracker) = Backtracker::of_groups(&pattern, &[0, 1, 2, 3]) else { continue };
            let regex = regex::Regex::new(&pattern).unwrap();
            for _ in 0..30 {
                let text: String =
                    (0..random.usize(..9)).map(|_| random.choice(['a', 'a', 'b', 'b', ' ', 'é']).unwrap()).collect();
                let Ok(found) = backtracker.find::<4>(&text) else { continue };
                let found = found.map(|parts| parts.map(Part::range));
                let wanted =
                    |groups: regex::Captures<'_>| [0, 1, 2, 3].map(|at| groups.get(at).map(|part| part.range()));
                assert_eq!(found, regex.captures(&text).map(wanted), "{pattern} on {text:?}");
                compared += 1;
            }
        }
        assert!(compared > 10_000, "{compared}");
    }

    #[test]
    fn it_gives_up_where_backtracking_explodes() {
        assert!(Backtracker::new("a*a*a*a*a*a*[bc]").unwrap().find::<1>(&"a".repeat(10_000)).is_err());
    }
}
