//! Parquet files as tables.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, MapBuilder, StringBuilder};
use arrow_array::types::Float64Type;
use arrow_array::*;
use fastrand::Rng;
use insta::assert_snapshot;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::{Folder, read};

type Columns = Vec<(&'static str, ArrayRef)>;

fn packed(columns: Columns, compression: Compression, group_rows: usize) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let properties =
        WriterProperties::builder().set_compression(compression).set_max_row_group_row_count(Some(group_rows));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn file(columns: Columns) -> Vec<u8> {
    packed(columns, Compression::UNCOMPRESSED, 1000)
}

fn ints(values: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(values.to_vec()))
}

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

/// What `table` gives, on which the fast path and the general code must agree. `--null` turns off the first.
fn both(declaration: &str, table: &[u8]) -> String {
    let quick = read(declaration, table, "").to_string();
    assert_eq!(quick, read(declaration, table, "--null unheard-of").to_string());
    quick
}

#[test]
fn values_keep_their_meaning() {
    let table = file(vec![
        ("time", Arc::new(UInt8Array::from(vec![1, 2]))),
        ("single", Arc::new(Float32Array::from(vec![0.1, f32::NAN]))),
        ("cents", Arc::new(Decimal128Array::from(vec![-5, 300]).with_precision_and_scale(9, 2).unwrap())),
        ("wide", Arc::new(Decimal128Array::from(vec![7, 10i128.pow(20)]).with_precision_and_scale(30, 0).unwrap())),
        ("flag", Arc::new(BooleanArray::from(vec![Some(true), None]))),
        ("Zip Code", texts(&["007", ""])),
        ("day", Arc::new(Date32Array::from(vec![0, -1]))),
    ]);
    assert_snapshot!(both("stream r(single, cents, wide, flag, zip_code, day).", &table), @r#"
    @1 r(0.1,-0.05,7.0,true,"007","1970-01-01").
    @2 r(null,3.0,1e20,null,"","1969-12-31").
    --- stderr
    note: column `flag` of `r` had 1 null
    note: column `single` of `r` had 1 null
    "#);
}

#[test]
fn a_time_without_a_zone_is_in_that_of_the_clock() {
    // 2030-10-27, when Berlin repeats the hour after two: 01:50, 02:50, 02:10 and 03:00.
    let seconds = [110, 170, 130, 180].map(|minutes| 1_919_289_600 + minutes * 60);
    let local = TimestampMillisecondArray::from_iter_values(seconds.map(|second| second * 1000));
    let table = |times: TimestampMillisecondArray| file(vec![("time", Arc::new(times)), ("n", ints(&[1, 2, 3, 4]))]);
    let declaration = r#"#clock 1min "Europe/Berlin". stream r(n)."#;
    assert_snapshot!(both(declaration, &table(local.clone())), @"
    @2030-10-27T01:50:00+02:00 r(1).
    @2030-10-27T02:50:00+02:00 r(2).
    @2030-10-27T02:10:00+01:00 r(3).
    @2030-10-27T03:00:00+01:00 r(4).
    ");
    assert_snapshot!(both(declaration, &table(local.with_timezone("+00:00"))), @"
    @2030-10-27T02:50:00+01:00 r(1).
    @2030-10-27T03:10:00+01:00 r(3).
    @2030-10-27T03:50:00+01:00 r(2).
    @2030-10-27T04:00:00+01:00 r(4).
    ");
}

#[test]
fn a_later_date_settles_day_and_month() {
    let table = file(vec![("date", texts(&["01/02/2030", "13/02/2030"])), ("n", ints(&[1, 2]))]);
    assert_snapshot!(both("#clock 1d. stream r(n).", &table), @"
    @2030-02-01T00:00:00Z r(1).
    @2030-02-13T00:00:00Z r(2).
    ");
}

#[test]
fn paths_lead_into_structs_lists_and_maps() {
    let who = StructArray::try_from(vec![("Name", texts(&["ann", "bo"])), ("age", ints(&[3, 4]))]).unwrap();
    let prices = ListArray::from_iter_primitive::<Float64Type, _, _>([Some(vec![Some(1.5), Some(2.0)]), None]);
    let mut tags = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for key in ["a.b", "c"] {
        tags.keys().append_value(key);
        tags.values().append_value(7);
        tags.append(true).unwrap();
    }
    let table = file(vec![("who", Arc::new(who)), ("prices", Arc::new(prices)), ("tags", Arc::new(tags.finish()))]);
    let declaration = r#"input r(name = #column("who.name"), second = #column("prices[1]"), tag = #column("tags.a.b"), who, prices)."#;
    assert_snapshot!(both(declaration, &table).split("--- stderr").next().unwrap(), @r#"
    r(ann,2.0,7,"{\"Name\":\"ann\",\"age\":3}","[1.5,2.0]").
    r(bo,null,null,"{\"Name\":\"bo\",\"age\":4}",null).
    "#);
}

#[test]
fn a_table_gets_its_changes() {
    let table = file(vec![("time", ints(&[1, 3])), ("change", texts(&["+", "-"])), ("x", texts(&["a", "a"]))]);
    assert_snapshot!(both("table r(x).", &table), @"
    @1 r(a).
    @2 r(a).
    ");
}

#[test]
fn errors_name_the_file_and_the_column() {
    let table = file(vec![("time", ints(&[1, 2])), ("weight", texts(&["12", "heavy"]))]);
    let first_line = |declaration: &str, table: &[u8]| {
        let finished = read(declaration, table, "");
        assert_eq!(finished.exit, 1, "{finished}");
        finished.stderr.lines().next().unwrap().to_string()
    };
    assert_snapshot!(first_line("stream r(weight: int).", &table), @"error: in:2: in column `weight`, `heavy` is not a number");
    assert_snapshot!(first_line("stream r(size).", &table), @"error: in:1: there is no column `size`; the table has `time`, `weight`");
    assert_snapshot!(
        first_line("stream r(weight).", &table[..table.len() - 9]),
        @"error: cannot read `in`: it starts as Parquet, but is cut off or still being written"
    );

    let mut damaged = table.clone();
    let text = damaged.windows(5).position(|bytes| bytes == b"heavy").unwrap();
    damaged[text - 4..text].fill(0x7f);
    assert!(first_line("stream r(weight).", &damaged).starts_with("error: cannot read `in`: in column `weight`, "));
    assert_snapshot!(read("stream r(n = #row).", &damaged, ""), @"
    @1 r(1).
    @2 r(2).
    ");
}

#[test]
fn a_run_that_saves_its_state_reads_only_parquet_without_times() {
    let folder = Folder::with(&[("p.lars", "stream e(x). input k(x). table t(x). p(X) :- e(X), k(X), t(X).")]);
    folder.write("e.facts", "@1 e(a). @1 e(b). @3.\n");
    folder.write("known", file(vec![("x", texts(&["a"]))]));
    folder.write("timed", file(vec![("time", ints(&[1])), ("x", texts(&["a"]))]));
    let run = |flags| folder.run(&format!("run p.lars --input k=known --input t=known --emit new {flags}"));
    assert_eq!(run("e.facts --state one").stdout, "@1 p(a).\n");
    let refused = run("--input e=timed --state two");
    assert!(refused.exit == 1 && refused.stderr.contains("only Parquet that has no times"), "{refused}");
}

#[test]
fn a_header_may_start_like_parquet() {
    assert_snapshot!(read("input r(par1).", "PAR1\tPAR2\na\tb\n", ""), @"r(a).");
}

#[test]
fn a_random_table_reads_as_it_does_in_json_lines() {
    const WORDS: [&str; 7] = ["a", "b", "", "NA", "12", "True", "a text that is too long to be short"];
    let compressions = [
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::GZIP(Default::default()),
        Compression::LZ4_RAW,
    ];
    for seed in 0..16 {
        let mut rng = Rng::with_seed(seed);
        let (rows, disorder) = ([1, 70, 300, 9000][seed as usize / 4], rng.i64(0..2) * 50);
        let times: Vec<i64> = (0..rows).map(|row| row / 3 + rng.i64(0..=disorder)).collect();
        let mut column = |value: fn(&mut Rng) -> i64| -> Vec<Option<i64>> {
            (0..rows).map(|_| Some(value(&mut rng)).filter(|_| rng.u8(..9) > 0)).collect()
        };
        let n = column(|rng| if rng.u8(..30) == 0 { rng.i64(..) } else { rng.i64(-3..9) });
        let x: Vec<Option<f64>> = column(|rng| rng.i64(-9..9)).iter().map(|x| x.map(|x| x as f64 / 4.0)).collect();
        let word: Vec<Option<&str>> =
            column(|rng| rng.i64(0..7)).iter().map(|at| at.map(|at| WORDS[at as usize])).collect();

        let line = |row: usize| serde_json::json!({"time": times[row], "n": n[row], "x": x[row], "word": word[row]});
        let json: String = (0..times.len()).map(|row| format!("{}\n", line(row))).collect();
        let columns: Columns = vec![
            ("word", Arc::new(StringArray::from(word.clone()))),
            ("time", ints(&times)),
            ("n", Arc::new(Int64Array::from(n.clone()))),
            ("x", Arc::new(Float64Array::from(x.clone()))),
        ];
        let declaration = [
            "(n, x, word, id = #id)",
            "(n: float, x: float, word: text, id = #row)",
            "(n: int, x, word, id = n + 0) where x > -1",
        ];
        let rule = ["o(N, X, W, I) :- r(N, X, W, I).", "o(I, W) :- r(N, _, W, I), N > 2.", "o(I) :- r(_, _, a, I)."];
        let program = format!("stream r{}. {}", rng.choice(declaration).unwrap(), rng.choice(rule).unwrap());
        let folder = Folder::with(&[("p.lars", &program), ("in.jsonl", &json)]);
        folder.write("in.parquet", packed(columns, compressions[seed as usize % 4], rng.usize(50..5000)));
        let [typed, text] = ["parquet", "jsonl"].map(|suffix| {
            let finished = folder.run(&format!("run p.lars --input r=in.{suffix} --emit all --sorted"));
            // A note may quote a row, and notes come in the order in which their causes are met.
            let mut notes: Vec<_> =
                finished.stderr.lines().filter(|line| !line.contains("`where`")).map(String::from).collect();
            notes.sort();
            (finished.exit, notes, finished.stdout)
        });
        assert_eq!(typed.0, 0, "seed {seed}: {:?}", typed.1);
        assert_eq!(typed, text, "seed {seed}: {program}");
    }
}
