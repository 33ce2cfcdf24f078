//! Finds the messages that can no longer make a difference to their reader, so that a search can forget them.
//!
//! Outputs, and memory that no rule deletes from, are *lasting*. A rule instance is spent if it negates a lasting fact
//! that is there, or if it only adds one that is there. A message is idle if all instances that read it are spent. That
//! stays so in every later state.

use hashbrown::HashMap;

use crate::network::Fact;
use crate::program::{Atom, Effect, Formula, Kind, Program, Rule, Shape, Term, VariableId};
use crate::value::Value;

/// The values of those variables of a rule that are known.
type Binding<'v> = HashMap<VariableId, &'v Value>;

/// A message atom in a rule.
struct Read<'a> {
    rule: &'a Rule,
    atom: &'a Atom,
    /// Only `,` and `or` stand above it, so a message matters just to the instances in which the atom stands for it.
    is_positive: bool,
}

pub struct Readers<'a> {
    program: &'a Program,
    /// By the name of the message.
    reads: HashMap<&'a str, Vec<Read<'a>>>,
    is_lasting: Vec<bool>,
}

impl<'a> Readers<'a> {
    pub fn new(program: &'a Program) -> Readers<'a> {
        let is_kept = |kind| matches!(kind, Kind::Memory | Kind::Output);
        let is_lasting = program.relations.iter().map(|relation| is_kept(relation.kind)).collect();
        let mut readers = Readers { program, reads: HashMap::new(), is_lasting };
        for rule in &program.rules {
            if rule.effect == Effect::Delete {
                for (head, ..) in rule.conclusions().into_iter().flat_map(Formula::atoms) {
                    readers.is_lasting[head.relation.index()] = false;
                }
            }
            readers.collect(rule, &rule.body, true);
            for option in rule.head.options() {
                readers.collect(rule, &option.condition, false);
            }
        }
        readers
    }

    fn collect(&mut self, rule: &'a Rule, formula: &'a Formula, is_positive: bool) {
        if let Some(atom) = formula.as_atom().filter(|atom| self.program[atom.relation].kind == Kind::Message) {
            self.reads.entry(&self.program[atom.relation].name).or_default().push(Read { rule, atom, is_positive });
        }
        let is_plain = matches!(formula.shape, Shape::And(_) | Shape::Or(_) | Shape::Exists { .. });
        for part in formula.children() {
            self.collect(rule, part, is_positive && is_plain);
        }
    }

    /// `state` is the node's memory and outputs, sorted.
    pub fn is_idle(&self, message: &Fact, state: &[Fact]) -> bool {
        let is_spent = |Read { rule, atom, is_positive }: &Read<'_>| {
            let Some(binding) = matched(atom, message, Binding::new()) else { return true };
            if rule.is_temporal() {
                return false;
            }
            if !is_positive {
                return self.is_blocked(rule, &Binding::new(), state);
            }
            let adds = matches!(rule.effect, Effect::Insert | Effect::Output);
            self.is_blocked(rule, &binding, state)
                || rule.head_atom().is_some_and(|head| adds && self.holds_for_good(head, &[], &binding, state))
        };
        self.reads.get(&*message.name).is_none_or(|reads| reads.iter().all(is_spent))
    }

    fn is_blocked(&self, rule: &Rule, binding: &Binding<'_>, state: &[Fact]) -> bool {
        rule.body.conjuncts().iter().any(|literal| match &literal.shape {
            Shape::Not { inner, locals } => {
                inner.as_atom().is_some_and(|atom| self.holds_for_good(atom, locals, binding, state))
            }
            _ => false,
        })
    }

    /// Whether the atom stands for a lasting fact of `state`, for some values of `locals`.
    fn holds_for_good(&self, atom: &Atom, locals: &[VariableId], binding: &Binding<'_>, state: &[Fact]) -> bool {
        let is_known = |term: &Term| match term {
            Term::Value(_) => true,
            Term::Variable(variable, _) => binding.contains_key(variable) || locals.contains(variable),
            _ => false,
        };
        let name = &self.program[atom.relation].name;
        let mut named =
            state[state.partition_point(|fact| fact.name < *name)..].iter().take_while(|fact| fact.name == *name);
        self.is_lasting[atom.relation.index()]
            && atom.arguments.iter().all(is_known)
            && named.any(|fact| matched(atom, fact, binding.clone()).is_some())
    }
}

/// `binding`, extended so that the atom may stand for the fact. A term that computes is taken to match.
fn matched<'v>(atom: &Atom, fact: &'v Fact, mut binding: Binding<'v>) -> Option<Binding<'v>> {
    let mut agrees = |(term, value): (&Term, &'v Value)| match term {
        Term::Value(constant) => constant == value,
        Term::Variable(variable, _) => *binding.entry(*variable).or_insert(value) == value,
        _ => true,
    };
    let fits = atom.arguments.len() == fact.values.len() && atom.arguments.iter().zip(&*fact.values).all(&mut agrees);
    fits.then_some(binding)
}
