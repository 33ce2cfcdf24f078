//! How the cost of `tidelog` grows with the stream, the window and the program: `cargo bench [GROUP…]`.
//!
//! Each line is a figure and its goal. All but two are ratios between runs that alternate, so that a busy machine
//! slows both alike. `TIDELOG` names another binary to measure.

mod groups;
mod measure;

use std::process::ExitCode;

use measure::Bench;

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let mut bench = Bench::new();
    for (name, group) in groups::ALL {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("{name}");
            group(&mut bench);
        }
    }
    if bench.has_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}
