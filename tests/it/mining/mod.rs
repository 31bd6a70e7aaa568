//! Mining, on histories written for the case.

mod builds;
mod calendar;
mod commands;
mod conventions;
mod coverage;
mod exactness;
mod frameworks;
mod histories;
mod migration;
mod misbehaviour;
mod processors;
mod quick;
mod repositories;
mod shortcuts;
mod turns;

use std::sync::{Arc, LazyLock};

use regminer::{
    build::plan::BuildTool,
    git::Repo,
    model::{CandidateReport, CommitId, Control, Funnel, Record, TestId},
    probe::{Breadth, Engine, EngineChoice, Executor, PlannedTree, Settings, TestIndex, TestMigrator},
    sandbox::Isolation,
};

use tempfile::TempDir;

use crate::support::{Project, Regminer, Run, Started, cache};

/// The members of a class that starts a thread, and has no race until `won = true` is edited.
const RACE: &str = "static volatile boolean won;
    static boolean wins() throws Exception {
        Thread rival = new Thread(() -> won = true);
        rival.start();
        rival.join();
        return won;
    }";

/// A history that has been mined.
struct Outcome {
    source: String,
    _dir: TempDir,
    regminer: Regminer,
    records: Vec<Record>,
    funnel: Funnel,
}

impl Outcome {
    fn of(project: Project, options: &[&str]) -> Self {
        Self::finished_by(project, options, Started::finish)
    }

    fn finished_by(project: Project, options: &[&str], finish: impl FnOnce(Started) -> Run) -> Self {
        let (regminer, (source, _dir)) = (Regminer::new(), project.finish());
        let mut mined = finish(regminer.start(&[&["mine", &source], options].concat())).exits(0).json();
        let records = serde_json::from_value(mined["regressions"].take()).unwrap();
        Self { records, funnel: serde_json::from_value(mined["funnel"].take()).unwrap(), source, _dir, regminer }
    }

    fn report(&self, fix: CommitId) -> CandidateReport {
        serde_json::from_value(self.regminer.json(&["explain", &self.source, &fix.to_string()])).unwrap()
    }

    /// The one regression that this commit fixes.
    #[track_caller]
    fn fixed_by(&self, rfc: CommitId) -> &Record {
        match self.records.iter().filter(|record| record.rfc == rfc).collect::<Vec<_>>()[..] {
            [record] => record,
            ref records => panic!("{} records for {:#?}", records.len(), self.report(rfc)),
        }
    }
}

fn engine() -> Arc<Engine> {
    let (launcher, isolation) = (env!("CARGO_BIN_EXE_regminer").into(), Isolation::Bubblewrap);
    Engine::new(&Settings { cache: cache(), isolation, launcher, preferred_tool: BuildTool::Maven }).unwrap()
}

pub fn executor() -> Executor {
    static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(engine);
    Executor::new(&ENGINE).unwrap()
}

fn planned(executor: &Executor, project: &Project, commit: CommitId) -> PlannedTree {
    let checkout = Repo::open(project.path()).unwrap().checkout(commit).unwrap();
    let date = "2025-01-01T00:00:00Z".parse().unwrap();
    PlannedTree::new(&executor.engine, checkout, date, None, EngineChoice::Auto, &Control::silent()).unwrap()
}

/// For a test of the first module, written as `Class#method` in the package `demo`.
fn migrator(executor: &mut Executor, planned: &PlannedTree, test: &str) -> TestMigrator {
    let (module, (class, method)) = (&planned.plan.modules[0], test.split_once('#').unwrap());
    let base = planned.base(executor, module, &Control::silent()).unwrap();
    let index = TestIndex::new(&module.tests, &planned.tree, &executor.engine.classes.sources).unwrap();
    let tests = [TestId::new(&format!("demo.{class}"), method)];
    TestMigrator::new(planned, module, &base, &index, &tests, &Breadth::Narrow).unwrap().unwrap()
}

fn names(record: &Record) -> Vec<&str> {
    record.tests.iter().map(TestId::as_str).collect()
}
