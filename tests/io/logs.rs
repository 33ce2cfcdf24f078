use insta::assert_snapshot;

use super::{Folder, gzip, run};

const REBOOTS: &str = r#"#clock 1h "Europe/Lisbon".
    stream reboot(host = #file, n = #row) at #time(#substr(line, 1, 9), "%b %d %H") where #contains(line, "reboot").
    #show reboot."#;

#[test]
fn rows_that_are_ignored_still_carry_the_year_forward() {
    let log = "Feb  1 08 reboot\nJun  1 08 idle\n\n  trace\nOct  1 08 idle\nFeb  1 09 reboot\n";
    assert_snapshot!(run(REBOOTS, log, "run p.lars --lines reboot=in --year 2030 --emit new"), @"
    @2030-02-01T08:00:00+00:00 reboot(in,1).
    @2031-02-01T09:00:00+00:00 reboot(in,6).
    ");
    assert_snapshot!(run(REBOOTS, log, "run p.lars --lines reboot=in --bad-rows skip"), @"
    --- stderr
    error: in:1: `Feb  1 08` has no year
      help: pass `--year` with the year of the first row
    --- exit 1
    ");
}

#[test]
fn a_glob_names_each_file_without_its_suffixes() {
    let folder = Folder::with(&[("p.lars", REBOOTS), ("logs/oak.log", "Jul  2 08 reboot"), ("logs/read.me", "reboot")]);
    folder.write("logs/ash.log.1.gz", gzip(b"Jul  3 08 reboot\r\n"));
    assert_snapshot!(folder.run("run p.lars --lines reboot=logs/*.log* --year 2030 --emit new"), @"
    @2030-07-02T08:00:00+01:00 reboot(oak,1).
    @2030-07-03T08:00:00+01:00 reboot(ash,1).
    --- stderr
    warning: `reboot` reads 2 files, and `#row` starts again in each, so rows of different files may count as one; `#id` tells them all apart
    ");
    assert_snapshot!(folder.run("run p.lars --lines reboot=logs/*.txt"), @"
    --- stderr
    error: cannot read `logs/*.txt`: no file matches this pattern
    --- exit 1
    ");
}

#[test]
fn only_a_line_that_is_not_utf_8_is_windows_1252() {
    let log = ["é 1\n".as_bytes(), b"\xe9 2\n", "é 3\n".as_bytes()].concat();
    assert_snapshot!(run("stream r(line) at #row. #show r.", log, "run p.lars --lines r=in --emit new"), @r#"
    @1 r("é 1").
    @2 r("é 2").
    @3 r("é 3").
    --- stderr
    note: `in` has lines that are not UTF-8; they were read as Windows-1252, and `--encoding` names another encoding
    "#);
}
