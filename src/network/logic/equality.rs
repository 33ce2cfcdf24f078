//! The laws of equality and of column types.

use hashbrown::HashMap;

use super::{Logic, Symbol};
use crate::program::Type;
use crate::sat::Lit;
use crate::value::Value;

/// The symbols that a model's true equalities connect, as a tree for each class. A constant is its class's root.
pub struct Classes {
    root: Vec<Symbol>,
    parent: Vec<Symbol>,
}

fn is_of_type(value: &Value, type_: Type) -> bool {
    type_.fit(value.clone()).as_ref() == Some(value)
}

impl Logic<'_> {
    pub fn equal(&mut self, a: Symbol, b: Symbol) -> Lit {
        let pair = (a.min(b), a.max(b));
        let unknowns: Vec<Symbol> = [a, b].into_iter().filter(|&symbol| self.as_constant(symbol).is_none()).collect();
        if a == b || unknowns.is_empty() {
            return self.solver.constant(a == b);
        }
        if let Some(&known) = self.equalities.get(&pair) {
            return known;
        }
        let equal = self.solver.fresh();
        self.equalities.insert(pair, equal);
        // A symbol equals one constant at most. Tables compare it with many, so this law is stated at once.
        if let [unknown] = unknowns[..] {
            let before = self.is_constant.get(&unknown).copied().unwrap_or(self.solver.constant(false));
            self.implies([equal], !before);
            let either = self.solver.or([before, equal]);
            self.is_constant.insert(unknown, either);
        }
        equal
    }

    pub(super) fn equals_value(&mut self, symbol: Symbol, value: &Value) -> Lit {
        let constant = self.constant(value);
        self.equal(symbol, constant)
    }

    pub(super) fn fits(&mut self, symbol: Symbol, type_: Type) -> Lit {
        if let Some(&known) = self.fits.get(&(symbol, type_)) {
            return known;
        }
        let (fits, is_null) = (self.solver.fresh(), self.equals_value(symbol, &Value::Null));
        self.implies([self.without_nulls, fits], !is_null);
        self.fits.insert((symbol, type_), fits);
        fits
    }

    pub(super) fn classes(&self) -> Classes {
        let mut neighbours = vec![Vec::new(); self.values.len()];
        for (&(a, b), _) in self.equalities.iter().filter(|(_, equal)| self.solver.value(**equal)) {
            neighbours[a.0].push(b);
            neighbours[b.0].push(a);
        }
        let all: Vec<Symbol> = (0..self.values.len()).map(Symbol).collect();
        let (constants, unknowns): (Vec<Symbol>, Vec<Symbol>) =
            all.iter().partition(|&&each| self.as_constant(each).is_some());
        let (mut classes, mut is_placed) = (Classes { root: all.clone(), parent: all }, vec![false; self.values.len()]);
        for root in constants.into_iter().chain(unknowns) {
            let mut pending = std::collections::VecDeque::from([(root, root)]);
            while let Some((member, parent)) = pending.pop_front() {
                if !std::mem::replace(&mut is_placed[member.0], true) {
                    (classes.root[member.0], classes.parent[member.0]) = (root, parent);
                    pending.extend(neighbours[member.0].iter().map(|&next| (next, member)));
                }
            }
        }
        classes
    }

    /// A value for each symbol, and a symbol for each value. If the model breaks a law, that law is added instead.
    pub(super) fn values_of(&mut self, classes: &Classes) -> Option<(Vec<Value>, HashMap<Value, Symbol>)> {
        let root = |symbol: Symbol| classes.root[symbol.0];
        let is_denied = |(&(a, b), &equal): (&(Symbol, Symbol), &Lit)| {
            (root(a) == root(b) && !self.solver.value(equal)).then_some((a, b))
        };
        let mut denied: Vec<(Symbol, Symbol)> = self.equalities.iter().filter_map(is_denied).collect();
        let constants = (0..self.values.len()).map(Symbol).filter(|&symbol| self.as_constant(symbol).is_some());
        denied.extend(
            constants.filter(|&constant| root(constant) != constant).map(|constant| (constant, root(constant))),
        );
        if !denied.is_empty() {
            denied.into_iter().for_each(|(a, b)| _ = self.derive_equal(a, b, classes));
            return None;
        }
        if !self.inputs_agree(classes) {
            return None;
        }
        let types = self.types_of(classes)?;
        let (mut count, mut symbols) = (0, HashMap::new());
        let mut values = vec![Value::Null; self.values.len()];
        for symbol in (0..self.values.len()).map(Symbol).filter(|&symbol| root(symbol) == symbol) {
            let type_ = types.get(&symbol).map_or(Type::Any, |&(_, type_)| type_);
            values[symbol.0] = self.as_constant(symbol).cloned().unwrap_or_else(|| self.flat.sample(type_, &mut count));
            symbols.insert(values[symbol.0].clone(), symbol);
        }
        Some((classes.root.iter().map(|root| values[root.0].clone()).collect(), symbols))
    }

    /// Adds the steps of transitivity by which two members of a class are equal, and returns that equality.
    fn derive_equal(&mut self, a: Symbol, b: Symbol, classes: &Classes) -> Lit {
        let root = classes.root[a.0];
        for mut member in [a, b] {
            while member != root {
                self.transitive([root, classes.parent[member.0], member]);
                member = classes.parent[member.0];
            }
        }
        self.transitive([a, root, b]);
        self.equal(a, b)
    }

    fn transitive(&mut self, mut triple: [Symbol; 3]) {
        triple.sort();
        let [a, b, c] = triple;
        if a != b && b != c && self.triangles.insert(triple) {
            let sides = [self.equal(a, b), self.equal(b, c), self.equal(a, c)];
            (0..3).for_each(|first| self.implies([sides[first], sides[(first + 1) % 3]], sides[(first + 2) % 3]));
        }
    }

    /// Whether the model says the same about input atoms whose symbols are equal. Adds the law where it does not.
    fn inputs_agree(&mut self, classes: &Classes) -> bool {
        let (mut first, mut clashes) = (HashMap::new(), Vec::new());
        for ((relation, symbols), &holds) in &self.inputs {
            let roots: Vec<Symbol> = symbols.iter().map(|symbol| classes.root[symbol.0]).collect();
            let &mut (others, other) = first.entry((*relation, roots)).or_insert((symbols, holds));
            if self.solver.value(other) != self.solver.value(holds) {
                clashes.push((symbols.clone(), others.clone(), holds, other));
            }
        }
        drop(first);
        for (symbols, others, holds, other) in &clashes {
            let same: Vec<Lit> = symbols.iter().zip(others).map(|(&a, &b)| self.derive_equal(a, b, classes)).collect();
            self.implies(same.iter().copied().chain([*holds]), *other);
            self.implies(same.iter().copied().chain([*other]), *holds);
        }
        clashes.is_empty()
    }

    /// For each class that must have a type, a member that says so. Only null has two types.
    fn types_of(&mut self, classes: &Classes) -> Option<HashMap<Symbol, (Symbol, Type)>> {
        let claims: Vec<((Symbol, Type), Lit)> = self
            .fits
            .iter()
            .filter(|(_, fits)| self.solver.value(**fits))
            .map(|(claim, fits)| (*claim, *fits))
            .collect();
        let (mut types, mut is_lawful) = (HashMap::new(), true);
        for ((symbol, type_), fits) in claims {
            let root = classes.root[symbol.0];
            let (other, other_type) = *types.entry(root).or_insert((symbol, type_));
            match self.as_constant(root) {
                Some(constant) if !is_of_type(constant, type_) => {
                    let is_constant = self.derive_equal(symbol, root, classes);
                    self.implies([fits], !is_constant);
                }
                None if other_type != type_ => {
                    let premises = [fits, self.fits(other, other_type), self.derive_equal(symbol, other, classes)];
                    let is_null = self.equals_value(symbol, &Value::Null);
                    self.implies(premises, is_null);
                }
                _ => continue,
            }
            is_lawful = false;
        }
        is_lawful.then_some(types)
    }
}
