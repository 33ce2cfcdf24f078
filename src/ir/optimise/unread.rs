//! Lets go of the relations that no result depends on. They are kept otherwise, since an error in them ends a run.

use super::Optimiser;
use crate::graph;
use crate::ir::{Definition, Expr, Literal, Measure, TableId};
use crate::value::Aggregator;

impl Optimiser<'_> {
    /// A relation that is not shown and cannot fail is then evaluated only as far as others read it.
    pub fn release_unshown_relations(&mut self) {
        // The solver names relations by their tables.
        if self.program.failure.is_some() {
            return;
        }
        let failing = self.program.table_ids().filter(|&table| can_fail(&self.program[table].definition));
        let may_fail = graph::reachable(&self.program.readers(), failing.map(TableId::index));
        for relation in self.program.relations.iter_mut().filter(|relation| relation.visible.is_none()) {
            self.has_changed |= relation.content.take_if(|table| !may_fail[table.index()]).is_some();
        }
    }
}

pub fn can_fail(definition: &Definition) -> bool {
    match definition {
        Definition::Aggregate { aggregator, .. } => *aggregator == Aggregator::Sum,
        Definition::Least(least) => least.computes,
        Definition::Ranking(ranking) => ranking.measure == Measure::Sum,
        _ => definition.rules().iter().any(|rule| {
            let mut exprs = rule.head.iter().chain(rule.body.iter().flat_map(Literal::expressions));
            exprs.any(|expr| !matches!(expr, Expr::Var(_) | Expr::Value(_) | Expr::Moment(_)))
        }),
    }
}
