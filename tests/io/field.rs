//! Files as they come from the field: each gives the right facts, or a message with the cause and the remedy.

use insta::assert_snapshot;

use super::{Folder, read, run};

#[test]
fn a_cell_that_meets_a_number_is_one() {
    let table = "t;hour\n1;07\n2;08\n3;8.0\n4;8,5\n5;eight\n6;\n7;+9\n";
    let kept = |test: &str| read(&format!("stream r(t) where {test}."), table, "").stdout.lines().count();
    assert_eq!([kept("hour >= 8"), kept("8 = hour"), kept("hour != 8"), kept("hour + 1 > 9")], [4, 2, 5, 2]);
    assert_eq!(kept("hour > t"), 5);
    let json = "{\"t\":1,\"status\":\"200\"}\n{\"t\":2,\"status\":\"503\"}\n";
    assert_snapshot!(read("stream r(next = status + 1) where status >= 500.", json, ""), @"@2 r(504).");
    assert_snapshot!(read("stream r(x) at hour * 60 + minute.", "hour,minute,x\n09,05,a\n", ""), @"@545 r(a).");
}

#[test]
fn a_cell_that_meets_text_is_what_is_written() {
    let table = "t,code\n1,10\n2,010\n3,1.50\n4,1.5\n5,\n";
    let kept = |test: &str| read(&format!("stream r(t) where {test}."), table, "").stdout;
    assert_eq!(kept(r#"code = "10" or code = "1.50""#), "@1 r(1).\n@3 r(3).\n");
    assert_eq!(kept(r#"#contains(code, "10")"#), "@1 r(1).\n@2 r(2).\n");
    assert_eq!(kept(r#"code = """#), "@5 r(5).\n");
    assert_eq!(kept("code = null"), "@5 r(5).\n");
}

#[test]
fn where_names_a_declared_column_only_if_the_file_lacks_it() {
    let declaration = "stream r(size: int = bytes * 2) where size > 5.";
    assert_snapshot!(read(declaration, "t,bytes\n1,2\n2,3\n", ""), @"@2 r(6).");
    assert_snapshot!(read(declaration, "t,bytes,size\n1,3,0\n2,2,9\n", ""), @"@2 r(4).");
    let json = "{\"t\":1,\"bytes\":2,\"size\":9}\n{\"t\":2,\"bytes\":2}\n{\"t\":3,\"bytes\":3}\n";
    assert_eq!(read(declaration, json, "").to_string(), "@1 r(4).\n@3 r(6).\n");
}

#[test]
fn quotes_are_read_as_the_flag_says_and_an_error_names_the_flag() {
    let stray = "t\titem\n1\t\"kettle\n2\tmug\n3\those 12\"\n";
    assert_snapshot!(read("stream r(item).", stray, ""), @"
    --- stderr
    error: in:2: a quoted cell makes one row of 3 lines, which each have all columns
      help: `--quotes none` takes quotes as plain characters
      help: `--bad-rows skip` goes on without such rows
    --- exit 1
    ");
    assert_snapshot!(read("stream r(item).", stray, "--quotes none"), @r#"
    @1 r("\"kettle").
    @2 r(mug).
    @3 r("hose 12\"").
    "#);
    assert_snapshot!(read("stream r(item).", "t\titem\n1\t\"two\nlines\"\n", ""), @r#"@1 r("two\nlines")."#);
    let escaped = r#"t,item,padding
1,"a \"big\", pan",so that the line is longer than a block
2,"c:\\",so that the line is longer than a block
3,"c:\temp",so that the line is longer than a block
"#;
    assert!(read("stream r(item).", escaped, "").stderr.contains("help: `--quotes backslash` reads"));
    assert_snapshot!(read("stream r(item).", escaped, "--quotes backslash"), @r#"
    @1 r("a \"big\", pan").
    @2 r("c:\\").
    @3 r("c:\\temp").
    "#);
}

#[test]
fn a_repeated_header_and_leading_nul_bytes_are_no_data() {
    let part = "item,shelf\ntea,top\n\0\0\0rice,low\n".repeat(9);
    assert_eq!(read("input r(item, shelf).", &part, "").to_string(), "r(rice,low).\nr(tea,top).\n");
    assert_eq!(read("input r(shelf).", &part, "").to_string(), "r(low).\nr(top).\n");
    assert_eq!(read("input r(n = #row, a).", "a\nx\na\nA\n", "").to_string(), "r(1,x).\nr(2,\"A\").\n");
}

#[test]
fn a_row_that_is_taken_for_the_header_gets_a_warning() {
    assert_snapshot!(read("input r(status).", "id,topic\n1,mail\n2,status\n3,disk\n", ""), @"
    r(disk).
    --- stderr
    warning: in:3: this line is taken for the header, and all above it is skipped, although line 1 has as many cells; if that is the header, declare the columns by its names
    ");
}

#[test]
fn any_cell_may_show_the_decimal_mark() {
    let program = "stream r(amount: float). #show r.";
    let table = "t;amount;price\n1;1.250;0,35\n";
    let folder = Folder::with(&[("p.lars", program), ("in", table)]);
    for finished in [folder.run("run p.lars --input r=in"), folder.pipe(&["run", "p.lars", "--input", "r=-"], table)] {
        assert!(finished.stderr.contains("`1.250` could have a decimal mark or a thousands separator"), "{finished}");
    }
    let declaration = "stream r(amount: float).";
    assert_snapshot!(read(declaration, "t;amount;price\n1;7;1.000,5\n2;1.250;3\n", "--from 2"), @"@2 r(1250.0).");
    assert_snapshot!(read(declaration, "t;amount;host\n1;1.250;192.168.100.200\n", ""), @"@1 r(1.25).");
}

#[test]
fn without_a_header_only_the_comma_may_have_a_rival() {
    let pair = |table: &str| read("input r(a, b).", table, "--no-header").to_string();
    assert_eq!(pair("editor,read|write\n"), "r(editor,\"read|write\").\n");
    assert_eq!(pair("ann;1,5\n"), "r(ann,1.5).\n");
    assert_snapshot!(pair("a;b|c\n"), @"
    --- stderr
    error: in:1: both `|` and `;` could separate the cells of `a;b|c`
      help: add a header, which shows the separator
    --- exit 1
    ");
}

#[test]
fn a_named_encoding_holds_unless_a_byte_order_mark_says_otherwise() {
    let table = "t|place\n1|ポート\n";
    let (shift_jis, marked) = (encoding_rs::SHIFT_JIS.encode(table).0, format!("\u{feff}{table}"));
    for saved in [&shift_jis[..], marked.as_bytes()] {
        assert_eq!(read("stream r(place).", saved, "--encoding sjis").to_string(), "@1 r(\"ポート\").\n");
    }
    assert_snapshot!(read("stream r(place).", shift_jis, "--encoding utf-8"), @"
    --- stderr
    error: in:2: this line is not UTF-8, or is cut off
      help: name its encoding with `--encoding`
    --- exit 1
    ");
    assert_eq!(read("stream r(place).", table, "--encoding klingon").exit, 2);
}

#[test]
fn ids_differ_across_the_files_of_a_relation() {
    let files = [("z", "t\n1\n1\n"), ("day2", "t\n2\n"), ("day1", "t\n3\n"), (".day0", "t\n4\n")];
    let folder = Folder::with(&files);
    folder.write("p.lars", "stream r(row = #row, id = #id). stream s(id = #id). #show r. #show s.");
    assert_snapshot!(folder.run("run p.lars --input r=z --input s=day[^1] --input r=*day? --emit all --sorted"), @"
    @1 r(1,1).
    @1 r(2,2).
    @2 r(1,2000000000001).
    @2 s(1).
    @3 r(1,1000000000001).
    ");
}

#[cfg(target_os = "linux")]
#[test]
fn a_glob_may_name_more_files_than_can_be_open_and_any_neighbours() {
    use std::os::unix::ffi::OsStrExt;
    let folder = Folder::with(&[("p.lars", "stream r(id = #id). n(N) :- N = #count { I : r(I) }.")]);
    for file in 0..200 {
        folder.write(&format!("{file}.csv"), "t\n1\n2\n");
    }
    std::fs::write(folder.path().join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -n 40; exec \"$0\" run p.lars --input 'r=*.csv'", env!("CARGO_BIN_EXE_tidelog")]);
    let output = shell.current_dir(folder.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()), "@1 +n(200).\n");
}

#[test]
fn the_repeated_hour_in_autumn_keeps_its_order() {
    let table = "time,n\n2030-10-27 02:50,1\n2030-10-27 02:45,2\n2030-10-27 02:05,3\n2030-10-27 02:20,4\n";
    assert_snapshot!(read("#clock 1min \"Europe/Berlin\". stream r(n).", table, ""), @"
    @2030-10-27T02:45:00+02:00 r(2).
    @2030-10-27T02:50:00+02:00 r(1).
    @2030-10-27T02:05:00+01:00 r(3).
    @2030-10-27T02:20:00+01:00 r(4).
    ");
}

#[test]
fn a_short_year_and_a_compact_date_are_not_guessed() {
    let days = "#clock 1d. stream r.";
    assert!(read(days, "date\n25/03/24\n", "").stderr.contains("its month or its year first"));
    assert!(read(days, "date\n2019010106\n", "").stderr.contains("`at #time(date, \"%Y%m%d%H\")`"));
    // The second could be a date, but the first shows what they are.
    assert_eq!(read(days, "date\n1901010099\n1901010100\n", "").stderr, "");
}

#[test]
fn input_that_comes_to_nothing_gets_a_note() {
    assert_snapshot!(read(r#"stream r(name) where state = "FAILED"."#, "t,name,state\n1,copy,failed\n", "--until 1"), @"
    --- stderr
    note: the `where` of `r` ignored every row (1 row); check it against `1,copy,failed`
    ");
    assert_snapshot!(read("stream r(usr).", "{\"t\":1,\"user\":\"kim\"}\n", ""), @r#"
    @1 r(null).
    --- stderr
    note: column `usr` of `r` had 1 null
    note: no row of `r` has the key `usr`; check its spelling, or give the path of a nested key, as in `#column("outer.usr")`
    "#);
    assert_snapshot!(read("stream r where ok = 1.", "t,ok\n1,1\n9,0\n5,0\n", ""), @"
    @1 r.
    --- stderr
    note: rows that the `where` of `r` ignored go on past the last tick evaluated; `--until 9` goes on to the last of them
    ");
    let program = "stream visit(host). input blocked(host). hit(H) :- visit(H), blocked(H).";
    assert_snapshot!(run(program, "t,host\n1,a\n", "run p.lars --input visit=in"), @"
    --- stderr
    warning: `blocked` gets no input, so it is empty; give it some with `--input blocked=FILE`
    ");
    assert_snapshot!(run(program, "@1 visit(a).", "run p.lars in"), @"
    --- stderr
    note: `blocked` got no facts from the input, so it is empty; give them in a facts file, or with `--input blocked=FILE`
    ");
}
