//! What never changes about the tables: the order in which they are evaluated, and who reads whom.

use hashbrown::{HashMap, HashSet};

use crate::graph;
use crate::ir::{Definition, Expr, Literal, Moment, Program, Rule, TableId};
use crate::store::{Hashing, Interner, Support, Word};

/// With this many readers that want a constant in one column, a row finds its readers by that column.
const ROUTED: usize = 4;

/// One use of a table by another.
#[derive(Clone, Copy)]
pub struct Reader {
    pub source: TableId,
    pub table: TableId,
    /// The positions of the rule and of the literal in it; both 0 for an operator.
    pub rule: usize,
    pub literal: usize,
    /// It gets only the rows that have its constant, in its inbox.
    pub is_routed: bool,
}

/// The readers of one table, as positions in [`Layout::readers`].
#[derive(Default)]
pub struct Audience {
    pub direct: Vec<usize>,
    /// By column, then by the word that they want there.
    pub routes: Vec<(usize, HashMap<Word, Vec<usize>>)>,
}

pub struct Layout {
    /// Tables that depend on each other, after all that they depend on. Within one, helpers come before the tables
    /// that they help, so that a helper is up to date when its rule's head is looked at.
    pub components: Vec<Vec<TableId>>,
    pub component_of: Vec<usize>,
    /// By table: its position in its component.
    pub priority: Vec<usize>,
    /// By component.
    pub is_recursive: Vec<bool>,
    pub support: Vec<Support>,
    pub is_arrivals: Vec<bool>,
    pub readers: Vec<Reader>,
    /// By table: the readers outside its recursion, and those inside.
    pub audiences: Vec<[Audience; 2]>,
    /// By table: the tables that take it as it was at the end of the previous tick.
    pub carriers: Vec<Vec<TableId>>,
    /// By table: for each reader, the moments over a row's tick columns after which it has no use for the row.
    /// `None` if some reader never says so.
    pub retention: Vec<Option<Vec<Vec<Moment>>>>,
    /// The words in the routes.
    pub constants: Vec<Word>,
}

pub fn rules_of(definition: &Definition) -> &[Rule] {
    match definition {
        Definition::Rules(rules) => rules,
        Definition::Expiring(rule, _) => std::slice::from_ref(rule),
        _ => &[],
    }
}

impl Layout {
    pub fn new(program: &Program, interner: &mut Interner) -> Layout {
        let count = program.tables.len();
        let sources: Vec<Vec<TableId>> = program.table_ids().map(|table| program.sources(table)).collect();
        let current =
            |table: TableId| sources[table.index()].iter().filter(move |_| !program[table].definition.is_delayed());
        let edges: Vec<Vec<usize>> =
            program.table_ids().map(|table| current(table).map(|source| source.index()).collect()).collect();
        let mut components = graph::components(&edges);
        let own: HashSet<TableId> =
            program.relations.iter().flat_map(|relation| [relation.content, relation.possible]).flatten().collect();
        components
            .iter_mut()
            .for_each(|members| members.sort_by_key(|&member| (own.contains(&TableId(member as u32)), member)));
        let mut layout = Layout {
            component_of: graph::membership(&components),
            is_recursive: components
                .iter()
                .map(|members| members.len() > 1 || edges[members[0]].contains(&members[0]))
                .collect(),
            components: components
                .into_iter()
                .map(|members| members.into_iter().map(|member| TableId(member as u32)).collect())
                .collect(),
            priority: vec![0; count],
            support: vec![Support::Wanted; count],
            is_arrivals: program.tables.iter().map(|table| table.definition == Definition::Arrivals).collect(),
            readers: Vec::new(),
            audiences: (0..count).map(|_| Default::default()).collect(),
            carriers: vec![Vec::new(); count],
            retention: vec![Some(Vec::new()); count],
            constants: Vec::new(),
        };
        layout.choose_support(program, &sources);
        for table in program.table_ids() {
            layout.add_readers(program, table, &sources[table.index()]);
        }
        layout.route(program, interner);
        layout
    }

    pub fn is_fixed(&self, table: TableId) -> bool {
        self.support[table.index()] == Support::Fixed
    }

    /// A row that holds the tick of its arrival can be repeated only in that tick. A plan that looks rows up asks for
    /// all hashes itself; memory does not.
    pub fn hashing(&self, program: &Program, table: TableId) -> Hashing {
        let holds_arrival = match &program[table].definition {
            Definition::RowsWindow { .. } => true,
            Definition::Expiring(rule, lifetime) => rule.body[0].as_atom().is_some_and(|atom| {
                self.is_arrivals[atom.table.index()]
                    && lifetime.from.is_empty()
                    && rule.head.contains(&atom.arguments[atom.arguments.len() - 2])
            }),
            _ => false,
        };
        if holds_arrival && self.carriers[table.index()].is_empty() { Hashing::Recent } else { Hashing::All }
    }

    pub fn shares_recursion(&self, a: TableId, b: TableId) -> bool {
        self.component_of[a.index()] == self.component_of[b.index()]
    }

    /// Tables that are filled once need no counts.
    fn choose_support(&mut self, program: &Program, sources: &[Vec<TableId>]) {
        let mut is_fixed = vec![false; sources.len()];
        for (component, members) in self.components.iter().enumerate() {
            let is_inner = |table: TableId| self.component_of[table.index()] == component;
            let fixed = members.iter().all(|&table| {
                matches!(
                    program[table].definition,
                    Definition::Given | Definition::Rules(_) | Definition::Aggregate { .. }
                ) && sources[table.index()].iter().all(|&source| is_inner(source) || is_fixed[source.index()])
            });
            let only_grows = members.iter().all(|&table| match &program[table].definition {
                Definition::Rules(rules) => rules
                    .iter()
                    .flat_map(|rule| &rule.body)
                    .all(|literal| !matches!(literal, Literal::Absent(atom) if is_inner(atom.table))),
                _ => false,
            });
            for (position, &table) in members.iter().enumerate() {
                is_fixed[table.index()] = fixed;
                self.priority[table.index()] = position;
                self.support[table.index()] = match program[table].definition {
                    _ if fixed && (only_grows || !self.is_recursive[component]) => Support::Fixed,
                    Definition::Rules(_) if self.is_recursive[component] => Support::Ranked,
                    Definition::Rules(_) => Support::Counted,
                    _ => Support::Wanted,
                };
            }
        }
    }

    fn add_readers(&mut self, program: &Program, table: TableId, sources: &[TableId]) {
        let definition = &program[table].definition;
        for &source in sources {
            let limits = match definition {
                Definition::TemporalFilter(_, lifetime) => &lifetime.through[..],
                _ => &[],
            };
            let first_tick = program[source]
                .arity
                .saturating_sub(if matches!(program[source].definition, Definition::History { .. }) { 2 } else { 3 });
            let limits: Vec<Moment> = limits
                .iter()
                .filter(|limit| limit.variable().is_some_and(|column| column.index() >= first_tick))
                .cloned()
                .collect();
            match &mut self.retention[source.index()] {
                Some(readers) if !limits.is_empty() => readers.push(limits),
                retention => *retention = None,
            }
        }
        let reader = |source, rule, literal| Reader { source, table, rule, literal, is_routed: false };
        match definition {
            Definition::Rules(_) | Definition::Expiring(..) => {
                for (rule, Rule { body, .. }) in rules_of(definition).iter().enumerate() {
                    self.readers.extend(
                        body.iter()
                            .enumerate()
                            .filter_map(|(literal, own)| Some(reader(own.atom()?.table, rule, literal))),
                    );
                }
            }
            _ if definition.is_delayed() => sources.iter().for_each(|source| self.carriers[source.index()].push(table)),
            _ => self.readers.extend(sources.iter().map(|&source| reader(source, 0, 0))),
        }
    }

    fn route(&mut self, program: &Program, interner: &mut Interner) {
        let constants = |reader: &Reader| {
            let atom = rules_of(&program[reader.table].definition)
                .get(reader.rule)
                .and_then(|rule| rule.body[reader.literal].atom());
            let arguments = atom.into_iter().flat_map(|atom| atom.arguments.iter().enumerate());
            arguments
                .filter_map(
                    |(column, argument)| if let Expr::Value(value) = argument { Some((column, value)) } else { None },
                )
                .collect::<Vec<_>>()
        };
        let mut wanted: HashMap<(TableId, usize), HashSet<_>> = HashMap::new();
        for reader in &self.readers {
            for (column, value) in constants(reader) {
                wanted.entry((reader.source, column)).or_default().insert(value);
            }
        }
        for position in 0..self.readers.len() {
            let reader = self.readers[position];
            let variety = |column: usize| wanted[&(reader.source, column)].len();
            let best = constants(&reader)
                .into_iter()
                .filter(|&(column, _)| variety(column) >= ROUTED)
                .max_by_key(|&(column, _)| variety(column));
            let is_inner = self.shares_recursion(reader.source, reader.table);
            let Audience { direct, routes } = &mut self.audiences[reader.source.index()][usize::from(is_inner)];
            let Some((column, value)) = best else {
                direct.push(position);
                continue;
            };
            let at = routes.iter().position(|(known, _)| *known == column).unwrap_or_else(|| {
                routes.push((column, HashMap::new()));
                routes.len() - 1
            });
            let word = interner.word(value);
            routes[at].1.entry(word).or_default().push(position);
            self.constants.push(word);
            self.readers[position].is_routed = true;
        }
    }
}
