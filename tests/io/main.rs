//! `tidelog run` and `tidelog eval` from the outside: what they read, what they print, and how they fail.

#[path = "../common/mod.rs"]
mod common;

mod facts;
mod field;
mod limits;
mod logs;
mod order;
mod output;
mod parquet;
mod pipes;
mod tables;

use common::{Finished, Folder};

/// Runs `command` in a folder that has `program` as `p.lars` and `input` as `in`.
fn run(program: &str, input: impl AsRef<[u8]>, command: &str) -> Finished {
    let folder = Folder::with(&[("p.lars", program)]);
    folder.write("in", input);
    folder.run(command)
}

/// Prints the facts that `table` gives the relation `r`.
fn read(declaration: &str, table: impl AsRef<[u8]>, flags: &str) -> Finished {
    run(&format!("{declaration} #show r."), table, &format!("run p.lars --input r=in --emit all --sorted {flags}"))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut packer, bytes).unwrap();
    packer.finish().unwrap()
}
