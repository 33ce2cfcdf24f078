//! The words of the language, each with its form and meaning, for completion and hovering.

/// A form, whose first word is the one that it describes, and what it means.
pub type Entry = (&'static str, &'static str);

pub const STATEMENTS: &[Entry] = &[
    ("stream NAME(COLUMNS).", "Declares a relation whose facts arrive with a time."),
    ("input NAME(COLUMNS).", "Declares a relation whose facts are given once and always hold."),
    ("table NAME(COLUMNS).", "Declares a relation whose facts the input adds and removes: `@5 +p(a).`, `@9 -p(a).`"),
    ("message NAME(COLUMNS).", "Declares what the nodes of a network can send."),
    ("record HEAD :- BODY.", "The derived facts stay at their tick, where later windows see them."),
    ("insert HEAD :- BODY.", "Puts facts in memory, from the next tick on."),
    ("delete HEAD :- BODY.", "Takes facts out of memory, from the next tick on."),
    ("output HEAD :- BODY.", "Adds facts for good; bodies see them from the next tick on."),
    ("send HEAD to NODE :- BODY.", "Sends a message."),
    ("query NODE::HEAD :- BODY.", "A rule over the inputs of several nodes."),
    ("never \"NAME\" :- BODY.", "Claims that no run of the network reaches a state in which the body holds."),
    (
        "eventually \"NAME\" :- BODY.",
        "Claims that every run of the network can go on to a state in which the body holds.",
    ),
    ("node NAMES { … }", "The statements of one or more nodes."),
    ("template NAME(PARAMETERS) { … }", "Rules that `use` copies, with relations and constants as parameters."),
    ("use TEMPLATE(ARGUMENTS).", "Copies a template's rules into the program."),
    ("test \"NAME\" { … }", "Stream facts, changes to tables and expectations for `tidelog test`."),
    ("expect @TICK FORMULA.", "What must hold at a tick of a test."),
    (
        "#show NAME/ARITY.",
        "Prints this relation, and only those that are named like this. `#show TERM : F.` adds a term.",
    ),
    ("#least NAME/ARITY.", "Of the facts that differ only in the last column, keeps the least, also in a recursion."),
    (
        "#greatest NAME/ARITY.",
        "Of the facts that differ only in the last column, keeps the greatest, also in a recursion.",
    ),
    ("#const NAME = VALUE.", "Names a value; `--const` overrides it."),
    ("#include \"FILE\".", "Reads another file, relative to this one."),
    ("#timeline FIRST..LAST.", "The first and the last tick."),
    ("#clock DURATION \"ZONE\".", "Makes ticks real time."),
    ("#allow CODE.", "Silences a warning in the whole program."),
    ("#simple.", "Demands a simple network, which `tidelog verify` can decide."),
    ("#minimize { WEIGHT@PRIORITY, TERMS : F }.", "Keeps the answers in which the weights add up to the least."),
    ("#maximize { WEIGHT@PRIORITY, TERMS : F }.", "Keeps the answers in which the weights add up to the most."),
    ("#defined NAME/ARITY.", "Says that a relation may be empty, which silences `undefined-relation`."),
    ("#heuristic ATOM : F. [WEIGHT, MODIFIER]", "Guides the search in clingo, and has no effect here."),
    ("#project NAME/ARITY.", "Has no effect: answers that show the same facts count once anyway."),
];

pub const FORMULAS: &[Entry] = &[
    ("not F", "F does not hold."),
    ("some F", "F holds at one or more ticks of the window."),
    ("always F", "F holds at every tick of the window."),
    ("or", "At least one side holds."),
    ("now", "The tick at which this part of the formula is judged."),
    ("null", "A missing value."),
    ("#count { TERMS : F }", "How many different tuples there are."),
    ("#sum { TERMS : F }", "Adds the first term of each different tuple."),
    ("#sum+ { TERMS : F }", "Like `#sum`, without the negative terms."),
    ("#avg { TERMS : F }", "The mean of the first terms of the different tuples, as a float."),
    ("#min { TERMS : F }", "The least first term; `#min(A, B)` is the lesser of two values."),
    ("#max { TERMS : F }", "The greatest first term; `#max(A, B)` is the greater of two values."),
    (
        "#quantile(Q) { TERMS : F }",
        "The least first term that the share Q of the tuples, from 0 to 1, does not exceed.",
    ),
    ("#median { TERMS : F }", "The middle first term, or the mean of the two in the middle, as a float."),
    ("#stddev { TERMS : F }", "The sample standard deviation of the first terms."),
    ("#top(N) { TERMS : F }", "After `X =` or `(X, Y) =`: each of the N greatest tuples."),
    ("#bottom(N) { TERMS : F }", "After `X =` or `(X, Y) =`: each of the N least tuples."),
    ("#min(A, B)", "The lesser of two values."),
    ("#max(A, B)", "The greater of two values."),
    ("#sqrt(X)", "The square root."),
    ("#ln(X)", "The natural logarithm."),
    ("#exp(X)", "e to the power X."),
    ("#sin(X)", "The sine of X radians."),
    ("#cos(X)", "The cosine of X radians."),
    ("#tan(X)", "The tangent of X radians."),
    ("#asin(X)", "The angle whose sine is X, in radians."),
    ("#acos(X)", "The angle whose cosine is X, in radians."),
    ("#atan2(Y, X)", "The angle of the point (X, Y), in radians."),
    ("#int(X)", "A number or text as an int, cut towards zero."),
    ("#floor(X)", "Rounds down to an int."),
    ("#ceil(X)", "Rounds up to an int."),
    ("#round(X)", "The nearest int, or with `#round(X, N)` a float with N decimals; halves go away from zero."),
    ("#round(X, N)", "The nearest float with N decimals; halves go away from zero."),
    ("#float(X)", "A number or text as a float."),
    ("#text(X)", "Any value as text."),
    ("#concat(A, B, …)", "Joins values into one text."),
    ("#length(S)", "The number of characters."),
    ("#lower(S)", "The text in lower case."),
    ("#upper(S)", "The text in upper case."),
    ("#trim(S)", "The text without white space at its ends."),
    ("#substr(S, From, Length)", "A part of the text; characters count from 1."),
    ("#replace(S, Old, New)", "Replaces every occurrence."),
    ("#extract(S, Regex)", "The first group of the first match."),
    ("#matches(S, Regex)", "Holds if the regex matches somewhere."),
    ("#contains(S, Part)", "Holds if the part occurs in the text."),
    ("#in_network(Address, Network)", "Holds if the IPv4 or IPv6 address lies in the CIDR block."),
    ("#part(S, Separator, N)", "The N-th part of the text, from 1."),
    ("#split(S, Separator)", "After `X =`: each part of the text."),
    ("#json(S, Path)", "The value at a path in JSON text, such as `items[0].price`."),
    ("#items(Json)", "After `X =`: each element of a JSON array."),
    ("#coalesce(A, B, …)", "The first that has a result and is not null, or else null."),
    ("#time(Text, Format)", "The tick of a written time; the strftime format is optional."),
    ("#iso(T)", "A tick as a timestamp."),
    ("#year(T)", "The year of a tick, in the clock's zone."),
    ("#month(T)", "The month of a tick, from 1."),
    ("#day(T)", "The day of the month."),
    ("#weekday(T)", "The day of the week; Monday is 1."),
    ("#hour(T)", "The hour of the day."),
    ("#minute(T)", "The minute of the hour."),
    ("#true", "Always holds."),
    ("#false", "Never holds."),
];

pub const CLAIMS: &[Entry] = &[("crashed(NODE)", "In a claim: the node has stopped for good.")];

pub const WINDOWS: &[Entry] = &[
    ("range N", "This tick and the N before it."),
    ("last N", "The N ticks that end with this one."),
    ("ahead N", "This tick and the N after it."),
    ("step N", "Moves the window, or ends a block, only every N ticks."),
    ("tumble N", "The latest complete block of N ticks."),
    ("each N", "A block of N ticks, or a calendar unit, at its last tick only. So each is reported once."),
    ("this UNIT", "From the start of the hour, day, week, month or year to this tick."),
    ("previous UNIT", "The whole hour, day, week, month or year before this one."),
    ("past", "All ticks up to this one."),
    ("future", "All ticks from this one on."),
    ("all", "The whole stream, whatever window is around this one."),
    ("rows N", "The N latest stream facts."),
    ("of STREAM", "Counts only the facts of this stream."),
    ("by COLUMNS", "Counts separately for each value of these columns."),
];

pub const DECLARATIONS: &[Entry] = &[
    ("match \"REGEX\"", "Makes the named groups of the regex the columns of a raw log."),
    ("at TERM", "The tick of a row."),
    ("where TESTS", "Which rows are read."),
    ("#column(\"NAME\")", "The cell under this header."),
    ("#row", "The number of the row in its file, from 1."),
    ("#id", "A number that tells apart all rows of the relation, also those of different files."),
    ("#file", "The name of the file, without folder and suffixes."),
];

pub fn word((form, _): &Entry) -> &'static str {
    form.split([' ', '(', '.']).next().unwrap_or(form)
}

pub fn all() -> impl Iterator<Item = &'static Entry> {
    [STATEMENTS, FORMULAS, CLAIMS, WINDOWS, DECLARATIONS].into_iter().flatten()
}

pub fn look_up(written: &str) -> Option<&'static Entry> {
    all().find(|entry| word(entry) == written)
}

#[test]
fn every_keyword_directive_and_function_is_described() {
    use crate::syntax::parser::{DIRECTIVES, KEYWORDS};
    use crate::value::{Aggregator, Function};
    let names = Function::NAMED.into_iter().map(|(name, _)| name).chain(Aggregator::NAMES);
    let functions: Vec<String> = names.map(|name| format!("#{name}")).collect();
    for word in KEYWORDS.into_iter().chain(DIRECTIVES).chain(functions.iter().map(String::as_str)) {
        assert!(look_up(word).is_some(), "{word}");
    }
}
