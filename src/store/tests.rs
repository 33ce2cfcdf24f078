//! Each structure against a model from the standard library, on random operations.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::value::Value;

/// A row of few different words. Large ones make keys that are hashes.
fn random_row(random: &mut Rng, arity: usize) -> Vec<Word> {
    (0..arity).map(|_| Word::small(random.i64(0..5) << (40 * random.u32(0..2)))).collect()
}

fn random_value(random: &mut Rng) -> Value {
    match random.u8(..6) {
        0 => Value::Null,
        1 => Value::Int(random.i64(-3..3)),
        2 => Value::Int(random.i64(..)),
        3 => Value::float(f64::from_bits(random.u64(..))).unwrap_or(Value::Float(0.0)),
        _ => "ab".chars().cycle().skip(random.usize(..2)).take(random.usize(..20)).collect::<String>().as_str().into(),
    }
}

#[test]
fn a_row_set_is_a_set_whose_rows_keep_their_ids() {
    for seed in 0..40 {
        let (mut random, arity) = (Rng::with_seed(seed), seed as usize % 6);
        let (mut rows, mut model) = (RowSet::new(arity), BTreeMap::new());
        for _ in 0..1000 {
            let row = random_row(&mut random, arity);
            assert_eq!(rows.find(&row), model.get(&row).copied());
            if random.bool() {
                let (id, is_new) = rows.insert(&row);
                assert_eq!(model.insert(row, id), if is_new { None } else { Some(id) });
            } else if let Some(id) = model.remove(&row) {
                rows.remove(id);
            }
            assert_eq!(rows.len(), model.len());
        }
        assert!(model.iter().all(|(row, &id)| rows.row(id) == row));
    }
}

/// Removes each given row that a set has, and inserts each other, beside a model.
fn toggle_rows<const ARITY: usize>(given: impl Iterator<Item = [Word; ARITY]>) {
    let (mut rows, mut model) = (RowSet::new(ARITY), BTreeMap::new());
    for row in given {
        assert_eq!(rows.find(&row), model.get(&row).copied());
        if let Some(id) = model.remove(&row) {
            rows.remove(id);
        } else {
            model.insert(row, rows.insert(&row).0);
        }
    }
    assert!(model.iter().all(|(row, &id)| rows.find(row) == Some(id)));
}

#[test]
fn a_row_set_is_a_set_while_its_keys_are_dense_and_when_they_cease_to_be() {
    for seed in 0..40 {
        let (mut random, mut interner) = (Rng::with_seed(seed), Interner::default());
        toggle_rows((0..3000).map(|step| {
            let number = random.i64(step * (seed as i64 % 3)..3 * step + 5);
            let value = match (random.u16(..1500), seed % 2) {
                (0, _) => random_value(&mut random),
                (_, 0) => Value::Int(number),
                _ => number.to_string().as_str().into(),
            };
            [interner.word(&value)]
        }));
    }
}

#[test]
fn a_row_set_is_a_set_while_its_buckets_overflow() {
    for seed in 0..20 {
        let (mut random, most) = (Rng::with_seed(seed), 8 << (seed % 8));
        toggle_rows((0..6000).map(|step| [random.i64(0..2 * most), (step / 2000) << 40].map(Word::small)));
    }
}

#[test]
fn a_table_that_forgoes_ids_has_each_row_once_also_after_it_needs_them() {
    for seed in 0..60 {
        let (mut random, mut interner, arity) = (Rng::with_seed(seed), Interner::default(), seed as usize % 6);
        let (mut table, mut model) = (Table::new(arity, Support::Fixed, Hashing::All), BTreeSet::new());
        table.forgo_ids();
        for count in 0..40 {
            let mut word = || match random.u16(..2000) {
                0 => interner.word(&random_value(&mut random)),
                1..500 => interner.word(&random.i64(0..70).to_string().as_str().into()),
                _ => Word::small(random.i64(0..4) * 31),
            };
            let rows: Vec<Vec<Word>> = (0..count).map(|_| (0..arity).map(|_| word()).collect()).collect();
            table.derive(&rows.concat(), count, 1, &[]);
            model.extend(rows);
            if random.u8(..100) == 0 {
                table.hash_all();
            }
        }
        table.commit(&interner);
        assert_eq!(table.len(), model.len());
        table.hash_all();
        assert!(model.iter().all(|row| table.rows.find(row).is_some_and(|id| table.row(id) == row)));
    }
}

#[test]
fn equal_values_and_only_those_have_equal_words_across_collections() {
    let mut random = Rng::with_seed(1);
    let (mut interner, mut model) = (Interner::default(), BTreeMap::new());
    for step in 0..5000 {
        let value = random_value(&mut random);
        let word = match &value {
            Value::Text(text) if random.bool() => match super::ShortText::of(text) {
                Some(short) => interner.short_text(&short, short.hash()),
                None => interner.hashed_text(text.as_bytes(), Interner::hash_text(text)),
            },
            _ => interner.word(&value),
        };
        assert_eq!(*interner.value(word), value);
        assert_eq!(*model.entry(value).or_insert(word), word);
        if step % 500 == 0 {
            model.retain(|_, _| random.bool());
            interner.collect(|visit| visit(&model.values().copied().collect::<Vec<_>>()));
        }
    }
    assert_eq!(model.values().collect::<BTreeSet<_>>().len(), model.len());
}

#[test]
fn every_index_finds_the_rows_with_a_key() {
    for (seed, support) in (0..20).zip([Support::Wanted, Support::Fixed].into_iter().cycle()) {
        let (mut random, interner) = (Rng::with_seed(seed), Interner::default());
        let (mut table, mut model) = (Table::new(3, support, Hashing::All), BTreeSet::new());
        let (hashed, ordered) = (table.hash_index(&[0, 1]), table.ordered_index(&[0, 1], 2, &interner));
        let packed = (support == Support::Fixed).then(|| table.packed_index(&[0, 1]));
        for _ in 0..50 {
            for row in (0..20).map(|_| random_row(&mut random, 3)).collect::<Vec<_>>() {
                if support == Support::Fixed || random.bool() {
                    table.insert(&row);
                    model.insert(row);
                } else {
                    table.remove(&row);
                    model.remove(&row);
                }
            }
            table.commit(&interner);
            table.settle();

            let wanted = random_row(&mut random, 2);
            let (key, has_key) = (Key::of_row(&wanted), |id| table.row(id)[..2] == wanted);
            let expected: Vec<Word> = model.iter().filter(|row| row[..2] == wanted).map(|row| row[2]).collect();
            let last_column = |id| table.row(id)[2];

            let in_order: Vec<Word> = table.ordered[ordered].range(key, 0, u64::MAX).map(last_column).collect();
            assert_eq!(in_order, expected);

            let (first, count) = table.hashed[hashed].group(key, has_key);
            let list = std::iter::successors(Some(first), |&id| {
                (count > 0 && id != RowId::MAX).then(|| table.hashed[hashed].next(id))
            });
            assert!(list.take(count as usize).map(last_column).collect::<BTreeSet<_>>().iter().eq(&expected));

            if let Some(index) = packed.map(|packed| &table.packed[packed]) {
                let (start, count) = index.group(key, has_key);
                assert!(
                    index.rows().0[start..][..count as usize].iter().collect::<BTreeSet<_>>().into_iter().eq(&expected)
                );
            }
        }
    }
}

#[test]
fn a_table_that_lends_its_index_is_a_set_however_many_rows_a_key_has() {
    for seed in 0..40 {
        let (mut random, interner) = (Rng::with_seed(seed), Interner::default());
        let (mut table, mut model) = (Table::new(2, Support::Wanted, Hashing::All), BTreeMap::new());
        table.allow_lending();
        for step in 0..60 {
            let mut word = |most: i64| Word::small(random.i64(0..most) << 40);
            let rows: Vec<Word> = (0..step).flat_map(|_| [word(30), word(1 + seed as i64 % 8)]).collect();
            table.store_all(&rows, step, |table, at, id, is_new| {
                assert_eq!(model.insert(rows[2 * at..][..2].to_vec(), id), if is_new { None } else { Some(id) });
                table.want(id, true);
            });
            for (_, id) in model.extract_if(.., |_, _| random.u8(..4) == 0) {
                table.want(id, false);
            }
            table.commit(&interner);
            table.settle();
            if step > 3 {
                let (at, key) = (table.hash_index(&[0]), Word::small(random.i64(0..30) << 40));
                let (_, count) = table.hashed[at].group(Key::of_row(&[key]), |id| table.row(id)[0] == key);
                assert_eq!(count as usize, model.keys().filter(|row| row[0] == key).count());
            }
        }
    }
}

#[test]
fn a_table_shows_each_stamped_version_until_it_is_settled() {
    for seed in 0..40 {
        let (mut random, interner) = (Rng::with_seed(seed), Interner::default());
        let mut table = Table::new(1, Support::Counted, Hashing::All);
        let mut counts: BTreeMap<Vec<Word>, i32> = BTreeMap::new();
        let holding = |counts: &BTreeMap<Vec<Word>, i32>| -> BTreeSet<Vec<Word>> {
            counts.iter().filter(|(_, count)| **count > 0).map(|(row, _)| row.clone()).collect()
        };
        for _ in 0..10 {
            let (mut versions, mut derivations) = (vec![holding(&counts)], Vec::new());
            for stamp in 0..20 {
                for _ in 0..random.u8(..4) {
                    let row = random_row(&mut random, 1);
                    let count = counts.entry(row.clone()).or_default();
                    let change = if *count > 0 && random.u8(..4) > 0 { -1 } else { 1 };
                    *count += change;
                    derivations.push((row, change, stamp));
                }
                versions.push(holding(&counts));
            }
            random.shuffle(&mut derivations);
            for (row, change, stamp) in derivations {
                table.derive_at(&row, &[stamp], change);
            }
            table.end_stamps(&interner);

            let mut cursor = Cursor::default();
            for (stamp, pair) in (0..).zip(versions.windows(2)) {
                for row in counts.keys() {
                    let found = table.rows.find(row).map_or(0, |id| table.versions_at(id, stamp));
                    assert_eq!((found & OLD != 0, found & NEW != 0), (pair[0].contains(row), pair[1].contains(row)));
                }
                let changes = table.delta.take(&mut cursor, stamp);
                let rows = |ids: &[RowId]| ids.iter().map(|&id| table.row(id).to_vec()).collect::<BTreeSet<_>>();
                assert_eq!((rows(changes.added), rows(changes.removed)), (&pair[1] - &pair[0], &pair[0] - &pair[1]));
            }
            table.settle();
            assert_eq!(table.rows.len(), versions[20].len());
        }
    }
}

#[test]
fn a_total_is_exact_whatever_has_come_and_gone() {
    let mut random = Rng::with_seed(1);
    let (mut total, mut terms) = (Total::default(), Vec::new());
    for _ in 0..2000 {
        // Whole floats of very different sizes, whose exact sum fits an i128.
        if terms.is_empty() || random.bool() {
            terms.push(i128::from(random.i32(..)) << random.u32(..80));
            total.change(&Value::Float(terms[terms.len() - 1] as f64), 1);
        } else {
            total.change(&Value::Float(terms.swap_remove(random.usize(..terms.len())) as f64), -1);
        }
        let sum = total.sum().unwrap().and_then(|sum| sum.as_number());
        assert_eq!(sum, Some(terms.iter().sum::<i128>() as f64));
    }
}

#[test]
fn a_tree_counts_selects_and_sums_like_a_sorted_list() {
    let mut random = Rng::with_seed(1);
    let order = |one: Word, other: Word| one.tick().cmp(&other.tick());
    let (mut forest, mut tree, mut model) = (Forest::default(), Tree::EMPTY, BTreeSet::new());
    for _ in 0..3000 {
        let row = random.u32(..200);
        if let Some(&known) = model.iter().find(|&&(_, own)| own == row) {
            tree = forest.remove(tree, row, &order);
            model.remove(&known);
        } else {
            let value = random.i64(-30..30);
            tree = forest.insert(tree, row, Word::small(value), Some(Word::small(row.into())), &order);
            model.insert((value, row));
        }
        let (bound, start, count) = (random.i64(-32..32), random.usize(..120), random.usize(..120));
        let below = model.iter().filter(|&&(value, _)| value < bound).count();
        assert_eq!(forest.count_while(tree, |value| value.tick() < bound), below);
        assert_eq!(forest.select(tree, start).map(Word::tick), model.iter().nth(start).map(|&(value, _)| value));

        let mut listed = Vec::new();
        forest.list(tree, start..start + count, &mut listed);
        assert!(listed.iter().eq(model.iter().skip(start).take(count).map(|(_, row)| row)));

        let mut total = Total::default();
        forest.sum_first(tree, count, &mut total, &|total, term| total.change(&term.tick().into(), 1));
        let sum: i64 = model.iter().take(count).map(|&(_, row)| i64::from(row)).sum();
        assert_eq!(total.sum(), Ok(Some(sum.into())));
    }
}

#[test]
fn repeats_are_removed_where_there_are_many() {
    let rows = |distinct: i64| (0..10_000).flat_map(|at| [at % distinct, at].map(Word::small)).collect::<Vec<_>>();
    let mut words = rows(1000);
    assert_eq!(remove_repeats(&mut words, 2, 1), 1000);
    assert_eq!(words[..2000], rows(1000)[..2000]);
    assert_eq!(remove_repeats(&mut rows(10_000), 2, 1), 10_000);
}
