//! Rewrites of a flat rule that keep its meaning and spare the engine work.

use hashbrown::HashMap;

use super::Lowering;
use super::emit::unused_variable;
use super::goal::Vars;
use crate::ir::{Atom, Base, Definition, Expr, Literal, Var};
use crate::value::Comparison;

impl Lowering<'_> {
    pub fn reshape(&mut self, head: &mut [Expr], body: &mut Vec<Literal>) {
        merge_equal_variables(head, body);
        self.test_in_aggregates(head, body);
        self.project_atoms(head, body);
        self.store_keys(body);
        self.store_joins(head, body);
    }

    /// An aggregate that is only compared with constants is tested where it is made. Its table then changes only
    /// when a test does.
    fn test_in_aggregates(&mut self, head: &[Expr], body: &mut Vec<Literal>) {
        let atoms: Vec<Atom> = body.iter().filter_map(Literal::as_atom).cloned().collect();
        for atom in atoms {
            let (Definition::Aggregate { source, keys, aggregator, possible: false, having }, Some(Expr::Var(result))) =
                (&self.out[atom.table].definition, atom.arguments.last())
            else {
                continue;
            };
            let as_test = |literal: &Literal| match literal {
                Literal::Compare(Expr::Var(left), comparison, Expr::Value(bound)) if left == result => {
                    Some((*comparison, bound.clone()))
                }
                Literal::Compare(Expr::Value(bound), comparison, Expr::Var(right)) if right == result => {
                    Some((comparison.flipped(), bound.clone()))
                }
                _ => None,
            };
            let tests: Vec<_> = body.iter().filter_map(as_test).collect();
            let uses = body
                .iter()
                .flat_map(Literal::variables)
                .chain(head.iter().flat_map(Expr::variables))
                .filter(|used| used == result);
            if having.is_empty() && !tests.is_empty() && uses.count() == tests.len() + 1 {
                let tested = Definition::Aggregate {
                    source: *source,
                    keys: *keys,
                    aggregator: *aggregator,
                    possible: false,
                    having: tests,
                };
                let table = self.table(tested, atom.arguments.len());
                body.retain(|literal| as_test(literal).is_none());
                body.iter_mut()
                    .filter_map(Literal::atom_mut)
                    .filter(|own| **own == atom)
                    .for_each(|own| own.table = table);
            }
        }
    }

    /// Where two atoms are joined on a term of one, such as `#lower(Name)`, a table stores the term beside that atom's
    /// rows, so that they can be looked up by it. A term that can overflow stays, since the join may have to rule that out.
    fn store_keys(&mut self, body: &mut [Literal]) {
        for at in 0..body.len() {
            for side in 0..2 {
                let Literal::Compare(left, Comparison::Equal, right) = &body[at] else { continue };
                let (term, other) = if side == 0 { (left, right) } else { (right, left) };
                if !matches!(term, Expr::Call(..) | Expr::Chain(..)) || term.can_overflow() {
                    continue;
                }
                let source = |expr: &Expr| {
                    let variables = expr.variables();
                    let has_all = |atom: &Atom| variables.iter().all(|used| atom.variables().any(|own| own == *used));
                    body.iter().position(|literal| !variables.is_empty() && literal.as_atom().is_some_and(has_all))
                };
                let (Some(own), Some(_)) = (source(term), source(other)) else { continue };
                let mut columns: Vec<Var> = body[own].variables().into_iter().collect::<Vars>().into_iter().collect();
                if other.variables().iter().all(|used| columns.contains(used)) {
                    continue;
                }
                let key = unused_variable(body);
                columns.push(key);
                let keyed = vec![body[own].clone(), Literal::equal(key, term.clone())];
                let rule = self.finish(columns.iter().copied().map(Expr::Var).collect(), keyed);
                body[at] = Literal::equal(key, other.clone());
                body[own] = Literal::Atom(Atom::new(self.table(Definition::Rules(vec![rule]), columns.len()), columns));
            }
        }
    }

    /// In a recursion over three or more atoms, a change to one recursive atom would join the others all over again.
    /// So a recursive atom and a table that is not are joined once, if that does away with a variable.
    fn store_joins(&mut self, head: &[Expr], body: &mut Vec<Literal>) {
        while let Some((recursive, other)) = self.join_worth_storing(head, body) {
            let pair = vec![body[recursive].clone(), body[other].clone()];
            body.remove(recursive.max(other));
            body.remove(recursive.min(other));
            let needed: Vars =
                body.iter().flat_map(Literal::variables).chain(head.iter().flat_map(Expr::variables)).collect();
            let kept: Vec<Var> = needed
                .into_iter()
                .filter(|variable| pair.iter().any(|literal| literal.variables().contains(variable)))
                .collect();
            let rule = self.finish(kept.iter().copied().map(Expr::Var).collect(), pair);
            body.push(Literal::Atom(Atom::new(self.table(Definition::Rules(vec![rule]), kept.len()), kept)));
        }
    }

    fn join_worth_storing(&self, head: &[Expr], body: &[Literal]) -> Option<(usize, usize)> {
        let atoms = || body.iter().enumerate().filter_map(|(at, literal)| Some((at, literal.as_atom()?)));
        let (recursive, others): (Vec<_>, Vec<_>) = atoms().partition(|(_, atom)| self.is_recursive(atom.table));
        let uses: Vec<Var> =
            body.iter().flat_map(Literal::variables).chain(head.iter().flat_map(Expr::variables)).collect();
        let only_links = |a: &Atom, b: &Atom| {
            a.variables().any(|variable| {
                b.variables().any(|own| own == variable) && uses.iter().filter(|&&used| used == variable).count() == 2
            })
        };
        let pairs = recursive
            .iter()
            .filter(|_| recursive.len() > 1)
            .flat_map(|first| others.iter().map(move |second| (first, second)));
        pairs
            .filter(|(first, second)| only_links(first.1, second.1))
            .min_by_key(|(first, second)| (first.1.arguments.len(), first.1.table, second.1.table))
            .map(|(first, second)| (first.0, second.0))
    }

    /// In a join, a column that nothing needs would multiply the work, so it is dropped first.
    fn project_atoms(&mut self, head: &[Expr], body: &mut [Literal]) {
        let mut uses: HashMap<Var, usize> = HashMap::new();
        for variable in body.iter().flat_map(Literal::variables).chain(head.iter().flat_map(Expr::variables)) {
            *uses.entry(variable).or_default() += 1;
        }
        let is_join = body.iter().filter_map(Literal::as_atom).count() > 1;
        for literal in body.iter_mut().filter(|_| is_join) {
            let Some(atom) = literal.as_atom() else { continue };
            // The last columns of these add no rows.
            let spare = match self.out[atom.table].definition {
                Definition::RowsWindow { .. } => 3,
                Definition::Aggregate { possible: false, .. } => 1,
                _ => 0,
            };
            if atom.arguments[..atom.arguments.len() - spare]
                .iter()
                .any(|argument| argument.as_var().is_some_and(|own| uses[&own] == 1))
            {
                let mut kept: Vec<Var> = Vec::new();
                for variable in atom.variables() {
                    kept.extend((uses[&variable] > 1 && !kept.contains(&variable)).then_some(variable));
                }
                let rule = self.finish(kept.iter().copied().map(Expr::Var).collect(), vec![literal.clone()]);
                *literal = Literal::Atom(Atom::new(self.table(Definition::Rules(vec![rule]), kept.len()), kept));
            }
        }
    }
}

fn merge_equal_variables(head: &mut [Expr], body: &mut Vec<Literal>) {
    let mut merged: HashMap<Var, Var> = HashMap::new();
    let root = |merged: &HashMap<Var, Var>, mut variable: Var| {
        while let Some(&other) = merged.get(&variable) {
            variable = other;
        }
        variable
    };
    body.retain(|literal| {
        let Literal::Compare(Expr::Var(left), Comparison::Equal, Expr::Var(right)) = literal else { return true };
        let (left, right) = (root(&merged, *left), root(&merged, *right));
        merged.extend((left != right).then_some((left.max(right), left.min(right))));
        false
    });
    let mut rename = |base: &mut Base| {
        if let Base::Var(variable) = base {
            *variable = root(&merged, *variable);
        }
    };
    head.iter_mut().for_each(|expr| expr.visit_bases(&mut rename));
    body.iter_mut().for_each(|literal| literal.visit_bases(&mut rename));
}
