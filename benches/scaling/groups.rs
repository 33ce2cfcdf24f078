//! What is measured.

use crate::measure::{Bench, Job};

type Group = fn(&mut Bench);

pub const ALL: [(&str, Group); 8] = [
    ("length", length),
    ("window", window),
    ("ticks", ticks),
    ("order", order),
    ("reports", reports),
    ("program", program),
    ("plans", plans),
    ("threads", threads),
];

/// Rows per tick.
const RATE: u64 = 50;

/// Runs a program on tables in the order of time. Each is `RELATION=NAME`.
fn job(program: impl Into<String>, tables: &[&str]) -> Job {
    let inputs: String = tables.iter().map(|table| format!(" --input {table}.csv")).collect();
    Job { program: program.into(), command: format!("run p.lars --lateness 0{inputs}") }
}

/// Three streams with the columns `key` and `value`. In `a` and `b`, keys never return and each has a row in both,
/// some ticks apart. In `r`, they are drawn from a thousand. In `s`, each has a row at nearly every tick.
fn streams(bench: &Bench, suffix: &str, rows: u64) {
    streams_at(bench, suffix, rows, RATE);
}

/// The same with `rate` rows in each tick.
fn streams_at(bench: &Bench, suffix: &str, rows: u64, rate: u64) {
    let header = "time,key,value";
    let table = |name: &str, key: fn(u64, &mut fastrand::Rng) -> u64| {
        bench.table(&format!("{name}{suffix}"), header, rows, |index, random| {
            format!("{},k{},{}", index / rate, key(index, random), random.u32(..1000))
        });
    };
    table("a", |index, _| index + 5 * RATE);
    table("b", |index, _| index);
    table("r", |_, random| random.u64(..1000));
    table("s", |index, random| if random.u32(..5000) == 0 { RATE } else { index % RATE });
}

/// Rules over a window of `W` ticks, each with the streams that it reads.
const KINDS: [(&str, &str, &str); 11] = [
    ("join", "a b", "q(K) :- [range W] some a(K, X), [range W] some b(K, Y), X > Y + 800."),
    ("negation", "a b", "q(K) :- b(K, X), X > 950, not [range W] some a(K, _)."),
    ("always", "s", "q(K) :- [range W] always s(K, _)."),
    ("#count", "r", "q(K) :- N = #count { V, T : [range W] @T r(K, V) }, N \\ 500 = 499."),
    ("#sum", "r", "q(K) :- N = #sum { V, T : [range W] @T r(K, V) }, N \\ 500 = 499."),
    ("#avg", "r", "q(K) :- N = #avg { V, T : [range W] @T r(K, V) }, #int(N * 7) \\ 500 = 499."),
    ("#min", "r", "q(K) :- N = #min { V : [range W] some r(K, V) }, N = 3."),
    ("#max", "r", "q(K) :- N = #max { V : [range W] some r(K, V) }, N = 996."),
    ("rows", "a", "q(K) :- [rows W * 50] some a(K, V), V > 950."),
    ("rows by key", "s", "q(K, V) :- [rows W of s by key] some s(K, V), V > 950."),
    ("recursion", "a", "e(V, V / 2) :- [range W] some a(_, V). q(1). q(X) :- e(X, Y), q(Y), X < 20. #show q/1."),
];

fn windowed(streams: &str, rule: &str, width: u64, suffix: &str) -> Job {
    let declarations: String = streams.split(' ').map(|name| format!("stream {name}(key, value: int). ")).collect();
    let tables: Vec<String> = streams.split(' ').map(|name| format!("{name}={name}{suffix}")).collect();
    job(declarations + &rule.replace('W', &width.to_string()), &tables.iter().map(String::as_str).collect::<Vec<_>>())
}

/// A stream ten times as long.
fn length(bench: &mut Bench) {
    streams(bench, "1", 500_000);
    streams(bench, "10", 5_000_000);
    for (name, streams, rule) in KINDS {
        let [short, long] = bench.costs(["1", "10"].map(|suffix| windowed(streams, rule, 100, suffix)));
        bench.at_most(&format!("{name}: time"), long.seconds / short.seconds, 12.0);
        bench.at_most(&format!("{name}: peak memory"), long.peak / short.peak, 1.2);
    }
}

/// A window a hundred times as long.
fn window(bench: &mut Bench) {
    streams(bench, "", 1_500_000);
    for (name, streams, rule) in KINDS {
        bench.slower(name, [20, 2000].map(|width| windowed(streams, rule, width, "")), 3.0);
    }
}

/// The same rows at one a tick, and at a thousand. The windows hold equally many.
fn ticks(bench: &mut Bench) {
    const RULES: [(&str, &str, &str); 3] = [
        ("a filter", "a", "q(K, V) :- a(K, V), V > 990."),
        ("a windowed join", "a b", "q(K) :- [last W] some a(K, X), [last W] some b(K, Y), X > Y + 800."),
        ("a count per key", "r", "q(K) :- #count { V, T : [last W] @T r(K, V) } >= 20."),
    ];
    for rate in [1, 1000] {
        streams_at(bench, &rate.to_string(), 2_000_000, rate);
    }
    for (name, streams, rule) in RULES {
        bench.slower(name, [1000, 1].map(|rate| windowed(streams, rule, 10_000 / rate, &rate.to_string())), 2.5);
    }
}

/// Inequalities, in a window a hundred times as long. Trying all pairs would take a hundred times as long too.
fn order(bench: &mut Bench) {
    const RULES: [(&str, &str); 6] = [
        ("no greater one", "q(X) :- v(X), not (v(Y), Y > X)."),
        ("nothing in between", "q(A) :- v(A), v(B), A < B, not (v(C), A < C, C < B), A \\ 1000 = 0."),
        ("the rank of a new row", "q(N) :- u(_, X), N = #count { Y : v(Y), Y > X }, N < 3."),
        ("the top three, by counting", "q(X) :- v(X), #count { Y : v(Y), Y > X } < 3."),
        ("a moving threshold", "q(X) :- v(X), [rows 1 of u] @T u(_, _), X > 999000000 + T * 3, X \\ 100 = 0."),
        ("an arg-max", "q(K) :- M = #max { X : [range W] some u(_, X) }, [range W] some u(K, M)."),
    ];
    bench.table("u", "time,key,value", 300_000, |index, random| {
        format!("{index},k{},{}", index % 100, random.u32(..1_000_000_000))
    });
    for (name, rule) in RULES {
        let rules = format!("v(X) :- [range W] some u(_, X). {rule} #show q/1. #allow unused-relation.");
        bench.slower(name, [200, 20_000].map(|width| windowed("u", &rules, width, "")), 3.0);
    }
}

/// Statistics in a window a hundred times as long, a long list of networks, and shortest paths.
fn reports(bench: &mut Bench) {
    const RULES: [(&str, &str); 3] = [
        ("#quantile", "q(K) :- N = #quantile(0.95) { V, T : [range W] @T r(K, V) }, N \\ 500 = 499."),
        ("#top", "q(K) :- (V, T) = #top(3) { V, T : [range W] @T r(K, V) }, (V + T) \\ 500 = 499."),
        ("#stddev", "q(K) :- N = #stddev { V, T : [range W] @T r(K, V) }, #int(N * 7) \\ 500 = 499."),
    ];
    bench.table("r", "time,key,value", 1_000_000, |index, random| {
        format!("{},k{},{}", index / RATE, random.u32(..200), random.u32(..1_000_000))
    });
    for (name, rule) in RULES {
        bench.slower(name, [20, 2000].map(|width| windowed("r", rule, width, "")), 3.0);
    }

    // The further blocks hold hardly any of the addresses, so that about as much is printed.
    bench.table("login", "time,address", 1_000_000, |index, random| {
        format!("{},{}", index / RATE, std::net::Ipv4Addr::from(random.u32(..)))
    });
    for count in [2, 5000] {
        bench.table(&format!("blocks{count}"), "block", count, |index, random| {
            let length = if index < 2 { 8 } else { 16 + index % 13 };
            format!("{}/{length}", std::net::Ipv4Addr::from(random.u32(..) >> (32 - length) << (32 - length)))
        });
    }
    let listed = "stream login(address). input blocks(block). q(A) :- login(A), blocks(B), #in_network(A, B).";
    let against = |blocks| job(listed, &["login=login", blocks]);
    bench.slower("#in_network, 5,000 blocks for two", ["blocks=blocks2", "blocks=blocks5000"].map(against), 2.0);

    bench.table("road", "from,to,km", 1_000_000, |_, random| {
        format!("{},{},{}", random.u32(..200_000), random.u32(..200_000), random.u32(1..100))
    });
    let over_roads = |rules| job(format!("input road(from: int, to: int, km: int). {rules}"), &["road=road"]);
    let reach = "reach(0). reach(Y) :- reach(X), road(X, Y, _).";
    let shortest = "#least far/2. far(0, 0). far(Y, D + K) :- far(X, D), road(X, Y, K).";
    bench.slower("shortest paths for reachability", [reach, shortest].map(over_roads), 4.0);
}

/// A thousand rules instead of the two that the rows touch.
fn program(bench: &mut Bench) {
    bench.table("r", "time,kind,value", 1_500_000, |index, random| format!("{},0,{}", index / 5, random.u32(..1000)));
    let rules = |number: u32, stream: &str, kind: u32| {
        format!(
            "high{number}(V) :- [range 10] some {stream}({kind}, V), V > 990.
             low{number}(V) :- {stream}({kind}, V), not [range 5] some {stream}({kind}, 500), V < 5.\n"
        )
    };
    let by_constant = |pairs: u32| {
        "stream r0(kind: int, value: int).\n".to_string() + &(0..pairs).map(|n| rules(n, "r0", n)).collect::<String>()
    };
    let by_stream = |pairs: u32| -> String {
        (0..pairs).map(|n| format!("stream r{n}(kind: int, value: int).\n{}", rules(n, &format!("r{n}"), 0))).collect()
    };
    bench.slower("told apart by a constant", [1, 500].map(|pairs| job(by_constant(pairs), &["r0=r"])), 2.0);
    bench.slower("told apart by the stream", [1, 500].map(|pairs| job(by_stream(pairs), &["r0=r"])), 2.0);

    let check = Job { program: by_stream(500), command: "check p.lars".into() };
    bench.write("trams.facts", include_str!("../../examples/trams.facts"));
    let trams =
        Job { program: include_str!("../../examples/trams.lars").into(), command: "run p.lars trams.facts".into() };
    let [check, trams] = bench.costs([check, trams]);
    bench.at_most("checking 1,000 rules, in seconds", check.seconds, 0.5);
    bench.at_most("running the tram example, in milliseconds", trams.seconds * 1e3, 20.0);
}

fn plans(bench: &mut Bench) {
    streams(bench, "", 1_000_000);
    bench.table("few", "value", 20, |index, _| index.to_string());
    let atoms = ["[range 100] some a(K, X)", "[range 100] some b(K, Y)", "few(X)", "few(Y)"];
    let orders = [[0, 1, 2, 3], [3, 2, 1, 0], [2, 3, 0, 1], [0, 3, 1, 2], [1, 2, 3, 0], [2, 0, 1, 3]];
    let declared = "stream a(key, value: int). stream b(key, value: int). input few(value: int).";
    let ordered = |order: [usize; 4]| {
        job(format!("{declared} q(K) :- {}.", order.map(|atom| atoms[atom]).join(", ")), &["a=a", "b=b", "few=few"])
    };
    let mut seconds = bench.costs(orders.map(ordered)).map(|cost| cost.seconds);
    seconds.sort_by(f64::total_cmp);
    bench.at_most("the slowest order of a body over the fastest", seconds[5] / seconds[0], 1.5);

    // With four times the rows, each of these has four times the matches, and sixteen times the pairs.
    for (name, size) in [("small", 200_000), ("large", 800_000)] {
        bench.table(&format!("star-{name}"), "x,y", size, |index, _| match (index % 4, index / 4 + 1) {
            (0, spoke) => format!("0,{spoke}"),
            (1, spoke) => format!("{spoke},0"),
            (_, spoke) => format!("{spoke},{}", spoke + index % 4),
        });
        bench.table(&format!("hot-{name}"), "x,y", size, |index, _| format!("{},{index}", index % 2 * index));
        bench.table(&format!("next-{name}"), "x,y", size, |index, _| format!("{index},{}", index + 2));
        bench.table(&format!("timed-{name}"), "time,x", size / 4, |index, _| format!("{},{index}", index / 2));
    }
    let grown = |program: &str, tables: &str| {
        ["small", "large"].map(|size| job(program, &tables.replace("SIZE", size).split(' ').collect::<Vec<_>>()))
    };
    let triangle = "input e(x, y). n(N) :- N = #count { X, Y, Z : e(X, Y), e(Y, Z), e(Z, X) }.";
    bench.slower("triangles around a hub, 4 times the rows", grown(triangle, "e=star-SIZE"), 8.0);
    let hot = "input e(x, y). input f(x, y). n(N) :- N = #count { X, Y : e(K, X), e(K, Y), f(X, Y) }.";
    bench.slower("a hot key, 4 times the rows", grown(hot, "e=hot-SIZE f=next-SIZE"), 8.0);
    let close = "stream a(x: int). stream b(x: int).
        q(X) :- [range 1000000] @T1 a(X), [range 1000000] @T2 b(Y), T2 > T1, T2 <= T1 + 5, Y \\ 100 = 0.";
    bench.slower("two close times, 4 times the rows", grown(close, "a=timed-SIZE b=timed-SIZE"), 8.0);
}

fn threads(bench: &mut Bench) {
    streams(bench, "", 3_000_000);
    for (name, streams, rule) in [KINDS[0], KINDS[2]] {
        let promised = windowed(streams, rule, 100, "");
        let unknown = Job { program: promised.program.clone(), command: promised.command.replace("--lateness 0", "") };
        let [promised, unknown] = bench.costs([promised, unknown]);
        bench.at_most(&format!("{name}: wall time over CPU time"), promised.seconds / promised.cpu_seconds, 0.95);
        bench.at_most(&format!("{name}: time without --lateness"), unknown.seconds / promised.seconds, 1.5);
        bench.at_most(&format!("{name}: peak memory without --lateness"), unknown.peak / promised.peak, 1.2);
    }
}
