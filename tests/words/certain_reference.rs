//! `certain` against its definition: expand the pattern, try every filling and every valuation.
//!
//! Fillings are tried up to a length, so the queries are ones whose answers short fillings settle: each looks at most
//! one letter around a mark, and at parities.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use crate::common::Folder;

const LONGEST_FILLING: usize = 3;
const LETTERS: [&str; 2] = ["a", "b"];

type Matcher = fn(&[usize], &[usize]) -> bool;

/// Each has its number of variables, and says directly whether they match at those positions of a word.
const QUERIES: [(&str, usize, Matcher); 9] = [
    (".* x:a b .*", 1, |word, at| word[at[0]..].starts_with(&[0, 1])),
    ("(. .)* x:. .*", 1, |_, at| at[0] % 2 == 0),
    ("(.* a)? x:b (. .)*", 1, |word, at| {
        word[at[0]] == 1 && word[..at[0]].last() != Some(&1) && (word.len() - at[0]) % 2 == 1
    }),
    ("(. .)* x:. (. .)* | . (. .)* x:. . (. .)*", 1, |word, _| word.len() % 2 == 1),
    ("b* (a b* a b*)* x:[^b] .*", 1, |word, at| word[at[0]] == 0 && count_a(&word[..at[0]]).is_multiple_of(2)),
    (".* y:a .* x:b .* | .* x:y:b", 2, |word, at| {
        word[at[0]] == 1 && ((at[1] < at[0] && word[at[1]] == 0) || (at[0] == at[1] && at[0] + 1 == word.len()))
    }),
    (".* x:. (.{2})* y:a .*", 2, |word, at| at[0] < at[1] && (at[1] - at[0]) % 2 == 1 && word[at[1]] == 0),
    ("b* (a b* a b*)*", 0, |word, _| count_a(word).is_multiple_of(2)),
    (".* a b+", 0, |word, _| word.last() == Some(&1) && word.contains(&0)),
];

fn count_a(word: &[usize]) -> usize {
    word.iter().filter(|&&letter| letter == 0).count()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Item {
    Letter(usize),
    Part(usize),
}

type Equation = (usize, Vec<Item>);
/// The letters and open parts, each with its address.
type Pattern = Vec<(Item, String)>;

/// Parts mention only those with higher numbers. The first equation is that of part 0.
fn random_equations(random: &mut Rng) -> Vec<Equation> {
    const PARTS: usize = 5;
    let equation = |part: usize| {
        let item = |random: &mut Rng| match random.bool() {
            true => Item::Letter(random.usize(..2)),
            false => Item::Part(random.usize(part + 1..=PARTS)),
        };
        (part, (0..random.usize(usize::from(part == 0) * 2..5)).map(|_| item(random)).collect())
    };
    let mut equations: Vec<Equation> = (0..PARTS).map(equation).collect();
    random.shuffle(&mut equations[1..]);
    equations
}

fn expand(equations: &[Equation], item: Item, address: &str) -> Pattern {
    let Some((_, items)) = equations.iter().find(|(part, _)| Item::Part(*part) == item) else {
        return vec![(item, address[1..].to_string())];
    };
    items
        .iter()
        .enumerate()
        .flat_map(|(at, &inner)| expand(equations, inner, &format!("{address}.{}", at + 1)))
        .collect()
}

fn open_parts(pattern: &Pattern) -> BTreeSet<Item> {
    pattern.iter().map(|(item, _)| *item).filter(|item| matches!(item, Item::Part(_))).collect()
}

fn text(equations: &[Equation]) -> String {
    let item = |item: &Item| match item {
        Item::Letter(letter) => format!(" {}", LETTERS[*letter]),
        Item::Part(part) => format!(" P{part}"),
    };
    let lines =
        equations.iter().map(|(part, items)| format!("P{part} ={} .\n", items.iter().map(item).collect::<String>()));
    format!("alphabet a, b.\n{}", lines.collect::<String>())
}

fn tuples<T: Clone>(choices: &[Vec<T>]) -> Vec<Vec<T>> {
    let extend = |tuples: Vec<Vec<T>>, choice: &Vec<T>| {
        tuples
            .iter()
            .flat_map(|tuple| choice.iter().map(move |next| [&tuple[..], std::slice::from_ref(next)].concat()))
            .collect()
    };
    choices.iter().fold(vec![Vec::new()], extend)
}

/// A filled word, where each item of the pattern starts in it, and the positions that the filling brought.
struct Filled {
    word: Vec<usize>,
    starts: Vec<usize>,
    brought: Vec<usize>,
}

fn fillings(pattern: &Pattern) -> Vec<Filled> {
    let open = open_parts(pattern);
    let fill = |words: Vec<Vec<usize>>| {
        let words: BTreeMap<Item, Vec<usize>> = open.iter().copied().zip(words).collect();
        let mut filled = Filled { word: Vec::new(), starts: Vec::new(), brought: Vec::new() };
        for (item, _) in pattern {
            filled.starts.push(filled.word.len());
            if let Item::Letter(letter) = item {
                filled.word.push(*letter);
            } else {
                filled.brought.extend(filled.word.len()..filled.word.len() + words[item].len());
                filled.word.extend(&words[item]);
            }
        }
        filled
    };
    let words = (0..=LONGEST_FILLING).flat_map(|length| tuples(&vec![vec![0, 1]; length])).collect();
    tuples(&vec![words; open.len()]).into_iter().map(fill).collect()
}

fn verdict(fillings: &[Filled], matches: Matcher, valuation: &[Option<usize>]) -> &'static str {
    let can_match = |filled: &Filled| {
        let places = valuation.iter().map(|at| at.map_or(filled.brought.clone(), |at| vec![filled.starts[at]]));
        tuples(&places.collect::<Vec<_>>()).iter().any(|at| matches(&filled.word, at))
    };
    match (fillings.iter().any(can_match), fillings.iter().all(can_match)) {
        (_, true) if valuation.iter().all(Option::is_some) => "answer",
        (true, _) => "open",
        (false, _) => "nonanswer",
    }
}

fn letter_positions(pattern: &Pattern) -> Vec<Option<usize>> {
    (0..pattern.len()).filter(|&at| matches!(pattern[at].0, Item::Letter(_))).map(Some).collect()
}

fn written(valuation: &[Option<usize>], place: impl Fn(usize) -> String) -> String {
    let placed = ["x", "y"].iter().zip(valuation).filter_map(|(name, at)| Some(format!("{name}={}", place((*at)?))));
    placed.collect::<Vec<_>>().join(" ")
}

/// The full valuations that have the `wanted` verdict, in order.
fn with_verdict(pattern: &Pattern, variables: usize, matches: Matcher, wanted: &str) -> Vec<Vec<Option<usize>>> {
    let fillings = fillings(pattern);
    let all = tuples(&vec![letter_positions(pattern); variables]);
    all.into_iter().filter(|valuation| verdict(&fillings, matches, valuation) == wanted).collect()
}

fn is_small(equations: &[Equation]) -> bool {
    let pattern = expand(equations, Item::Part(0), "");
    pattern.len() <= 11 && open_parts(&pattern).len() <= 2
}

fn certain(folder: &Folder, regex: &str, flags: &[&str]) -> Vec<String> {
    let finished = folder.pipe(&[&["certain", "h.hyper", "--regex", regex], flags].concat(), "");
    assert_eq!(finished.exit, 0, "{finished}");
    finished.stdout.lines().map(String::from).collect()
}

#[test]
fn lists_counts_and_verdicts_are_those_of_the_definition() {
    let mut random = Rng::with_seed(7);
    for &(regex, variables, matches) in QUERIES.iter().cycle().take(72) {
        let shortened = || random_equations(&mut random)[..random.usize(2..=5)].to_vec();
        let equations = std::iter::repeat_with(shortened).find(|equations| is_small(equations)).unwrap();
        let (pattern, text) = (expand(&equations, Item::Part(0), ""), text(&equations));
        let folder = Folder::with(&[("h.hyper", &text)]);
        let check = |flags: &[&str], expected: Vec<String>| {
            assert_eq!(certain(&folder, regex, flags), expected, "{regex} {flags:?} on\n{text}");
        };
        for (wanted, flags) in [("answer", &[][..]), ("nonanswer", &["--nonanswers"]), ("open", &["--open"])] {
            let found = with_verdict(&pattern, variables, matches, wanted);
            check(&[flags, &["--count"]].concat(), vec![found.len().to_string()]);
            if variables > 0 {
                check(flags, found.iter().map(|valuation| written(valuation, |at| (at + 1).to_string())).collect());
            }
        }
        let places = [letter_positions(&pattern), vec![None; 3]].concat();
        let valuation: Vec<_> = (0..variables).map(|_| places[random.usize(..places.len())]).collect();
        let at = written(&valuation, |at| pattern[at].1.clone());
        check(&["--addresses", "--at", &at], vec![verdict(&fillings(&pattern), matches, &valuation).into()]);
    }
}

#[test]
fn following_prints_what_each_equation_adds_to_the_answers() {
    let mut random = Rng::with_seed(8);
    for &(regex, variables, matches) in QUERIES.iter().cycle().take(90) {
        let stays_small = |equations: &Vec<Equation>| (1..=equations.len()).all(|known| is_small(&equations[..known]));
        let equations = std::iter::repeat_with(|| random_equations(&mut random)).find(stays_small).unwrap();
        let (mut printed, mut expected) = (BTreeSet::new(), Vec::new());
        for known in 1..=equations.len() {
            let pattern = expand(&equations[..known], Item::Part(0), "");
            let lines: Vec<String> = if variables == 0 {
                Some(verdict(&fillings(&pattern), matches, &[]))
                    .filter(|&found| found != "open")
                    .map(String::from)
                    .into_iter()
                    .collect()
            } else {
                let answers = with_verdict(&pattern, variables, matches, "answer");
                answers.iter().map(|valuation| written(valuation, |at| pattern[at].1.clone())).collect()
            };
            expected.extend(
                lines.into_iter().filter(|line| printed.insert(line.clone())).map(|line| format!("@{known} {line}")),
            );
        }
        let text = text(&equations);
        assert_eq!(certain(&Folder::with(&[("h.hyper", &text)]), regex, &["--follow"]), expected, "{regex} on\n{text}");
    }
}

/// Too large for the definition, but it makes the follower move between many open parts.
#[test]
fn following_a_large_linear_stream_ends_with_the_answers_of_the_whole() {
    let mut random = Rng::with_seed(9);
    for (regex, ..) in [QUERIES[0], QUERIES[1], QUERIES[4], (".* x:a b y:b .*", 2, QUERIES[0].2)] {
        let (mut open, mut parts, mut equations) = (vec![0], 1, Vec::new());
        while !open.is_empty() {
            let part = open.remove(if random.bool() { open.len() - 1 } else { random.usize(..open.len()) });
            let mut items: Vec<Item> = (0..random.usize(..25)).map(|_| Item::Letter(random.usize(..2))).collect();
            for _ in 0..if parts < 300 { random.usize(1..4) } else { 0 } {
                items.insert(random.usize(..=items.len()), Item::Part(parts));
                open.push(parts);
                parts += 1;
            }
            equations.push((part, items));
        }
        equations.pop();
        let folder = Folder::with(&[("h.hyper", &text(&equations))]);
        let followed = certain(&folder, regex, &["--follow"]);
        let mut followed: Vec<&str> = followed.iter().map(|line| line.split_once(' ').unwrap().1).collect();
        let mut whole = certain(&folder, regex, &["--addresses"]);
        followed.sort_unstable();
        whole.sort_unstable();
        assert!(!whole.is_empty());
        assert_eq!(followed, whole, "{regex}");
    }
}
