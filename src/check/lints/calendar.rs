//! Calendars that are read from ticks which do not start at midnight.

use jiff::Timestamp;

use crate::diagnostic::{Code, Diagnostic, Place};
use crate::program::{Formula, Program, Shape, Term, Window};
use crate::value::Clock;

/// `directive` is the place of the `#clock`.
pub fn clock_off_zone(program: &Program, directive: Place) -> Option<Diagnostic> {
    let clock = program.clock.as_ref()?;
    let fitting = longest_fitting_tick(clock);
    if (i128::from(fitting) * 1_000_000_000) % clock.tick_nanoseconds() == 0 {
        return None;
    }
    let place = first_use_of_calendar(program)?;
    let zone = clock.zone().iana_name().unwrap_or("UTC");
    let (count, unit) = [(86_400, "d"), (3600, "h"), (60, "min"), (1, "s")]
        .into_iter()
        .find(|(seconds, _)| fitting % seconds == 0)
        .map(|(seconds, unit)| (fitting / seconds, unit))?;
    let message = format!("midnight in {zone} is not always the start of a tick, so dates shift");
    let warning = Diagnostic::new(Code::ClockOffZone, place, message)
        .label("this goes by the start of the tick")
        .related(directive, "ticks count from midnight in UTC, on 1 January 1970")
        .help(format!("use a tick that fits the zone, such as `#clock {count}{unit} \"{zone}\".`"));
    Some(warning)
}

/// In seconds: the greatest common divisor of a day and of the zone's offsets since 1980.
fn longest_fitting_tick(clock: &Clock) -> i64 {
    const YEAR_1980: Timestamp = Timestamp::constant(315_532_800, 0);
    /// Zones only repeat their yearly rule long before this.
    const YEAR_2100: Timestamp = Timestamp::constant(4_102_444_800, 0);
    let changes = clock.zone().following(YEAR_1980).take_while(|change| change.timestamp() < YEAR_2100);
    let mut divisor = 86_400;
    for offset in changes.map(|change| change.offset()).chain([clock.zone().to_offset(YEAR_1980)]) {
        let mut rest = i64::from(offset.seconds()).abs();
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
    }
    divisor
}

fn first_use_of_calendar(program: &Program) -> Option<Place> {
    let mut uses = Vec::new();
    for relation in &program.relations {
        let Some(mapping) = &relation.mapping else { continue };
        if mapping.columns.iter().chain(&mapping.at).any(calls_calendar)
            || mapping.filter.as_ref().is_some_and(|filter| filter.any(&reads_calendar))
        {
            uses.push(relation.place);
        }
    }
    for rule in &program.rules {
        rule.visit(&mut |part| {
            if reads_calendar(part) {
                uses.push(rule.origin.place(part.span));
            }
        });
    }
    uses.into_iter().min()
}

fn reads_calendar(formula: &Formula) -> bool {
    matches!(formula.shape, Shape::Window(Window::This(_) | Window::Previous(_) | Window::EachUnit(_), _))
        || formula.terms().into_iter().any(calls_calendar)
}

fn calls_calendar(term: &Term) -> bool {
    matches!(term, Term::Call(function, _) if function.reads_calendar())
        || term.children().into_iter().any(calls_calendar)
}
