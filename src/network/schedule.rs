//! Schedule files: the steps of a run, and perhaps its input, as JSON. A witness is such a file with two runs.
//!
//! Users keep these files, so the format in `docs/networks.md` must stay readable.

use serde_json::{Value as Json, json};

use super::data::Admission;
use super::simulate::Step;
use super::{Fact, Input, NodeId, listed};
use crate::diagnostic::nearest;
use crate::program::{Kind, Network};

pub struct Schedule {
    /// Replaces the facts of all `input` relations.
    pub input: Option<Input>,
    pub steps: Vec<Step>,
}

/// Reads one fact as it prints.
pub type ParseFact = fn(&str) -> Result<Fact, String>;

pub fn input_to_json(network: &Network, input: &Input) -> Json {
    let facts = |facts: &Vec<Fact>| facts.iter().map(Fact::to_string).collect::<Json>();
    network.nodes.iter().map(|node| &*node.name).zip(input.iter().map(facts)).collect()
}

pub fn step_to_json(network: &Network, step: &Step) -> Json {
    let copies =
        step.deliver.iter().flat_map(|(message, copies)| std::iter::repeat_n(message.to_string(), *copies as usize));
    json!({ "node": network.name(step.node), "deliver": copies.collect::<Json>() })
}

/// With one step a line.
pub fn write(network: &Network, input: &Input, steps: &[Step]) -> String {
    let steps: Vec<String> = steps.iter().map(|step| format!("\n  {}", step_to_json(network, step))).collect();
    format!("{{\"input\": {},\n \"steps\": [{}\n ]}}\n", input_to_json(network, input), steps.join(","))
}

/// `run` picks one run of a witness. An error does not name the file.
pub fn read(network: &Network, text: &str, run: Option<&str>, parse: ParseFact) -> Result<Schedule, String> {
    let file: Json = serde_json::from_str(text).map_err(|error| format!("this is not JSON: {error}"))?;
    let key = run.unwrap_or("steps");
    let Some(steps) = file[key].as_array() else {
        return Err(match (run, file.get("producing"), file["verdict"].as_str()) {
            (None, Some(_), _) => "this is a witness with two runs; add `--run producing` or `--run blocking`".into(),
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
    Ok(Schedule { input: input.transpose()?, steps: steps.iter().enumerate().map(step).collect::<Result<_, _>>()? })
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
    let unknown: Vec<&String> = object.keys().filter(|key| !matches!(key.as_str(), "node" | "deliver")).collect();
    if !unknown.is_empty() && !object.contains_key("deliver") {
        return Err(format!("{EXPECTED}, not \"{}\"", listed(unknown)));
    }
    let node = network.node_called(name)?;
    let messages = json.get("deliver").map(|messages| read_facts(network, node, messages, Kind::Message, parse));
    Ok(Step::new(node, messages.transpose()?.unwrap_or_default()))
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
