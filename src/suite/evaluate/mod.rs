//! Scores selections, reductions and orders on regressions, with wc to ric as the change.

mod proposal;
mod report;

use std::{collections::HashSet, time::Duration};

use clap::ValueEnum;
pub use proposal::Proposal;
pub use report::TechniqueSummary;
use serde::Serialize;

use super::{
    CompiledModule, Level, Mode, OrderStrategy, Ordering, ProjectChanges, ReductionAlgorithm, SuiteError, TestRecord,
    TestStatus,
};
use crate::{
    java::Sources,
    model::{Control, RegressionId, TestId, spelling},
};

#[derive(Debug, Default, Serialize)]
pub struct Evaluation {
    pub techniques: Vec<TechniqueSummary>,
    pub regressions: Vec<Scored>,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Serialize)]
pub struct LeftOut {
    pub id: RegressionId,
    pub reason: String,
}

#[derive(Debug, Serialize)]
pub struct Scored {
    pub id: RegressionId,
    pub project: String,
    /// The size of the suite at ric.
    pub tests: usize,
    pub scores: Vec<Score>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TechniqueKind {
    Select,
    Reduce,
    Prioritize,
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub task: TechniqueKind,
    pub technique: String,
    /// The share of the suite that a selection or reduction keeps.
    pub share: Option<f64>,
    /// Whether a selection or reduction lacks all of the regression's tests.
    pub missed: Option<bool>,
    /// The average percentage of faults detected by an order.
    pub apfd: Option<f64>,
}

/// One regression, and how techniques are set up for it.
pub struct EvaluationCase<'a> {
    pub id: RegressionId,
    /// The record of the suite at wc.
    pub record: &'a TestRecord,
    pub ric: &'a CompiledModule,
    pub sources: &'a Sources,
    pub level: Level,
    pub seed: u64,
    pub solver_limit: Duration,
    pub proposals: &'a [Proposal],
}

impl EvaluationCase<'_> {
    /// The size of the suite and the scores. None if the regression's test does not pass at wc, and so says nothing of
    /// any technique.
    pub fn score(&self, control: &Control) -> Result<Option<(usize, Vec<Score>)>, SuiteError> {
        let parts = std::slice::from_ref(self.ric);
        let changes = ProjectChanges::between(self.record, parts)?;
        let tests: Vec<_> = changes.tests().into_iter().map(|(_, test)| test).collect();
        let own = self.ric.suite.prepared().recipe.test_names.iter().map(|it| TestId::new(it.class(), it.method()));
        // A test that is new or failing is always chosen, which would flatter every technique.
        let failing: HashSet<_> = own
            .filter(|test| {
                tests.contains(test) && matches!(self.record.status(test), Some(TestStatus::Passed | TestStatus::Flaky))
            })
            .collect();
        if failing.is_empty() {
            return Ok(None);
        }
        let finds = |test: &str| failing.iter().any(|failing| failing.as_str() == test);
        let subset = |task, technique, kept: Vec<&str>, of: usize| {
            let share = kept.len() as f64 / of as f64;
            let missed = !kept.into_iter().any(finds);
            Score { task, technique, share: Some(share), missed: Some(missed), apfd: None }
        };
        let ranked = |technique, place: f64| {
            let apfd = Some(apfd(place, tests.len()));
            Score { task: TechniqueKind::Prioritize, technique, share: None, missed: None, apfd }
        };
        let place =
            |order: Vec<&TestId>| order.iter().take_while(|test| !failing.contains(**test)).count() as f64 + 1.0;

        let mut scores = Vec::new();
        for mode in Mode::value_variants() {
            let chosen = changes.select(*mode);
            scores.push(subset(
                TechniqueKind::Select,
                spelling(mode),
                chosen.iter().map(|it| it.test.as_str()).collect(),
                tests.len(),
            ));
        }
        let matrix = self.record.matrix(self.level)?;
        for algorithm in ReductionAlgorithm::value_variants() {
            let reduced = matrix.reduce(*algorithm, self.solver_limit)?;
            scores.push(subset(
                TechniqueKind::Reduce,
                spelling(algorithm),
                reduced.kept.iter().map(|it| &**it).collect(),
                reduced.total,
            ));
        }
        let record = &changes.advance()?;
        let change = &changes.patch()?;
        let ordering = Ordering { record, parts, sources: self.sources, level: self.level, seed: self.seed, change };
        for order in OrderStrategy::value_variants() {
            scores.push(ranked(spelling(order), place(ordering.by(*order)?.iter().map(|(_, test)| test).collect())));
        }
        // Where the first of k tests stands on average, over all orders of n.
        scores.push(ranked("random".into(), (tests.len() + 1) as f64 / (failing.len() + 1) as f64));
        for proposal in self.proposals {
            if let Some(name) = proposal.stray(self.id, &tests) {
                control.note(format!("{} names {name:.200}, which is not a test of {}.", proposal.name, self.id));
            }
            let Some(named) = proposal.among(self.id, &tests) else { continue };
            scores.push(if proposal.is_order {
                let mut seen = HashSet::new();
                ranked(
                    proposal.name.clone(),
                    place(named.into_iter().chain(&tests).filter(|it| seen.insert(*it)).collect()),
                )
            } else {
                subset(
                    TechniqueKind::Select,
                    proposal.name.clone(),
                    named.into_iter().map(TestId::as_str).collect(),
                    tests.len(),
                )
            });
        }
        Ok(Some((tests.len(), scores)))
    }
}

/// The average percentage of faults detected, for one fault that the test at `place` finds first. Places count from 1.
fn apfd(place: f64, tests: usize) -> f64 {
    1.0 - (place - 0.5) / tests as f64
}

#[cfg(test)]
mod tests {
    #[test]
    fn apfd_is_the_area_under_the_curve_of_faults_found() {
        assert_eq!([1.0, 2.5, 4.0].map(|place| super::apfd(place, 4)), [0.875, 0.5, 0.125]);
    }
}
