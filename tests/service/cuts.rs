//! However files are cut into runs and rotated between them, the output is that of one run.

use fastrand::Rng;

use super::Folder;

const PROGRAM: &str = r#"
    stream a(x: text, n: int). stream b(x: text, n: int).
    latest(X, N) :- [rows 2 of a] some a(X, N).
    both(X, S) :- S = #sum { N, T : [range 4] @T b(X, N) }, not [ahead 1] some a(X, _)."#;

/// The header of a table and its lines, in one of several formats. Some cells have a line break.
fn table(random: &mut Rng, ticks: &[i64]) -> (String, Vec<String>) {
    let format = random.usize(..3);
    let line = |&tick: &i64| {
        let (x, n) = (["ann", "böb", "c\ny"][random.usize(..3)], random.i64(1..200));
        match format {
            0 => format!("{tick},\"{x}\",{n}\n"),
            1 => format!("{tick};\"{x}\";{n}\r\n"),
            _ => format!("{{\"time\":{tick},\"x\":{x:?},\"n\":{n}}}\n"),
        }
    };
    (["time,x,n\n", "\u{feff}time;x;n\r\n", ""][format].into(), ticks.iter().map(line).collect())
}

#[test]
fn a_file_that_grows_by_any_bytes_and_is_rotated() {
    for seed in 0..25 {
        let random = &mut Rng::with_seed(seed);
        let mut ticks: Vec<i64> = (0..30).map(|_| random.i64(0..25)).collect();
        ticks.sort_unstable();
        let (header, lines) = table(random, &ticks);
        let folder = Folder::with(&[("p.lars", PROGRAM), ("whole", &(header.clone() + &lines.concat()))]);
        let expected = folder.run("run p.lars --input a=whole --input b=whole --sorted --until 30").stdout;

        let command = "run p.lars --input a=log* --input b=log* --sorted --state s --output out";
        let (first, second) = lines.split_at(random.usize(1..lines.len()));
        for (index, part) in [first, second].into_iter().enumerate() {
            if index > 0 {
                folder.rename("log", "log.1");
                if random.bool() {
                    folder.gzip("log.1");
                }
            }
            let text = header.clone() + &part.concat();
            let mut rest = text.as_bytes();
            if index == 0 {
                // Files that are new together count in the order of their names, so a run must have seen this one.
                folder.write("log", rest.split_off(..header.len() + part[0].len()).unwrap());
                folder.run(command);
            }
            while let Some(piece) = rest.split_off(..random.usize(1..200).min(rest.len())).filter(|it| !it.is_empty()) {
                folder.append("log", piece);
                if random.u8(..4) > 0 {
                    let finished = folder.run(command);
                    assert_eq!(finished.exit, 0, "seed {seed}: {finished}");
                }
            }
        }
        folder.run(&format!("{command} --until 30"));
        assert_eq!(folder.read("out"), expected, "seed {seed}");
    }
}

#[test]
fn files_in_any_order_that_are_evaluated_in_stages() {
    for seed in 0..8 {
        let (random, folder) = (&mut Rng::with_seed(seed), Folder::with(&[("p.lars", PROGRAM)]));
        for name in ["a1", "a2", "b"] {
            let ticks: Vec<i64> = (0..1500).map(|_| random.i64(0..100)).collect();
            let (header, lines) = table(random, &ticks);
            folder.write(name, header + &lines.concat());
        }
        let command = "run p.lars --input a=a? --input b=b --sorted";
        for until in [random.i64(0..30), random.i64(0..70), random.i64(70..100), 110] {
            let finished = folder.run(&format!("{command} --state s --output out --until {until}"));
            assert_eq!(finished.exit, 0, "seed {seed}: {finished}");
        }
        assert_eq!(folder.read("out"), folder.run(&format!("{command} --until 110")).stdout, "seed {seed}");
    }
}
