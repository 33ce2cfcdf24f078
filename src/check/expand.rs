//! Unfolds templates and blocks into one list of statements, each with what its names mean.

use std::rc::Rc;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::load::{Item, Loader};
use super::resolve::{Constants, Failure, ResolvedRule};
use super::settings::Settings;
use crate::budget::MAX_DEPTH;
use crate::diagnostic::{Code, Diagnostic, Place, counted, within_budget};
use crate::stdlib;
use crate::syntax::ast::{Block, Declaration, Declared, Kind, Name, Parameter, Statement, Use};
use crate::value::Value;

/// How many statements templates may unfold to.
const MAX_STATEMENTS: usize = 1_000_000;

#[derive(Default)]
pub struct Expanded {
    pub statements: Vec<Instance>,
    pub tests: Vec<(Item, Vec<Instance>)>,
    pub questions: Vec<Instance>,
    pub claims: Vec<Instance>,
    /// The nodes that blocks name, with repeats.
    pub nodes: Vec<(Arc<str>, Place)>,
    /// Each template of the standard library that was unfolded, with the `use` in the program that led to it.
    library_uses: Vec<(Place, Place)>,
}

impl Expanded {
    /// Makes a diagnostic that lies in the standard library point at the program too.
    pub fn trace_to_use(&self, diagnostic: &mut Diagnostic) {
        let around = self.library_uses.iter().filter(|(template, _)| template.covers(diagnostic.place));
        let uses: Vec<Place> = around.map(|&(_, call)| call).collect();
        if !diagnostic.related.iter().any(|(place, _)| uses.contains(place)) {
            diagnostic.related.extend(uses.into_iter().take(3).map(|call| (call, "the template is used here".into())));
        }
    }
}

/// A rule, declaration, `#show` or `use`, in one unfolding of the template that holds it, if any.
pub struct Instance {
    pub item: Item,
    pub names: Rc<Names>,
    /// The nodes of the block around it; `None` outside any block.
    pub nodes: Option<Rc<[Arc<str>]>>,
    /// Empty unless the statement stands for rules, or is an `expect` or a claim.
    pub rule: Arc<ResolvedRule>,
    /// For a `use`: the relations that it passes, with the arity that the template needs.
    pub passed: Vec<(Name, usize)>,
}

#[derive(Default)]
pub struct Names {
    pub constants: Arc<Constants>,
    /// The relation that each parameter stands for, and the parameter's arity.
    parameters: HashMap<Arc<str>, (Arc<str>, usize)>,
    /// The number of the unfolding, which makes its other relations private; 0 outside templates.
    unfolding: usize,
    /// The module of the standard library that holds the template; empty for the program.
    pub module: Arc<str>,
    is_network: bool,
}

impl Names {
    /// The name that a relation has in the program.
    pub fn relation(&self, written: &Arc<str>) -> Arc<str> {
        // All unfoldings share the relations that the checker adds.
        if written.contains('#') {
            return written.clone();
        }
        if let Some(positive) = written.strip_prefix('-').filter(|_| self.unfolding > 0) {
            let name = self.relation(&positive.into());
            return name.strip_prefix('-').map_or_else(|| format!("-{name}").into(), Arc::from);
        }
        match self.parameters.get(written) {
            Some((name, _)) => name.clone(),
            None if self.unfolding == 0 || (self.is_network && matches!(&**written, "id" | "all")) => written.clone(),
            None => format!("{written}#{}", self.unfolding).into(),
        }
    }

    pub fn parameter_arity(&self, written: &str) -> Option<usize> {
        self.parameters.get(written).map(|&(_, arity)| arity)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Within {
    File,
    Nodes,
    Template,
}

struct Expander<'a, 'db> {
    loader: &'a mut Loader<'db>,
    global: Arc<Constants>,
    /// By module, then by name.
    templates: HashMap<Arc<str>, HashMap<Arc<str>, Rc<Item>>>,
    /// The templates that are being unfolded, each with its `use`.
    active: Vec<(Place, Place)>,
    used: HashSet<Place>,
    unfoldings: usize,
    stopped: bool,
    out: Expanded,
}

pub fn expand(
    items: Vec<Item>,
    questions: Vec<Item>,
    settings: &Settings,
    is_network: bool,
    loader: &mut Loader<'_>,
) -> Expanded {
    let global = settings.constants.clone();
    let names = Rc::new(Names { constants: global.clone(), is_network, ..Names::default() });
    let (templates, active, used, out) = Default::default();
    let mut expander = Expander { loader, global, templates, active, used, unfoldings: 0, stopped: false, out };
    expander.define_templates("".into(), &items);
    let is_replaced = |item: &&Item| {
        !settings.show.is_empty() && matches!(item.statement(), Statement::Show(_) | Statement::ShowTerm(..))
    };
    for item in items.iter().filter(|item| !is_replaced(item)).chain(&settings.show) {
        expander.statement(item, Within::File, &names, &None);
    }
    items.iter().for_each(|item| expander.check_if_unused(item));
    expander.out.questions = questions.iter().map(|item| expander.instance(item, &names, &None)).collect();
    expander.out
}

type Nodes = Option<Rc<[Arc<str>]>>;

impl Expander<'_, '_> {
    fn define_templates(&mut self, module: Arc<str>, items: &[Item]) {
        let templates = self.templates.entry(module).or_default();
        for item in items {
            let Statement::Open(Block::Template(name, parameters)) = item.statement() else { continue };
            let twice = |name: &Name| {
                Diagnostic::new(
                    Code::KindConflict,
                    item.origin.place(name.span),
                    format!("`{}` is defined twice", name.text),
                )
            };
            if let Some(first) = templates.insert(name.text.clone(), Rc::new(item.clone())) {
                self.loader.diagnostics.push(twice(name).related(first.place(), "first defined here"));
            }
            for (at, parameter) in parameters.iter().enumerate() {
                if parameters[..at].iter().any(|earlier| earlier.name.text == parameter.name.text) {
                    self.loader.diagnostics.push(twice(&parameter.name));
                }
            }
        }
    }

    /// Reports what is wrong with the rules of a template whatever arguments, constants and clock it will meet.
    fn check_if_unused(&mut self, template: &Item) {
        let Statement::Open(Block::Template(_, parameters)) = template.statement() else { return };
        if self.used.contains(&template.place()) {
            return;
        }
        let mut constants = self.global.clock_only();
        for parameter in parameters.iter().filter(|parameter| parameter.arity.is_none()) {
            constants.define(parameter.name.text.clone(), Some(Value::Int(1)));
        }
        let is_certain = |found: &&Diagnostic| {
            matches!(found.code, Code::Syntax | Code::Unsupported | Code::UnboundVariable | Code::BadHead)
                || (!found.is_error() && found.code != Code::OrderAgainstName)
        };
        for item in &template.body {
            let rule = self.loader.db.rule(&item.parsed, &constants, self.loader.budget);
            let found = rule.diagnostics.iter().filter(is_certain);
            self.loader.diagnostics.extend(found.map(|found| found.clone().moved_to(item.origin)));
        }
    }

    fn instance(&mut self, item: &Item, names: &Rc<Names>, nodes: &Nodes) -> Instance {
        let is_rule = item.statement().stands_for_rules()
            || matches!(item.statement(), Statement::Expect(_) | Statement::Claim(_));
        let rule = if is_rule {
            self.loader.db.rule(&item.parsed, &names.constants, self.loader.budget)
        } else {
            Arc::default()
        };
        self.loader.diagnostics.extend(rule.diagnostics.iter().map(|found| found.clone().moved_to(item.origin)));
        Instance { item: item.clone(), names: names.clone(), nodes: nodes.clone(), rule, passed: Vec::new() }
    }

    fn misplaced(&mut self, item: &Item, message: &str) {
        self.loader.diagnostics.push(Diagnostic::new(Code::Syntax, item.place(), message));
    }

    fn statement(&mut self, item: &Item, within: Within, names: &Rc<Names>, nodes: &Nodes) {
        if self.stopped || self.passes_limit(item) {
            return;
        }
        match (item.statement(), within) {
            (Statement::Declaration(Declaration { kind: Declared::Message, .. }), Within::Nodes) => {
                let diagnostic =
                    Diagnostic::new(Code::KindConflict, item.place(), "a message belongs to no single node");
                self.loader.diagnostics.push(diagnostic.help("declare it outside the block"));
            }
            (Statement::Declaration(Declaration { kind: Declared::Message, .. }), _) => {
                let instance = self.instance(item, names, &None);
                self.out.statements.push(instance);
            }
            (Statement::Rule(_) | Statement::Facts | Statement::Declaration(_) | Statement::Time(_), _)
            | (Statement::Optimise(..) | Statement::Least(..) | Statement::Greatest(..), _)
            | (Statement::Show(_) | Statement::ShowTerm(..), Within::File | Within::Nodes) => {
                let instance = self.instance(item, names, nodes);
                self.out.statements.push(instance);
            }
            (Statement::Use(call), _) => {
                if let Err(Failure(Some(diagnostic))) = self.unfold(item, call, names, nodes) {
                    self.loader.diagnostics.push(diagnostic.moved_to(item.origin));
                }
            }
            (Statement::Heuristic(..), _) => {
                let warning = Diagnostic::new(Code::Ignored, item.place(), "`#heuristic` has no effect");
                self.loader.diagnostics.push(warning.help("the answers are the same; to prefer some, use `#minimize`"));
            }
            (Statement::Project(_), _) => {
                let warning = Diagnostic::new(Code::Ignored, item.place(), "`#project` has no effect");
                let help = "answers that show the same facts count once, so `#show` does this";
                self.loader.diagnostics.push(warning.help(help));
            }
            (Statement::Claim(_), Within::File) if names.is_network => {
                let instance = self.instance(item, names, nodes);
                self.out.claims.push(instance);
            }
            (Statement::Claim(_), Within::File) => {
                let error = Diagnostic::new(Code::KindConflict, item.place(), "a claim needs a network");
                self.loader.diagnostics.push(error.help("in a program, write a constraint or a `test`"));
            }
            (Statement::Claim(_), _) => {
                let error = Diagnostic::new(Code::KindConflict, item.place(), "a claim is about the whole network");
                self.loader
                    .diagnostics
                    .push(error.help("move it outside the block, and write `NODE::` before its atoms"));
            }
            (Statement::Expect(_), _) => self.misplaced(item, "`expect` belongs in a `test` block"),
            (Statement::Open(Block::Nodes(listed)), Within::File) => {
                self.out.nodes.extend(listed.iter().map(|name| (name.text.clone(), item.origin.place(name.span))));
                let nodes = Some(listed.iter().map(|name| name.text.clone()).collect());
                item.body.iter().for_each(|inner| self.statement(inner, Within::Nodes, names, &nodes));
            }
            (Statement::Open(Block::Test(_)), Within::File) => {
                let statements = item.body.iter().map(|inner| self.instance(inner, names, nodes)).collect();
                self.out.tests.push((item.clone(), statements));
            }
            (_, Within::File) => {}
            (_, Within::Nodes | Within::Template) => self.misplaced(item, "this statement cannot stand inside a block"),
        }
    }

    fn passes_limit(&mut self, item: &Item) -> bool {
        let message = match self.loader.budget.check() {
            Err(exceeded) => format!("{exceeded} while checking"),
            Ok(()) if !self.active.is_empty() && self.out.statements.len() > MAX_STATEMENTS => {
                format!("the templates unfold to more than {MAX_STATEMENTS} statements")
            }
            Ok(()) => return false,
        };
        self.loader.diagnostics.push(Diagnostic::new(Code::Limit, item.place(), message));
        self.stopped = true;
        true
    }

    fn template(&mut self, call: &Use, names: &Names) -> Result<(Arc<str>, Rc<Item>), Failure> {
        let module = call.module.as_ref().map_or(&names.module, |module| &module.text).clone();
        if let Some(name) = call.module.as_ref().filter(|_| !self.templates.contains_key(&module)) {
            let known = stdlib::MODULES.iter().map(|(file, _)| stdlib::module_name(file));
            let items = self.loader.load_module(&module).ok_or_else(|| {
                Diagnostic::new(Code::UnknownName, name.span, format!("the standard library has no module `{module}`"))
                    .help(format!("its modules are {}", known.collect::<Vec<_>>().join(", ")))
            })?;
            self.define_templates(module.clone(), &items);
        }
        let (templates, Name { text, span }) = (&self.templates[&module], &call.template);
        match templates.get(text) {
            Some(template) => Ok((module, template.clone())),
            None if self.loader.broken.iter().any(|broken| broken.text.starts_with("template")) => Err(Failure(None)),
            None => Err(Diagnostic::new(Code::UnknownName, *span, format!("there is no template `{text}`"))
                .help("define it with `template`, or name its module, as in `use graph::closure(edge, path).`")
                .respell(text, within_budget(self.loader.diagnostics.len(), templates.keys()).map(|known| &**known))
                .into()),
        }
    }

    fn unfold(&mut self, item: &Item, call: &Use, names: &Rc<Names>, nodes: &Nodes) -> Result<(), Failure> {
        let (module, template) = self.template(call, names)?;
        let Statement::Open(Block::Template(_, parameters)) = template.statement() else { return Ok(()) };
        self.used.insert(template.place());
        let error = |code, message: String| Diagnostic::new(code, call.template.span, message);
        if self.active.iter().any(|(active, _)| *active == template.place()) || self.active.len() >= MAX_DEPTH {
            let cause = if self.active.len() < MAX_DEPTH { "uses itself, so it would nest" } else { "is nested" };
            let message = format!("the template `{}` {cause} more than {MAX_DEPTH} levels deep", call.template.text);
            return Err(error(Code::Limit, message).into());
        }
        if parameters.len() != call.arguments.len() {
            let (wanted, given) = (counted(parameters.len(), "argument"), call.arguments.len());
            return Err(error(Code::ArityMismatch, format!("`{}` takes {wanted}, not {given}", call.template.text))
                .help(format!("it is `{}`", template.parsed.text.trim_end_matches(['{', ' '])))
                .into());
        }

        self.unfoldings += 1;
        let mut instance = self.instance(item, names, nodes);
        // The program's constants must not capture names in the standard library.
        let mut constants = if module.is_empty() { (*self.global).clone() } else { self.global.clock_only() };
        let mut inner = Names { unfolding: self.unfoldings, module, is_network: names.is_network, ..Names::default() };
        for (Parameter { name, arity }, argument) in parameters.iter().zip(&call.arguments) {
            let Some(arity) = *arity else {
                constants.define(name.text.clone(), Some(names.constants.value_of(argument)?));
                continue;
            };
            let written = match &argument.kind {
                Kind::Minus(positive) => positive.as_name().map(|name| format!("-{}", name.text).into()),
                _ => argument.as_name().map(|name| name.text.clone()),
            };
            let text = written.ok_or_else(|| {
                let message = format!("`{}/{arity}` is a relation, so this must be the name of one", name.text);
                Diagnostic::new(Code::TypeMismatch, argument.span, message)
            })?;
            inner.parameters.insert(name.text.clone(), (names.relation(&text), arity));
            instance.passed.push((Name { text, span: argument.span }, arity));
        }
        self.out.statements.push(instance);

        let (inner, known) =
            (Rc::new(Names { constants: Arc::new(constants), ..inner }), self.loader.diagnostics.len());
        self.active.push((template.place(), item.place()));
        if let Some(last) = template.body.last().filter(|_| !inner.module.is_empty()) {
            let whole = Place { span: template.place().span.to(last.place().span), ..last.place() };
            self.out.library_uses.push((whole, self.active[0].1));
        }
        template.body.iter().for_each(|statement| self.statement(statement, Within::Template, &inner, nodes));
        self.active.pop();
        if self.active.is_empty() {
            for diagnostic in &mut self.loader.diagnostics[known..] {
                diagnostic.related.push((item.place(), "in this use of the template".into()));
            }
        }
        Ok(())
    }
}
