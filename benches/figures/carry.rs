//! Carries one test from its fix to any commit, as mining does, so that every tool is given the same test.

use std::{path::Path, time::Duration};

use regminer::{
    git::{History, Repo},
    model::{CommitId, Control, TestId},
    probe::{Breadth, BuildError, Executor, MigratedTests, PlannedTree, RunSpec, TestIndex, TestMigrator},
};

use crate::support::{Result, plain::Job};

/// Beyond this, a test hangs.
pub const LIMIT: Duration = Duration::from_secs(20);

/// A repository, with the dates that decide its JDKs.
pub struct Project {
    pub repo: Repo,
    pub history: History,
}

impl Project {
    /// The history is that of all branches and tags, and of those `named` commits that the clone has.
    pub fn open(path: &Path, named: &[CommitId]) -> Result<Self> {
        let repo = Repo::open(path)?;
        let named = named.iter().filter_map(|commit| repo.resolve(&commit.to_string()).ok());
        let tips: Vec<_> = named.chain(repo.tips()?).chain([repo.head()?]).collect();
        Ok(Self { history: History::read(&repo, &tips)?, repo })
    }

    /// None if the build gives no plan there.
    pub fn planned(&self, executor: &Executor, commit: CommitId, jdk: Option<u32>) -> Result<Option<PlannedTree>> {
        if self.history.index_of(commit).is_none() {
            return Ok(None);
        }
        if_built(PlannedTree::of_commit(&executor.engine, &self.repo, commit, jdk, &Control::silent()))
    }
}

/// None if the code does not build.
fn if_built<T>(built: std::result::Result<T, BuildError>) -> Result<Option<T>> {
    Ok(built.map(Some).or_else(|error| error.into_failure().map(|_| None))?)
}

pub struct Carried<'a> {
    project: &'a Project,
    migrator: TestMigrator,
    test: TestId,
    jdk: u32,
}

impl<'a> Carried<'a> {
    /// None if the test is not at `rfc`, or does not pass there.
    pub fn new(project: &'a Project, executor: &mut Executor, rfc: CommitId, test: &TestId) -> Result<Option<Self>> {
        let control = Control::silent();
        let Some(planned) = project.planned(executor, rfc, None)? else { return Ok(None) };
        for module in &planned.plan.modules {
            let index = TestIndex::new(&module.tests, &planned.tree, &executor.engine.classes.sources)?;
            if index.file_of(test.class()).is_none() {
                continue;
            }
            let Some(base) = if_built(planned.base(executor, module, &control))? else { continue };
            for breadth in [Breadth::Narrow, Breadth::Wide(Vec::new()), Breadth::Whole] {
                let migrator =
                    TestMigrator::new(&planned, module, &base, &index, std::slice::from_ref(test), &breadth)?;
                let Some(mut migrator) = migrator else { continue };
                let Some(migrated) = if_built(migrator.migrate(executor, &planned, &control))? else { continue };
                let runs = executor.run(&migrated.prepared, &[test.as_str()], &RunSpec::fresh(LIMIT), &control)?;
                if runs.iter().all(|run| run.verdict.is_pass()) {
                    migrator.start_over();
                    return Ok(Some(Self { project, migrator, test: test.clone(), jdk: planned.plan.jdk }));
                }
            }
        }
        Ok(None)
    }

    pub fn planned(&self, executor: &Executor, commit: CommitId) -> Result<Option<PlannedTree>> {
        self.project.planned(executor, commit, Some(self.jdk))
    }

    /// Compiles the commit and the test. None if either cannot be.
    pub fn migrate(&mut self, executor: &mut Executor, commit: CommitId) -> Result<Option<MigratedTests>> {
        let Some(planned) = self.planned(executor, commit)? else { return Ok(None) };
        if_built(self.migrator.migrate(executor, &planned, &Control::silent()))
    }

    pub fn job_of(&self, commit: CommitId, migrated: &MigratedTests) -> Result<Job> {
        let job = Job::new(self.project.repo.checkout(commit)?.tree, &migrated.files, &migrated.prepared.recipe);
        Ok(Job { limit: LIMIT, ..job })
    }

    /// Where our engine cannot fit the test, the build tool gets it as it was written.
    pub fn job(&mut self, executor: &mut Executor, commit: CommitId) -> Result<Job> {
        self.migrator.start_over();
        if let Some(migrated) = self.migrate(executor, commit)? {
            return self.job_of(commit, &migrated);
        }
        let mut tree = self.project.repo.checkout(commit)?.tree;
        tree.overlay(&self.migrator.written);
        Ok(Job {
            tree,
            jdk: self.jdk,
            module: None,
            tests: vec![self.test.clone()],
            other_tests: Vec::new(),
            names_methods: false,
            limit: LIMIT,
        })
    }
}
