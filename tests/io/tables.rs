use insta::assert_snapshot;

use super::{gzip, read};

const GAUGE: &str = "stream r(river: text, water_level: float).";
const DAYS: &str = "#clock 1d. stream r(n: int).";

#[test]
fn a_table_gives_the_same_facts_however_it_was_saved() {
    let plain = "t,river,water_level\n1,Saône,2.5\n2,Elbe,1234\n";
    let utf_16 = |to_bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    let saved: Vec<Vec<u8>> = vec![
        format!("\u{feff}{plain}").into(),
        utf_16(u16::to_le_bytes, &format!("\u{feff}{plain}")),
        utf_16(u16::to_be_bytes, plain),
        encoding_rs::WINDOWS_1252.encode(plain).0.into(),
        plain.replace('\n', "\r\n").trim_end().into(),
        plain.replace('\n', "\r").into(),
        [gzip(&plain.as_bytes()[..25]), gzip(&plain.as_bytes()[25..])].concat(),
        "sep=;\nRivers; by \"height\n;;\nT;River;Water Level\n1;Saône;2,5\n\n2;Elbe;1.234,0\n;;\n".into(),
        "water-level | t | river\n 2.5 | 1 | \"Saône\" \n1 234|2|Elbe\n".into(),
        "t\triver\twater_level\t\n1\tSaône\t2.5\t\nt\triver\twater_level\t\n2\tElbe\t1234\n".into(),
        "{\"river\":\"Sa\\u00f4ne\",\"t\":1,\"water_level\":2.5}\n\n{\"T\":2,\"River\":\"Elbe\",\"Water Level\":\"1234\"}".into(),
    ];
    for table in saved {
        let finished = read(GAUGE, &table, "");
        let expected = "@1 r(\"Saône\",2.5).\n@2 r(\"Elbe\",1234.0).\n";
        assert_eq!(finished.stdout, expected, "{:?}: {finished}", String::from_utf8_lossy(&table));
    }
}

#[test]
fn quoting_and_padding_change_nothing() {
    // Padded rows never take the short cut that the others may.
    let texts = ["elm", "N", "NA", "TRUE", "x y", "é", "", "007", "-4", "12", "0", "2.5", "1e3", "-", "1234567890123"];
    let numbers = ["0", "7", "-31", "007", "12345678", "123456789", "9223372036854775807", "", "NA", "4.0", "x"];
    let mut random = fastrand::Rng::with_seed(3);
    let rows: Vec<[String; 5]> = (0..2000)
        .map(|row| {
            let mut pick = |cells: &[&str]| cells[random.usize(..cells.len())].to_string();
            [(row / 7).to_string(), pick(&texts), pick(&texts), pick(&numbers), pick(&numbers)]
        })
        .collect();
    let [plain, quoted, padded] = ["", "\"", " "].map(|quote| {
        let lines = rows.iter().map(|row| format!("{quote}{}{quote}\n", row.join(&format!("{quote},{quote}"))));
        let table = format!("t,a,b,c,d\n{}", lines.collect::<String>());
        read("stream r(n = #row, a: text, b, c: int, d: float).", table, "--bad-rows skip")
    });
    assert_eq!(plain.stdout.lines().count(), rows.iter().filter(|row| row[3] != "x" && row[4] != "x").count());
    assert_eq!(plain.to_string(), quoted.to_string());
    assert_eq!(plain.to_string(), padded.to_string());
}

#[test]
fn an_untyped_cell_is_what_it_is_written_as() {
    assert_snapshot!(read("stream r(x).", "t,x\n1,-7\n2,1e3\n3,007\n4,NA\n5,\n6,\"2,5\"\n7,TRUE\n8,10.0.0.1\n", ""), @r#"
    @1 r(-7).
    @2 r(1000.0).
    @3 r("007").
    @4 r("NA").
    @5 r(null).
    @6 r("2,5").
    @7 r("TRUE").
    @8 r("10.0.0.1").
    --- stderr
    note: column `x` of `r` had 1 cell like `2,5`, read as text; declare it as `int` or `float` for numbers, or else as `text`
    note: column `x` of `r` had 1 cell like `NA`, read as text; `--null 'NA'` makes that null
    note: column `x` of `r` had 1 cell like `TRUE`, read as text; `x = #lower(…)` gives `true` and `false`
    note: column `x` of `r` had 1 null
    "#);
}

#[test]
fn json_is_read_by_path() {
    let table = r#"{"ts": 1, "user": {"name": "ida", "tags": [1]}, "ok": true, "size": NaN}
{"ts": 2, "user.name": "12", "size": 1.50}
"#;
    let declaration = r#"stream r(name: text = #column("user.name"), tags = #column("user.tags"), ok, size: float)."#;
    assert_snapshot!(read(declaration, table, ""), @r#"
    @1 r(ida,"[1]",true,null).
    @2 r("12",null,null,1.5).
    --- stderr
    note: column `ok` of `r` had 1 null
    note: column `size` of `r` had 1 null
    note: column `tags` of `r` had 1 null
    "#);
}

#[test]
fn a_point_in_json_is_never_in_doubt() {
    let table = "{\"t\": 1, \"n\": 2.000}\n{\"t\": 2, \"n\": 2.125}";
    assert_eq!(read("stream r(n: int).", table, "--bad-rows skip").stdout, "@1 r(2).\n");
}

#[test]
fn a_table_without_a_header_is_read_by_position() {
    assert_snapshot!(read(GAUGE, "4;Inn;1,5\n", "--no-header"), @r#"@4 r("Inn",1.5)."#);
}

#[test]
fn text_functions_see_digits_as_they_are_written() {
    assert_snapshot!(read("stream r(area = #substr(zip, 1, 2), twice = zip * 2).", "t,zip\n1,10115\n", ""), @r#"@1 r("10",20230)."#);
}

#[test]
fn a_late_row_settles_dates_and_numbers_for_the_whole_file() {
    let table = format!("date;n;x\n{}13/02/2030;2;0,5\n", "01/02/2030;1;1,250\n".repeat(9000));
    for flags in ["", "--lateness 0"] {
        let finished = read("#clock 1d. stream r(n: int, x: float).", &table, flags);
        assert_eq!(finished.to_string(), "@2030-02-01T00:00:00Z r(1,1.25).\n@2030-02-13T00:00:00Z r(2,0.5).\n");
    }
}

#[test]
fn what_has_two_readings_is_refused_even_if_bad_rows_are_skipped() {
    assert_snapshot!(read(DAYS, "date,n\n01/02/2030,1\n", "--bad-rows skip"), @r#"
    --- stderr
    error: in:2: in column `date`, `01/02/2030` could have its day or its month first
      help: give the format in the declaration, as in `at #time(date, "%d/%m/%Y %H:%M")`
    --- exit 1
    "#);
    assert_snapshot!(read(GAUGE, "t;river;water_level\n1;Inn;1.250\n2;Inn;0,5\n", "--bad-rows skip"), @"
    --- stderr
    error: in:2: in column `water_level`, `1.250` could have a decimal mark or a thousands separator
      help: save the file without thousands separators, or declare the column as `text` and use `#replace`
    --- exit 1
    ");
}

#[test]
fn unix_times_keep_their_fractions_and_need_their_unit() {
    let clock = "#clock 1ns. stream r.";
    assert_snapshot!(read(clock, "t\n1900000000.000000001\n", ""), @"@2030-03-17T17:46:40.000000001Z r.");
    assert_snapshot!(read(clock, "t\n1900000000250\n", "--time-unit ms"), @"@2030-03-17T17:46:40.25Z r.");
    assert_snapshot!(read(DAYS, "t,n\n1900000000250,1\n", ""), @"
    --- stderr
    error: in:2: in column `t`, `1900000000250` is not in the years up to 9999 if it counts Unix seconds
      help: say what it counts with `--time-unit ms`, `us`, `ns` or `tick`
      help: `--bad-rows skip` goes on without such rows
    --- exit 1
    ");
    assert_snapshot!(read(DAYS, "date,n\n20300201,1\n", ""), @r#"
    @1970-08-23T00:00:00Z r(1).
    --- stderr
    warning: in: the time `20300201` is read as Unix seconds, which puts it in 1970; if it is a date, give its format, as in `at #time(date, "%Y%m%d")`
    "#);
}

#[test]
fn a_bad_row_is_named_by_its_physical_line() {
    let table = "Gauges\nt,river,water_level\n1,\"Upper\nRhine\",2\n2,Inn,3\n3,Inn,dry\n4,\"Inn,4\n5,Inn,5\n6,Inn";
    assert_snapshot!(read(GAUGE, table, ""), @r#"
    @1 r("Upper\nRhine",2.0).
    --- stderr
    error: in:6: in column `water_level`, `dry` is not a number
      help: if it stands for a missing value, pass `--null 'dry'`
      help: `--bad-rows skip` goes on without such rows
    --- exit 1
    "#);
    assert_snapshot!(read(GAUGE, table, "--bad-rows skip"), @r#"
    @1 r("Upper\nRhine",2.0).
    @2 r("Inn",3.0).
    @5 r("Inn",5.0).
    --- stderr
    warning: skipping bad rows, from this one on: in:6: in column `water_level`, `dry` is not a number
      help: if it stands for a missing value, pass `--null 'dry'`
    note: skipped 3 bad rows; the first: in:6: in column `water_level`, `dry` is not a number
    "#);
}

#[test]
fn a_header_that_does_not_fit_is_explained() {
    assert_snapshot!(read(GAUGE, "Gauges\nt,river,waterlevel\n1,Inn,2\n", ""), @r#"
    --- stderr
    error: in:2: there is no column `water_level`; the header has `t`, `river`, `waterlevel`
      help: if it is `waterlevel`, declare `water_level = #column("waterlevel")`
    --- exit 1
    "#);
    assert_snapshot!(read(GAUGE, "t,river,water_level,ts\n", ""), @"
    --- stderr
    error: in:1: each of `ts` and `t` could be the time
      help: say in the declaration where the time is, as in `at #time(COLUMN)`, or `at COLUMN` for ticks
    --- exit 1
    ");
}

#[test]
fn a_file_that_is_cut_off_or_no_table_is_refused() {
    let packed = gzip(b"t,river,water_level\n1,Inn,2\n");
    assert_snapshot!(read(GAUGE, &packed[..packed.len() - 3], ""), @"
    --- stderr
    error: cannot read `in`: the gzip data is cut off
    --- exit 1
    ");
    assert_snapshot!(read(GAUGE, &"t,water_level,river\n1,2,Saône\n2,2,Rhô".as_bytes()[..38], "--encoding utf-8"), @"
    --- stderr
    error: in:3: this line is not UTF-8, or is cut off
      help: name its encoding with `--encoding`
    --- exit 1
    ");
    assert_snapshot!(read(GAUGE, b"PK\x03\x04", ""), @"
    --- stderr
    error: cannot read `in`: it is a zip archive or a workbook; unpack it, or save the sheet as CSV
    --- exit 1
    ");
}

#[test]
fn a_stray_separator_is_not_hidden_by_an_empty_last_cell() {
    let declaration = "stream r(name, note).";
    assert_eq!(read(declaration, "t,name,note\n1,a,b,\n2,c,d,\n", "").to_string(), "@1 r(a,b).\n@2 r(c,d).\n");
    let shifted = read(declaration, "t,name,note\n1,a,b\n2,Smith, John,\n", "");
    assert!(shifted.stderr.starts_with("error: in:3: this row has 4 cells, but the table has 3 columns"), "{shifted}");
}

#[test]
fn a_title_that_spells_the_one_needed_column_is_no_header() {
    assert_eq!(read("input r(sales).", "Sales\n\nregion,sales\nnorth,3\n", "").to_string(), "r(3).\n");
    assert_eq!(read("input r(sales).", "Sales\n\n3\n", "").to_string(), "r(3).\n");
}

#[test]
fn a_first_line_of_json_that_has_lost_its_start_is_a_bad_row() {
    let cut = read("stream r(a).", "\"t\":1,\"a\":1}\n{\"t\":3,\"a\":1}\n", "");
    assert!(cut.exit == 1 && cut.stderr.starts_with("error: in:1:"), "{cut}");
}
