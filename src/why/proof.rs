//! Joins the accounts of single facts into one tree, in which no fact rests on itself.

use std::cell::RefCell;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::Explainer;
use super::facts::Goal;
use super::oracle::{Step, all};
use super::tree::Line;

/// How many facts one search for a proof without a circle may visit.
const MOST_SEARCHED: usize = 5_000;
/// Explaining an absence takes every rule and not one, so it uses up this many levels of the depth.
const ABSENCE_COST: usize = 8;

#[derive(Default)]
pub struct Known {
    accounts: RefCell<HashMap<Goal, Rc<[Line]>>>,
    /// The account to show. Its premises were proved before it.
    proved: RefCell<HashMap<Goal, usize>>,
    /// Goals whose search ended without a proof.
    too_deep: RefCell<HashSet<Goal>>,
    /// Those of them for which every account leads in a circle.
    circular: RefCell<HashSet<Goal>>,
}

impl Explainer<'_> {
    fn known_accounts(&self, goal: &Goal) -> Step<Rc<[Line]>> {
        if let Some(accounts) = self.known.accounts.borrow().get(goal) {
            return Ok(accounts.clone());
        }
        let accounts: Rc<[Line]> = self.accounts(goal)?.into();
        self.known.accounts.borrow_mut().insert(goal.clone(), accounts.clone());
        Ok(accounts)
    }

    fn recursive_premises<'l>(&self, goal: &Goal, account: &'l Line) -> Vec<&'l Goal> {
        account.goals().into_iter().filter(|premise| self.may_circle(goal, premise)).collect()
    }

    /// Searches breadth first, so the proof that it finds is a shortest one.
    fn search(&self, root: &Goal, depth: usize) -> Step<()> {
        let mut seen: HashSet<Goal> = [root.clone()].into();
        let (mut frontier, mut open) = (vec![root.clone()], Vec::new());
        for _ in 0..=depth {
            let accounts = all(frontier.iter().map(|goal| self.known_accounts(goal)))?;
            let known = open.len();
            open.extend(frontier.drain(..).zip(accounts));
            self.settle(&open);
            let proved = self.known.proved.borrow();
            if proved.contains_key(root) {
                return Ok(());
            }
            for (goal, accounts) in &open[known..] {
                for premise in accounts.iter().flat_map(|account| self.recursive_premises(goal, account)) {
                    if seen.len() < MOST_SEARCHED && !proved.contains_key(premise) && seen.insert(premise.clone()) {
                        frontier.push(premise.clone());
                    }
                }
            }
            if frontier.is_empty() {
                if seen.len() < MOST_SEARCHED {
                    self.known.circular.borrow_mut().insert(root.clone());
                }
                break;
            }
        }
        self.known.too_deep.borrow_mut().insert(root.clone());
        Ok(())
    }

    /// Marks as proved each goal with an account whose recursive premises are, until there is no more.
    fn settle(&self, goals: &[(Goal, Rc<[Line]>)]) {
        let mut proved = self.known.proved.borrow_mut();
        let mut count = usize::MAX;
        while std::mem::replace(&mut count, proved.len()) != proved.len() {
            for (goal, accounts) in goals.iter().rev() {
                let is_founded = |account| {
                    self.recursive_premises(goal, account).into_iter().all(|premise| proved.contains_key(premise))
                };
                if let Some(account) = accounts.iter().position(is_founded) {
                    proved.entry(goal.clone()).or_insert(account);
                }
            }
        }
    }

    /// The account of `goal` to show. Where no proof ends within `depth`, one that leads to facts not yet `shown`.
    fn choose(&self, goal: &Goal, depth: usize, shown: &HashSet<Goal>) -> Step<Line> {
        let accounts = self.known_accounts(goal)?;
        let is_searched = self.known.proved.borrow().contains_key(goal) || self.known.too_deep.borrow().contains(goal);
        if (accounts.len() > 1 || self.may_have_improved(goal)) && !is_searched {
            self.search(goal, depth)?;
        }
        let is_new =
            |account: &Line| self.recursive_premises(goal, account).iter().all(|premise| !shown.contains(*premise));
        let chosen = self.known.proved.borrow().get(goal).copied().or_else(|| accounts.iter().position(is_new));
        Ok(accounts[chosen.unwrap_or(0)].clone())
    }

    /// A fact of a `#least` relation may rest on a worse one with its key. That no longer holds, so its proof is a circle.
    fn may_have_improved(&self, goal: &Goal) -> bool {
        goal.holds && self.replay.program[goal.relation].keeps.is_some()
    }

    /// Replaces each line that stands in for a goal by the goal's account, down to `depth` facts.
    pub(super) fn expand(&self, mut line: Line, depth: usize, shown: &mut HashSet<Goal>) -> Step<Line> {
        let mut depth = Some(depth);
        if let Some(goal) = line.goal.take() {
            let is_repeated = !shown.insert(goal.clone());
            depth = depth
                .filter(|&left| left > 0)
                .map(|left| left.saturating_sub(if goal.holds { 1 } else { ABSENCE_COST }));
            line = self.choose(&goal, depth.unwrap_or(0), shown)?;
            if !line.children.is_empty() && (is_repeated || depth.is_none()) {
                if !is_repeated {
                    shown.remove(&goal);
                }
                let aside = if !is_repeated {
                    "ask about this fact to go deeper"
                } else if self.may_have_improved(&goal) && self.known.circular.borrow().contains(&goal) {
                    "see above; it first had a worse value, which gave this a start"
                } else {
                    "see above"
                };
                return Ok(Line::verdict(goal.holds, line.text).aside(aside));
            }
        }
        let children = std::mem::take(&mut line.children).into_iter();
        Ok(line.over(all(children.map(|child| self.expand(child, depth.unwrap_or(0), shown)))?))
    }
}
