//! Lowers a checked program to tables.
//!
//! Each rule goes through three forms. Its formulas become *goals*, in which windows are comparisons between ticks
//! (`formula`, `quantifier`, `rows`, `atom`, then `simplify`). Nested goals get tables of their own (`flatten`). Last,
//! comparisons with the evaluation tick move into views (`emit`).

mod atom;
mod emit;
mod flatten;
mod formula;
mod frame;
mod goal;
mod ground;
mod head;
mod idle;
mod layers;
mod quantifier;
mod relations;
mod reshape;
mod rows;
mod rule;
mod simplify;
mod tables;

use std::sync::Arc;

use hashbrown::HashMap;
use layers::Layer;
use rule::Current;

use super::{Base, Before, Definition, Expr, Moment, Program, TableId, Var};
use crate::program::{self, RelationId, VariableId};

/// Which tables the atoms of relations that depend on the solver name.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// The chosen answer.
    Actual,
    /// What any answer may hold.
    Possible,
}

type Definitions = Vec<(Vec<Expr>, flatten::Body)>;

struct Lowering<'a> {
    source: &'a program::Program,
    out: Program,
    notes: Vec<tables::Notes>,
    shared: HashMap<(Definition, usize), TableId>,
    /// The tables of defined atoms, by their rules and whether they are only for showing.
    definitions: HashMap<(Definitions, bool), TableId>,
    /// For each relation, where the rules that add to it at the end of a tick go, and those that delete from it.
    effects: Vec<[TableId; 2]>,
    /// Has its row when a constraint outside the solver is violated.
    violated: TableId,
    can_fail: bool,
    start: Moment,
    end: Option<Moment>,
    timeline_facts: Vec<Before>,
    mode: Mode,
    /// The name for new tables.
    name: Arc<str>,
    rule: Current,
}

/// The tables of `source`. The relations in `observed` get a visible table, as the shown ones do. With `explore`,
/// the solver gets rules for all that is shown, so that it can list other answers. With `ends_later`, the
/// timeline's last tick is read from a table.
pub fn lower(source: &program::Program, observed: &[RelationId], explore: bool, ends_later: bool) -> Program {
    let start = source.timeline.map_or(Base::Start.into(), |timeline| Moment::constant(timeline.first));
    let end = source
        .timeline
        .and_then(|timeline| timeline.last)
        .map(Moment::constant)
        .or(ends_later.then(|| Base::End.into()));
    let timeline_facts = [Before(start.clone(), Moment::now())]
        .into_iter()
        .chain(end.clone().map(|end| Before(Moment::now(), end)))
        .collect();
    let layers = layers::layers(source);
    let can_fail = layers.contains(&Layer::Solver)
        || !layers::opposites(source).is_empty()
        || source.rules.iter().any(layers::can_fail);
    let mut lowering = Lowering {
        source,
        out: Program { clock: source.clock.clone(), look_ahead: source.look_ahead(), ..Program::default() },
        notes: Vec::new(),
        shared: HashMap::new(),
        definitions: HashMap::new(),
        effects: Vec::new(),
        violated: TableId(0),
        can_fail,
        start,
        end,
        timeline_facts,
        mode: Mode::Actual,
        name: "violated".into(),
        rule: Current::default(),
    };
    lowering.declare_relations(&layers, explore);
    for rule in &source.rules {
        lowering.lower_in_layers(rule, &layers, explore);
    }
    lowering.forbid_opposites(&layers);
    lowering.make_visible(observed);
    super::tidy::tidy(lowering.out)
}

impl Lowering<'_> {
    fn lower_in_layers(&mut self, rule: &program::Rule, layers: &[Layer], explore: bool) {
        let heads = layers::heads(rule);
        let in_layer =
            |layer| -> Vec<RelationId> { heads.iter().copied().filter(|head| layers[head.index()] == layer).collect() };
        if !rule.effect.shapes_answer() {
            return self.lower_with(rule, Mode::Actual, heads, false);
        }
        let is_open = layers::dependencies(self.source, rule).iter().any(|read| layers[read.index()] != Layer::Below);
        let (below, solver, above) = (in_layer(Layer::Below), in_layer(Layer::Solver), in_layer(Layer::Above));
        if !solver.is_empty() || (is_open && layers::can_fail(rule)) {
            self.lower_with(rule, Mode::Possible, solver, false);
        }
        if explore && !above.is_empty() {
            self.lower_with(rule, Mode::Possible, above.clone(), true);
        }
        if !below.is_empty() || !above.is_empty() || (!is_open && layers::can_fail(rule) && rule.is_definite()) {
            self.lower_with(rule, Mode::Actual, [below, above].concat(), false);
        }
    }

    fn lower_with(&mut self, rule: &program::Rule, mode: Mode, heads: Vec<RelationId>, only_shows: bool) {
        let strata = heads.iter().filter(|_| rule.effect.shapes_answer()).map(|&head| self.source[head].stratum);
        self.name = heads.first().map_or("constraint".into(), |&head| self.source[head].name.clone());
        self.rule = Current {
            stratum: strata.min().unwrap_or(usize::MAX),
            heads,
            only_shows,
            spread: idle::Spread::of(rule),
            furthest_ahead: rule.furthest_ahead(self.source.clock.as_ref()),
            ..Current::of(rule)
        };
        self.mode = mode;
        let first_waker = self.out.wakers.len();
        self.lower_rule(rule);
        self.allow_rest(first_waker);
    }

    /// Starts on rules that the text does not have, for `relation`. They may use the variables of its columns.
    fn begin_own_rules(&mut self, relation: RelationId, mode: Mode) {
        let relation = &self.source[relation];
        (self.name, self.mode) = (relation.name.clone(), mode);
        let next_variable = relation.arity() as u32 + 1;
        self.rule = Current { place: Some(relation.place), stratum: usize::MAX, next_variable, ..Current::default() };
    }

    fn fresh(&mut self) -> Var {
        self.rule.next_variable += 1;
        Var(self.rule.next_variable - 1)
    }

    /// For the last tick of an interval, which is [`super::FOREVER`] while it lasts.
    fn fresh_end(&mut self) -> Var {
        let end = self.fresh();
        self.rule.open_ends.push(end);
        end
    }

    /// Variables that are made from now on are not before this one.
    fn mark(&self) -> Var {
        Var(self.rule.next_variable)
    }

    fn variable(&mut self, variable: VariableId) -> Var {
        if self.rule.is_blank(variable) { self.fresh() } else { self.rule.names[variable.index()] }
    }

    /// Gives the variables of a place new names, which no goal outside it has.
    fn rename(&mut self, locals: &[VariableId]) {
        for local in locals {
            let name = self.fresh();
            self.rule.names[local.index()] = name;
            self.rule.renamed.push(name);
        }
    }

    /// Whether the variable stands in the text of the rule.
    fn is_named(&self, variable: Var) -> bool {
        variable.index() < self.rule.variables.len() || self.rule.renamed.contains(&variable)
    }
}
