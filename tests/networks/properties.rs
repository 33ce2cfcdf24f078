//! Random networks against the naive reference. `TIDELOG_SEEDS=1000..2000` tries others.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value as Json, json};

use crate::common::Folder;
use crate::exhaustive::Space;
use crate::generate::{self, Language};
use crate::naive::{self, Atom, Effect, Facts, Literal, Network, Run};

pub fn seeds(usual: u64) -> impl Iterator<Item = Rng> {
    super::common::seeds(usual).map(Rng::with_seed)
}

fn folder_with(network: &Network) -> Folder {
    Folder::with(&[("net.tdn", &network.to_string())])
}

fn write_input(folder: &Folder, network: &Network, input: &Facts) {
    folder.write("in.facts", Vec::from_iter(naive::lines(network, input)).join("\n"));
}

fn printed(folder: &Folder, line: &str) -> BTreeSet<String> {
    let finished = folder.run(line);
    assert_eq!(finished.exit, 0, "{line}\n{}\n{finished}", folder.read("net.tdn"));
    finished.stdout.lines().map(String::from).collect()
}

fn strings(json: &Json) -> Vec<String> {
    json.as_array().unwrap().iter().map(|fact| fact.as_str().unwrap().into()).collect()
}

fn play<'a>(network: &'a Network, input: &Facts, steps: &Json) -> Run<'a> {
    let mut run = Run::new(network, input);
    for step in steps.as_array().unwrap() {
        run.step(network.node(step["node"].as_str().unwrap()).unwrap(), strings(&step["deliver"]));
    }
    run
}

/// Takes random steps, and returns them as a schedule lists them.
fn wander(network: &Network, run: &mut Run<'_>, count: usize, random: &mut Rng) -> Vec<Json> {
    let step = |_| {
        let (node, share) = (random.usize(..network.nodes.len()), random.f64());
        let deliver: Vec<String> = run.buffers[node].iter().filter(|_| random.f64() < share).cloned().collect();
        run.step(node, deliver.clone());
        json!({ "node": network.nodes[node], "deliver": deliver })
    };
    (0..count).map(step).collect()
}

#[test]
fn schedules_give_what_the_naive_simulator_gives() {
    let mut with_outputs = 0;
    for mut random in seeds(80) {
        let network = generate::network(Language::General, &mut random);
        let (folder, input) = (folder_with(&network), generate::input(&network, &["1", "k", "q"], 60, &mut random));
        let mut run = Run::new(&network, &input);
        let steps = wander(&network, &mut run, random.usize(5..30), &mut random);
        write_input(&folder, &network, &input);
        folder.write("run.json", json!({ "steps": steps }).to_string());
        assert_eq!(printed(&folder, "simulate net.tdn in.facts --schedule run.json"), run.lines(), "{network}");
        with_outputs += usize::from(!run.lines().is_empty());
    }
    assert!(with_outputs >= 20, "only {with_outputs} runs had outputs");
}

#[test]
fn seeded_runs_are_real_and_end_only_when_nothing_more_can_come() {
    for mut random in seeds(40) {
        let network = generate::network(Language::General, &mut random);
        let (folder, input) = (folder_with(&network), generate::input(&network, &["1", "2"], 60, &mut random));
        write_input(&folder, &network, &input);
        let finished = folder
            .run(&format!("simulate net.tdn in.facts --steps 150 --save-schedule run.json --seed {}", random.u8(..)));
        let mut run = play(&network, &input, &serde_json::from_str::<Json>(&folder.read("run.json")).unwrap()["steps"]);
        if finished.exit != 4 {
            (0..8 * network.nodes.len())
                .map(|turn| turn % network.nodes.len())
                .for_each(|node| run.step(node, run.buffers[node].clone()));
        }
        assert_eq!(finished.stdout.lines().map(String::from).collect::<BTreeSet<_>>(), run.lines(), "{network}");
    }
}

/// The verdict. A witness is replayed in the naive simulator, and its fact must stay lost.
fn verdict(folder: &Folder, network: &Network, line: &str, random: &mut Rng) -> String {
    let finished = folder.run(&format!("verify net.tdn --format json {line}"));
    let report: Json = serde_json::from_str(&finished.stdout).unwrap_or_else(|_| panic!("{network}{finished}"));
    if let Some(fact) = report["fact"].as_str().map(String::from) {
        let input: Facts =
            network.nodes.iter().map(|node| strings(&report["input"][node]).into_iter().collect()).collect();
        assert!(play(network, &input, &report["producing"]).outputs[0].contains(&fact), "{network}{report}");
        let mut blocked = play(network, &input, &report["blocking"]);
        if let Some(space) = (report["simple"] == true).then(|| Space::new(network, &input)).flatten() {
            let state = space.bits(0, blocked.memory[0].iter().chain(&blocked.outputs[0]));
            assert_eq!(space.hopes(state) & space.bits(0, [&fact]), 0, "{network}{report}");
        }
        wander(network, &mut blocked, 60, random);
        assert!(!blocked.outputs[0].contains(&fact), "{network}{report}");
    }
    report["verdict"].as_str().unwrap().into()
}

#[test]
fn verify_agrees_with_a_search_of_all_runs_on_small_inputs() {
    let (mut races, mut proofs) = (0, 0);
    for mut random in seeds(70) {
        let network = generate::network(Language::Simple, &mut random);
        let folder = folder_with(&network);
        let overall = verdict(&folder, &network, "--timeout 30", &mut random);
        assert_ne!(overall, "unknown", "{network}");
        let domains: [&[&str]; 6] = [&["1"], &["k"], &["1"], &["1", "2"], &["1", "k"], &["k", "q"]];
        let inputs = domains.map(|values| generate::input(&network, values, 65, &mut random));
        if let Some(racy) =
            inputs.iter().find(|input| Space::new(&network, input).is_some_and(|space| space.has_race(400)))
        {
            write_input(&folder, &network, racy);
            assert_eq!(
                [overall.as_str(), &verdict(&folder, &network, "in.facts --given", &mut random)],
                ["inconsistent"; 2],
                "{network}{racy:?}"
            );
            races += 1;
        }
        proofs += usize::from(overall == "consistent");
    }
    assert!(races >= 8 && proofs >= 8, "{races} races and {proofs} proofs are too few to tell");
}

/// The same network, with each body behind a plain rule and each negated atom behind another.
fn with_helpers(network: &Network) -> String {
    let (mut calling, mut helpers) = (network.clone(), String::new());
    for (number, rule) in calling.rules.iter_mut().enumerate() {
        let node = network.nodes[rule.node];
        for (position, literal) in rule.body.iter_mut().enumerate() {
            if let Literal::Atom(atom, false) = literal {
                let helper = Atom { name: format!("absent{number}_{position}"), terms: atom.terms.clone() };
                helpers += &format!("node {node} {{ {helper} :- {atom} or ({atom}, k != q). }}\n");
                *atom = helper;
            }
        }
        let addressee = if let Effect::Send(to) = &rule.effect { Some(to.clone()) } else { None };
        let helper =
            Atom { name: format!("body{number}"), terms: rule.head.terms.iter().cloned().chain(addressee).collect() };
        helpers += &format!("node {node} {{ {helper}{} }}\n", rule.ending());
        rule.body = vec![Literal::Atom(helper, true)];
    }
    format!("{calling}{helpers}")
}

#[test]
fn plain_rules_change_no_verdict() {
    for mut random in seeds(40) {
        let network = generate::network(Language::Simple, &mut random);
        let text = with_helpers(&network);
        let expected = verdict(&folder_with(&network), &network, "", &mut random);
        assert_eq!(verdict(&Folder::with(&[("net.tdn", &text)]), &network, "", &mut random), expected, "{text}");
    }
}

#[test]
fn races_in_other_networks_are_real() {
    let mut races = 0;
    for mut random in seeds(300) {
        let network = generate::network(Language::General, &mut random);
        let input = generate::input(&network, &["1", "k"], 80, &mut random);
        let outputs = |_| {
            let mut run = Run::new(&network, &input);
            wander(&network, &mut run, 30, &mut random);
            run.lines()
        };
        // Only where runs disagree is there anything to get wrong.
        if (0..5).map(outputs).collect::<BTreeSet<_>>().len() > 1 {
            let folder = folder_with(&network);
            write_input(&folder, &network, &input);
            races += usize::from(verdict(&folder, &network, "in.facts --given", &mut random) == "inconsistent");
        }
    }
    assert!(races >= 3, "only {races} races");
}

#[test]
fn extract_gives_what_a_consistent_network_computes() {
    for mut random in seeds(40) {
        let network = generate::network(Language::Simple, &mut random);
        let folder = folder_with(&network);
        let extracted = folder.run("extract net.tdn");
        assert!([0, 3].contains(&extracted.exit), "{network}{extracted}");
        folder.write("queries.tdn", &extracted.stdout);
        for percent in [25, 50, 75].into_iter().filter(|_| extracted.exit == 0) {
            let input = generate::input(&network, &["1", "2", "k", "q"], percent, &mut random);
            let mut run = Run::new(&network, &input);
            (0..12 * network.nodes.len())
                .map(|turn| turn % network.nodes.len())
                .for_each(|node| run.step(node, run.buffers[node].clone()));
            write_input(&folder, &network, &input);
            assert_eq!(printed(&folder, "simulate queries.tdn in.facts"), run.lines(), "{network}{extracted}{input:?}");
        }
    }
}

#[test]
fn extract_after_distribute_gives_an_equivalent_query() {
    for mut random in seeds(25) {
        let (network, queries) = generate::queries(&mut random);
        let rules: String = queries.iter().map(|rule| format!("query {}{}\n", rule.head, rule.ending())).collect();
        let folder = Folder::with(&[("net.tdn", &format!("{network}{rules}"))]);
        folder.write("distributed.tdn", folder.run("distribute net.tdn").stdout);
        let extracted = folder.run("extract distributed.tdn");
        assert!(
            extracted.exit == 0 && extracted.stdout.matches("query ").count() <= queries.len(),
            "{rules}{extracted}"
        );
        folder.write("extracted.tdn", &extracted.stdout);
        for percent in [30, 60] {
            let input = generate::input(&network, &["1", "2", "k", "q"], percent, &mut random);
            let mut facts = naive::lines(&network, &input);
            facts.extend(network.nodes.iter().map(|node| format!("all({node}).")));
            let holds = |literal: &Literal| match literal {
                Literal::Atom(atom, sign) | Literal::Lately(atom, sign, _) => {
                    facts.contains(&format!("{atom}.")) == *sign
                }
                Literal::Unequal(left, right) => left != right,
            };
            let instances = queries.iter().flat_map(|rule| rule.instances(&network.domain(&input)));
            let expected: BTreeSet<String> =
                instances.filter(|rule| rule.body.iter().all(holds)).map(|rule| format!("{}.", rule.head)).collect();
            write_input(&folder, &network, &input);
            for file in ["distributed", "extracted"] {
                assert_eq!(
                    printed(&folder, &format!("simulate {file}.tdn in.facts")),
                    expected,
                    "{rules}{extracted}{input:?}"
                );
            }
        }
    }
}
