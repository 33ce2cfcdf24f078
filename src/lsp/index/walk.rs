//! Finds the names in syntax trees.

use std::cmp::Ordering;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Index, Occurrence, Scope, Sort, Symbol, Usage};
use crate::diagnostic::{FileId, Origin, Place, Span};
use crate::lsp::analysis::File;
use crate::stdlib;
use crate::syntax::ast::{
    Aggregation, Block, Column, Expr, Head, Items, Kind, Name, Parameter, Prefix, Rule, Separator, Statement, Use,
    Weighted, Window,
};
use crate::value::CalendarUnit;

#[derive(Default)]
struct Walk<'a> {
    index: Index,
    /// The constants and the nodes.
    globals: HashMap<&'a str, Sort>,
    templates: HashMap<(Scope, &'a str), &'a [Parameter]>,
    /// The scope of the templates in the current file.
    module: Scope,
    statement: Place,
    /// The head of each open block, with its parameters if it is a template.
    blocks: Vec<(Place, Option<&'a [Parameter]>)>,
}

pub fn index(files: &[File]) -> Index {
    let mut walk = Walk::default();
    for file in files {
        for statement in file.statements.iter().filter_map(|(_, parsed)| parsed.tree.as_ref().ok()) {
            match statement {
                Statement::Const(name, _) => drop(walk.globals.insert(&name.text, Sort::Constant)),
                Statement::Open(Block::Nodes(names)) => {
                    names.iter().for_each(|name| _ = walk.globals.try_insert(&name.text, Sort::Node));
                }
                Statement::Open(Block::Template(name, parameters)) => {
                    walk.templates.insert((module_of(file), &name.text), parameters);
                }
                _ => {}
            }
        }
    }
    for (id, file) in files.iter().enumerate() {
        walk.module = module_of(file);
        walk.blocks.clear();
        for (span, parsed) in &file.statements {
            walk.statement = Place { file: FileId(id as u32), span: *span };
            match &parsed.tree {
                Ok(statement) => walk.statement(statement),
                Err(_) if parsed.text.ends_with('{') => walk.blocks.push((walk.statement, None)),
                Err(_) => {}
            }
        }
    }
    walk.index
}

fn without_sign(name: &Name) -> Name {
    let text: Arc<str> = name.text.trim_start_matches('-').into();
    Name { span: Span { start: name.span.end - text.len() as u32, end: name.span.end }, text }
}

fn module_of(file: &File) -> Scope {
    let name = file.path.file_name().and_then(|name| name.to_str()).filter(|_| file.uri.is_none());
    name.map_or(Scope::Global, |name| Scope::Of(stdlib::module_name(name).into()))
}

impl<'a> Walk<'a> {
    fn note(&mut self, sort: Sort, name: &Name, scope: Scope, usage: Usage) -> &mut Occurrence {
        let place = Origin { file: self.statement.file, offset: self.statement.span.start }.place(name.span);
        let symbol = Symbol { sort, name: name.text.clone(), scope };
        self.index.occurrences.push(Occurrence { place, symbol, arity: None, usage });
        self.index.occurrences.last_mut().expect("one was just added")
    }

    fn template(&self) -> Option<(Place, &'a [Parameter])> {
        self.blocks.iter().rev().find_map(|&(head, parameters)| Some((head, parameters?)))
    }

    fn relation(&mut self, name: &Name, arity: Option<usize>, usage: Usage) {
        let scope = self.template().map_or(Scope::Global, |(head, _)| Scope::Within(head));
        self.note(Sort::Relation, name, scope, usage).arity = arity;
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Rule(rule) => return self.rule(rule),
            Statement::Expect(claim) => return self.formula(claim, Usage::Read),
            Statement::Claim(claim) => {
                self.note(Sort::Claim, &claim.name, Scope::Global, Usage::Declared);
                return self.formula(&claim.body, Usage::Read);
            }
            Statement::Optimise(_, costs) => {
                for cost in costs {
                    self.weighted(&cost.tuple);
                    if let Some(body) = &cost.body {
                        self.formula(body, Usage::Read);
                    }
                }
                return;
            }
            Statement::ShowTerm(term, body) => {
                self.term(term, Usage::Read);
                if let Some(body) = body {
                    self.formula(body, Usage::Read);
                }
                return;
            }
            Statement::Heuristic(atom, modifier) => {
                self.formula(atom, Usage::Read);
                self.weighted(modifier);
                return;
            }
            Statement::Project(projected) => {
                match &projected.kind {
                    Kind::Chain(relation, _) if let Some(name) = relation.as_name() => {
                        self.relation(name, None, Usage::Read)
                    }
                    _ => self.formula(projected, Usage::Read),
                }
                return;
            }
            Statement::Defined(name, arity) => self.relation(&without_sign(name), Some(*arity), Usage::Read),
            Statement::Least(name, arity) | Statement::Greatest(name, arity) => {
                self.relation(name, Some(*arity), Usage::Read);
            }
            Statement::Use(call) => return self.template_use(call),
            Statement::Declaration(declaration) => {
                self.relation(&declaration.name, Some(declaration.columns.len()), Usage::Declared);
                self.columns(&declaration.name.text, &declaration.columns);
            }
            Statement::Show(Some(show)) => {
                let name = without_sign(&show.relation);
                self.columns(&name.text, show.columns.as_deref().unwrap_or_default());
                self.relation(&name, show.arity, Usage::Read);
            }
            Statement::Const(name, _) => _ = self.note(Sort::Constant, name, Scope::Global, Usage::Declared),
            Statement::Include(name) => _ = self.note(Sort::File, name, Scope::Global, Usage::Read),
            Statement::Open(block) => self.open(block),
            Statement::Close => {
                if let Some((head, Some(_))) = self.blocks.pop() {
                    self.index.templates.push((Place { span: head.span.to(self.statement.span), ..head }, head));
                }
            }
            _ => {}
        }
        statement.expressions().into_iter().for_each(|term| self.term(term, Usage::Read));
    }

    fn columns(&mut self, relation: &Arc<str>, columns: &[Column]) {
        for Column { name, type_name, .. } in columns {
            self.note(Sort::Column, name, Scope::Of(relation.clone()), Usage::Declared);
            type_name.iter().for_each(|name| _ = self.note(Sort::Type, name, Scope::Global, Usage::Read));
        }
    }

    fn open(&mut self, block: &'a Block) {
        let mut own = None;
        match block {
            Block::Nodes(names) => {
                names.iter().for_each(|name| _ = self.note(Sort::Node, name, Scope::Global, Usage::Declared))
            }
            Block::Test(name) => _ = self.note(Sort::Test, name, Scope::Global, Usage::Declared),
            Block::Template(name, parameters) => {
                self.note(Sort::Template, name, self.module.clone(), Usage::Declared);
                for Parameter { name, arity } in parameters {
                    let sort = if arity.is_some() { Sort::Relation } else { Sort::Constant };
                    self.note(sort, name, Scope::Within(self.statement), Usage::Declared).arity = *arity;
                }
                own = Some(&parameters[..]);
            }
        }
        self.blocks.push((self.statement, own));
    }

    fn template_use(&mut self, call: &'a Use) {
        let module = call.module.as_ref().map_or(self.module.clone(), |module| Scope::Of(module.text.clone()));
        call.module.iter().for_each(|name| _ = self.note(Sort::Module, name, Scope::Global, Usage::Read));
        self.note(Sort::Template, &call.template, module.clone(), Usage::Read);
        let parameters = self.templates.get(&(module, &*call.template.text)).copied().unwrap_or_default();
        for (at, argument) in call.arguments.iter().enumerate() {
            let positive = if let Kind::Minus(positive) = &argument.kind { positive } else { argument };
            match (parameters.get(at).and_then(|parameter| parameter.arity), positive.as_name()) {
                (arity @ Some(_), Some(name)) => self.relation(name, arity, Usage::Passed),
                _ => self.term(argument, Usage::Read),
            }
        }
    }

    fn rule(&mut self, Rule { prefix, head, body }: &Rule) {
        match head {
            Head::None => {}
            Head::Formula(formula) => self.formula(formula, Usage::Defined),
            Head::Choice { aggregation, elements, bounds, .. } => {
                if let Some(list) = elements {
                    self.elements(aggregation, list, Usage::Defined);
                }
                bounds.iter().for_each(|(_, bound)| self.term(bound, Usage::Read));
            }
        }
        if let Prefix::Send { to } = prefix {
            self.term(to, Usage::Read);
        }
        body.iter().for_each(|body| self.formula(body, Usage::Read));
    }

    fn weighted(&mut self, tuple: &Weighted) {
        for term in tuple.expressions() {
            self.term(term, Usage::Read);
        }
    }

    /// `usage` is that of the first formulas of each element, which come after its tuple if it has one.
    fn elements(&mut self, aggregation: &Aggregation, list: &Expr, usage: Usage) {
        if let Aggregation::Ranked(_, number) = aggregation {
            self.term(number, Usage::Read);
        }
        let tuples = usize::from(*aggregation != Aggregation::Literals);
        for element in list.items().split(Separator::Semicolon) {
            for (at, part) in element.split(Separator::Colon).into_iter().enumerate() {
                for item in part.items {
                    match at.cmp(&tuples) {
                        Ordering::Less => self.term(item, Usage::Read),
                        Ordering::Equal => self.formula(item, usage),
                        Ordering::Greater => self.formula(item, Usage::Read),
                    }
                }
            }
        }
    }

    fn formula(&mut self, expr: &Expr, usage: Usage) {
        match &expr.kind {
            Kind::Apply { node, name, arguments } => {
                if let Some(node) = node.as_ref().filter(|node| &*node.text != "_") {
                    if node.is_variable() {
                        self.note(Sort::Variable, node, Scope::Within(self.statement), Usage::Defined);
                    } else {
                        self.note(Sort::Node, node, Scope::Global, Usage::Read);
                    }
                }
                if let Some(list) = arguments.as_deref().filter(|list| list.items().names_columns()) {
                    return self.atom_with_names(name, list.items());
                }
                let pool = arguments.iter().flat_map(|list| list.items().split(Separator::Semicolon));
                let arities: Vec<usize> = pool.map(|alternative| alternative.items.len()).collect();
                let arity = arities.first().copied().unwrap_or(0);
                self.relation(name, arities.iter().all(|other| *other == arity).then_some(arity), usage);
                let binds = if usage == Usage::Read { Usage::Defined } else { Usage::Read };
                arguments.iter().for_each(|list| self.term(list, binds));
            }
            Kind::At(tick, inner) => {
                self.term(tick, if usage == Usage::Read { Usage::Defined } else { Usage::Read });
                self.formula(inner, usage);
            }
            Kind::Window(window, inner) => {
                self.window(window);
                self.formula(inner, usage);
            }
            Kind::List(..) => {
                for literal in expr.items().literals().0 {
                    self.formula(literal.formula, usage);
                    for part in literal.condition.iter().flat_map(|condition| condition.items) {
                        self.formula(part, Usage::Read);
                    }
                }
            }
            Kind::Parens(_) | Kind::Minus(_) | Kind::Not(_) | Kind::Some(_) | Kind::Always(_) => {
                expr.children().into_iter().for_each(|child| self.formula(child, usage));
            }
            _ => self.term(expr, Usage::Read),
        }
    }

    /// `request(status: 500, ip: Ip)`.
    fn atom_with_names(&mut self, relation: &Name, list: Items<'_>) {
        self.relation(relation, None, Usage::Read);
        for (at, item) in list.items.iter().enumerate() {
            match (item.as_name(), list.separators.get(at)) {
                (Some(column), Some((Separator::Colon, _))) => {
                    self.note(Sort::Column, column, Scope::Of(relation.text.clone()), Usage::Read);
                }
                _ => self.term(item, Usage::Defined),
            }
        }
    }

    fn window(&mut self, window: &Window) {
        let mut stream = Scope::Global;
        for (word, terms) in &window.parts {
            for term in terms {
                match (&*word.text, term.as_name()) {
                    ("of", Some(name)) => {
                        self.relation(name, None, Usage::Read);
                        stream = Scope::Of(name.text.clone());
                    }
                    ("by", Some(name)) => _ = self.note(Sort::Column, name, stream.clone(), Usage::Read),
                    ("this" | "previous", _) => {}
                    ("each", Some(name))
                        if CalendarUnit::named(&name.text).is_some() && !self.globals.contains_key(&*name.text) => {}
                    _ => self.term(term, Usage::Read),
                }
            }
        }
    }

    /// `usage` is that of the variables outside arithmetic.
    fn term(&mut self, expr: &Expr, usage: Usage) {
        match &expr.kind {
            Kind::Variable(text) => {
                let name = Name { text: text.clone(), span: expr.span };
                self.note(Sort::Variable, &name, Scope::Within(self.statement), usage);
            }
            Kind::Apply { name, arguments: None, .. } => self.bare_name(name),
            Kind::Aggregate(aggregation, Some(list)) => self.elements(aggregation, list, Usage::Read),
            Kind::Apply { name, arguments: Some(list), .. } => {
                self.note(Sort::Text, name, Scope::Global, Usage::Read);
                self.term(list, usage);
            }
            Kind::List(..) | Kind::Parens(_) => expr.children().into_iter().for_each(|part| self.term(part, usage)),
            _ => expr.children().into_iter().for_each(|part| self.term(part, Usage::Read)),
        }
    }

    fn bare_name(&mut self, name: &Name) {
        let is_named = |parameter: &Parameter| parameter.arity.is_none() && parameter.name.text == name.text;
        let global = self.globals.get(&*name.text).filter(|_| self.module == Scope::Global);
        let (sort, scope) = match self.template().filter(|(_, parameters)| parameters.iter().any(is_named)) {
            Some((head, _)) => (Sort::Constant, Scope::Within(head)),
            None => (global.copied().unwrap_or(Sort::Text), Scope::Global),
        };
        self.note(sort, name, scope, Usage::Read);
    }
}
