//! Gives each relation its kind, from its declaration or the prefix of its rules. Which derived relations are
//! background is decided later, with the strata.

use super::Linker;
use super::facts::as_fact;
use crate::check::expand::Instance;
use crate::diagnostic::{Code, Diagnostic, Place};
use crate::program::{Effect, Extreme, Kind, Relation, RelationId, Rule};
use crate::syntax::ast::Name;

impl Linker<'_> {
    /// Keeps the rules of each statement that fit the kinds of their heads.
    pub fn assign_kinds(&mut self, statements: &mut [Vec<Rule>]) {
        // Facts go last, since memory may have some too.
        for facts in [false, true] {
            for rules in statements.iter_mut() {
                rules.retain(|rule| as_fact(rule).is_some() != facts || self.fits(rule));
            }
        }
        for id in self.program.relation_ids() {
            self.check_strong_negation(id);
        }
    }

    fn fits(&mut self, rule: &Rule) -> bool {
        let known = self.report.diagnostics.len();
        for (atom, span, _) in rule.conclusions().into_iter().flat_map(|head| head.atoms()) {
            let place = rule.origin.place(span);
            let wanted = match rule.effect {
                Effect::Plain | Effect::Ask => Kind::Derived,
                Effect::Record => Kind::Recorded,
                Effect::Insert | Effect::Delete => Kind::Memory,
                Effect::Output => Kind::Output,
                Effect::Send(_) => Kind::Message,
            };
            let has_tick = as_fact(rule).map(|(_, tick)| tick.is_some());
            let relation = &mut self.program.relations[atom.relation.index()];
            match (relation.kind, has_tick) {
                _ if wanted == Kind::Message && self.node.is_none() => {
                    let error = Diagnostic::new(Code::KindConflict, rule.place(), "`send` needs a network");
                    self.error(error.help("put it in a `.tdn` file with `node` blocks, or write `output`"));
                }
                (Kind::Undefined, _) if wanted != Kind::Message => (relation.kind, relation.place) = (wanted, place),
                (Kind::Stream, Some(true)) | (Kind::Input | Kind::Memory, Some(false)) | (Kind::Table, Some(_)) => {}
                (kind, _) if kind == wanted => {}
                _ => {
                    let error = conflict(relation, wanted, has_tick, place);
                    self.error(error);
                }
            }
        }
        self.report.diagnostics.len() == known
    }

    /// Reads `#least` or `#greatest`.
    pub fn keep(&mut self, extreme: Extreme, name: &Name, arity: usize, instance: &Instance) {
        let (place, word) = (instance.item.origin.place(name.span), extreme.name());
        if arity == 0 {
            let message = format!("`#{word}` goes by the last column, and `{}/0` has none", name.text);
            return self.error(Diagnostic::new(Code::ArityMismatch, place, message));
        }
        let Some(id) = self.relation(&name.text, Some(arity), place, instance) else { return };
        let relation = &mut self.program.relations[id.index()];
        let error = if !matches!(relation.kind, Kind::Derived | Kind::Undefined) {
            let kind = relation.kind.describe();
            Diagnostic::new(Code::Unsupported, place, format!("`{}` is {kind}, so it cannot be `#{word}`", name.text))
                .related(relation.place, format!("{kind} because of this"))
                .help(format!("copy it into another relation with a plain rule, and make that one `#{word}`"))
        } else if relation.keeps.get_or_insert(extreme) != &extreme {
            Diagnostic::new(Code::KindConflict, place, format!("`{}` is both `#least` and `#greatest`", name.text))
        } else {
            return;
        };
        self.error(error);
    }

    fn check_strong_negation(&mut self, id: RelationId) {
        let negative = &self.program[id];
        let Some(name) = negative.name.strip_prefix('-') else { return };
        let positive = self.ids.get(&(name.into(), negative.arity())).map(|&positive| &self.program[positive]);
        let is_other = |relation: &&Relation| relation.kind != Kind::Derived && !relation.kind.is_background();
        if let Some(other) = [negative].into_iter().chain(positive).find(is_other) {
            let message = format!(
                "`{}` is {}, so it cannot take part in strong negation",
                other.written_name(),
                other.kind.describe()
            );
            let error = Diagnostic::new(Code::KindConflict, negative.place, message);
            self.report.diagnostics.push(error.help(match other.kind {
                Kind::Table => "a removal is a fact with a time, `@5 -p(a).`; to test for absence, write `not`",
                _ => "both `p` and `-p` must be derived or background; to test for absence, write `not`",
            }));
        }
    }
}

fn conflict(relation: &Relation, wanted: Kind, has_tick: Option<bool>, place: Place) -> Diagnostic {
    let (name, kind) = (relation.written_name(), relation.kind.describe());
    let (message, help) = match (relation.kind, wanted, has_tick) {
        (Kind::Background, ..) => (format!("`{name}` is built into networks"), "choose another name".into()),
        (_, Kind::Message, _) => {
            (format!("`{name}` is not a message"), format!("declare it outside any block: `message {name}(…).`"))
        }
        (Kind::Stream, _, Some(_)) => {
            (format!("a fact of the stream `{name}` needs a time"), format!("write `@0 {name}…`"))
        }
        (Kind::Input, _, Some(_)) => {
            (format!("the facts of the input `{name}` have no time"), "declare it as a `stream`".into())
        }
        (Kind::Stream | Kind::Input, ..) => (
            format!("`{name}` is {kind}, so no rule can derive it"),
            "derive another relation, and copy this one into it".into(),
        ),
        (Kind::Table, ..) => (
            format!("`{name}` is a table, so only the input can change it"),
            "for facts that rules add and remove, leave out the declaration and write `insert` and `delete`".into(),
        ),
        (Kind::Message, ..) => {
            (format!("`{name}` is a message, so only `send` can produce it"), "write `send … to NODE`".into())
        }
        _ => (
            format!("`{name}` is {kind}, but this makes it {}", wanted.describe()),
            "a relation has one kind; give all its rules the same prefix, or use two names".into(),
        ),
    };
    let error = Diagnostic::new(Code::KindConflict, place, message).help(help);
    if matches!(relation.kind, Kind::Background | Kind::Undefined) {
        error
    } else {
        error.related(relation.place, format!("{kind} because of this"))
    }
}
