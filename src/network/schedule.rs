//! Schedule files: the steps of a run, and perhaps its input, as JSON. A witness of a race is such a file with two
//! runs, and a report on claims has a run for each claim that is violated.
//!
//! Users keep these files, so the format in `docs/networks.md` must stay readable.

use serde_json::{Value as Json, json};

use super::data::Admission;
use super::simulate::{Step, StepKind};
use super::{Fact, Input, NodeId, listed};
use crate::diagnostic::nearest;
use crate::program::{Kind, Network};

pub struct Schedule {
    /// Replaces the facts of all `input` relations.
    pub input: Option<Input>,
    pub steps: Vec<Step>,
    /// It is one of the two runs of a race, which say nothing about claims.
    pub is_race: bool,
}

/// Reads one fact as it prints.
pub type ParseFact = fn(&str) -> Result<Fact, String>;

pub fn input_to_json(network: &Network, input: &Input) -> Json {
    let facts = |facts: &Vec<Fact>| facts.iter().map(Fact::to_string).collect::<Json>();
    network.nodes.iter().map(|node| &*node.name).zip(input.iter().map(facts)).collect()
}

pub fn step_to_json(network: &Network, step: &Step) -> Json {
    let copies =
        step.messages.iter().flat_map(|(message, copies)| std::iter::repeat_n(message.to_string(), *copies as usize));
    let node = network.name(step.node);
    match step.kind {
        StepKind::Tick => json!({ "node": node, "deliver": copies.collect::<Json>() }),
        StepKind::Loss => json!({ "node": node, "lose": copies.collect::<Json>() }),
        StepKind::Crash => json!({ "node": node, "crash": true }),
    }
}

/// With one step a line.
pub fn write(network: &Network, input: &Input, steps: &[Step]) -> String {
    let steps: Vec<String> = steps.iter().map(|step| format!("\n  {}", step_to_json(network, step))).collect();
    format!("{{\"input\": {},\n \"steps\": [{}\n ]}}\n", input_to_json(network, input), steps.join(","))
}

/// `run` picks one run of a witness, or names a claim. An error does not name the file.
pub fn read(network: &Network, text: &str, run: Option<&str>, parse: ParseFact) -> Result<Schedule, String> {
    let file: Json = serde_json::from_str(text).map_err(|error| format!("this is not JSON: {error}"))?;
    let (file, run) = match file["claims"].as_array().filter(|_| file.get("steps").is_none()) {
        Some(claims) => (violated_claim(claims, run)?, None),
        None => (&file, run),
    };
    let key = run.unwrap_or("steps");
    let Some(steps) = file[key].as_array() else {
        return Err(match (run, file.get("producing"), file["verdict"].as_str()) {
            (None, Some(_), _) => "this is a witness with two runs; add `--run producing` or `--run blocking`".into(),
            (Some(run), Some(_), _) if !["producing", "blocking"].contains(&run) => {
                format!("there is no run `{run}`; this witness has `producing` and `blocking`")
            }
            (_, None, Some(verdict)) => format!("the verdict in it is `{verdict}`, so it has no runs"),
            (Some(_), ..) if file.get("steps").is_some() => "this is a schedule with one run; leave out `--run`".into(),
            _ => format!("expected an object with a list under \"{key}\""),
        });
    };
    let keys = file.as_object().into_iter().flat_map(|object| object.keys());
    if let Some(slip) = keys.into_iter().find(|key| nearest(key, ["input"]).is_some() || *key == "inputs") {
        return Err(format!("unknown key \"{slip}\"; did you mean \"input\"?"));
    }
    let input = file
        .get("input")
        .map(|input| read_input(network, input, parse).map_err(|cause| format!("in \"input\": {cause}")));
    let step =
        |(position, step)| read_step(network, step, parse).map_err(|cause| format!("step {}: {cause}", position + 1));
    let (input, steps) = (input.transpose()?, steps.iter().enumerate().map(step).collect::<Result<_, _>>()?);
    Ok(Schedule { input, steps, is_race: key != "steps" })
}

/// The entry of the claim with this name. Without a name, that of the only one that is violated.
fn violated_claim<'j>(claims: &'j [Json], name: Option<&str>) -> Result<&'j Json, String> {
    let violated: Vec<&Json> = claims.iter().filter(|claim| claim.get("steps").is_some()).collect();
    let names = listed(violated.iter().map(|claim| &claim["name"]));
    match (name, &violated[..]) {
        (_, []) => Err("no claim in it is violated, so it has no runs".into()),
        (None, [only]) => Ok(only),
        (None, _) => Err(format!("it has a run for each of the claims {names}; name one, with `--run`")),
        (Some(name), _) => {
            let named = violated.iter().find(|claim| claim["name"] == name);
            named.copied().ok_or_else(|| format!("it has no run for {}, only for {names}", json!(name)))
        }
    }
}

fn read_input(network: &Network, json: &Json, parse: ParseFact) -> Result<Input, String> {
    let mut input = vec![Vec::new(); network.nodes.len()];
    for (name, facts) in json.as_object().ok_or("expected an object with a list of facts for each node")? {
        let node = network.node_called(name)?;
        input[node.0] = read_facts(network, node, facts, Kind::Input, parse)?;
    }
    Ok(input)
}

fn read_step(network: &Network, json: &Json, parse: ParseFact) -> Result<Step, String> {
    const EXPECTED: &str = "expected {\"node\": NAME, \"deliver\": [MESSAGE, …]}";
    let (object, name) = json.as_object().zip(json["node"].as_str()).ok_or(EXPECTED)?;
    let kinds = [("deliver", StepKind::Tick), ("lose", StepKind::Loss), ("crash", StepKind::Crash)];
    let mut given =
        kinds.into_iter().filter(|(key, _)| object.get(*key).is_some_and(|value| *key != "crash" || *value != false));
    let (key, kind) = given.next().unwrap_or(kinds[0]);
    if let Some((other, _)) = given.next() {
        return Err(format!("a step has either \"{key}\" or \"{other}\"; write two steps"));
    }
    let is_unknown = |name: &&String| *name != "node" && kinds.iter().all(|(key, _)| key != name);
    let unknown: Vec<&String> = object.keys().filter(is_unknown).collect();
    if !unknown.is_empty() && !object.contains_key(key) {
        return Err(format!("{EXPECTED}, not \"{}\"", listed(unknown)));
    }
    let node = network.node_called(name)?;
    let messages = match (kind, json.get(key)) {
        (StepKind::Crash, Some(Json::Bool(true))) | (_, None) => Vec::new(),
        (StepKind::Crash, Some(other)) => return Err(format!("expected `true` after \"crash\", not {other}")),
        (_, Some(messages)) => read_facts(network, node, messages, Kind::Message, parse)?,
    };
    if kind == StepKind::Loss && messages.is_empty() {
        return Err("\"lose\" lists no message".into());
    }
    Ok(Step::new(node, kind, messages))
}

fn read_facts(network: &Network, node: NodeId, json: &Json, kind: Kind, parse: ParseFact) -> Result<Vec<Fact>, String> {
    let admission = Admission::new(network, node);
    let fact = |json: &Json| {
        let text = json.as_str().ok_or_else(|| format!("expected a fact in quotes, such as \"a(1)\", not {json}"))?;
        let written = parse(text).map_err(|error| format!("in {json}: {error}"))?;
        admission.fit(kind, &written.name, written.values.to_vec())
    };
    json.as_array().ok_or_else(|| format!("expected a list of facts, not {json}"))?.iter().map(fact).collect()
}
