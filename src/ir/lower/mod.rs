//! Lowers a checked program to tables.
//!
//! `layers` decides which relations the solver sees, and `relations` gives each relation its tables. Then each rule
//! (`head`) goes through these stages:
//!
//! 1. Its formulas become *goals*, in which a window is a pair of comparisons between ticks: the standard translation
//!    of temporal logic into first-order logic (`formula`, `frame`, `quantifier`, `aggregate`, `rows`, `atom`).
//! 2. Tick variables that no atom binds are removed by Fourier-Motzkin elimination (`simplify`). Those that remain are
//!    enumerated, over the few ticks at which anything can change (`idle`).
//! 3. Nested goals get tables of their own, by the Lloyd-Topor transformation, with magic sets for those that cannot
//!    bind their own variables (`flatten`). A rule that the solver decides becomes a ground rule here (`ground`).
//! 4. Comparisons with the evaluation tick move into temporal filters (`emit`), and the flat rule that is left is
//!    rewritten for speed (`reshape`).
//!
//! An atom is *open* if the solver decides it.

mod aggregate;
mod atom;
mod clock;
mod emit;
mod flatten;
mod formula;
mod frame;
mod goal;
mod ground;
mod head;
mod idle;
mod layers;
mod least;
mod quantifier;
mod relations;
mod reshape;
mod rows;
mod rule;
mod saved;
mod simplify;
mod tables;

use std::sync::Arc;

use flatten::FlatRule;
use hashbrown::HashMap;
use layers::Layer;
use relations::Effects;
use rule::RuleState;

use super::{Base, Before, Definition, Moment, Options, Program, TableId, Var, variables};
use crate::program::{self, Canonical, RelationId, VariableId};
use crate::value::Tick;

/// What a rule is being lowered for. That decides which table an atom names if its relation depends on the solver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Mode {
    /// For the engine. Atoms name the facts of the chosen answer.
    Actual,
    /// For the solver. Atoms name the facts that any answer may hold.
    Possible,
    /// Like `Possible`, for a rule that is needed only to list what other answers show.
    OnlyShown,
}

struct Lowering<'a> {
    source: &'a program::Program,
    out: Program,
    /// By [`RelationId`].
    layers: Vec<Layer>,
    /// The solver gets rules for all that is shown, so that it can list other answers.
    explore: bool,
    /// See [`Options::fingerprints`].
    fingerprints: bool,
    /// With [`Options::saves`].
    canonical: Option<Canonical<'a>>,
    /// For each table that [`atom::Past::EachTick`] reads, by its source and shift: the table of its saved rows.
    saved_ticks: HashMap<(TableId, Tick), TableId>,
    /// By [`TableId`].
    properties: Vec<tables::Properties>,
    /// The tables whose definition is final, by that definition and their arity.
    shared: HashMap<(Definition, usize), TableId>,
    /// Likewise the tables of the solver's defined atoms, by their rules.
    defined: HashMap<(Vec<FlatRule>, Mode), TableId>,
    /// For each recorded relation: its rule, unless it has several.
    only_rules: HashMap<RelationId, Option<&'a program::Rule>>,
    /// For each `#least` or `#greatest` relation.
    competitions: HashMap<RelationId, least::Competition>,
    /// By [`RelationId`].
    effects: Vec<Effects>,
    /// Has its row when a constraint outside the solver is violated.
    violated: TableId,
    /// Some tick may have no answer.
    can_fail: bool,
    /// The timeline's first tick.
    start: Moment,
    /// The timeline's last tick, if it has one.
    end: Option<Moment>,
    /// The comparisons that say that the evaluation tick is on the timeline.
    timeline_facts: Vec<Before>,
    mode: Mode,
    /// The name for new tables.
    name: Arc<str>,
    rule: RuleState,
}

/// The tables of `source`, with many that only copy another or that nothing reads.
pub fn lower(source: &program::Program, options: &Options) -> Program {
    let start = source.timeline.map_or(Base::Start.into(), |timeline| Moment::constant(timeline.first));
    let end = match source.timeline.and_then(|timeline| timeline.last) {
        Some(last) => Some(Moment::constant(last)),
        None if options.ends_later => Some(Base::End.into()),
        None => None,
    };
    let mut timeline_facts = vec![Before(start.clone(), Moment::now())];
    if let Some(end) = &end {
        timeline_facts.push(Before(Moment::now(), end.clone()));
    }
    let layers = layers::layers(source);
    let can_fail = layers.contains(&Layer::Solver)
        || !layers::complementary_pairs(source).is_empty()
        || source.rules.iter().any(layers::can_fail);
    let mut only_rules = HashMap::new();
    for rule in &source.rules {
        for head in layers::heads(rule).into_iter().filter(|&head| source[head].kind == program::Kind::Recorded) {
            only_rules.entry(head).and_modify(|known| *known = None).or_insert(Some(rule));
        }
    }
    let canonical = options.saves.then(|| Canonical::new(source));
    let mut lowering = Lowering {
        source,
        only_rules,
        out: Program {
            shown: source.shown.iter().map(|shown| shown.relation).collect(),
            ordering_columns: options.ordering_columns,
            clock: source.clock.clone(),
            look_ahead: source.look_ahead(),
            saved: canonical.as_ref().map(|canonical| saved::begin(source, canonical)),
            ..Program::default()
        },
        layers,
        explore: options.explore,
        fingerprints: options.fingerprints,
        canonical,
        saved_ticks: HashMap::new(),
        properties: Vec::new(),
        shared: HashMap::new(),
        defined: HashMap::new(),
        competitions: HashMap::new(),
        effects: Vec::new(),
        violated: TableId(0),
        can_fail,
        start,
        end,
        timeline_facts,
        mode: Mode::Actual,
        name: "violated".into(),
        rule: RuleState::default(),
    };
    lowering.declare_relations();
    for rule in &source.rules {
        lowering.lower_in_layers(rule);
    }
    lowering.forbid_complementary_pairs();
    lowering.make_visible(&options.observe);
    lowering.out
}

impl Lowering<'_> {
    fn layer(&self, relation: RelationId) -> Layer {
        self.layers[relation.index()]
    }

    /// Lowers a rule once for each mode in which it is needed, since its head atoms may lie in different layers.
    fn lower_in_layers(&mut self, rule: &program::Rule) {
        let heads = layers::heads(rule);
        if !rule.effect.shapes_answer() {
            self.lower_in_mode(rule, Mode::Actual, heads);
            return;
        }
        let (mut below, mut solver, mut above) = (Vec::new(), Vec::new(), Vec::new());
        for head in heads {
            match self.layer(head) {
                Layer::Below => below.push(head),
                Layer::Solver => solver.push(head),
                Layer::Above => above.push(head),
            }
        }
        // A rule that can fail is also a constraint, which must be lowered even if the rule concludes nothing.
        let reads_open = layers::dependencies(self.source, rule).iter().any(|&read| self.layer(read) != Layer::Below);
        let constrains_solver = reads_open && layers::can_fail(rule);
        let constrains_engine = !reads_open && layers::can_fail(rule) && solver.is_empty();

        if !solver.is_empty() || constrains_solver {
            self.lower_in_mode(rule, Mode::Possible, solver);
        }
        if self.explore && !above.is_empty() {
            self.lower_in_mode(rule, Mode::OnlyShown, above.clone());
        }
        if !below.is_empty() || !above.is_empty() || constrains_engine {
            self.lower_in_mode(rule, Mode::Actual, [below, above].concat());
        }
    }

    /// Lowers a rule for those of its head atoms whose relation is among `heads`.
    fn lower_in_mode(&mut self, rule: &program::Rule, mode: Mode, heads: Vec<RelationId>) {
        // An effect takes place when the tick is over, so nothing within the tick depends on it.
        let strata = heads.iter().map(|&head| self.source[head].stratum);
        let stratum = if rule.effect.shapes_answer() { strata.min() } else { None };
        self.name = heads.first().map_or("constraint".into(), |&head| self.source[head].name.clone());
        self.mode = mode;
        self.rule = RuleState {
            stratum,
            heads,
            spread: idle::Spread::of(rule),
            furthest_ahead: rule.furthest_ahead(self.source.clock.as_ref()),
            ..RuleState::of(rule)
        };
        let first_waker = self.out.wakers.len();
        self.lower_rule(rule);
        self.allow_rest(first_waker);
    }

    /// Starts on rules for `relation` that the text does not have. They may use the variables of its columns.
    fn begin_implicit_rules(&mut self, relation: RelationId, mode: Mode) {
        let relation = &self.source[relation];
        self.name = relation.name.clone();
        self.mode = mode;
        let next_variable = relation.arity() as u32 + 1;
        self.rule = RuleState { place: Some(relation.place), next_variable, ..RuleState::default() };
    }

    /// The variable that `fresh` gives next. Variables are numbered in the order in which they are made, so one that
    /// is noted before a subformula is lowered parts the subformula's local variables from those outside it.
    fn next_variable(&self) -> Var {
        Var(self.rule.next_variable)
    }

    fn fresh(&mut self) -> Var {
        let variable = self.next_variable();
        self.rule.next_variable += 1;
        variable
    }

    /// A variable for the last tick of an interval, which is [`super::FOREVER`] while the interval lasts.
    fn fresh_end(&mut self) -> Var {
        let end = self.fresh();
        self.rule.interval_ends.push(end);
        end
    }

    /// The goal variable for one occurrence of a rule's variable. Each `_` is another.
    fn variable(&mut self, variable: VariableId) -> Var {
        if self.rule.is_blank(variable) { self.fresh() } else { self.rule.names[variable.index()] }
    }

    /// Gives the local variables of a scope new names, which no goal outside it has.
    fn rename_apart(&mut self, locals: &[VariableId]) {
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
