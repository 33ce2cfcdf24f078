//! What must be kept of a stream, or of the history of state, so that a rule can read it.

use super::Memory;
use crate::diagnostic::{Place, Span};
use crate::program::{Atom, Formula, Kind, Program, Reach, RelationId, Rule, Shape, Term, Window};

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
    rule.premises().into_iter().for_each(|premise| walk.formula(premise, Context::default()));
}

impl<'a> Walk<'a> {
    fn formula(&mut self, formula: &'a Formula, mut context: Context<'a>) {
        let span = context.prefix.take().unwrap_or(formula.span);
        let roams = match &formula.shape {
            Shape::Atom(atom) => return self.atom(atom, span, &context),
            Shape::Some(inner) | Shape::Always(inner) => Some(self.is_folded(inner)),
            Shape::At(tick, _) if matches!(tick.as_shifted(), Some((Term::Now, _))) => None,
            // A tick that nothing else uses makes `@T` a `some`.
            Shape::At(tick, inner) => {
                Some(tick.as_variable().is_some_and(|tick| self.uses[tick.index()] == 1) && self.is_folded(inner))
            }
            Shape::Window(window, _) => {
                self.window(window, span, &mut context);
                None
            }
            _ => None,
        };
        if let Some(is_folded) = roams.filter(|_| !context.is_recent) {
            let memory = if is_folded { Memory::Values } else { Memory::Stream };
            context.roaming = context.roaming.filter(|(outer, _)| *outer >= memory).or(Some((memory, span)));
        }
        let is_prefix = matches!(formula.shape, Shape::Some(_) | Shape::Always(_) | Shape::At(..) | Shape::Window(..));
        context.prefix = is_prefix.then_some(span);
        formula.children().into_iter().for_each(|child| self.formula(child, context.clone()));
    }

    /// Whether `some` or `always` over the whole past needs only one verdict on `formula` for each binding. It does
    /// if what the formula says of a tick never changes afterwards, and no tick is wanted as a value.
    fn is_folded(&self, formula: &Formula) -> bool {
        !formula.any(&|part| match &part.shape {
            Shape::Atom(atom) => self.program[atom.relation].kind == Kind::Derived || atom.reach.ahead() > 0,
            Shape::At(tick, _) => !matches!(tick.as_shifted(), Some((Term::Now, ..=0))),
            Shape::Window(window, _) => matches!(window, Window::Range { ahead: 1.., .. } | Window::Future),
            _ => false,
        }) && !formula.any(&|part| part.as_atom().is_none() && keeps_now(part))
    }

    fn window(&mut self, window: &'a Window, span: Span, context: &mut Context<'a>) {
        match window {
            Window::All => (context.is_recent, context.rows) = (false, Vec::new()),
            Window::Past => {}
            Window::Rows { of, by, reach, .. } => {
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
    matches!(formula.shape, Shape::Compare(..) | Shape::Within(..) | Shape::Aggregate(_))
        && terms.iter().any(|term| term.uses_now())
        && !formula.free_variables().is_empty()
}
