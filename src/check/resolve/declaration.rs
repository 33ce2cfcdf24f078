//! Resolves the columns of a declaration or a `#show`, and how a declaration reads a table.

use super::{Constants, Resolved, Resolver, fail};
use crate::diagnostic::{Code, Diagnostic};
use crate::program::{Column, Mapping, Source, Type};
use crate::syntax::ast::{self, Declaration, Declared};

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
        let mut mapping = Mapping { sources: Vec::new(), columns: Vec::new(), at: None, filter: None };
        for ast::Column { name, source, .. } in &declaration.columns {
            mapping.columns.extend(match source {
                Some(term) => Some(resolver.term(term)?),
                None => resolver.source(Source::Column(name.text.clone()), name.span),
            });
        }
        for (word, clause) in &declaration.clauses {
            match (&*word.text, declaration.kind) {
                ("at", Declared::Stream) if mapping.at.is_none() => mapping.at = Some(resolver.term(clause)?),
                ("at", Declared::Input) => {
                    return fail(
                        Code::KindConflict,
                        word.span,
                        "the facts of an `input` have no time",
                        "declare a `stream`",
                    );
                }
                ("where", Declared::Stream | Declared::Input) if mapping.filter.is_none() => {
                    mapping.filter = Some(resolver.formula(clause)?);
                }
                (other, _) => {
                    let help = "a declaration ends with `.`, after at most one `at` and one `where`";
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
}
