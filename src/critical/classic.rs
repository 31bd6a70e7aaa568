//! The published algorithms. They know of nothing but numbered items, and whether some of them reproduce.

/// ProbDD's belief, before any probe, that an item is needed.
const PRIOR: f64 = 0.1;

pub(super) type Predicate<'a, E> = &'a mut dyn FnMut(&[usize]) -> Result<bool, E>;

/// Zeller and Hildebrandt, "Simplifying and Isolating Failure-Inducing Input", 2002.
pub(super) fn ddmin<E>(count: usize, test: Predicate<E>) -> Result<Vec<usize>, E> {
    let mut kept = Vec::from_iter(0..count);
    let mut parts = 2;
    'reduced: while kept.len() > 1 {
        parts = kept.len().min(parts);
        let bounds = |part: usize| part * kept.len() / parts..(part + 1) * kept.len() / parts;
        let subsets = (0..parts).map(|part| (kept[bounds(part)].to_vec(), 2));
        let complements = (0..parts)
            .map(|part| ([&kept[..bounds(part).start], &kept[bounds(part).end..]].concat(), (parts - 1).max(2)));
        for (smaller, next) in subsets.chain(complements).collect::<Vec<_>>() {
            if test(&smaller)? {
                (kept, parts) = (smaller, next);
                continue 'reduced;
            }
        }
        if parts == kept.len() {
            break;
        }
        parts *= 2;
    }
    Ok(kept)
}

/// Wang, Shen, Chen, Xiong and Zhang, "Probabilistic Delta Debugging", 2021. That does not promise a 1-minimal result,
/// so each item that is left is then tried by itself.
pub(super) fn probdd<E>(count: usize, test: Predicate<E>) -> Result<Vec<usize>, E> {
    let (mut kept, mut needed) = (Vec::from_iter(0..count), vec![PRIOR; count]);
    loop {
        let mut doubtful: Vec<_> = kept.iter().copied().filter(|item| needed[*item] < 1.0).collect();
        doubtful.sort_by(|a, b| needed[*a].total_cmp(&needed[*b]));
        // The expected gain is the number of items that go, times the chance that none of them is needed.
        let mut size = 0;
        let mut chance = 1.0;
        while let Some(item) = doubtful.get(size)
            && (size + 1) as f64 * (1.0 - needed[*item]) >= size as f64
        {
            (size, chance) = (size + 1, chance * (1.0 - needed[*item]));
        }
        let gone = &doubtful[..size];
        if gone.is_empty() {
            break;
        }
        let rest: Vec<_> = kept.iter().copied().filter(|item| !gone.contains(item)).collect();
        if test(&rest)? {
            kept = rest;
        } else {
            gone.iter().for_each(|item| needed[*item] = if size == 1 { 1.0 } else { needed[*item] / (1.0 - chance) });
        }
    }
    let mut place = 0;
    while place < kept.len() {
        let rest = [&kept[..place], &kept[place + 1..]].concat();
        (kept, place) = if test(&rest)? { (rest, 0) } else { (kept, place + 1) };
    }
    Ok(kept)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each pair is an item and one without which it does not compile.
        #[test]
        fn the_result_reproduces_and_no_single_item_can_go(
            wanted in prop::collection::vec(0..24usize, 1..4),
            pairs in prop::collection::vec((0..24usize, 0..24usize), 0..8),
        ) {
            let reproduces = |kept: &[usize]| {
                wanted.iter().all(|item| kept.contains(item)) && pairs.iter().all(|(a, b)| !kept.contains(a) || kept.contains(b))
            };
            for algorithm in [ddmin::<()>, probdd::<()>] {
                let kept = algorithm(24, &mut |kept| Ok(reproduces(kept))).unwrap();
                prop_assert!(reproduces(&kept));
                prop_assert!((0..kept.len()).all(|place| !reproduces(&[&kept[..place], &kept[place + 1..]].concat())));
                prop_assert!(!pairs.is_empty() || kept.iter().all(|item| wanted.contains(item)));
            }
        }
    }
}
