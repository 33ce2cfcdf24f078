//! A backtracking matcher for the regexes that take lines apart: literals, repeated classes and alternatives.
//!
//! To find a group, the `regex` crate goes over a line up to three times, and on a short line its set-up costs more than
//! that. This goes over it once, with the same leftmost-first result. It gives up, and leaves the line to `regex`, when
//! it needs more than linear time or a class meets a character that is not ASCII.

use memchr::memmem::Finder;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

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
    /// The ends of the part that is wanted.
    Open,
    Close,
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

/// The wanted part of a match; `None` if its group took no part.
type Part = Option<(usize, usize)>;

impl Backtracker {
    /// `None` for a regex that is not of that kind.
    pub fn new(pattern: &str) -> Option<Backtracker> {
        let tree = regex_syntax::parse(pattern).ok()?;
        let mut steps = Vec::new();
        compile(&tree, &mut steps)?;
        if tree.properties().explicit_captures_len() == 0 {
            steps = vec![Step::Open];
            compile(&tree, &mut steps)?;
            steps.push(Step::Close);
        }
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

    /// The first group of the first match, or all of it if there is no group; `None` without a match.
    #[inline]
    pub fn find(&self, text: &str) -> Result<Option<Part>, GaveUp> {
        let mut search = Search { steps: &self.steps, text, fuel: FUEL_PER_BYTE * text.len() + MOST_STEPS };
        let mut start = 0;
        while start <= text.len() {
            if let Some(prefix) = &self.prefix {
                let Some(skipped) = prefix.find(&text.as_bytes()[start..]) else { break };
                start += skipped;
            }
            if text.is_char_boundary(start)
                && let Some(part) = search.run(0, start, None)?
            {
                return Ok(Some(part));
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
    steps.iter().find(|step| !matches!(step, Step::Open | Step::Close))
}

fn compile(tree: &Hir, steps: &mut Vec<Step>) -> Option<()> {
    match tree.kind() {
        HirKind::Empty => {}
        HirKind::Literal(literal) => steps.push(Step::Literal(literal.0.clone())),
        HirKind::Class(_) => steps.push(Step::Repeat(Repeat::new(tree, 1, Some(1), true)?)),
        HirKind::Look(look @ (Look::Start | Look::End | Look::WordUnicode)) => steps.push(Step::Look(*look)),
        HirKind::Look(_) => return None,
        HirKind::Capture(group) if group.index == 1 => {
            steps.push(Step::Open);
            compile(&group.sub, steps)?;
            steps.push(Step::Close);
        }
        HirKind::Capture(group) => compile(&group.sub, steps)?,
        HirKind::Concat(parts) => {
            for part in parts {
                compile(part, steps)?;
            }
        }
        HirKind::Alternation(options) => compile_options(options, steps)?,
        HirKind::Repetition(Repetition { min, max, greedy, sub }) => match (Repeat::new(sub, *min, *max, *greedy), max)
        {
            (Some(repeat), _) => steps.push(Step::Repeat(repeat)),
            (None, Some(1)) if *min == 0 && *greedy => compile_options(&[(**sub).clone(), Hir::empty()], steps)?,
            (None, Some(max)) if max == min && *max as usize <= MOST_STEPS => {
                for _ in 0..*max {
                    compile(sub, steps)?;
                }
            }
            (None, _) => return None,
        },
    }
    (steps.len() <= MOST_STEPS).then_some(())
}

fn compile_options(options: &[Hir], steps: &mut Vec<Step>) -> Option<()> {
    let (last, others) = options.split_last()?;
    let mut jumps = Vec::new();
    for option in others {
        let fork = steps.len();
        steps.push(Step::Fork(0));
        compile(option, steps)?;
        jumps.push(steps.len());
        steps.push(Step::Jump(0));
        steps[fork] = Step::Fork(steps.len());
    }
    compile(last, steps)?;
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
    fn run(&mut self, mut next: usize, mut at: usize, mut part: Part) -> Result<Option<Part>, GaveUp> {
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
                        return self.try_lengths(repeat, longest, next, at, part);
                    }
                    at += longest;
                }
                Step::Look(look) => {
                    if !self.sees(*look, at)? {
                        return Ok(None);
                    }
                }
                Step::Open => part = Some((at, at)),
                Step::Close => part = part.map(|(start, _)| (start, at)),
                Step::Fork(other) => {
                    self.spend(1)?;
                    if let Some(found) = self.run(next, at, part)? {
                        return Ok(Some(found));
                    }
                    next = *other;
                }
                Step::Jump(target) => next = *target,
            }
        }
        Ok(Some(part))
    }

    fn try_lengths(
        &mut self,
        repeat: &Repeat,
        longest: usize,
        next: usize,
        at: usize,
        part: Part,
    ) -> Result<Option<Part>, GaveUp> {
        let following = first_step(&self.steps[next..]).and_then(Step::literal).map(|literal| &literal[0]);
        for tried in 0..=longest - repeat.least {
            let end = at + if repeat.is_greedy { longest - tried } else { repeat.least + tried };
            if (following.is_none() || following == self.text.as_bytes().get(end))
                && self.text.is_char_boundary(end)
                && let Some(found) = self.run(next, end, part)?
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
            let Some(backtracker) = Backtracker::new(&pattern) else { continue };
            let regex = regex::Regex::new(&pattern).unwrap();
            for _ in 0..30 {
                let text: String =
                    (0..random.usize(..9)).map(|_| random.choice(['a', 'a', 'b', 'b', ' ', 'é']).unwrap()).collect();
                let Ok(found) = backtracker.find(&text) else { continue };
                let wanted = |groups: regex::Captures<'_>| {
                    groups.get(usize::from(groups.len() > 1)).map(|part| (part.start(), part.end()))
                };
                assert_eq!(found, regex.captures(&text).map(wanted), "{pattern} on {text:?}");
                compared += 1;
            }
        }
        assert!(compared > 10_000, "{compared}");
    }

    #[test]
    fn it_gives_up_where_backtracking_explodes() {
        assert!(Backtracker::new("a*a*a*a*a*a*[bc]").unwrap().find(&"a".repeat(10_000)).is_err());
    }
}
