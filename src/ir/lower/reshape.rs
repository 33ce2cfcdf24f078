//! Rewrites of a flat rule that keep its meaning and spare the engine work: unification of equal variables, pushdown
//! of selections and projections, and materialisation of join keys and of partial joins.

use hashbrown::HashMap;

use super::Lowering;
use super::variables::{Vars, count_occurrences, occurrences, unused_variable, visit_bases, without_repeats};
use crate::ir::{Atom, Base, Definition, Expr, Generator, Literal, Var};
use crate::value::{Comparison, Function};

/// The positions in a body of two atoms to join.
struct Join {
    recursive: usize,
    other: usize,
}

impl Lowering<'_> {
    pub fn reshape(&mut self, head: &mut [Expr], body: &mut Vec<Literal>) {
        unify_equal_variables(head, body);
        self.push_tests_into_aggregates(head, body);
        self.project_atoms(head, body);
        self.materialise_keys(body);
        self.join_by_prefix(body);
        self.materialise_joins(head, body);
    }

    /// An aggregate that is only compared with constants is tested where it is made, like SQL's `HAVING`. Its table
    /// then changes only when the outcome of a test does.
    fn push_tests_into_aggregates(&mut self, head: &[Expr], body: &mut Vec<Literal>) {
        let atoms: Vec<Atom> = body.iter().filter_map(Literal::as_atom).cloned().collect();
        for atom in atoms {
            let Definition::Aggregate { source, keys, aggregator, possible: false, ref having } =
                self.out[atom.table].definition
            else {
                continue;
            };
            let Some(&Expr::Var(result)) = atom.arguments.last() else { continue };
            let tests: Vec<_> = body.iter().filter_map(|literal| literal.as_test_of(result)).collect();
            // The result occurs once in the atom, and once in each test.
            let is_only_tested = occurrences(head, body).filter(|&used| used == result).count() == tests.len() + 1;
            if !having.is_empty() || tests.is_empty() || !is_only_tested {
                continue;
            }
            let tested = Definition::Aggregate { source, keys, aggregator, possible: false, having: tests };
            let table = self.table(tested, atom.arguments.len());
            body.retain(|literal| literal.as_test_of(result).is_none());
            for own in body.iter_mut().filter_map(Literal::atom_mut) {
                if *own == atom {
                    own.table = table;
                }
            }
        }
    }

    /// In a join, a column that nothing needs would multiply the work, so it is projected away first.
    fn project_atoms(&mut self, head: &[Expr], body: &mut [Literal]) {
        if body.iter().filter_map(Literal::as_atom).count() < 2 {
            return;
        }
        let uses = count_occurrences(occurrences(head, body));
        for literal in body {
            let Some(atom) = literal.as_atom() else { continue };
            // Dropping the last columns of these tables would save next to no rows.
            let harmless = match self.out[atom.table].definition {
                Definition::RowsWindow { .. } => 3,
                Definition::Aggregate { possible: false, .. } => 1,
                _ => 0,
            };
            let multiplying = &atom.arguments[..atom.arguments.len() - harmless];
            if multiplying.iter().filter_map(Expr::as_var).any(|variable| uses[&variable] == 1) {
                let kept = without_repeats(atom.variables().filter(|variable| uses[variable] > 1));
                *literal = Literal::Atom(self.projection(kept, vec![literal.clone()]));
            }
        }
    }

    /// Where two atoms are joined on a term of one, such as `#lower(Name)`, a table stores the term beside that atom's
    /// rows, so that they can be looked up by it: an index on an expression.
    fn materialise_keys(&mut self, body: &mut [Literal]) {
        for at in 0..body.len() {
            if let Literal::Compare(left, Comparison::Equal, right) = body[at].clone() {
                self.materialise_key(at, &left, &right, body);
            }
            // The equation is read again, since its left side may just have become a key.
            if let Literal::Compare(left, Comparison::Equal, right) = body[at].clone() {
                self.materialise_key(at, &right, &left, body);
            }
        }
    }

    /// Stores `term`, if the equation `term = other` at `equation` joins two atoms.
    fn materialise_key(&mut self, equation: usize, term: &Expr, other: &Expr, body: &mut [Literal]) {
        // A term that can overflow stays, since the join may have to rule that out.
        if !matches!(term, Expr::Call(..) | Expr::Chain(..)) || term.can_overflow() {
            return;
        }
        let Some(source) = atom_that_binds(term, body) else { return };
        let own: Vars = body[source].variables().into_iter().collect();
        if atom_that_binds(other, body).is_none() || other.variables().iter().all(|used| own.contains(used)) {
            return;
        }
        let key = unused_variable(body);
        let keyed = vec![body[source].clone(), Literal::equal(key, term.clone())];
        body[source] = Literal::Atom(self.projection(own.into_iter().chain([key]).collect(), keyed));
        body[equation] = Literal::equal(key, other.clone());
    }

    /// Where `#in_network` joins two atoms, a table stores keys beside the rows of each, so that an address finds its
    /// blocks, and a block its addresses, by their prefixes.
    fn join_by_prefix(&mut self, body: &mut [Literal]) {
        for at in 0..body.len() {
            let Literal::Test(Expr::Call(Function::InNetwork, sides)) = body[at].clone() else { continue };
            let (Some(addresses), Some(blocks)) = (atom_that_binds(&sides[0], body), atom_that_binds(&sides[1], body))
            else {
                continue;
            };
            let is_joined = body[addresses].variables().iter().any(|own| body[blocks].variables().contains(own));
            if is_joined || sides.iter().any(Expr::can_overflow) {
                continue;
            }
            let key = unused_variable(body);
            for ((source, generator), side) in
                [(addresses, Generator::AddressKeys), (blocks, Generator::BlockKeys)].into_iter().zip(sides)
            {
                let keyed = vec![body[source].clone(), Literal::Member(key, generator, vec![side])];
                let columns = without_repeats(body[source].variables().into_iter().chain([key]));
                body[source] = Literal::Atom(self.projection(columns, keyed));
            }
        }
    }

    /// In a recursion over three or more atoms, a change to one recursive atom would join the others all over again.
    /// So a recursive atom and a table that is not are joined once, if that does away with a variable.
    fn materialise_joins(&mut self, head: &[Expr], body: &mut Vec<Literal>) {
        while let Some(Join { recursive, other }) = self.join_worth_materialising(head, body) {
            let pair = vec![body[recursive].clone(), body[other].clone()];
            body.remove(recursive.max(other));
            body.remove(recursive.min(other));
            let needed: Vars = occurrences(head, body).collect();
            let given: Vars = occurrences(&[], &pair).collect();
            body.push(Literal::Atom(self.projection(needed.intersection(&given).copied().collect(), pair)));
        }
    }

    fn join_worth_materialising(&self, head: &[Expr], body: &[Literal]) -> Option<Join> {
        let atom_at = |at: usize| body[at].as_atom().expect("only the positions of atoms are kept");
        let (recursive_atoms, other_atoms): (Vec<usize>, Vec<usize>) = (0..body.len())
            .filter(|&at| body[at].as_atom().is_some())
            .partition(|&at| self.is_recursive(atom_at(at).table));
        if recursive_atoms.len() < 2 {
            return None;
        }
        let uses = count_occurrences(occurrences(head, body));
        let mut joins = Vec::new();
        for &recursive in &recursive_atoms {
            for &other in &other_atoms {
                let is_only_a_link = |link: Var| uses[&link] == 2 && atom_at(other).variables().any(|own| own == link);
                if atom_at(recursive).variables().any(is_only_a_link) {
                    joins.push(Join { recursive, other });
                }
            }
        }
        // Narrow atoms go first. The tables break ties, so that rules with the same join tend to share it.
        joins.into_iter().min_by_key(|join| {
            let recursive = atom_at(join.recursive);
            (recursive.arguments.len(), recursive.table, atom_at(join.other).table)
        })
    }
}

/// The position of the first atom that has all the variables of `expr`, if that has any.
fn atom_that_binds(expr: &Expr, body: &[Literal]) -> Option<usize> {
    let variables = expr.variables();
    if variables.is_empty() {
        return None;
    }
    let has_all = |atom: &Atom| variables.iter().all(|&used| atom.variables().any(|own| own == used));
    body.iter().position(|literal| literal.as_atom().is_some_and(has_all))
}

/// Removes each equation between two variables, and puts one variable for each class of equal ones (union-find).
fn unify_equal_variables(head: &mut [Expr], body: &mut Vec<Literal>) {
    fn root(parents: &HashMap<Var, Var>, mut variable: Var) -> Var {
        while let Some(&parent) = parents.get(&variable) {
            variable = parent;
        }
        variable
    }
    let mut parents = HashMap::new();
    for literal in std::mem::take(body) {
        if let Literal::Compare(Expr::Var(left), Comparison::Equal, Expr::Var(right)) = literal {
            let (left, right) = (root(&parents, left), root(&parents, right));
            if left != right {
                parents.insert(left.max(right), left.min(right));
            }
        } else {
            body.push(literal);
        }
    }
    visit_bases(head, body, |base| {
        if let Base::Var(variable) = base {
            *variable = root(&parents, *variable);
        }
    });
}
