//! What must be kept of a stream, or of the history of state, so that a rule can read it.

use super::Memory;
use crate::diagnostic::{Place, Span};
use crate::program::{Atom, Formula, Kind, Polarity, Program, Reach, RelationId, Rule, Shape, Term, Window};

/// One place where a relation is read: an atom, or a `rows` window that counts it.
pub struct Read {
    pub relation: RelationId,
    pub reach: Reach,
    pub memory: Memory,
    pub place: Place,
    pub cause: &'static str,
}

/// What the operators around a formula mean for the facts that it reads.
#[derive(Clone, Default)]
struct Context<'a> {
    /// The window starts a bounded number of ticks ago.
    is_recent: bool,
    /// How many ticks before the evaluation tick the reference tick is, if that is a constant.
    age: Option<i128>,
    /// Likewise for the end of the window.
    end_age: Option<i128>,
    /// A `rows` window decides where the window starts.
    has_edge: bool,
    /// The operator that moved the reference tick without bound, if one did, and the memory which that takes.
    roaming: Option<(Memory, Span)>,
    /// The `rows` windows that limit the facts: what each counts, and whether by columns.
    rows: Vec<(&'a Option<RelationId>, bool)>,
    /// The outermost of the windows and operators that stand directly before the formula.
    prefix: Option<Span>,
}

struct Walk<'a> {
    program: &'a Program,
    rule: &'a Rule,
    uses: Vec<usize>,
    visit: &'a mut dyn FnMut(Read),
}

const KEEPS_GROUPS: &str = "keeps rows for each value of its `by` columns";

pub fn visit(program: &Program, rule: &Rule, visit: &mut dyn FnMut(Read)) {
    let mut uses = vec![0; rule.variables.len()];
    for formula in rule.premises().into_iter().chain(rule.conclusions()) {
        formula.visit_variables(&mut |variable, _| uses[variable.index()] += 1);
    }
    let mut walk = Walk { program, rule, uses, visit };
    rule.premises()
        .into_iter()
        .for_each(|premise| walk.formula(premise, Context { age: Some(0), ..Context::default() }));
}

impl<'a> Walk<'a> {
    fn formula(&mut self, formula: &'a Formula, mut context: Context<'a>) {
        let span = context.prefix.take().unwrap_or(formula.span);
        let is_folded = match &formula.shape {
            Shape::Atom(atom) => return self.atom(atom, span, &context),
            Shape::Some(inner) => Some(self.is_one_row(inner, &context) || self.is_carried(inner, &context)),
            Shape::Always(inner) => Some(self.is_carried(inner, &context)),
            Shape::At(tick, _) if let Some((Term::Now, shift)) = tick.as_shifted() => {
                context.age = context.age.map(|age| age - shift);
                None
            }
            // A tick that nothing else uses makes `@T` a `some`.
            Shape::At(tick, inner) => Some(
                tick.as_variable().is_some_and(|tick| self.uses[tick.index()] == 1) && self.is_one_row(inner, &context),
            ),
            Shape::Window(window, _) => {
                self.window(window, span, &mut context);
                None
            }
            _ => None,
        };
        match is_folded {
            // Each tick is judged once, when it is the evaluation tick.
            Some(true) if !context.is_recent => {
                (context.age, context.end_age) = (Some(0), Some(0));
                context.roaming = context.roaming.or(Some((Memory::Values, span)));
            }
            Some(false) if !context.is_recent => {
                context.age = None;
                context.roaming =
                    context.roaming.filter(|(outer, _)| *outer == Memory::Stream).or(Some((Memory::Stream, span)));
            }
            Some(_) => context.age = None,
            None => {}
        }
        let is_prefix = matches!(formula.shape, Shape::Some(_) | Shape::Always(_) | Shape::At(..) | Shape::Window(..));
        context.prefix = is_prefix.then_some(span);
        formula.children().into_iter().for_each(|child| self.formula(child, context.clone()));
    }

    /// Whether `some` over the past keeps just one row for each binding, as it does for one atom of a stream.
    fn is_one_row(&self, formula: &Formula, context: &Context<'_>) -> bool {
        let is_stream = |atom: &Atom| self.program[atom.relation].kind == Kind::Stream;
        !context.has_edge
            && !formula.is_temporal()
            && matches!(formula.atoms()[..], [(atom, _, Polarity::Positive)] if is_stream(atom))
    }

    /// Whether the engine carries the verdict of `some` or `always` from tick to tick. It does if the window is the past
    /// up to this tick or the one before, and what the formula says of a tick never changes afterwards.
    fn is_carried(&self, formula: &Formula, context: &Context<'_>) -> bool {
        let changes = |part: &Formula| match &part.shape {
            Shape::Atom(atom) => !self.is_settled(atom.relation),
            Shape::At(tick, _) => !matches!(tick.as_shifted(), Some((Term::Now, ..=0))),
            Shape::Window(window, _) => matches!(window, Window::Range { ahead: 1.., .. } | Window::Future),
            _ => keeps_now(part),
        };
        matches!(context.end_age, Some(0 | 1)) && !context.has_edge && is_cut(formula) && !formula.any(&changes)
    }

    /// Whether the relation's facts at the evaluation tick are known before the rule is judged, and sure to stay.
    fn is_settled(&self, relation: RelationId) -> bool {
        let program = self.program;
        let can_fail = || {
            program.rules.iter().any(|rule| rule.head_atom().is_none())
                || program.relations.iter().any(|other| other.guessed || other.name.starts_with('-'))
        };
        let is_below = |head: &Atom| {
            !self.rule.effect.shapes_answer() || program[relation].stratum < program[head.relation].stratum
        };
        match program[relation].kind {
            Kind::Derived => false,
            Kind::Recorded => self.rule.head_atom().is_some_and(is_below) && !can_fail(),
            _ => true,
        }
    }

    fn window(&mut self, window: &'a Window, span: Span, context: &mut Context<'a>) {
        context.end_age =
            context.age.map(|age| age.max(context.end_age.unwrap_or(age))).filter(|_| *window == Window::Past);
        match window {
            Window::All => (context.is_recent, context.has_edge, context.rows) = (false, false, Vec::new()),
            Window::Past => {}
            Window::Rows { of, by, reach, .. } => {
                context.has_edge |= by.is_empty();
                let is_grouped = !by.is_empty() && !context.is_recent;
                context.rows.extend(context.roaming.is_none().then_some((of, is_grouped)));
                let streams = self.program.relation_ids().filter(|&id| self.program[id].kind == Kind::Stream);
                for stream in streams.filter(|&id| of.is_none_or(|of| of == id)) {
                    self.read(stream, *reach, span, context);
                }
            }
            _ => context.is_recent |= context.roaming.is_none(),
        }
    }

    fn atom(&mut self, atom: &Atom, span: Span, context: &Context<'_>) {
        let kind = self.program[atom.relation].kind;
        if !kind.is_background() && kind != Kind::Derived {
            self.read(atom.relation, atom.reach, span, context);
        }
    }

    fn read(&mut self, relation: RelationId, reach: Reach, span: Span, context: &Context<'_>) {
        let is_stream = self.program[relation].kind == Kind::Stream;
        let counting = context.rows.iter().filter(|(of, _)| is_stream && of.is_none_or(|of| of == relation));
        let (memory, span, cause) = match (counting.map(|(_, is_grouped)| *is_grouped).min(), context.roaming) {
            _ if reach.is_empty() => return,
            _ if reach.latest().is_none() => {
                (Memory::Stream, span, "waits for the end of the input, and holds all of it")
            }
            _ if reach.earliest().is_some() => (Memory::Window, span, ""),
            (Some(false), _) => (Memory::Window, span, ""),
            (Some(true), _) => (Memory::Values, span, KEEPS_GROUPS),
            (None, Some((Memory::Values, span))) => (Memory::Values, span, "remembers each value that it has held for"),
            (None, roaming) => (Memory::Stream, roaming.map_or(span, |(_, span)| span), "needs every tick of the past"),
        };
        (self.visit)(Read { relation, reach, memory, place: self.rule.origin.place(span), cause });
    }
}

/// Whether this node, not counting its parts, may give a variable the reference tick as its value.
fn keeps_now(formula: &Formula) -> bool {
    let terms = formula.terms();
    matches!(formula.shape, Shape::Compare(..) | Shape::Within(..) | Shape::Member(..) | Shape::Aggregate(_))
        && terms.iter().any(|term| term.uses_now())
        && !formula.free_variables().is_empty()
}

/// Whether each `some` and `always` in the formula has a window of its own, and so stays behind its reference tick.
fn is_cut(formula: &Formula) -> bool {
    match &formula.shape {
        Shape::Window(window, inner) => *window != Window::All || is_cut(inner),
        Shape::Some(_) | Shape::Always(_) => false,
        _ => formula.children().into_iter().all(is_cut),
    }
}
