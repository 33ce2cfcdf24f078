//! What never changes about the tables: the order in which they are evaluated, and who reads whom.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::graph;
use crate::ir::{Definition, Expr, Lifetime, Literal, Moment, Program, RelationId, Rule, TableId, Var};
use crate::store::{Hashing, Interner, Support, Table, Word};
use crate::value::Value;

/// With this many constants that readers want in one column, a row finds its readers by that column.
const ROUTED: usize = 4;

/// One use of a table by another.
#[derive(Clone, Copy)]
pub struct Reader {
    pub source: TableId,
    pub table: TableId,
    /// The positions of the rule and of the literal in it. An operator has rule 0, and its inputs for literals.
    pub rule: usize,
    pub literal: usize,
    /// It gets only the rows that have its constant, in its inbox.
    pub is_routed: bool,
    /// A change of the source takes effect at the next tick.
    pub is_delayed: bool,
}

/// Readers of one table, as positions in [`Layout::readers`].
#[derive(Clone, Default)]
pub struct Dependents {
    pub direct: Vec<usize>,
    /// By column, then by the word that they want there.
    pub routes: Vec<(usize, HashMap<Word, Vec<usize>>)>,
}

/// Where one table stands among the others.
#[derive(Clone, Default)]
pub struct Site {
    /// In [`Layout::order`].
    pub position: usize,
    /// The positions of the tables that depend on each other within a tick, if it is one of such.
    pub recursion: Option<Range<usize>>,
    /// Likewise across ticks. A delayed table always has one, even if it is alone in it.
    pub feedback: Option<Range<usize>>,
    pub support: Support,
    /// The tables whose changes its operator takes in.
    pub inputs: Vec<TableId>,
    /// Its readers outside its recursion, and those inside.
    pub outer: Dependents,
    pub inner: Dependents,
    /// For each reader, the moments over a row's tick columns after which it has no use for the row. `None` if some
    /// reader never says so.
    pub retention: Option<Vec<Vec<Moment>>>,
    /// The relations that it shows.
    pub shows: Vec<RelationId>,
    /// Its rows are looked up, by a join or for memory, and not only followed as they change.
    pub is_probed: bool,
    /// A delayed table reads it.
    pub is_carried: bool,
    /// It holds derived facts, or what is to become of the state.
    pub is_outcome: bool,
}

pub struct Layout {
    sites: Vec<Site>,
    /// Each table comes after those that it depends on, other than in a recursion or a feedback loop. Within a recursion,
    /// helpers come before the tables that they help, so that a helper is up to date when its rule's head is looked at.
    pub order: Vec<TableId>,
    pub readers: Vec<Reader>,
    /// The words in the routes.
    pub constants: Vec<Word>,
    /// Whether many ticks can be evaluated at once. Recursion, the solver and the shared clock need one at a time, and
    /// so does whoever wants to know why a tick has no answer.
    pub takes_blocks: bool,
}

impl std::ops::Index<TableId> for Layout {
    type Output = Site;

    #[inline]
    fn index(&self, table: TableId) -> &Site {
        &self.sites[table.index()]
    }
}

impl Layout {
    pub fn new(program: &Program, interner: &mut Interner) -> Layout {
        let sources: Vec<Vec<TableId>> = program.table_ids().map(|table| program.sources(table)).collect();
        let mut layout = Layout {
            sites: vec![Site { retention: Some(Vec::new()), ..Site::default() }; sources.len()],
            order: Vec::new(),
            readers: Vec::new(),
            constants: Vec::new(),
            takes_blocks: false,
        };
        layout.sort(program, &sources);
        layout.choose_support(program);
        for table in program.table_ids() {
            layout.add_readers(program, table, &sources[table.index()]);
            layout.add_retention(program, table, &sources[table.index()]);
        }
        layout.retain_saved_pasts(program);
        layout.route(program, interner);
        layout.mark_results(program);
        let is_constant = program.constant_tables();
        let needs_single_ticks = |table: TableId| {
            matches!(program[table].definition, Definition::Clock | Definition::Last)
                || (layout[table].recursion.is_some() && !is_constant[table.index()])
        };
        layout.takes_blocks = program.failure.is_none() && !program.table_ids().any(needs_single_ticks);
        layout
    }

    pub fn is_fixed(&self, table: TableId) -> bool {
        self[table].support == Support::Fixed
    }

    pub fn shares_recursion(&self, one: TableId, other: TableId) -> bool {
        self[one].recursion.as_ref().is_some_and(|recursion| recursion.contains(&self[other].position))
    }

    pub fn new_table(&self, program: &Program, id: TableId) -> Table {
        let mut table = Table::new(program[id].arity, self[id].support, self.hashing(program, id));
        if !self[id].is_probed {
            table.forgo_log();
        }
        // The solver and memory look rows up without a plan.
        if table.rows.hashing() == Hashing::All && !self[id].is_carried && program.failure.is_none() {
            match &program[id].definition {
                Definition::Expiring(rule, _) if program.arrival_tick(rule).is_some() => table.allow_lending(),
                Definition::Rules(_) if self.is_fixed(id) => table.forgo_ids(),
                _ => {}
            }
        }
        table
    }

    /// A row that holds the tick of its arrival can be repeated only in that tick, and one that also holds its position
    /// never. A plan that looks rows up asks for all hashes itself; memory does not.
    fn hashing(&self, program: &Program, table: TableId) -> Hashing {
        match &program[table].definition {
            _ if self[table].is_carried => Hashing::All,
            Definition::RowsWindow { .. } => Hashing::Never,
            Definition::Expiring(rule, lifetime) if holds_arrival(program, rule, lifetime) => Hashing::Recent,
            _ => Hashing::All,
        }
    }

    /// Sorts the tables topologically: by their strongly connected components with the delayed edges, and within those
    /// by the components without.
    fn sort(&mut self, program: &Program, sources: &[Vec<TableId>]) {
        let edges: Vec<Vec<usize>> =
            sources.iter().map(|sources| sources.iter().map(|source| source.index()).collect()).collect();
        let loops = graph::components(&edges);
        let loop_of = graph::membership(&loops);
        let is_delayed = |table: usize| program.tables[table].definition.is_delayed();
        let edges = program.dependencies();
        let mut components = graph::components(&edges);
        components.sort_by_key(|members| loop_of[members[0]]);

        let helped: HashSet<TableId> =
            program.relations.iter().flat_map(|relation| [relation.content, relation.possible]).flatten().collect();
        for mut members in components {
            members.sort_by_key(|&member| (helped.contains(&TableId(member as u32)), member));
            // Only a recursion lets this operator admit rows, so it is one even if its cycle has turned out to be void.
            let keeps_least = matches!(program.tables[members[0]].definition, Definition::Least(_));
            let is_recursive = members.len() > 1 || edges[members[0]].contains(&members[0]) || keeps_least;
            let positions = self.order.len()..self.order.len() + members.len();
            for member in members {
                self.sites[member].position = self.order.len();
                self.sites[member].recursion = is_recursive.then(|| positions.clone());
                self.order.push(TableId(member as u32));
            }
        }
        let mut start = 0;
        for members in loops {
            if members.iter().any(|&member| is_delayed(member)) {
                for &member in &members {
                    self.sites[member].feedback = Some(start..start + members.len());
                }
            }
            start += members.len();
        }
    }

    /// Tables that are filled once need no counts.
    fn choose_support(&mut self, program: &Program) {
        let is_constant = program.constant_tables();
        let mut start = 0;
        while let Some(&first) = self.order.get(start) {
            let recursion = self[first].recursion.clone();
            let members = &self.order[recursion.clone().unwrap_or(start..start + 1)];
            start += members.len();

            let is_inner = |table: TableId| self.shares_recursion(first, table);
            let negates_inner = |literal: &Literal| matches!(literal, Literal::Absent(atom) if is_inner(atom.table));
            let only_grows = recursion.is_none()
                || members.iter().all(|&table| match &program[table].definition {
                    Definition::Rules(rules) => !rules.iter().flat_map(|rule| &rule.body).any(negates_inner),
                    _ => false,
                });
            for &table in members {
                self.sites[table.index()].support = match program[table].definition {
                    _ if is_constant[table.index()] && only_grows => Support::Fixed,
                    Definition::Rules(_) | Definition::Least(_) if recursion.is_some() => Support::Ranked,
                    Definition::Rules(_) => Support::Counted,
                    _ => Support::Wanted,
                };
            }
        }
    }

    fn add_readers(&mut self, program: &Program, table: TableId, sources: &[TableId]) {
        let definition = &program[table].definition;
        let is_delayed = definition.is_delayed();
        let reader = |source, rule, literal| Reader { source, table, rule, literal, is_routed: false, is_delayed };
        for (rule, Rule { body, .. }) in definition.rules().iter().enumerate() {
            let atoms: Vec<TableId> = body.iter().filter_map(|literal| Some(literal.atom()?.table)).collect();
            // A lone atom is looked up only if it must be absent.
            if atoms.len() > 1 || body.iter().all(|literal| literal.as_atom().is_none()) {
                for source in atoms {
                    self.sites[source.index()].is_probed = true;
                }
            }
            // A view follows only its first atom.
            let followed = if matches!(definition, Definition::Rules(_)) { body.len() } else { 1 };
            for (position, literal) in body[..followed].iter().enumerate() {
                if let Some(atom) = literal.atom() {
                    self.readers.push(reader(atom.table, rule, position));
                }
            }
        }
        if definition.rules().is_empty() {
            for (position, &source) in sources.iter().enumerate() {
                self.readers.push(reader(source, 0, position));
                self.sites[source.index()].is_carried |= is_delayed;
                self.sites[source.index()].is_probed |= is_delayed;
            }
            self.sites[table.index()].is_probed |= is_delayed;
            if !is_delayed {
                self.sites[table.index()].inputs = sources.to_vec();
            }
        }
    }

    fn add_retention(&mut self, program: &Program, table: TableId, sources: &[TableId]) {
        for &source in sources {
            let mut limits = Vec::new();
            if let Definition::TemporalFilter(_, lifetime) = &program[table].definition {
                let is_on_tick =
                    |limit: &&Moment| limit.variable().is_some_and(|column| column.index() >= program[source].values());
                limits.extend(lifetime.through.iter().filter(is_on_tick).cloned());
            }
            match &mut self.sites[source.index()].retention {
                Some(readers) if !limits.is_empty() => readers.push(limits),
                retention => *retention = None,
            }
        }
    }

    /// Saving is one more reader of a relation's past.
    fn retain_saved_pasts(&mut self, program: &Program) {
        for past in program.saved.iter().flat_map(|saved| &saved.pasts) {
            let last = Moment::from(Var(program[past.history].arity as u32 - 1));
            match (&mut self.sites[past.history.index()].retention, past.back) {
                (Some(readers), Some(back)) => readers.push(vec![last.plus(back)]),
                (retention, _) => *retention = None,
            }
        }
    }

    /// Lists each reader among the dependents of its source. Where many rules want different constants in a column, a
    /// hash table finds the readers of a row, like the alpha network of Rete.
    fn route(&mut self, program: &Program, interner: &mut Interner) {
        let mut wanted: HashMap<(TableId, usize), HashSet<&Value>> = HashMap::new();
        for reader in &self.readers {
            for (column, value) in constants(program, reader) {
                wanted.entry((reader.source, column)).or_default().insert(value);
            }
        }
        for position in 0..self.readers.len() {
            let reader = self.readers[position];
            let variety = |column: usize| wanted[&(reader.source, column)].len();
            let varied = constants(program, &reader).into_iter().filter(|&(column, _)| variety(column) >= ROUTED);
            let is_inner = self.shares_recursion(reader.source, reader.table);
            let site = &mut self.sites[reader.source.index()];
            let Dependents { direct, routes } = if is_inner { &mut site.inner } else { &mut site.outer };
            let Some((column, value)) = varied.max_by_key(|&(column, _)| variety(column)) else {
                direct.push(position);
                continue;
            };
            let at = routes.iter().position(|(known, _)| *known == column).unwrap_or(routes.len());
            if at == routes.len() {
                routes.push((column, HashMap::new()));
            }
            let word = interner.word(value);
            routes[at].1.entry(word).or_default().push(position);
            self.constants.push(word);
            self.readers[position].is_routed = true;
        }
    }

    fn mark_results(&mut self, program: &Program) {
        for site in &mut self.sites {
            site.is_outcome = site.is_carried;
        }
        for (id, relation) in (0..).map(RelationId).zip(&program.relations) {
            if let Some(table) = relation.visible {
                self.sites[table.index()].shows.push(id);
                self.sites[table.index()].retention = None;
            }
            for table in [relation.content, relation.visible, relation.possible, program.failure].into_iter().flatten()
            {
                self.sites[table.index()].is_outcome = true;
            }
        }
    }
}

/// Whether the rows of a view have the tick of their fact, and nothing else of it decides their lifetime.
fn holds_arrival(program: &Program, rule: &Rule, lifetime: &Lifetime) -> bool {
    program.arrival_tick(rule).is_some_and(|tick| {
        rule.head.contains(&Expr::Var(tick)) && lifetime.variables().iter().all(|&variable| variable == tick)
    })
}

/// The constants in a reader's atom, with their columns.
fn constants<'a>(program: &'a Program, reader: &Reader) -> Vec<(usize, &'a Value)> {
    let rule = program[reader.table].definition.rules().get(reader.rule);
    let mut found = Vec::new();
    if let Some(atom) = rule.and_then(|rule| rule.body[reader.literal].atom()) {
        for (column, argument) in atom.arguments.iter().enumerate() {
            if let Expr::Value(value) = argument {
                found.push((column, value));
            }
        }
    }
    found
}
