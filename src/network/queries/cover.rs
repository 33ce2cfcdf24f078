//! Shortens a union of conjunctive queries with negation, until no rule and no literal can go without changing it.

use crate::budget::LimitExceeded;
use crate::network::flat::{Flat, Rule};
use crate::network::logic::{Logic, Symbol};

pub fn simplify(flat: &Flat, mut rules: Vec<Rule>) -> Result<Vec<Rule>, LimitExceeded> {
    rules.sort_by_key(|rule| rule.body.len());
    drop_needless_rules(flat, &mut rules)?;
    for position in 0..rules.len() {
        let mut literal = rules[position].body.len();
        while literal > 0 {
            literal -= 1;
            let mut shorter = rules[position].clone();
            shorter.body.remove(literal);
            if let Some(shorter) = shorter.without_unbound()
                && is_contained(flat, &shorter, &rules)?
            {
                literal = literal.min(shorter.body.len());
                rules[position] = shorter;
            }
        }
    }
    rules.sort_by_key(|rule| rule.body.len());
    drop_needless_rules(flat, &mut rules)?;
    Ok(rules)
}

/// Tries the last rules first.
fn drop_needless_rules(flat: &Flat, rules: &mut Vec<Rule>) -> Result<(), LimitExceeded> {
    for position in (0..rules.len()).rev() {
        let rule = rules.remove(position);
        if !is_contained(flat, &rule, rules)? {
            rules.insert(position, rule);
        }
    }
    Ok(())
}

/// Whether, on every input, `union` derives all that `rule` does. An input that shows otherwise would still do so after
/// cutting it down to the values of one instance of `rule`, so only those need symbols.
fn is_contained(flat: &Flat, rule: &Rule, union: &[Rule]) -> Result<bool, LimitExceeded> {
    let mut logic = Logic::new(flat);
    let head: Vec<Symbol> = rule.head.terms.iter().map(|_| logic.unknown()).collect();
    let instance = logic.instance(rule, &head, &[], |logic, _| logic.unknown());
    let symbols: Vec<Symbol> = instance.conditions.iter().flat_map(|condition| condition.symbols()).collect();
    let conditions = logic.conditions(&instance);
    while let Some(model) = logic.solve(&conditions)? {
        let input = logic.input(&model, symbols.iter().copied());
        if !logic.refute(union, &head, &model, &input)? {
            return Ok(false);
        }
    }
    Ok(true)
}
