//! Finds the nodes that can swap their names without changing the network or its claims.
//!
//! Rules that only test names for equality cannot tell a renamed run from the original. So two nodes are
//! interchangeable if they have the same rules, if swapping them maps the facts to themselves, and if no rule or claim
//! names them, orders them or could spell them.

use hashbrown::{HashMap, HashSet};

use crate::network::{Data, Fact, NodeId, programs};
use crate::program::{Formula, Kind, Network, Program, Relation, RelationId, Rule, Shape, Term, VariableId};
use crate::value::{Aggregator, Comparison, Function, Value};

/// Each state is compared with all its renamings, so more of them than this cost more than they save.
const MOST_PERMUTATIONS: usize = 720;

/// A renaming of the nodes.
pub struct Permutation {
    to: Vec<NodeId>,
    from: Vec<NodeId>,
    names: HashMap<Value, Value>,
}

impl Permutation {
    fn new(network: &Network, to: Vec<NodeId>) -> Permutation {
        let moved = to.iter().enumerate().filter(|(from, to)| *from != to.0);
        let names = moved.map(|(from, &to)| (name_of(network, NodeId(from)), name_of(network, to))).collect();
        let mut from = to.clone();
        for (source, target) in to.iter().enumerate() {
            from[target.0] = NodeId(source);
        }
        Permutation { to, from, names }
    }

    /// For each node, the one that takes its name.
    pub fn sources(&self) -> &[NodeId] {
        &self.from
    }

    pub fn node(&self, node: NodeId) -> NodeId {
        self.to[node.0]
    }

    pub fn fact(&self, fact: &Fact) -> Fact {
        Fact { name: fact.name.clone(), values: fact.values.iter().map(|value| self.value(value)).collect() }
    }

    fn value(&self, value: &Value) -> Value {
        let Value::Compound(compound) = value else { return self.names.get(value).unwrap_or(value).clone() };
        let arguments = compound.arguments().iter().map(|inner| self.value(inner)).collect();
        // Only a value at the very limit of size can fail, and then so does the step that makes its image.
        Value::compound(compound.name().into(), arguments).unwrap_or_else(|_| value.clone())
    }
}

fn name_of(network: &Network, node: NodeId) -> Value {
    Value::Text(network.nodes[node.0].name.clone())
}

/// Groups of two or more nodes that may be renamed in any way within their group.
pub fn groups(network: &Network, data: &Data) -> Vec<Vec<NodeId>> {
    let all_programs = || programs(network).map(|(_, program)| program).chain([&network.claims.program]);
    let mut constants = Vec::new();
    for program in all_programs() {
        if !collect_constants(program, &mut constants) {
            return Vec::new();
        }
    }
    let facts = Facts::new(network, data);
    let (mut groups, mut permutations) = (Vec::<Vec<NodeId>>::new(), 1);
    for (node, program) in programs(network) {
        let name = [name_of(network, node)];
        let is_viewed = network.claims.views.iter().any(|view| view.node == Some(node.0));
        if is_viewed || constants.iter().any(|constant| contains(constant, &name)) {
            continue;
        }
        let fits = |group: &&mut Vec<NodeId>| {
            let mut swapped: Vec<NodeId> = (0..network.nodes.len()).map(NodeId).collect();
            swapped.swap(group[0].0, node.0);
            permutations * (group.len() + 1) <= MOST_PERMUTATIONS
                && have_same_rules(program, &network.nodes[group[0].0].program)
                && facts.are_kept_by(&Permutation::new(network, swapped))
        };
        match groups.iter_mut().find(fits) {
            Some(group) => {
                group.push(node);
                permutations *= group.len();
            }
            None => groups.push(vec![node]),
        }
    }
    groups.retain(|group| {
        let names: Vec<Value> = group.iter().map(|&node| name_of(network, node)).collect();
        group.len() > 1 && !Flow::new(network, &facts, &names).orders_names(all_programs().collect())
    });
    groups
}

/// All renamings within the groups, but for the identity.
pub fn permutations(network: &Network, groups: &[Vec<NodeId>]) -> Vec<Permutation> {
    let mut all: Vec<Vec<NodeId>> = vec![(0..network.nodes.len()).map(NodeId).collect()];
    for group in groups {
        // As in a Fisher–Yates shuffle, each member stays or swaps with one before it.
        for (position, member) in group.iter().enumerate() {
            for known in 0..all.len() {
                for earlier in &group[..position] {
                    let mut swapped = all[known].clone();
                    swapped.swap(member.0, earlier.0);
                    all.push(swapped);
                }
            }
        }
    }
    all.into_iter().skip(1).map(|to| Permutation::new(network, to)).collect()
}

fn contains(value: &Value, names: &[Value]) -> bool {
    match value {
        Value::Compound(compound) => compound.arguments().iter().any(|inner| contains(inner, names)),
        _ => names.contains(value),
    }
}

/// Returns false if the program could tell names apart in another way: by the solver's choice, or by a function.
fn collect_constants<'a>(program: &'a Program, constants: &mut Vec<&'a Value>) -> bool {
    let mut is_blind = program.relations.iter().all(|relation| !relation.guessed);
    let mut note = |term: &'a Term| match term {
        Term::Value(value) => constants.push(value),
        Term::Call(function, _) => {
            is_blind &= matches!(function, Function::Negate | Function::Abs | Function::Min | Function::Max)
        }
        _ => {}
    };
    for rule in &program.rules {
        rule.visit(&mut |part| part.each_term(|term| term.visit(&mut note)));
        for term in rule.outer_terms() {
            term.visit(&mut note);
        }
    }
    is_blind
}

fn have_same_rules(one: &Program, other: &Program) -> bool {
    let signatures = |program: &Program| -> Vec<_> {
        let signature = |each: &Relation| (each.name.clone(), each.kind, each.columns.clone(), each.keeps);
        program.relations.iter().map(signature).collect()
    };
    one.rules == other.rules && signatures(one) == signatures(other)
}

/// All that the nodes and the claims are given.
struct Facts<'a> {
    /// Tables, input and first memory, each with its node. The claims' tables have none.
    timeless: HashSet<(Option<NodeId>, Fact)>,
    data: &'a Data,
}

impl<'a> Facts<'a> {
    fn new(network: &Network, data: &'a Data) -> Facts<'a> {
        let mut timeless = HashSet::new();
        let owners = programs(network).map(|(node, program)| (Some(node), program));
        for (node, program) in owners.chain([(None, &network.claims.program)]) {
            for fact in &program.facts {
                let relation = &program[fact.relation];
                if !matches!(relation.kind, Kind::Input | Kind::Stream) {
                    timeless.insert((node, Fact { name: relation.name.clone(), values: fact.values[..].into() }));
                }
            }
        }
        for (node, facts) in data.input.iter().enumerate() {
            timeless.extend(facts.iter().map(|fact| (Some(NodeId(node)), fact.clone())));
        }
        Facts { timeless, data }
    }

    fn are_kept_by(&self, renaming: &Permutation) -> bool {
        let streams = &self.data.streams;
        let keeps_stream = |node: usize| {
            let renamed = streams[node].iter().map(|(tick, fact)| (*tick, renaming.fact(fact)));
            renamed.eq(streams[renaming.node(NodeId(node)).0].iter().cloned())
        };
        let keeps = |(node, fact): &(Option<NodeId>, Fact)| {
            self.timeless.contains(&(node.map(|node| renaming.node(node)), renaming.fact(fact)))
        };
        self.timeless.iter().all(keeps) && (0..streams.len()).all(keeps_stream)
    }
}

/// Follows some names from the facts through the rules. Relations of one name share their columns at all nodes.
struct Flow<'a> {
    network: &'a Network,
    /// The columns that may hold one of the names, each by its relation's name and its position.
    columns: HashSet<(&'a str, usize)>,
}

impl<'a> Flow<'a> {
    fn new(network: &'a Network, facts: &'a Facts<'_>, names: &[Value]) -> Flow<'a> {
        let streamed = facts.data.streams.iter().flatten().map(|(_, fact)| fact);
        let mut columns = HashSet::new();
        for fact in facts.timeless.iter().map(|(_, fact)| fact).chain(streamed) {
            let holding = (0..fact.values.len()).filter(|&at| contains(&fact.values[at], names));
            columns.extend(holding.map(|at| (&*fact.name, at)));
        }
        Flow { network, columns }
    }

    fn orders_names(&mut self, programs: Vec<&'a Program>) -> bool {
        loop {
            let known = self.columns.len();
            for program in &programs {
                if program.rules.iter().any(|rule| self.follow(program, rule)) {
                    return true;
                }
            }
            if self.columns.len() == known {
                return programs.iter().any(|program| self.keeps_extreme_name(program));
            }
        }
    }

    /// Whether a `#least` or `#greatest` relation may choose among names.
    fn keeps_extreme_name(&self, program: &'a Program) -> bool {
        let mut keeping = program.relation_ids().filter(|&id| program[id].keeps.is_some());
        keeping.any(|id| self.may_hold_name(program, id, program[id].arity() - 1))
    }

    fn may_hold_name(&self, program: &'a Program, relation: RelationId, column: usize) -> bool {
        // A stream of the claims has the node before the relation's own columns.
        let is_view = std::ptr::eq(program, &self.network.claims.program) && program[relation].kind == Kind::Stream;
        let own = column.checked_sub(usize::from(is_view));
        own.is_none_or(|own| self.columns.contains(&(&*program[relation].name, own)))
    }

    /// Passes the names on to the head. Returns whether the rule may order them.
    fn follow(&mut self, program: &'a Program, rule: &Rule) -> bool {
        let mut holders = HashSet::new();
        loop {
            let known = holders.len();
            rule.visit(&mut |part| {
                let bound: Vec<&Term> = match &part.shape {
                    Shape::Atom(atom) => {
                        let named =
                            (0..atom.arguments.len()).filter(|&at| self.may_hold_name(program, atom.relation, at));
                        named.map(|at| &atom.arguments[at]).collect()
                    }
                    Shape::Compare(left, Comparison::Equal, right) if has(left, &holders) || has(right, &holders) => {
                        vec![left, right]
                    }
                    _ => Vec::new(),
                };
                for term in bound {
                    term.visit_variables(&mut |variable, _| _ = holders.insert(variable));
                }
            });
            if holders.len() == known {
                break;
            }
        }
        for (head, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
            let filled = (0..head.arguments.len()).filter(|&at| has(&head.arguments[at], &holders));
            self.columns.extend(filled.map(|at| (&*program[head.relation].name, at)));
        }
        let (mut ordered, mut terms) = (Vec::new(), rule.outer_terms());
        rule.visit(&mut |part| {
            ordered.extend(ordered_terms(part));
            terms.extend(part.terms());
        });
        for term in terms {
            term.visit(&mut |inner| {
                if let Term::Call(..) = inner {
                    ordered.push(inner);
                }
            });
        }
        ordered.into_iter().any(|term| has(term, &holders))
    }
}

fn has(term: &Term, variables: &HashSet<VariableId>) -> bool {
    let mut found = false;
    term.visit_variables(&mut |variable, _| found |= variables.contains(&variable));
    found
}

/// The terms of which this part of a formula asks more than whether they are equal.
fn ordered_terms(part: &Formula) -> Vec<&Term> {
    match &part.shape {
        Shape::Atom(_) => Vec::new(),
        Shape::Compare(_, comparison, _) if comparison.tests_identity() => Vec::new(),
        Shape::Aggregate(aggregate) => {
            let ordered_columns = match aggregate.aggregator {
                Aggregator::Count | Aggregator::Sum | Aggregator::Avg | Aggregator::Stddev => 0,
                Aggregator::Min | Aggregator::Max | Aggregator::Quantile(_) | Aggregator::Median => 1,
                Aggregator::Top(_) | Aggregator::Bottom(_) => usize::MAX,
            };
            let bounds = aggregate.guards.iter().filter(|(comparison, _)| !comparison.tests_identity());
            let tuples = aggregate.elements.iter().flat_map(|element| element.terms.iter().take(ordered_columns));
            bounds.map(|(_, bound)| bound).chain(tuples).collect()
        }
        _ => part.terms(),
    }
}
