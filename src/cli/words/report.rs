//! What `tidelog analyze` prints, as text and as JSON.

use serde_json::{Map, Value as Json, json};
use unicode_width::UnicodeWidthStr;

use crate::diagnostic::{Place, Sources, counted, printable};
use crate::program::Program;
use crate::reasoner::placements;
use crate::words::axioms::{Axioms, Flaw, Property};
use crate::words::bounds::{Blame, Bounds, Costs, Distance, Memory};
use crate::words::transducer::Transducer;

const LONGEST_QUOTE: usize = 70;
/// Of a longer word, only this many letters are printed.
const LONGEST_WORD: usize = 200;

/// Each property with its key. Those with numbers come last.
fn properties(axioms: &Axioms) -> impl Iterator<Item = (&'static str, Result<Option<usize>, &Flaw>, bool)> {
    let flags: [(_, &Property); 7] = [
        ("monotone", &axioms.monotone),
        ("infinite_to_infinite", &axioms.infinite_to_infinite),
        ("filter", &axioms.filter),
        ("time_invariant_filter", &axioms.time_invariant_filter),
        ("distributive", &axioms.distributive),
        ("synchronous", &axioms.synchronous),
        ("no_dilation", &axioms.no_dilation),
    ];
    let numbers = [
        ("window", &axioms.window),
        ("factor", &axioms.factor),
        ("tumbling", &axioms.tumbling),
        ("states", &axioms.states),
    ];
    let flags = flags.map(|(key, property)| (key, property.as_ref().map(|()| None), false));
    flags.into_iter().chain(numbers.map(|(key, property)| (key, property.as_ref().map(|&number| Some(number)), true)))
}

pub fn json(program: &Program, sources: &Sources, bounds: &Bounds, axioms: Option<&Axioms>) -> Json {
    let place = |place: Place| {
        let (line, column) = sources.position(place.file, place.span.start);
        json!({ "file": sources.name(place.file), "line": line, "column": column, "text": sources.snippet(place) })
    };
    let ticks = |distance| if let Distance::Ticks(ticks) = distance { u64::try_from(ticks).ok() } else { None };
    let costs = |Costs { look_back, look_ahead, memory }: &Costs| {
        let blamed = |blame: Option<Blame>| blame.map(|blame| place(blame.place));
        json!({
            "look_back": ticks(look_back.value),
            "look_ahead": ticks(look_ahead.value),
            "memory": memory.value.name(),
            "blame": { "look_back": blamed(look_back.blame), "look_ahead": blamed(look_ahead.blame), "memory": blamed(memory.blame) },
        })
    };
    let mut report = costs(&bounds.total);
    report["solver"] = json!(!bounds.solver_rules.is_empty());
    report["solver_rules"] = bounds.solver_rules.iter().copied().map(place).collect();
    report["streams"] =
        Json::Object(bounds.streams.iter().map(|(id, own)| (program[*id].name.to_string(), costs(own))).collect());
    let placements = placements(program).into_iter();
    report["workers"] = placements
        .map(|own| json!({ "rule": place(own.rule), "spread_by": own.keys, "one_worker": own.alone }))
        .collect();
    if let Some(axioms) = axioms {
        let value = |property: Result<Option<usize>, _>, is_number| {
            if is_number { json!(property.ok()) } else { json!(property.is_ok()) }
        };
        let entries =
            properties(axioms).map(|(key, property, is_number)| (key.to_string(), value(property, is_number)));
        report["axioms"] = entries.collect::<Map<_, _>>().into();
    }
    report
}

pub fn bounds_text(program: &Program, sources: &Sources, bounds: &Bounds) -> String {
    let distance = |distance| match distance {
        Distance::Ticks(ticks) => {
            format!("{ticks} tick{}{}", if ticks == 1 { "" } else { "s" }, duration(program, ticks))
        }
        Distance::Unbounded => "no bound".into(),
    };
    let quoted = |place: Place| format!("{}: {}", sources.location(place), quote(sources.snippet(place)));
    let blamed = |blame: Option<Blame>| blame.map(|blame| quoted(blame.place)).unwrap_or_default();
    let Costs { look_back, look_ahead, memory } = bounds.total;
    let mut rows = vec![
        ["look-back".into(), distance(look_back.value), blamed(look_back.blame)],
        ["look-ahead".into(), distance(look_ahead.value), blamed(look_ahead.blame)],
    ];
    let mut rules = bounds.solver_rules.iter().copied().map(quoted);
    let first = rules.next();
    rows.push([
        "solver".into(),
        if first.is_some() { "needed" } else { "not needed" }.into(),
        first.unwrap_or_default(),
    ]);
    rows.extend(rules.map(|rule| [String::new(), String::new(), rule]));
    let class = match memory.value {
        Memory::Window => "bounded by windows",
        Memory::Values => "grows with distinct values",
        Memory::Stream => "grows with the stream",
    };
    rows.push(["memory".into(), class.into(), blamed(memory.blame)]);
    rows.extend(memory.blame.map(|blame| [String::new(), String::new(), blame.cause.into()]));
    let mut text = columns(&rows);
    if bounds.streams.len() > 1 {
        let mut rows = vec![["stream", "look-back", "look-ahead", "memory"].map(String::from)];
        rows.extend(bounds.streams.iter().map(|(id, costs)| {
            let (back, ahead) = (distance(costs.look_back.value), distance(costs.look_ahead.value));
            [program[*id].name.to_string(), back, ahead, costs.memory.value.name().into()]
        }));
        text += &format!("\n{}", columns(&rows));
    }
    text
}

/// For each rule: how `run --workers` divides its work.
pub fn workers_text(program: &Program, sources: &Sources) -> String {
    let mut rows = vec![["rule", "workers"].map(String::from)];
    for placement in placements(program) {
        let keys: Vec<String> = placement.keys.iter().map(|key| format!("`{key}`")).collect();
        let verdict = match (keys.join(", then "), placement.alone) {
            (keys, None) if keys.is_empty() => "nothing to divide".into(),
            (keys, None) => format!("spread by {keys}"),
            (keys, Some(reason)) if keys.is_empty() => format!("one worker: {reason}"),
            (keys, Some(reason)) => format!("spread by {keys}, then one worker: {reason}"),
        };
        rows.push([sources.location(placement.rule), verdict]);
    }
    if rows.len() == 1 { String::new() } else { format!("\n{}", columns(&rows)) }
}

/// So many ticks of the program's clock, in the largest unit that divides them and in parentheses.
fn duration(program: &Program, ticks: i128) -> String {
    const SECOND: i128 = 1_000_000_000;
    let units = [
        ("d", 86_400 * SECOND),
        ("h", 3600 * SECOND),
        ("min", 60 * SECOND),
        ("s", SECOND),
        ("ms", 1_000_000),
        ("us", 1000),
        ("ns", 1),
    ];
    let length = program
        .clock
        .as_ref()
        .and_then(|clock| ticks.checked_mul(clock.tick_nanoseconds()))
        .filter(|&length| length > 0);
    let in_unit = |length: i128| {
        units.iter().find(|(_, size)| length % size == 0).map(|(unit, size)| format!(" ({}{unit})", length / size))
    };
    length.and_then(in_unit).unwrap_or_default()
}

/// Source text on one line, cut short if it is long.
fn quote(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(LONGEST_QUOTE).map_or_else(|| line.clone(), |(end, _)| format!("{} …", &line[..end]))
}

fn columns<const N: usize>(rows: &[[String; N]]) -> String {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .take(N - 1)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        printable((cells.collect::<String>() + &row[N - 1]).trim_end()) + "\n"
    };
    rows.iter().map(line).collect()
}

pub fn axioms_text(axioms: &Axioms, query: &Transducer) -> String {
    let rows = properties(axioms).map(|(key, property, is_number)| {
        let verdict = match property {
            Ok(number) => number.map_or("yes".into(), |number| number.to_string()),
            Err(_) => if is_number { "none" } else { "no" }.into(),
        };
        [key.into(), verdict, property.err().map(|flaw| explain(flaw, query, axioms)).unwrap_or_default()]
    });
    let legend = "Q(w) is all that the word w shows, K(w) is what its last letter adds, and ε is the empty word.";
    format!("\n{}\n{legend}\n", columns(&rows.collect::<Vec<_>>()))
}

fn explain(flaw: &Flaw, query: &Transducer, axioms: &Axioms) -> String {
    let text = |text: &[u32]| match text.len().checked_sub(LONGEST_WORD) {
        Some(hidden @ 1..) => {
            let (start, end) = (&text[..LONGEST_WORD / 2], &text[LONGEST_WORD / 2 + hidden..]);
            format!("{} … {hidden} more … {}", query.spell(start.iter().copied()), query.spell(end.iter().copied()))
        }
        _ => query.spell(text.iter().copied()),
    };
    let spell = |word: &[usize]| text(&word.iter().map(|&symbol| symbol as u32).collect::<Vec<_>>());
    let q = |word: &[usize]| format!("Q({}) = {}", spell(word), text(&query.apply(word)));
    let k = |word: &[usize]| {
        format!("K({}) = {}", spell(word), text(&query.apply(word)[query.apply(&word[..word.len() - 1]).len()..]))
    };
    match flaw {
        Flaw::NotMonotone => "it is not monotone".into(),
        Flaw::NoWindow => "it has no window".into(),
        Flaw::Retracts(word) => format!("{}, but {}", q(&word[..word.len() - 1]), q(word)),
        Flaw::Stalls(before, cycle) => {
            let once = [&before[..], cycle].concat();
            format!("{}, and repeating the last {} adds nothing", q(&once), counted(cycle.len(), "letter"))
        }
        Flaw::Unfiltered(word) if word.len() == 1 => q(word),
        Flaw::Unfiltered(word) => format!("{}, but {}", q(&word[1..]), q(word)),
        Flaw::Rewrites(letter) => q(&[*letter]),
        Flaw::Undistributed(word) => {
            let (start, last) = word.split_at(word.len() - 1);
            format!("{} and {}, but {}", q(start), q(last), q(word))
        }
        Flaw::Adds(word) => k(word),
        Flaw::Remembers { before, word, repeatable } => {
            let (repeated, first) = (spell(&word[repeatable.clone()]), repeatable.start + 1);
            let place = if first == 1 { "at the start".into() } else { format!("from letter {first}") };
            format!(
                "{}, but {}, however often the {repeated} {place} of the shorter word is repeated in both",
                k(word),
                k(&[&before[..], word].concat())
            )
        }
        Flaw::Early(word) => {
            format!("{}, before the window of {} is full", k(word), axioms.window.as_ref().unwrap_or(&0))
        }
        Flaw::Overlaps { block, before, word } if block == word => {
            format!("{} makes blocks of {}, but {}", k(block), block.len(), k(&[&before[..], word].concat()))
        }
        Flaw::Overlaps { block, before, word } => {
            format!(
                "{} makes blocks of {}, but {} and {}",
                k(block),
                block.len(),
                k(word),
                k(&[&before[..], word].concat())
            )
        }
    }
}
