//! What the targets in `fuzz/` do with their bytes. Any error is a fine outcome; a panic or a hang is a finding.

use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Once};
use std::time::Duration;

use crate::check::{self, Checked, Database, Unit};
use crate::cli::budget;
use crate::cli::networks::data::parse_fact;
use crate::cli::reading::default_options;
use crate::diagnostic::{Diagnostic, Sources, render};
use crate::input::{self, Event, Input, Policy, Request};
use crate::network::Data;
use crate::network::schedule;
use crate::network::simulate::Simulator;
use crate::output::{show_atom, show_fact};
use crate::reasoner::{Compiled, Consequences, Gaps, Options, Reasoner, Ticks};
use crate::state::{Folder, Manifest, Part, State};
use crate::syntax::format::format;
use crate::why::Replay;
use crate::words;
use crate::words::certain::{Pattern, Verdict};
use crate::words::hyper::{self, Hyperstream};
use crate::words::query::{Query, parse_automaton, parse_regex};

const MOST_STATES: usize = 500;

/// Runs one case as a command would run: on a deep stack, and under limits on time and memory.
pub fn within_limits(case: impl FnOnce() + Send) {
    const STEP: Duration = Duration::from_millis(20);
    static STEPS: AtomicU32 = AtomicU32::new(0);
    static WATCHDOG: Once = Once::new();
    WATCHDOG.call_once(|| {
        budget().set_max_memory(128 << 20);
        std::thread::spawn(|| {
            loop {
                std::thread::sleep(STEP);
                if STEPS.fetch_add(1, Relaxed) > 5 {
                    budget().cancel();
                }
            }
        });
    });
    STEPS.store(0, Relaxed);
    budget().resume();
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(32 << 20).spawn_scoped(scope, case).expect("a thread starts");
    });
}

fn no_files(_: &Path) -> io::Result<String> {
    Err(io::ErrorKind::NotFound.into())
}

fn checked(text: &str) -> Checked {
    check::check(&mut Database::default(), Path::new("p.lars"), text, &check::Options::default(), &no_files)
}

fn render_all(diagnostics: &[Diagnostic], sources: &Sources) {
    for diagnostic in diagnostics {
        let rendered = render(diagnostic, sources, false);
        assert!(!rendered.contains(|character: char| character.is_control() && !matches!(character, '\n' | '\t')));
    }
}

/// Checks and formats a program or a network.
pub fn program(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Checked { diagnostics, sources, .. } = checked(&text);
    render_all(&diagnostics, &sources);
    if let Ok(once) = format(&text) {
        assert_eq!(format(&once).ok().as_ref(), Some(&once), "formatting twice changes the text");
    }
}

/// Checks a program and, if it is accepted, runs it on the facts that are written in it.
pub fn run(bytes: &[u8]) {
    let checked = checked(&String::from_utf8_lossy(bytes));
    let (false, Unit::Program(program)) = (checked.has_errors(), &checked.unit) else { return };
    Compiled::new(program, &Options::default()).to_string();
    words::bounds::bounds(program);
    let replay = Replay::new(program, &[], budget());
    let mut reasoner = replay.reasoner(&Options { explore: true, ..Default::default() });
    for _ in 0..40 {
        let Ok(Some(_)) = reasoner.step(replay.last()) else { return };
        let mut facts = reasoner.answer(Ticks::Current);
        facts.extend(reasoner.consequences(Ticks::Current, Consequences::Cautious).unwrap_or_default());
        facts.extend(reasoner.unsatisfiable_core().into_iter().flat_map(|conflict| conflict.facts));
        facts.iter().for_each(|fact| assert!(!show_fact(program, fact).contains(char::is_control)));
    }
}

/// Reads `bytes` as a file of the kind that `request` makes. The fast paths must read the same, and what was read
/// must read back from its printed form.
fn read(checked: &Checked, bytes: &[u8], options: &input::Options, request: fn(&Path) -> Request) {
    static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().expect("a temporary folder"));
    let Unit::Program(program) = &checked.unit else { unreachable!() };
    let path = FOLDER.path().join("input");
    std::fs::write(&path, bytes).expect("room for the input");
    let Ok((arrivals, _)) = Input::read_all(program, &[request(&path)], options) else { return };
    let mut input = Input::open(program, &[request(&path)], options, None).expect("it has been opened before");
    let mut values = Vec::new();
    loop {
        match input.advance() {
            Ok(Event::End) => break,
            Ok(_) => {
                values.extend(input.slices().flat_map(|(block, runs)| runs.iter().flat_map(|run| block.values(run))))
            }
            Err(error) => return assert!(budget().check().is_err(), "{error}"),
        }
    }
    assert!(values.iter().eq(arrivals.iter().flat_map(|arrival| &arrival.values)), "the fast paths read other values");
    for arrival in arrivals.iter().take(100).filter(|arrival| !arrival.values.is_empty()) {
        let printed = show_atom("p", &arrival.values, &[], None);
        assert_eq!(input::parse_fact(&printed, options).ok().map(|fact| fact.values), Some(arrival.values.clone()));
    }
}

pub fn facts(bytes: &[u8]) {
    static PROGRAM: LazyLock<Checked> = LazyLock::new(|| {
        checked("#clock 1s \"Europe/Vienna\". stream tram(id, stop). stream a(x). stream n(x: int). input b(x: float).")
    });
    read(&PROGRAM, bytes, &default_options(), |path| Request::Facts(path.into()));
}

/// Tells the format, the header and the cells of a table. Its length picks the options.
pub fn table(bytes: &[u8]) {
    static PROGRAMS: LazyLock<[Checked; 3]> = LazyLock::new(|| {
        [
            "#clock 1s \"Europe/Vienna\". stream r(a, n: float).",
            "stream r(a: text, n: int, id = #row).",
            "#clock 1min. stream r(a = #column(\"a.b\"), n: time) at #time(time) where a != 3.",
        ]
        .map(checked)
    });
    let has = |bit: usize| bytes.len() / 3 >> bit & 1 == 1;
    let bad_rows = if has(0) { Policy::Skip } else { Policy::Error };
    let (_, quotes) = input::Quotes::NAMED[bytes.len() / 48 % 3];
    let options = input::Options {
        bad_rows,
        year: has(1).then_some(2024),
        by_position: has(2) && has(3),
        quotes,
        ..default_options()
    };
    read(&PROGRAMS[bytes.len() % 3], bytes, &options, |path| Request::Table {
        relation: "r".into(),
        path: path.into(),
    });
}

fn automaton_limits() -> words::Limits<'static> {
    words::Limits { max_states: MOST_STATES, budget: budget() }
}

fn ask(stream: &Hyperstream, query: &Query) -> words::Result<()> {
    let mut pattern = Pattern::new(stream, query, budget())?;
    pattern.decide(&[])?;
    pattern.count(Verdict::Open)?;
    for position in pattern.list(Verdict::Answer).next()?.unwrap_or_default() {
        let address = pattern.address(position);
        assert_eq!(pattern.locate(&address)?, position);
    }
    Ok(())
}

fn ask_regex(stream: &Hyperstream, regex: &str) -> Result<(), Diagnostic> {
    let nfa = parse_regex(regex, &stream.alphabet)?.to_nfa(automaton_limits());
    let query = nfa.and_then(|nfa| nfa.determinise(stream.alphabet.len(), automaton_limits()));
    query.and_then(|query| ask(stream, &query)).ok();
    Ok(())
}

pub fn hyperstream(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (stream, diagnostics, sources) = hyper::check(Path::new("h.hyper"), &text, &no_files, budget());
    render_all(&diagnostics, &sources);
    if diagnostics.is_empty() {
        ask_regex(&stream, ".* x:a b .*").ok();
    }
    if let Ok(once) = hyper::format(&text) {
        assert_eq!(hyper::format(&once).ok().as_ref(), Some(&once), "formatting twice changes the text");
    }
}

/// Reads the bytes as a regex of `certain`, and as an automaton.
pub fn regex(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (stream, ..) =
        hyper::check(Path::new("h.hyper"), "alphabet a, b, 1, \"c d\". S = a X b 1 X.", &no_files, budget());
    let mut sources = Sources::default();
    sources.add("query", text.as_ref().into());
    render_all(ask_regex(&stream, &text).err().as_slice(), &sources);
    match parse_automaton(&text, &stream.alphabet) {
        Ok(nfa) => {
            _ = nfa.determinise(stream.alphabet.len(), automaton_limits()).and_then(|query| ask(&stream, &query))
        }
        Err(diagnostic) => render_all(&[diagnostic], &sources),
    }
}

/// Reads a schedule or a witness, and takes its steps.
pub fn schedule(bytes: &[u8]) {
    static NETWORK: LazyLock<Checked> = LazyLock::new(|| checked(include_str!("../examples/networks/race.tdn")));
    let Unit::Network(network) = &NETWORK.unit else { unreachable!() };
    for run in [None, Some("blocking")] {
        let Ok(schedule) = schedule::read(network, &String::from_utf8_lossy(bytes), run, parse_fact) else { continue };
        let mut data = Data::written_in(network);
        data.input = schedule.input.unwrap_or(data.input);
        let mut simulator = Simulator::new(network, &data, budget());
        schedule.steps.iter().try_for_each(|step| simulator.step(step).map(drop)).ok();
    }
}

/// Puts the bytes in the place of one file of a sound state, the one whose kind starts with the first byte. If that is
/// accepted, a run goes on from it.
pub fn state(bytes: &[u8]) {
    const PARTS: [(u8, Part); 5] = [
        (b'r', Part::Reasoner),
        (b'i', Part::Input),
        (b'j', Part::Journal),
        (b't', Part::Tables),
        (b'c', Part::Consequences),
    ];
    const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/service/states/1");
    static SOUND: LazyLock<[Vec<u8>; 5]> = LazyLock::new(|| {
        let folder = Folder::open(&Path::new(SAMPLE).join("state")).expect("the sample opens");
        PARTS.map(|(_, part)| folder.read(part).expect("the sample is sound"))
    });
    static PROGRAM: LazyLock<(Checked, Compiled)> = LazyLock::new(|| {
        let checked = checked(&input::read_text(&Path::new(SAMPLE).join("p.lars")).expect("the sample has a program"));
        let Unit::Program(program) = &checked.unit else { unreachable!() };
        let compiled = Compiled::new(program, &Options { saves: true, ..Options::default() });
        (checked, compiled)
    });
    let Some((&kind, bytes)) = bytes.split_first() else { return };
    if kind == b'm' {
        let covered = &bytes[..bytes.len().saturating_sub(9)];
        let mended = [covered, format!("{:08x}\n", crate::files::checksum(covered)).as_bytes()].concat();
        for bytes in [bytes, &mended] {
            Manifest::from_bytes(bytes, Path::new("manifest")).ok();
        }
        return;
    }
    let read = |part| {
        let index = PARTS.iter().position(|&(_, other)| other == part).ok_or(())?;
        Ok(if PARTS[index].0 == kind { bytes.to_vec() } else { SOUND[index].clone() })
    };
    let Ok(state) = State::decode(read, |_, _| ()) else { return };
    let (Checked { unit: Unit::Program(program), sources, .. }, compiled) = &*PROGRAM else { unreachable!() };
    let mut reasoner = Reasoner::new(compiled, budget());
    let request =
        |relation: &str, file| Request::Table { relation: relation.into(), path: Path::new(SAMPLE).join(file) };
    let saving = input::Saving { complete_before: Some(100), ..Default::default() };
    let options = input::Options { saving: Some(saving), ..default_options() };
    let requests = [request("hit", "log.csv"), request("known", "known.csv")];
    let Ok(_) = state.restore(&mut reasoner, program, sources, Gaps::Accept) else { return };
    let Ok(mut input) = Input::open(program, &requests, &options, Some(&state.input)) else { return };
    while let Ok(input::Event::Rows { .. } | input::Event::Pause { .. } | input::Event::Begin) = input.advance() {
        input.slices().for_each(|(block, runs)| reasoner.push(block, runs));
    }
    reasoner.raise_watermark(input.watermark());
    if reasoner.run_through(100).is_ok() {
        reasoner.save().map(|snapshot| snapshot.to_bytes()).ok();
        input.save().ok();
    }
}
