//! Fewer tests that meet the same requirements. Ties go to the earlier test.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashSet},
    time::Duration,
};

use fixedbitset::FixedBitSet;
use microlp::{ComparisonOp, OptimizationDirection, Problem};
use serde::Serialize;

use super::{Matrix, SuiteError};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ReductionAlgorithm {
    /// Greedy, by each test's total coverage
    Total,
    /// Greedy, by the coverage that each test adds
    Additional,
    /// The essential tests, then greedy
    Ge,
    /// Like ge, but also drops tests whose coverage is contained in another test's
    #[default]
    Gre,
    /// By Harrold, Gupta and Soffa: first the requirements that the fewest tests cover
    Hgs,
    /// The minimum, by integer programming
    Exact,
}

#[derive(Debug, Serialize)]
pub struct Reduced {
    pub algorithm: ReductionAlgorithm,
    pub kept: Vec<String>,
    /// The number of tests before.
    pub total: usize,
    /// Whether it is proved that no fewer tests will do.
    pub minimum: bool,
    pub requirements: Loss,
    /// The same on a second matrix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
}

#[derive(Debug, Serialize)]
pub struct Loss {
    /// How many requirements all tests meet together.
    pub met: usize,
    /// The requirements that no kept test meets.
    pub lost: Vec<String>,
}

impl Matrix {
    /// `limit` is for the solver. When it is spent, the best answer so far is given.
    pub fn reduce(&self, algorithm: ReductionAlgorithm, limit: Duration) -> Result<Reduced, SuiteError> {
        let mut cover = Cover::new(self);
        let mut minimum = false;
        match algorithm {
            ReductionAlgorithm::Total => cover.by_total(),
            ReductionAlgorithm::Additional => cover.by_gain(),
            ReductionAlgorithm::Ge => {
                cover.take_essential();
                cover.by_gain();
            }
            ReductionAlgorithm::Gre => cover.gre(),
            ReductionAlgorithm::Hgs => cover.hgs(),
            ReductionAlgorithm::Exact => minimum = cover.exact(limit)?,
        }
        cover.kept.sort_unstable();
        let kept: Vec<_> = cover.kept.iter().map(|test| self.tests[*test].clone()).collect();
        Ok(Reduced { algorithm, total: self.tests.len(), minimum, requirements: self.loss(&kept), kept, loss: None })
    }

    pub fn loss(&self, kept: &[String]) -> Loss {
        let kept = HashSet::<&String>::from_iter(kept);
        let all = self.met_by_all();
        let left = self.met((0..self.tests.len()).filter(|test| kept.contains(&self.tests[*test])));
        Loss { met: all.count_ones(..), lost: all.difference(&left).map(|it| self.requirements[it].clone()).collect() }
    }
}

#[derive(Clone)]
pub(super) struct Cover<'a> {
    rows: &'a [FixedBitSet],
    /// The requirements that are still to be met.
    open: FixedBitSet,
    /// The tests that may still be taken.
    pub free: BTreeSet<usize>,
    /// The kept tests, in the order in which they were taken.
    pub kept: Vec<usize>,
}

impl<'a> Cover<'a> {
    pub fn new(matrix: &'a Matrix) -> Self {
        Self { rows: &matrix.rows, open: matrix.met_by_all(), free: (0..matrix.rows.len()).collect(), kept: Vec::new() }
    }

    /// Makes all that the free tests meet count again. False if that is nothing.
    pub fn reopen(&mut self) -> bool {
        self.free.iter().for_each(|test| self.open.union_with(&self.rows[*test]));
        !self.open.is_clear()
    }

    fn gain(&self, test: usize) -> usize {
        self.rows[test].intersection_count(&self.open)
    }

    fn take(&mut self, test: usize) {
        if self.free.remove(&test) {
            self.open.difference_with(&self.rows[test]);
            self.kept.push(test);
        }
    }

    /// For each requirement, the free tests that meet it if it is open.
    fn holders(&self) -> Vec<Vec<usize>> {
        let mut holders = vec![Vec::new(); self.open.len()];
        for &test in &self.free {
            (&self.rows[test] & &self.open).ones().for_each(|requirement| holders[requirement].push(test));
        }
        holders
    }

    fn by_total(&mut self) {
        let mut tests = Vec::from_iter(self.free.clone());
        tests.sort_by_cached_key(|test| Reverse(self.gain(*test)));
        for test in tests {
            if self.gain(test) > 0 {
                self.take(test);
            }
        }
    }

    /// A gain only shrinks, so one is counted again only when it seems the best.
    pub fn by_gain(&mut self) {
        let mut best: BinaryHeap<_> = self.free.iter().map(|test| (self.gain(*test), Reverse(*test))).collect();
        while let Some((known, Reverse(test))) = best.pop() {
            match self.gain(test) {
                0 => {}
                gain if gain == known => self.take(test),
                gain => best.push((gain, Reverse(test))),
            }
        }
    }

    fn take_essential(&mut self) -> bool {
        let essential: Vec<_> = self.holders().into_iter().filter(|tests| tests.len() == 1).flatten().collect();
        essential.iter().for_each(|test| self.take(*test));
        !essential.is_empty()
    }

    /// Drops each test that adds nothing beside some other.
    fn drop_redundant(&mut self) {
        let holders = self.holders();
        for test in self.free.clone().into_iter().rev() {
            let adds = &self.rows[test] & &self.open;
            let covers =
                |other: &usize| *other != test && self.free.contains(other) && adds.is_subset(&self.rows[*other]);
            let rivals = adds.ones().map(|requirement| &holders[requirement]).min_by_key(|tests| tests.len());
            if rivals.is_none_or(|rivals| rivals.iter().any(covers)) {
                self.free.remove(&test);
            }
        }
    }

    /// The steps that cost no minimum.
    fn simplify(&mut self) {
        self.take_essential();
        self.drop_redundant();
        while self.take_essential() {
            self.drop_redundant();
        }
    }

    fn gre(&mut self) {
        self.simplify();
        while let Some(test) = self.free.iter().copied().max_by_key(|test| (self.gain(*test), Reverse(*test))) {
            self.take(test);
            self.simplify();
        }
    }

    fn hgs(&mut self) {
        let mut sets =
            self.holders().into_iter().enumerate().filter(|(_, tests)| !tests.is_empty()).collect::<Vec<_>>();
        sets.sort_by_key(|(_, tests)| tests.len());
        while let Some((_, smallest)) = sets.first() {
            let mut tied: Vec<_> =
                sets.iter().take_while(|it| it.1.len() == smallest.len()).flat_map(|it| it.1.clone()).collect();
            tied.sort_unstable();
            tied.dedup();
            // The test that is in most sets of the smallest size, with each next size to break a tie.
            for of_size in sets.chunk_by(|a, b| a.1.len() == b.1.len()) {
                let count =
                    |test: &usize| of_size.iter().filter(|(requirement, _)| self.rows[*test][*requirement]).count();
                let most = tied.iter().map(count).max();
                tied.retain(|test| Some(count(test)) == most);
                if tied.len() == 1 {
                    break;
                }
            }
            self.take(tied[0]);
            sets.retain(|(requirement, _)| self.open[*requirement]);
        }
    }

    /// Whether the result is proved to be the minimum.
    fn exact(&mut self, limit: Duration) -> Result<bool, microlp::Error> {
        self.simplify();
        if self.free.is_empty() {
            return Ok(true);
        }
        let mut problem = Problem::new(OptimizationDirection::Minimize);
        problem.set_time_limit(limit);
        let tests = Vec::from_iter(self.free.clone());
        let variables: Vec<_> = tests.iter().map(|_| problem.add_binary_var(1.0)).collect();
        for holders in BTreeSet::from_iter(self.holders()).into_iter().filter(|holders| !holders.is_empty()) {
            let terms = holders.iter().filter_map(|test| Some((variables[tests.binary_search(test).ok()?], 1.0)));
            problem.add_constraint(Vec::from_iter(terms), ComparisonOp::Ge, 1.0);
        }
        let outcome = problem.solve()?;
        let mut solved = self.clone();
        if let Some(solution) = outcome.solution() {
            let chosen = tests.iter().zip(variables).filter(|(_, variable)| solution.var_value(*variable) > 0.5);
            chosen.for_each(|(test, _)| solved.take(*test));
        }
        self.gre();
        if solved.open.is_clear() && solved.kept.len() < self.kept.len() {
            *self = solved;
        }
        Ok(outcome.is_optimal())
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    const LIMIT: Duration = Duration::from_secs(60);

    /// Each row as the letters of its requirements. A test is named by its number.
    fn matrix(rows: &[&str]) -> Matrix {
        let rows =
            rows.iter().enumerate().map(|(test, row)| (test.to_string(), row.bytes().map(|it| usize::from(it - b'a'))));
        Matrix::new(('a'..='z').map(String::from).collect(), rows)
    }

    fn random(seed: u64, tests: usize, requirements: usize, density: f32) -> Matrix {
        let mut random = fastrand::Rng::with_seed(seed);
        let rows = (0..tests)
            .map(|test| (test.to_string(), Vec::from_iter((0..requirements).filter(|_| random.f32() < density))));
        Matrix::new((0..requirements).map(|it| it.to_string()).collect(), rows)
    }

    fn kept(matrix: &Matrix, algorithm: ReductionAlgorithm) -> String {
        matrix.reduce(algorithm, LIMIT).unwrap().kept.concat()
    }

    #[test]
    fn every_reduction_keeps_all_requirements_and_the_exact_one_equals_brute_force() {
        let mut beaten = 0;
        for seed in 0..300 {
            let matrix = random(seed, seed as usize % 12, 16, 0.15 + (seed % 5) as f32 / 16.0);
            let count = matrix.tests.len();
            let all = matrix.met_by_all();
            let covers = |subset: &u32| matrix.met((0..count).filter(|test| subset >> test & 1 == 1)) == all;
            let least = (0..1 << count).filter(covers).map(u32::count_ones).min().unwrap() as usize;
            for &algorithm in ReductionAlgorithm::value_variants() {
                let reduced = matrix.reduce(algorithm, LIMIT).unwrap();
                assert_eq!(matrix.met(reduced.kept.iter().map(|it| it.parse().unwrap())), all, "{algorithm:?}, {seed}");
                assert_eq!(
                    (reduced.minimum, reduced.requirements.lost.len()),
                    (algorithm == ReductionAlgorithm::Exact, 0)
                );
                assert!(!reduced.minimum || reduced.kept.len() == least, "{seed}");
                beaten += usize::from(algorithm == ReductionAlgorithm::Gre && reduced.kept.len() > least);
            }
        }
        assert!(beaten > 0, "some matrix needs the solver");
    }

    #[test]
    fn each_heuristic_takes_its_own_way() {
        let nested = matrix(&["abcd", "abce", "ef"]);
        assert_eq!(
            [ReductionAlgorithm::Total, ReductionAlgorithm::Additional].map(|it| kept(&nested, it)),
            ["012", "02"]
        );
        let bait = matrix(&["abcd", "abe", "cdf"]);
        assert_eq!([ReductionAlgorithm::Additional, ReductionAlgorithm::Ge].map(|it| kept(&bait, it)), ["012", "12"]);
        let hidden = matrix(&["abcd", "abe", "cdf", "e", "f"]);
        assert_eq!([ReductionAlgorithm::Ge, ReductionAlgorithm::Gre].map(|it| kept(&hidden, it)), ["012", "12"]);
        // `e` and `f` are the rarest, and the tie between their tests goes by the commoner ones.
        let rare = matrix(&["abcd", "abcd", "e", "f", "abe", "cdf"]);
        assert_eq!([ReductionAlgorithm::Ge, ReductionAlgorithm::Hgs].map(|it| kept(&rare, it)), ["023", "45"]);
    }

    #[test]
    fn a_spent_limit_gives_a_cover_that_is_not_called_the_minimum() {
        let reduced = random(1, 150, 300, 0.05).reduce(ReductionAlgorithm::Exact, Duration::ZERO).unwrap();
        assert_eq!((reduced.minimum, reduced.requirements.lost.len()), (false, 0));
    }

    #[test]
    fn loss_is_what_only_dropped_tests_meet() {
        let loss = matrix(&["ab", "bc", "d"]).loss(&["0".into()]);
        assert_eq!((loss.met, loss.lost.concat()), (4, "cd".into()));
    }
}
