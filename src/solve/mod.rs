use crate::engine::*;
use crate::ir::*;
#[derive(Clone)]
pub struct Solver;
impl Solver {
    pub fn new(_: &Program, _: bool) -> Solver {
        Solver
    }
    pub fn take_changes(&mut self, _: &Program, _: &[crate::engine::Table], _: &mut Heap) {}
    pub fn take_all(&mut self, _: &Program, _: &[crate::engine::Table], _: &mut Heap) {}
    pub fn choose(&mut self, _: &Heap, _: impl FnMut(TableId, &[Word], bool)) -> Result<bool, Cause> {
        todo!()
    }
    pub fn differ_from(&mut self, _: &[(u32, bool)], _: &Heap) -> Result<bool, Cause> {
        todo!()
    }
    pub fn find(&self, _: TableId, _: &[Word]) -> Option<u32> {
        todo!()
    }
    pub fn holds(&self, _: u32) -> bool {
        todo!()
    }
    pub fn conflict(&mut self, _: &Heap) -> Result<Vec<(usize, u32)>, Cause> {
        todo!()
    }
    pub fn visit_words(&self, _: &mut dyn FnMut(&[Word])) {}
}
