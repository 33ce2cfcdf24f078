//! Neither chunks, nor threads, nor the pushdown may change what is read.

use std::fmt::Write;
use std::path::Path;

use super::*;
use crate::block::{Arrival, BACKGROUND};
use crate::check::{self, Database, Unit};
use crate::program::Program;
use crate::value::{Comparison, Value};

fn program(text: &str) -> Program {
    let no_files = |_: &Path| Err(io::ErrorKind::NotFound.into());
    let checked = check::check(&mut Database::default(), Path::new("p"), text, &check::Options::default(), &no_files);
    match checked.unit {
        Unit::Program(program) if !checked.has_errors() => program,
        _ => panic!("{:?}", checked.diagnostics),
    }
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    rows: Vec<(i64, Vec<Value>)>,
    first_and_last_tick: Option<(i64, i64)>,
    messages: Vec<String>,
}

fn outcome(program: &Program, request: &Request, options: &Options) -> Outcome {
    let mut input = Input::open(program, std::slice::from_ref(request), options, None).unwrap();
    let mut outcome = Outcome::default();
    loop {
        match input.advance() {
            Ok(Event::End) => break,
            Ok(_) => {}
            Err(error) => return Outcome { messages: vec![error.to_string()], ..Outcome::default() },
        }
        for (block, runs) in input.slices() {
            for run in runs {
                let tick = run.label.tick;
                outcome.first_and_last_tick.get_or_insert((tick, tick)).1 = tick;
                if run.label.relation.is_some() {
                    outcome.rows.extend(block.values(run).chunks(run.arity).map(|row| (tick, row.to_vec())));
                }
            }
        }
    }
    outcome.messages = input.notes.lines();
    outcome
}

/// A declaration and a text for it, in one of several formats, with a few rows that are odd.
fn sample(random: &mut fastrand::Rng, path: &Path) -> (Program, Request) {
    let format = random.usize(..6);
    let (mut text, mut time, oddness) = (String::new(), 0, random.choice([20, 300, 100_000]).unwrap());
    for row in 0..400 {
        time += random.i64(0..3);
        let mut pick = |usual: String, odd: &[&str]| match random.usize(..oddness) {
            0 => random.choice(odd).unwrap().to_string(),
            _ => usual,
        };
        let (tick, minute) = (pick(time.to_string(), &["7", "x"]), time % 60);
        let number =
            pick((row * 7 % 10).to_string(), &["", "NA", "2.5", "1.250", "x", "-3", "007", " 4", "\"0,5\"", "-0.0"]);
        let name = pick(
            format!("n{}", row % 5),
            &["\"a\nb\"", "\"a\"\"b\"", "", "é", "NA", "12", "\"", "\n", "a,b", "\"a,b\"", "TRUE", "x "],
        );
        match format {
            0 | 1 | 5 if row % 150 == 0 => writeln!(text, "t,n,x,name"),
            0 | 5 => writeln!(text, "{tick},{number},{number},{name}"),
            1 => writeln!(text, "2030-10-27 02:{:02}:{minute:02}.{row},{number},{number},{name}", time / 60 * 17 % 60),
            2 => writeln!(text, r#"{{"t":{tick},"in":{{"n":{number}}},"x":{number},"name":"{name}"}}"#),
            3 => writeln!(text, "{} 1 00:{minute:02} n={number} x={number} {name}", ["Jan", "May", "Sep"][row / 9 % 3]),
            _ => writeln!(text, "@{tick} r({row}, {number}, {number}, {name})."),
        }
        .unwrap();
    }
    std::fs::write(path, text).unwrap();
    let (relation, path) = ("r".to_string(), path.to_owned());
    let (declaration, request) = match format {
        0 => ("stream r(id = #row, n: int, x: float, name: text).", Request::Table { relation, path }),
        5 => ("input r(id = #row, n: text, x, name).", Request::Table { relation, path }),
        1 if random.bool() => {
            (r#"#clock 1ms "Europe/Berlin". stream r(id = #id, n, x: float, name)."#, Request::Table { relation, path })
        }
        1 => (
            r#"#clock 1ms "Europe/Berlin". stream r(id = 1, n: int, x, name) where n != 3."#,
            Request::Table { relation, path },
        ),
        2 => (r#"stream r(id = #id, n: int = #column("in.n"), x: float, name)."#, Request::Table { relation, path }),
        3 => (
            r#"#clock 1min. stream r(id = #row, n: int = #extract(line, "n=(\\S+)"), x = #float(#extract(line, "x=(\\S+)")),
                name = #extract(line, "(\\w+)$")) at #time(#substr(line, 1, 11), "%b %d %H:%M") where not #contains(line, "n=3")."#,
            Request::Lines { relation, path },
        ),
        _ => ("stream r(id, n: int, x: float, name).", Request::Facts(path)),
    };
    (program(declaration), request)
}

fn random_options(random: &mut fastrand::Rng) -> Options {
    let policy = if random.usize(..4) == 0 { Policy::Error } else { Policy::Skip };
    let lateness = random.choice([None, Some(0), Some(5)]).unwrap();
    Options {
        bad_rows: policy,
        late_rows: Late::Skip,
        lateness,
        year: Some(2030),
        threads: Some(1),
        ..Options::default()
    }
}

#[test]
fn chunks_on_many_threads_give_what_a_sequential_read_gives() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let ((program, request), options) = (sample(random, file.path()), random_options(random));
        let chunked =
            Options { chunk_bytes: random.usize(16..900), threads: Some(random.usize(1..4)), ..options.clone() };
        assert_eq!(outcome(&program, &request, &chunked), outcome(&program, &request, &options), "seed {seed}");
    }
}

#[test]
fn the_fast_paths_give_what_the_general_path_gives() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for seed in 0..100 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let ((program, request), options) = (sample(random, file.path()), random_options(random));
        let fast = outcome(&program, &request, &options);
        // A reader that keeps the line of each row has no fast path.
        match Input::read_all(&program, &[request], &options) {
            Ok((arrivals, input)) => {
                let row =
                    |arrival: Arrival| arrival.relation.map(|_| (arrival.tick.unwrap_or(BACKGROUND), arrival.values));
                assert_eq!(fast.rows, arrivals.into_iter().filter_map(row).collect::<Vec<_>>(), "seed {seed}");
                assert_eq!(fast.messages, input.notes.lines(), "seed {seed}");
            }
            Err(error) => assert_eq!(fast.messages, [error.to_string()], "seed {seed}"),
        }
    }
}

#[test]
fn the_pushdown_drops_just_the_rows_and_columns_that_nobody_wants() {
    use Comparison::*;
    let file = tempfile::NamedTempFile::new().unwrap();
    let constants = [Value::Int(4), Value::Float(4.0), Value::Float(2.5), Value::Null, "n2".into()];
    for seed in 0..200 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let ((program, request), mut options) = (sample(random, file.path()), random_options(random));
        let test = |random: &mut fastrand::Rng| Test {
            column: random.usize(1..4),
            comparison: random.choice([Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual]).unwrap(),
            constant: random.choice(&constants).unwrap().clone(),
        };
        let reader = |random: &mut fastrand::Rng| (0..random.usize(1..3)).map(|_| test(random)).collect();
        let readers: Vec<Vec<Test>> = (0..random.usize(..3)).map(|_| reader(random)).collect();
        let unread: Vec<usize> = (0..4).filter(|_| random.bool()).collect();

        let mut expected = outcome(&program, &request, &options);
        let passes = |test: &Test, row: &[Value]| test.comparison.holds(&row[test.column], &test.constant);
        expected.rows.retain(|(_, row)| readers.iter().any(|tests| tests.iter().all(|test| passes(test, row))));
        for (_, row) in &mut expected.rows {
            for &column in &unread {
                row[column] = Value::Null;
            }
        }
        let relation = program.named("r").next().unwrap();
        options.pushdown.relations.insert(relation, Demand { unread, readers: Some(readers) });
        assert_eq!(outcome(&program, &request, &options), expected, "seed {seed}");
    }
}
