//! The fillings of repeated open parts, as far as the query automaton can tell them apart.
//!
//! A word matters only through its *effect*: where it leads each state. The effects are the automaton's transition
//! monoid. Only the states that can enter the part are followed, which is often a far smaller quotient of it. A *world*
//! picks one effect for each repeated part.

use smallvec::SmallVec;

use super::subsets::{SetId, Subsets};
use crate::words::Result;
use crate::words::automata::{Numbering, State};

pub struct Fillings {
    parts: Vec<Effects>,
    pub worlds: usize,
    pub is_complete: bool,
}

struct Effects {
    /// Sorted.
    entries: Vec<State>,
    /// Each has the set that the word leads each entry to. Those of shorter words come first.
    effects: Numbering<Box<[SetId]>>,
    is_complete: bool,
    /// The effect that each world picks.
    picks: Vec<u32>,
}

impl Fillings {
    /// Every world if there are at most `size`, else that many. `entries` has the states that can enter each part.
    pub fn sample(subsets: &mut Subsets<'_>, entries: &[Vec<State>], size: usize) -> Result<Fillings> {
        let parts = entries.iter().map(|entries| Effects::shortest(subsets, entries, size));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        let product = parts.iter().try_fold(1, |product: usize, part| product.checked_mul(part.effects.len()));
        let all = product.filter(|&product| product <= size && parts.iter().all(|part| part.is_complete));
        let (worlds, mut period, mut random) = (all.unwrap_or(size), 1, fastrand::Rng::with_seed(size as u64));
        subsets.budget.check_room_for(worlds.saturating_mul(parts.len()).saturating_mul(size_of::<u32>()))?;
        let is_alone = parts.len() == 1;
        for part in &mut parts {
            let effects = part.effects.len();
            let pick = |world: usize| match all {
                Some(_) => world / period % effects,
                // The first worlds fill all parts alike.
                None if is_alone || world < size / 4 => world % effects,
                None => random.usize(..effects),
            };
            part.picks = (0..worlds).map(pick).map(|effect| effect as u32).collect();
            period = period.saturating_mul(effects);
        }
        Ok(Fillings { parts, worlds, is_complete: all.is_some() })
    }

    /// Where the filling of `part` in `world` leads the states of `set`.
    pub fn apply(&self, subsets: &mut Subsets<'_>, part: u32, world: usize, set: SetId) -> SetId {
        let Effects { entries, effects, picks, .. } = &self.parts[part as usize];
        let effect = &effects[picks[world]];
        let exit = |state: &State| effect[entries.binary_search(state).expect("the linear reading meets every entry")];
        if let [state] = subsets.states(set) {
            return exit(state);
        }
        let exits = subsets.states(set).iter().flat_map(|state| subsets.states(exit(state)));
        let mut states: SmallVec<[State; 16]> = exits.copied().collect();
        subsets.of(&mut states)
    }
}

impl Effects {
    /// The effects of the shortest words, until there are more than `most`.
    fn shortest(subsets: &mut Subsets<'_>, entries: &[State], most: usize) -> Result<Effects> {
        let mut effects: Numbering<Box<[SetId]>> = Numbering::default();
        effects.number(entries.iter().map(|&state| subsets.of(&mut [state])).collect());
        let mut extended = 0;
        while extended < effects.len() && effects.len() <= most {
            subsets.budget.check()?;
            for class in subsets.query.classes() {
                let longer = effects[extended as u32].iter().map(|&set| subsets.step(set, class, None)).collect();
                effects.number(longer);
            }
            extended += 1;
        }
        Ok(Effects { entries: entries.to_vec(), is_complete: extended == effects.len(), effects, picks: Vec::new() })
    }
}
