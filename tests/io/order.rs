use insta::assert_snapshot;

use super::{Folder, run};

/// Shows each row, and which came last in its tick.
const LAST: &str = "stream r(n, pad). seen(N) :- r(N, _). last(N) :- [rows 1] r(N, _).";

#[test]
fn a_file_in_any_order_gives_the_result_of_the_sorted_one() {
    let mut random = fastrand::Rng::with_seed(5);
    let count = 3000;
    let orders: [Vec<i64>; 4] = [
        (0..count).map(|row| row / 3 + random.i64(..=0).rem_euclid(40)).collect(),
        (0..count).map(|row| -row / 3).collect(),
        (0..count).map(|row| row % 1100).collect(),
        (0..count).map(|row| if row % 997 == 0 { random.i64(-9..2000) } else { row / 2 }).collect(),
    ];
    // Wide enough for many batches, and for a spool on disk.
    let pad = "x".repeat(120);
    for ticks in orders {
        let mut sorted: Vec<_> = ticks.iter().zip(0..).collect();
        sorted.sort();
        let mut expected = String::new();
        for rows in sorted.chunk_by(|one, other| one.0 == other.0) {
            expected += &format!("@{} last({}).\n", rows[0].0, rows[rows.len() - 1].1);
            expected.extend(rows.iter().map(|(tick, row)| format!("@{tick} seen({row}).\n")));
        }
        let rows = ticks.iter().enumerate();
        let table = format!("t,n,pad\n{}", rows.clone().map(|(n, t)| format!("{t},{n},{pad}\n")).collect::<String>());
        let facts: String = rows.map(|(n, t)| format!("@{t} r({n}, f({pad}, 0.5, null)). ")).collect();
        let folder = Folder::with(&[("p.lars", LAST), ("table", &table), ("facts", &facts)]);
        for input in ["--input r=table", "facts", "--input r=- --lateness 2100"] {
            let command = format!("run p.lars --emit all --sorted {input}");
            let finished = folder.pipe(&command.split(' ').collect::<Vec<_>>(), &table);
            assert!(finished.to_string() == expected, "{input}: {}", finished.stderr);
        }
    }
}

#[test]
fn within_a_tick_the_program_comes_first_and_then_the_command_line_decides() {
    let program = format!("{LAST} @1 r(own, 0). @2 r(own, 0). #allow unused-relation.");
    let folder = Folder::with(&[("p.lars", &program), ("table", "t,n,pad\n2,table,0\n"), ("facts", "@2 r(facts, 0).")]);
    assert_snapshot!(folder.run("run p.lars facts --input r=table --emit new --show last"), @"
    @1 last(own).
    @2 last(table).
    ");
    assert_snapshot!(folder.run("run p.lars --input r=table facts --emit new --show last"), @"
    @1 last(own).
    @2 last(facts).
    ");
}

#[test]
fn a_late_row_says_which_lateness_would_do() {
    let table = "t,n,pad\n10,a,0\n8,b,0\n7,c,0\n20,d,0\n11,e,0\n";
    let late = |flags: &str| {
        run("stream r(n, pad). seen(N) :- r(N, _).", table, &format!("run p.lars --input r=in --emit new {flags}"))
    };
    assert_snapshot!(late("--lateness 2"), @"
    --- stderr
    error: in:4: the time 7 is 3 ticks before 10 (line 2)
      help: `--lateness 3` allows this row and `--lateness 9` all; `--late skip` drops late rows
    --- exit 1
    ");
    assert_snapshot!(late("--lateness 2 --late skip"), @"
    @8 seen(b).
    @10 seen(a).
    @20 seen(d).
    --- stderr
    warning: skipping late rows, from this one on: in:4: the time 7 is 3 ticks before 10 (line 2)
      help: a larger `--lateness` keeps such rows
    note: skipped 2 late rows; the first: in:4: the time 7 is 3 ticks before 10 (line 2)
    ");
}

#[test]
fn input_outside_the_timeline_is_an_error() {
    assert_snapshot!(run("#timeline 0..5. stream p. #show p.", "@5 p.\n@6.", "run p.lars in"), @"
    --- stderr
    error: in:2: the time 6 lies outside `#timeline 0..5`
    --- exit 1
    ");
}

#[test]
fn the_facts_of_an_input_may_come_last_only_in_a_file() {
    let (program, facts) = ("stream p(x). input k(x). q(X) :- p(X), k(X).", "@1 p(a).\n@2 p(b).\nk(a).\n");
    let folder = Folder::with(&[("p.lars", program), ("in", facts)]);
    assert_snapshot!(folder.run("run p.lars in --lateness 0"), @"
    @1 +q(a).
    @2 -q(a).
    ");
    assert_snapshot!(folder.pipe(&["run", "p.lars", "-"], facts), @"
    --- stderr
    error: stdin:3: in a pipe, the facts of the input `k` must come before the first tick
      help: `--bad-rows skip` goes on without such rows
    --- exit 1
    ");
}

#[test]
fn a_few_stray_times_do_not_keep_the_whole_file_in_memory() {
    let pad = "x".repeat(400);
    let rows = (1..=60_000).map(|row| format!("{},{row},{pad}\n", if row % 100 == 0 { 0 } else { row }));
    let table = format!("t,n,pad\n{}", rows.collect::<String>());
    let finished = run("stream r(n, pad). q :- r((300; 301), _).", table, "run p.lars --input r=in --max-memory 12M");
    assert_eq!(finished.to_string(), "@0 +q.\n@1 -q.\n@301 +q.\n@302 -q.\n");
}

#[test]
fn one_stray_row_is_found_among_many_of_one_time() {
    // The stray time is the start of the others, and a quoted line break is followed by what looks like one of them.
    for stray in ["1,0,x", "12,0,\"x\n12,\"\n1,0,x"] {
        let rows = "12,5,x\n".repeat(40);
        let finished = run(LAST, format!("t,n,pad\n{rows}{stray}\n{rows}"), "run p.lars --input r=in --show seen");
        assert!(finished.exit == 0 && finished.stdout.starts_with("@1 +seen(0).\n"), "{finished}");
    }
}
