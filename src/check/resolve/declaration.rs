//! Resolves the columns of a declaration or a `#show`, and how a declaration reads a table.

use std::sync::Arc;

use super::{Constants, Resolved, Resolver, fail};
use crate::diagnostic::{Code, Diagnostic};
use crate::program::{Column, Mapping, Source, Term, Type};
use crate::syntax::ast::{self, Declaration, Declared};
use crate::value::{Function, Value};

pub fn resolve_columns(columns: &[ast::Column]) -> Resolved<Vec<Column>> {
    let mut resolved: Vec<Column> = Vec::new();
    for ast::Column { name, type_name, .. } in columns {
        if resolved.iter().any(|earlier| earlier.name == name.text) {
            return fail(Code::KindConflict, name.span, format!("there are two columns `{}`", name.text), "");
        }
        let known = |written: &ast::Name| {
            Type::ALL.into_iter().find(|type_| type_.name() == &*written.text).ok_or_else(|| {
                Diagnostic::new(Code::UnknownName, written.span, format!("there is no type `{}`", written.text))
                    .help("the types are `int`, `float`, `text`, `time` and `any`")
            })
        };
        resolved.push(Column { name: name.text.clone(), type_: type_name.as_ref().map_or(Ok(Type::Any), known)? });
    }
    Ok(resolved)
}

impl Constants {
    pub fn mapping_of(&self, declaration: &Declaration) -> Resolved<Mapping> {
        let mut resolver = Resolver::new(self);
        resolver.sources = Some(Vec::new());
        let mut mapping = Mapping { sources: Vec::new(), columns: Vec::new(), pattern: None, at: None, filter: None };
        for ast::Column { name, source, .. } in &declaration.columns {
            mapping.columns.extend(match source {
                Some(term) => Some(resolver.term(term)?),
                None => resolver.source(Source::Column(name.text.clone()), name.span),
            });
        }
        for (position, (word, clause)) in declaration.clauses.iter().enumerate() {
            match (&*word.text, declaration.kind) {
                ("match", Declared::Stream | Declared::Input | Declared::Table) if position == 0 => {
                    mapping.pattern = Some(self.pattern_of(clause)?);
                }
                ("at", Declared::Stream | Declared::Table) if mapping.at.is_none() => {
                    mapping.at = Some(if clause.kind == ast::Kind::Now { Term::Now } else { resolver.term(clause)? });
                }
                ("at", Declared::Input) => {
                    return fail(
                        Code::KindConflict,
                        word.span,
                        "the facts of an `input` have no time",
                        "declare a `stream`",
                    );
                }
                ("where", Declared::Stream | Declared::Input | Declared::Table) if mapping.filter.is_none() => {
                    mapping.filter = Some(resolver.formula(clause)?);
                }
                (other, _) => {
                    let help = "a declaration ends with `.`, after at most one `match`, then one `at` and one `where`";
                    return fail(Code::Syntax, word.span, format!("expected `.`, found `{other}`"), help);
                }
            }
        }
        if resolver.pools.were_met() {
            let help = "join the alternatives with `or`, as in `where code = 7 or code = 8`";
            return fail(Code::Syntax, declaration.name.span, "a declaration cannot have pools", help);
        }
        Ok(Mapping { sources: resolver.sources.unwrap_or_default(), ..mapping })
    }

    /// The regex after `match`.
    fn pattern_of(&self, clause: &ast::Expr) -> Resolved<Arc<str>> {
        let is_written = clause.as_name().is_none_or(|name| self.defines(&name.text));
        let (Value::Text(pattern), true) = (self.value_of(clause)?, is_written) else {
            let help = "name its groups, as in `match \"^(?<time>[0-9]+) (?<user>.*)\"`";
            return fail(Code::Syntax, clause.span, "`match` takes a regex, in quotes", help);
        };
        match Function::check_pattern(&pattern) {
            Ok(()) => Ok(pattern),
            Err(flaw) => fail(Code::Syntax, clause.span, flaw, ""),
        }
    }
}
