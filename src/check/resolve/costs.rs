//! Rewrites weak constraints, `#minimize` and `#maximize` into rules for the relation of cost tuples.
//!
//! `:~ BODY. [W@P, A, B]` becomes `cost#(W, P, (A, B)) :- BODY.` A relation is a set, so a tuple that several
//! statements or instances give is paid for once.

use super::{Resolved, Resolver};
use crate::program::{COSTS, Effect, Formula, Head, Rule, Term};
use crate::syntax::ast::{Cost, Direction, Name};
use crate::value::{Function, Value};

impl<'a> Resolver<'a> {
    pub fn cost_rules(&mut self, direction: Direction, costs: &'a [Cost]) -> Resolved<Vec<Rule>> {
        let mut rules = Vec::new();
        for cost in costs {
            rules.extend(self.each_copy(cost.span, |resolver| resolver.cost_rule(direction, cost))?);
        }
        Ok(rules)
    }

    fn cost_rule(&mut self, direction: Direction, Cost { tuple, body, span }: &'a Cost) -> Resolved<Rule> {
        let mut weight = self.term(&tuple.weight)?;
        if direction == Direction::Maximise {
            weight = self.folded(Term::Call(Function::Negate, vec![weight]), tuple.weight.span)?;
        }
        let priority = match &tuple.priority {
            Some(priority) => self.term(priority)?,
            None => Term::Value(Value::Int(0)),
        };
        let terms = tuple.terms.iter().map(|term| self.term(term)).collect::<Resolved<Vec<_>>>()?;
        let rest = if terms.is_empty() {
            Term::Value(Value::Null)
        } else {
            self.folded(Term::Compound("".into(), terms), tuple.span)?
        };
        let relation = self.reference(None, &Name { text: COSTS.into(), span: tuple.span }, Some(3));
        let head = Head::Formula(Formula::atom(relation, vec![weight, priority, rest], tuple.span));
        let body = self.body(body.as_ref())?;
        Ok(self.finish_rule(Effect::Plain, head, body, *span))
    }
}

#[test]
fn all_statements_and_templates_fill_one_hidden_relation() {
    use crate::check::{Unit, check};
    let text = "input w(x: float). { p(1..2) }. template t(q/1) { :~ q(X). [X@3, X] } use t(p). use t(w).
        #maximize { 2@-1, a; 4, b : p(1); X@X : p(X) }.";
    let checked = check(&mut Default::default(), "a.lars".as_ref(), text, &Default::default(), &|_| unreachable!());
    assert_eq!(checked.diagnostics, []);
    let Unit::Program(program) = &checked.unit else { panic!("it has no nodes") };
    let costs = program.costs.unwrap();
    assert!(program.shown.iter().all(|shown| shown.relation != costs));
    assert_eq!(program.written_priorities(), [3, 0, -1]);

    let heads = program.rules.iter().filter_map(Rule::head_atom).filter(|head| head.relation == costs);
    let weights: Vec<_> = heads.map(|head| head.arguments[0].as_value()).collect();
    assert_eq!(weights, [None, None, Some(&Value::Int(-4)), None]);
    let fact = program.facts.iter().find(|fact| fact.relation == costs).unwrap();
    assert_eq!(fact.values[..2], [Value::Int(-2), Value::Int(-1)]);
}
