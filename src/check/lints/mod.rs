//! Warnings about programs that are valid but probably not what was meant.
//!
//! Those that need types are in `types`, and those that need the reach of an atom in `timing`.

mod calendar;
mod choices;
mod relations;
mod rule;
mod terms;

use hashbrown::HashSet;
pub use rule::{check_rule, negated_name, order_against_name, pool_before_condition};
pub use terms::aggregate_form;

use super::Unit;
use super::settings::Settings;
use crate::diagnostic::{Code, Diagnostic, Place, Sources};
use crate::program::{Program, Question};

/// The warnings that need the whole program, or all nodes.
pub fn check_unit(
    unit: &Unit,
    questions: &[Question],
    settings: &Settings,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) {
    // The missing definition or use may be in a statement with an error.
    if diagnostics.iter().any(Diagnostic::is_error) {
        return;
    }
    let programs: Vec<&Program> = match unit {
        Unit::Program(program) => vec![program],
        Unit::Network(network) => {
            network.nodes.iter().filter(|node| node.twin.is_none()).map(|node| &node.program).collect()
        }
    };
    relations::check(unit, &programs, questions, settings, diagnostics);
    for program in &programs {
        choices::check(program, sources, diagnostics);
    }
    terms::aggregates_as_terms(&programs, diagnostics);
    terms::lower_case_variables(&programs, sources, diagnostics);
    if let (Unit::Program(program), Some(&clock)) = (unit, settings.time_directives.first()) {
        diagnostics.extend(calendar::clock_off_zone(program, clock));
    }
}

/// Of several warnings with one cause, keeps the one that names it. The diagnostics are in the order of the text.
pub fn keep_causes(diagnostics: &mut Vec<Diagnostic>) {
    // In `some [range 5] p`, the misplaced window is why `some` has no bound.
    let idle_windows: Vec<Place> =
        diagnostics.iter().filter(|found| found.code == Code::WindowWithoutEffect).map(|found| found.place).collect();
    let is_in_idle_window = |place: Place| {
        let before =
            idle_windows.partition_point(|window| (window.file, window.span.start) <= (place.file, place.span.start));
        idle_windows[..before].last().is_some_and(|window| window.covers(place))
    };
    // One missing `record` or `#const` shows at every use.
    let mut reported = HashSet::new();
    diagnostics.retain(|found| match found.code {
        Code::EndlessLookAhead => !is_in_idle_window(found.place),
        Code::ForgottenInWindow | Code::OrderAgainstName => {
            let cause = found.related.first().map(|(place, _)| *place);
            reported.insert((found.message.clone(), cause))
        }
        _ => true,
    });
}
