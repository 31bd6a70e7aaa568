//! In which order do tests find a fault soonest? Tests that have never run come first, and ties go by name.

use std::cmp::Reverse;

use serde::Serialize;

use super::{CompiledModule, Level, Matrix, SuiteError, TestRecord, TestStatus, reduce::Cover, retrieve};
use crate::{java::Sources, model::TestId};

/// How many tests the adaptive random order draws at each step.
const CANDIDATES: usize = 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum OrderStrategy {
    /// By how much each covers
    Total,
    /// By how much each adds to those before it
    #[default]
    Additional,
    /// Of ten tests drawn at random, the one least similar to those before it
    #[value(alias = "art")]
    AdaptiveRandom,
    /// By how well its words match those of the change
    #[value(alias = "ir")]
    Retrieval,
    /// By its last running time, fastest first
    Quickest,
    /// By the share of its runs that failed
    Failing,
}

pub struct Ordering<'a> {
    /// The record, brought up to date with the modules.
    pub record: &'a TestRecord,
    pub parts: &'a [CompiledModule],
    pub sources: &'a Sources,
    pub level: Level,
    pub seed: u64,
    /// A patch, or any text.
    pub change: &'a str,
}

impl Ordering<'_> {
    /// Every test, with the number of its part.
    pub fn by(&self, order: OrderStrategy) -> Result<Vec<(usize, TestId)>, SuiteError> {
        let modules = || self.record.modules.iter().enumerate();
        let (known, tests): (Vec<_>, Vec<_>) = modules()
            .flat_map(|(part, module)| module.tests.iter().map(move |(id, test)| ((part, id.clone()), test)))
            .unzip();
        let new = modules().flat_map(|(part, module)| {
            self.parts[part].suite.tests().filter(|id| !module.tests.contains_key(id)).map(move |id| (part, id))
        });
        let mut places = Vec::from_iter(0..known.len());
        match order {
            OrderStrategy::Total => places = by_total(&self.record.matrix(self.level)?),
            OrderStrategy::Additional => places = by_addition(&self.record.matrix(self.level)?),
            OrderStrategy::AdaptiveRandom => places = by_distance(&self.record.matrix(self.level)?, self.seed),
            // This one needs no run, so new tests have a place in it.
            OrderStrategy::Retrieval => {
                return retrieve::rank(new.chain(known).collect(), self.change, self.parts, self.sources);
            }
            OrderStrategy::Quickest => {
                places.sort_by_key(|at| (tests[*at].status == TestStatus::Skipped, tests[*at].millis))
            }
            OrderStrategy::Failing => {
                let rate = |at: usize| f64::from(tests[at].failures) / f64::from(tests[at].runs);
                places.sort_by(|a, b| rate(*b).total_cmp(&rate(*a)));
            }
        }
        Ok(new.chain(places.into_iter().map(|at| known[at].clone())).collect())
    }
}

fn by_total(matrix: &Matrix) -> Vec<usize> {
    let mut tests = Vec::from_iter(0..matrix.rows.len());
    tests.sort_by_cached_key(|test| Reverse(matrix.rows[*test].count_ones(..)));
    tests
}

/// Orders by what each test adds to those before it. Once all is covered, the rest start over.
fn by_addition(matrix: &Matrix) -> Vec<usize> {
    let mut cover = Cover::new(matrix);
    while cover.reopen() {
        cover.by_gain();
    }
    cover.kept.into_iter().chain(cover.free).collect()
}

/// Takes the candidate whose nearest forerunner is farthest, by Jaccard distance.
fn by_distance(matrix: &Matrix, seed: u64) -> Vec<usize> {
    let rows = &matrix.rows;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut order = Vec::<usize>::new();
    let sizes: Vec<_> = rows.iter().map(|row| row.count_ones(..)).collect();
    let distance = |a: usize, b: usize| {
        let shared = rows[a].intersection_count(&rows[b]);
        1.0 - shared as f64 / (sizes[a] + sizes[b] - shared) as f64
    };
    let (mut rest, idle): (Vec<_>, Vec<_>) = (0..rows.len()).partition(|test| sizes[*test] > 0);
    // For each test, the least distance so far, and to how many of the order it has been compared.
    let mut nearest = vec![(1.0, 0); rows.len()];
    while !rest.is_empty() {
        let drawn = CANDIDATES.min(rest.len());
        for place in 0..drawn {
            let other = random.usize(place..rest.len());
            rest.swap(place, other);
            let (least, compared) = &mut nearest[rest[place]];
            *least = order[*compared..].iter().map(|before| distance(rest[place], *before)).fold(*least, f64::min);
            *compared = order.len();
        }
        let farthest = (0..drawn).max_by(|a, b| nearest[rest[*a]].0.total_cmp(&nearest[rest[*b]].0));
        order.push(rest.swap_remove(farthest.unwrap_or(0)));
    }
    [order, idle].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(rows: &[&[usize]]) -> Matrix {
        Matrix::new(vec![String::new(); 8], rows.iter().map(|row| (String::new(), row.iter().copied())))
    }

    #[test]
    fn additional_coverage_starts_over_once_all_is_covered() {
        let matrix = matrix(&[&[], &[0], &[0, 1], &[0, 1, 2], &[3], &[2]]);
        assert_eq!((by_total(&matrix), by_addition(&matrix)), (vec![3, 2, 1, 4, 5, 0], vec![3, 4, 2, 5, 1, 0]));
    }

    #[test]
    fn adaptive_random_takes_one_of_each_kind_first_and_follows_its_seed() {
        let matrix = matrix(&[&[0, 1], &[0, 1], &[2, 3], &[2, 3], &[4], &[4], &[]]);
        let orders: Vec<_> = (0..20).map(|seed| by_distance(&matrix, seed)).collect();
        for order in &orders {
            let mut kinds: Vec<_> = order[..3].iter().map(|test| test / 2).collect();
            kinds.sort_unstable();
            assert_eq!((kinds, order.len(), order[6]), (vec![0, 1, 2], 7, 6));
        }
        assert!(orders[0] == by_distance(&matrix, 0) && orders.iter().any(|order| *order != orders[0]));
    }
}
