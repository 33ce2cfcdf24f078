//! Reads the times of one table: ticks, Unix times and dates.

use std::sync::Arc;
use std::time::Duration;

use super::cells::{Doubt, Gravity, Problem, Read};
use super::numbers::{is_literal, short_int};
use crate::input::job::Setup;
use crate::input::{TimeUnit, quoted};
use crate::value::dates::{self, Dates, Format, Instant, Trouble};
use crate::value::{Clock, MAX_TICK, Tick};

/// A place in a declaration where a time is read. Each remembers its own last time.
#[derive(Clone, Copy)]
pub struct SiteId(usize);

#[derive(Clone)]
struct Site {
    format: Option<(Arc<str>, Format)>,
    /// The last text and its tick, since the next row often has the same.
    text: String,
    tick: Option<Tick>,
    /// The last date, which decides the pass of a repeated hour.
    instant: Option<Instant>,
    minute: Option<Minute>,
}

/// Of a time in RFC 3339: when its minute starts, and where its text goes on after the seconds.
#[derive(Clone, Copy)]
struct Minute {
    start: i64,
    zone_at: usize,
}

const SECONDS_AT: usize = "2030-04-13T06:00:".len();

/// What a whole number counts.
#[derive(Clone, Copy)]
enum Scale {
    Ticks,
    /// With the nanoseconds in a unit and in a tick.
    Unix {
        unit: i64,
        tick: i64,
    },
    /// A tick has more than 2^63 nanoseconds.
    Vast,
}

#[derive(Clone)]
pub struct Times {
    setup: Arc<Setup>,
    pub dates: Dates,
    sites: Vec<Site>,
    scale: Scale,
    /// If the first number of a file is no compact date, a later one looks like one only by chance.
    has_seen_a_number: bool,
    /// The warning for a first number that looks like a date.
    pub warning: Option<String>,
}

/// All that the times so far mean for the next.
#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Memory {
    pub dates: Dates,
    in_repeated_hour: Vec<Option<Instant>>,
    has_seen_a_number: bool,
}

impl Times {
    pub fn new(setup: Arc<Setup>) -> Times {
        let dates = Dates::starting_in(setup.options.year);
        let scale = match setup.clock.as_ref().zip(unit_digits(setup.options.time_unit)) {
            None => Scale::Ticks,
            Some((clock, digits)) => match i64::try_from(clock.tick_nanoseconds()) {
                Ok(tick) => Scale::Unix { unit: 10i64.pow(digits), tick },
                Err(_) => Scale::Vast,
            },
        };
        Times { setup, dates, scale, sites: Vec::new(), has_seen_a_number: false, warning: None }
    }

    /// `None` if the format is none.
    pub fn site_with_format(&mut self, format: &Arc<str>) -> Option<SiteId> {
        let compiled = Format::new(format)?;
        let site = self.site();
        self.sites[site.0].format = Some((format.clone(), compiled));
        Some(site)
    }

    pub fn site(&mut self) -> SiteId {
        self.sites.push(Site { format: None, text: String::new(), tick: None, instant: None, minute: None });
        SiteId(self.sites.len() - 1)
    }

    /// For a format that comes with the row. Returns whether it is one.
    pub fn set_format(&mut self, site: SiteId, format: &str) -> bool {
        let site = &mut self.sites[site.0];
        if site.format.as_ref().is_none_or(|(known, _)| &**known != format) {
            (site.format, site.tick) = (Format::new(format).map(|compiled| (format.into(), compiled)), None);
        }
        site.format.is_some()
    }

    pub fn memory(&self) -> Memory {
        let is_repeated =
            |time: &Instant| self.setup.clock.as_ref().is_some_and(|clock| dates::is_repeated(*time, clock.zone()));
        let in_repeated_hour = self.sites.iter().map(|site| site.instant.filter(is_repeated)).collect();
        Memory { dates: self.dates, in_repeated_hour, has_seen_a_number: self.has_seen_a_number }
    }

    pub fn set_memory(&mut self, memory: &Memory) {
        (self.dates, self.has_seen_a_number) = (memory.dates, memory.has_seen_a_number);
        for (site, &instant) in self.sites.iter_mut().zip(&memory.in_repeated_hour) {
            (site.tick, site.instant) = (None, instant);
        }
    }

    /// Forgets what has been learnt about the order of day and month since the dates were `earlier`.
    #[inline]
    pub fn unlearn_order(&mut self, earlier: &Dates) {
        if !self.dates.has_order_of(earlier) {
            self.dates.learn_order(earlier);
            self.forget_last();
        }
    }

    /// Has the next times read even if they repeat the last.
    pub fn forget_last(&mut self) {
        for site in &mut self.sites {
            site.tick = None;
        }
    }

    /// A time has been read in another way, and lies in no hour that the zone repeats.
    pub fn leave_repeated_hour(&mut self, site: SiteId) {
        (self.sites[site.0].tick, self.sites[site.0].instant) = (None, None);
    }

    /// The tick of a time, with a clock.
    #[inline(always)]
    pub fn read(&mut self, site: SiteId, text: &str) -> Read<Tick> {
        match self.like_last(site, text.as_bytes()) {
            Some(tick) => Ok(tick),
            None => self.read_new(site, text),
        }
    }

    /// The tick of a time that repeats the last, or differs from it only in its seconds.
    #[inline(always)]
    pub fn like_last(&mut self, site: SiteId, text: &[u8]) -> Option<Tick> {
        let site = &mut self.sites[site.0];
        let (tick, last) = (site.tick?, site.text.as_bytes());
        let Some(minute) = site.minute else { return is_same(last, text).then_some(tick) };
        let (nanoseconds, zone) = seconds_of(text)?;
        let last_zone = &last[minute.zone_at..];
        if text.first_chunk::<SECONDS_AT>() != last.first_chunk() || !zone.iter().eq(last_zone) {
            return None;
        }
        let (instant, Scale::Unix { tick, .. }) = (minute.start.checked_add(nanoseconds)?, self.scale) else {
            return None;
        };
        site.instant = Some(instant.into());
        Some(instant.div_euclid(tick)).filter(|&tick| tick <= MAX_TICK)
    }

    /// Whether `text` is a number that counts ticks.
    #[inline(always)]
    pub fn is_tick(&self, site: SiteId, text: &str) -> bool {
        self.setup.clock.is_none()
            || (self.setup.options.time_unit == TimeUnit::Ticks
                && self.sites[site.0].format.is_none()
                && is_number(text))
    }

    /// The tick of a whole number in a column without a format, unless anything is to be said about it.
    #[inline(always)]
    pub fn of_int(&self, int: i64) -> Option<Tick> {
        match self.scale {
            Scale::Ticks => (-MAX_TICK..=MAX_TICK).contains(&int).then_some(int),
            Scale::Unix { unit, tick } => {
                // What fits in 64 bits as nanoseconds lies within the calendar.
                let nanoseconds = int.checked_mul(unit).filter(|_| self.has_seen_a_number)?;
                Some(if unit == tick { int } else { nanoseconds.div_euclid(tick) })
                    .filter(|tick| tick.abs() <= MAX_TICK)
            }
            Scale::Vast => None,
        }
    }

    fn read_new(&mut self, id: SiteId, text: &str) -> Read<Tick> {
        let Setup { clock: Some(clock), options, .. } = &*self.setup else {
            return Err(Problem::about(text, "is not a tick"));
        };
        let site = &mut self.sites[id.0];
        let mut minute = None;
        let tick = if site.format.is_none()
            && let Some(digits) = unit_digits(options.time_unit)
            && is_number(text)
        {
            let tick = unix_tick(text, digits, clock)?;
            if !self.has_seen_a_number {
                self.has_seen_a_number = true;
                self.warning = warning_for(text, digits, tick, clock);
            }
            tick
        } else {
            if options.live
                && options.year.is_none()
                && let Some(now) = self.setup.wall_clock(Duration::ZERO).and_then(|now| clock.local_time(now))
            {
                self.dates.expect_recent(now);
            }
            let (written, format) = site.format.as_ref().map(|(written, format)| (&**written, format)).unzip();
            let instant = self.dates.read(text, format, clock, site.instant);
            let instant = instant.map_err(|trouble| explain(trouble, text, written))?;
            if written.is_none() && !self.dates.supplies_years() {
                minute = minute_of(text.as_bytes(), instant);
            }
            site.instant = Some(instant);
            clock.tick_at(instant).ok_or_else(|| Problem::about(text, "lies more than 2^62 ticks from 1970"))?
        };
        // The year of a time depends on the one before it, at whichever site.
        if self.dates.supplies_years() {
            self.forget_last();
        }
        let site = &mut self.sites[id.0];
        text.clone_into(&mut site.text);
        (site.tick, site.minute) = (Some(tick), minute);
        Ok(tick)
    }
}

/// `None` unless the zone of the text is sure to keep its offset throughout the minute.
fn minute_of(text: &[u8], instant: Instant) -> Option<Minute> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', _, _, b':', _, _, b':', ..] = text else { return None };
    let (nanoseconds, zone) = seconds_of(text)?;
    // The last zone whose offset had seconds gave it up in 1972.
    let start =
        i64::try_from(instant).ok().filter(|_| text[..4] > b"1972"[..] && text[11..13] != *b"24")? - nanoseconds;
    Some(Minute { start, zone_at: text.len() - zone.len() })
}

/// The seconds of a time in RFC 3339, in nanoseconds, and the text after them.
#[inline(always)]
fn seconds_of(text: &[u8]) -> Option<(i64, &[u8])> {
    let [tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..] = text.get(SECONDS_AT..)? else { return None };
    let mut nanoseconds = i64::from((tens - b'0') * 10 + (ones - b'0')) * 1_000_000_000;
    let [b'.' | b',', fraction @ ..] = rest else { return Some((nanoseconds, rest)) };
    let mut count = 0;
    for (digit, unit) in fraction.iter().zip([100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1]) {
        if !digit.is_ascii_digit() {
            break;
        }
        (nanoseconds, count) = (nanoseconds + i64::from(digit - b'0') * unit, count + 1);
    }
    (count > 0).then_some((nanoseconds, &fraction[count..]))
}

/// Whether two cells are equal and not empty. Most are too short for a call of `memcmp` to pay.
#[inline(always)]
fn is_same(one: &[u8], other: &[u8]) -> bool {
    #[inline(always)]
    fn at_both_ends<const N: usize>(one: &[u8], other: &[u8]) -> bool {
        one.first_chunk::<N>() == other.first_chunk() && one.last_chunk::<N>() == other.last_chunk()
    }
    one.len() == other.len()
        && match one.len() {
            0 => false,
            4..=8 => at_both_ends::<4>(one, other),
            9..=16 => at_both_ends::<8>(one, other),
            17..=32 => at_both_ends::<16>(one, other),
            _ => one == other,
        }
}

#[inline]
fn is_number(text: &str) -> bool {
    // Most dates show what they are by their fifth character.
    text.as_bytes().get(4) != Some(&b'-') && (is_literal(text, b'.') || is_literal(text, b','))
}

#[inline]
pub fn in_range(tick: i64) -> Read<Tick> {
    if (-MAX_TICK..=MAX_TICK).contains(&tick) {
        Ok(tick)
    } else {
        Err(Problem::new(format!("the tick {tick} lies outside ±2^62")))
    }
}

/// The unit as a power of ten nanoseconds.
#[inline]
fn unit_digits(unit: TimeUnit) -> Option<u32> {
    match unit {
        TimeUnit::Seconds => Some(9),
        TimeUnit::Milliseconds => Some(6),
        TimeUnit::Microseconds => Some(3),
        TimeUnit::Nanoseconds => Some(0),
        TimeUnit::Ticks => None,
    }
}

fn unit_name(digits: u32) -> &'static str {
    ["nanoseconds", "microseconds", "milliseconds", "seconds"][digits as usize / 3]
}

fn unix_tick(number: &str, unit_digits: u32, clock: &Clock) -> Read<Tick> {
    let instant = match short_int(number) {
        Some(int) => Some(Instant::from(int) * Instant::from(10i64.pow(unit_digits))),
        None => dates::unix_time(number, unit_digits),
    };
    let is_near = instant.is_some_and(|instant| i64::try_from(instant).is_ok());
    let tick = instant.and_then(|instant| clock.tick_at(instant));
    tick.filter(|&tick| is_near || clock.start_of(tick).is_some()).ok_or_else(|| {
        let unit = unit_name(unit_digits);
        let problem = Problem::about(number, &format!("is not in the years up to 9999 if it counts Unix {unit}"));
        match compact_format(number) {
            Some(format) => problem.help(give_format(format)),
            None => problem.help("say what it counts with `--time-unit ms`, `us`, `ns` or `tick`"),
        }
    })
}

/// The format in which these digits would be a date of the last or this century.
fn compact_format(number: &str) -> Option<&'static str> {
    let format = match number.len() {
        6 => "%Y%m",
        8 => "%Y%m%d",
        10 => "%Y%m%d%H",
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    let full = format!("{number}{}", &"00000101000000"[number.len()..]);
    let is_recent = number.starts_with("19") || number.starts_with("20");
    (is_recent && jiff::civil::DateTime::strptime("%Y%m%d%H%M%S", full).is_ok()).then_some(format)
}

fn give_format(format: &str) -> String {
    format!("if it is a date, give its format, as in `at #time(date, \"{format}\")`")
}

fn warning_for(number: &str, unit_digits: u32, tick: Tick, clock: &Clock) -> Option<String> {
    // A spreadsheet holds a time as the days since 1900, with a fraction.
    let remedy = if matches!(number.as_bytes(), [b'3'..=b'5', _, _, _, _, b'.' | b',', ..]) {
        "if it counts a spreadsheet's days, format the column as a date and save it again".into()
    } else {
        give_format(compact_format(number)?)
    };
    let (unit, year) = (unit_name(unit_digits), clock.local_time(tick)?.year());
    Some(format!("the time {} is read as Unix {unit}, which puts it in {year}; {remedy}", quoted(number)))
}

#[cold]
fn explain(trouble: Trouble, text: &str, format: Option<&str>) -> Box<Problem> {
    let remedy = "give the format in the declaration, as in `at #time(date, \"%d/%m/%Y %H:%M\")`";
    let in_doubt = Gravity::Doubt(Doubt::DateOrder);
    match (trouble, format) {
        (Trouble::Unreadable, Some(format)) => Problem::about(text, &format!("is not a time in the format `{format}`")),
        (Trouble::Unreadable, None) => Problem::about(text, "is not a time in a known format").help(remedy),
        (Trouble::NoSuchDate, _) => Problem::about(text, "is not a date in the calendar"),
        (Trouble::UnknownZone, _) => Problem::about(text, "has an abbreviation that the clock's zone does not use")
            .help("name the zone that uses it, as in `#clock 1s \"Europe/London\".`"),
        (Trouble::DayOrMonthFirst, _) => {
            Problem::about(text, "could have its day or its month first").help(remedy).gravity(in_doubt)
        }
        (Trouble::YearFirstOrLast, _) => Problem::about(text, "could have its day, its month or its year first")
            .help("give the format in the declaration, as in `at #time(date, \"%d/%m/%y\")`")
            .gravity(in_doubt),
        (Trouble::Contradictory, _) => {
            Problem::about(text, "has its day and month the other way round than other dates here").help(remedy)
        }
        (Trouble::NeedsYear, _) => Problem::about(text, "has no year")
            .help("pass `--year` with the year of the first row")
            .gravity(Gravity::Hopeless),
    }
}
