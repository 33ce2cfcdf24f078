use std::time::Duration;

use super::{alphabet, checked};
use crate::budget::Budget;
use crate::words::axioms::axioms;
use crate::words::certain::{Pattern, Verdict};
use crate::words::equiv::{Scope, difference};
use crate::words::query::parse_regex;
use crate::words::transducer::Transducer;
use crate::words::{Limits, NoResult, hyper};

#[test]
fn each_analysis_obeys_the_budget_that_it_is_handed() {
    let (ample, spent) = (Budget::default(), Budget::default());
    spent.set_timeout(Duration::ZERO);
    let out_of_time = Some(NoResult::Undecided("the time limit of 0 s was reached (--timeout)".into()));
    let within = |budget| Limits { max_states: 100, budget };

    let (program, sources) = checked("stream s(letter). #show out/1. out(L) :- [range 1] some s(L).").unwrap();
    let machine = Transducer::compile(&program, &sources, &alphabet(), within(&ample)).unwrap();
    let no_files = |_: &_| Err(std::io::ErrorKind::NotFound.into());
    let (stream, ..) = hyper::check("h.hyper".as_ref(), "alphabet a, b. S = a X b X.", &no_files, &ample);
    let regex = parse_regex(".* x:a .*", &stream.alphabet).unwrap();
    let query = regex.to_nfa(within(&ample)).unwrap().determinise(2, within(&ample)).unwrap();

    for (budget, expected) in [(&spent, out_of_time), (&ample, None)] {
        assert_eq!(Transducer::compile(&program, &sources, &alphabet(), within(budget)).err(), expected);
        assert_eq!(axioms(&machine, budget).err(), expected);
        let domain = alphabet();
        let scope = Scope::new([(&program, &sources); 2], &domain, budget);
        assert_eq!(scope.and_then(|scope| difference(&scope, within(budget))).err(), expected);
        assert_eq!(regex.to_nfa(within(budget)).err(), expected);
        let count = Pattern::new(&stream, &query, budget).and_then(|pattern| pattern.count(Verdict::Answer));
        assert_eq!(count.err(), expected);
    }
}
