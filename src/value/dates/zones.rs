//! From a local time to an instant: offsets, abbreviations, and the hours that a zone skips or repeats.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Instant;

const SECOND: Instant = 1_000_000_000;

/// The zones of RFC 2822, and European ones that have a single meaning, in hours east of Greenwich.
const ABBREVIATIONS: [(&str, i8); 18] = [
    ("z", 0),
    ("ut", 0),
    ("utc", 0),
    ("gmt", 0),
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
    ("wet", 0),
    ("west", 1),
    ("cet", 1),
    ("cest", 2),
    ("eet", 2),
    ("eest", 3),
];

/// What a text says about its zone.
#[derive(Default)]
pub enum Zone<'a> {
    #[default]
    Unsaid,
    Offset(Offset),
    Abbreviation(&'a str),
    Named(TimeZone),
}

impl Zone<'_> {
    /// `own` is the clock's zone, and `before` the time of the row before. `None` for an unknown abbreviation.
    #[inline]
    pub fn instant(&self, local: DateTime, own: &TimeZone, before: Option<Instant>) -> Option<Instant> {
        Some(match self {
            Zone::Offset(offset) => at_offset(local, *offset),
            Zone::Unsaid => in_zone(local, own, before),
            Zone::Named(zone) => in_zone(local, zone, None),
            Zone::Abbreviation(name) => {
                at_offset(local, offset_in_zone(name, local, own).or_else(|| usual_offset(name))?)
            }
        })
    }
}

#[inline]
fn at_offset(local: DateTime, offset: Offset) -> Instant {
    local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_nanos()
        - Instant::from(offset.seconds()) * SECOND
}

/// A skipped time moves forward. A repeated one is in the second pass if the time `before` lies in the repeated hour,
/// and the second pass is no farther from it than the first.
fn in_zone(local: DateTime, zone: &TimeZone, before: Option<Instant>) -> Instant {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
            at_offset(local, offset)
        }
        AmbiguousOffset::Fold { before: first_offset, after: second_offset } => {
            let (first, second) = (at_offset(local, first_offset), at_offset(local, second_offset));
            let is_in_this_hour =
                |time: Instant| (time - first).abs() < 2 * (second - first) && is_repeated(time, zone);
            match before {
                Some(before) if is_in_this_hour(before) && (second - before).abs() <= (first - before).abs() => second,
                _ => first,
            }
        }
    }
}

/// Whether the local time of `instant` comes twice in `zone`.
pub fn is_repeated(instant: Instant, zone: &TimeZone) -> bool {
    timestamp(instant).is_some_and(|time| {
        matches!(zone.to_ambiguous_timestamp(zone.to_datetime(time)).offset(), AmbiguousOffset::Fold { .. })
    })
}

/// The offset that `zone` calls `name` at that time, or else in another season of that year.
fn offset_in_zone(name: &str, local: DateTime, zone: &TimeZone) -> Option<Offset> {
    let time = timestamp(in_zone(local, zone, None))?;
    [0, 1, -91, 91, -182, 182].into_iter().find_map(|days| {
        let info = zone.to_offset_info(time.checked_add(SignedDuration::from_hours(24 * days)).ok()?);
        info.abbreviation().eq_ignore_ascii_case(name).then(|| info.offset())
    })
}

pub fn usual_offset(name: &str) -> Option<Offset> {
    let (_, hours) = ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(Offset::constant(*hours))
}

fn timestamp(instant: Instant) -> Option<Timestamp> {
    Timestamp::from_second(instant.div_euclid(SECOND).try_into().ok()?).ok()
}
