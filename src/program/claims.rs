//! What a network claims about its runs: `never` and `eventually`.

use std::sync::Arc;

use super::{Program, RelationId};
use crate::diagnostic::Place;

#[derive(Clone, Debug, Default)]
pub struct Claims {
    /// In the order of the text.
    pub list: Vec<Claim>,
    /// Judges one state of the network at each tick. The state is in the streams of `views` and `crashed`.
    pub program: Program,
    pub views: Vec<View>,
    pub crashed: Option<RelationId>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: Arc<str>,
    pub kind: ClaimKind,
    pub place: Place,
    /// The body holds if one of these has a fact. Their columns are named after its variables.
    pub answers: Vec<RelationId>,
}

/// As its statement starts: `never "two leaders"`.
impl std::fmt::Display for Claim {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} \"{}\"", self.kind.keyword(), self.name.replace('\n', "\\n"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimKind {
    Never,
    Eventually,
}

impl ClaimKind {
    pub fn keyword(self) -> &'static str {
        match self {
            ClaimKind::Never => "never",
            ClaimKind::Eventually => "eventually",
        }
    }
}

/// A relation of the nodes, as claims read it: a stream whose first column is the node.
#[derive(Clone, Debug)]
pub struct View {
    pub stream: RelationId,
    pub name: Arc<str>,
    pub arity: usize,
    /// The position of the node that is named, or `None` for all nodes that have the relation.
    pub node: Option<usize>,
}
