//! Carries one test from its fix to any commit, as mining does, so that every tool is given the same test.

use std::{path::Path, time::Duration};

use regminer::{
    git::{History, Repo},
    model::{CommitId, Control, TestId},
    probe::{Bench, Breadth, BuildError, Carrier, EngineChoice, Fitted, Jvm, Stage, TestIndex},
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
    pub fn stage(&self, bench: &Bench, commit: CommitId, jdk: Option<u32>) -> Result<Option<Stage>> {
        let Some(number) = self.history.index_of(commit) else { return Ok(None) };
        let date = self.history[number].date;
        if_built(Stage::new(
            &bench.engine,
            self.repo.checkout(commit)?,
            date,
            jdk,
            EngineChoice::Auto,
            &Control::silent(),
        ))
    }
}

/// None if the code does not build.
fn if_built<T>(built: std::result::Result<T, BuildError>) -> Result<Option<T>> {
    Ok(built.map(Some).or_else(|error| error.into_failure().map(|_| None))?)
}

pub struct Carried<'a> {
    project: &'a Project,
    carrier: Carrier,
    test: TestId,
    jdk: u32,
}

impl<'a> Carried<'a> {
    /// None if the test is not at `rfc`, or does not pass there.
    pub fn new(project: &'a Project, bench: &mut Bench, rfc: CommitId, test: &TestId) -> Result<Option<Self>> {
        let control = Control::silent();
        let Some(stage) = project.stage(bench, rfc, None)? else { return Ok(None) };
        for module in &stage.plan.modules {
            let index = TestIndex::new(&module.tests, &stage.tree, &bench.engine.classes.sources)?;
            if index.file_of(test.class()).is_none() {
                continue;
            }
            let Some(base) = if_built(stage.base(bench, module, &control))? else { continue };
            for breadth in [Breadth::Narrow, Breadth::Wide(Vec::new())] {
                let carrier = Carrier::new(&stage, module, &base, &index, std::slice::from_ref(test), &breadth)?;
                let Some(mut carrier) = carrier else { continue };
                let Some(fitted) = if_built(carrier.fit(bench, &stage, &control))? else { continue };
                let runs = bench.run(&fitted.prepared, &[test.as_str()], Jvm::Fresh, LIMIT, &control)?;
                if runs.iter().all(|run| run.verdict.is_pass()) {
                    carrier.start_over();
                    return Ok(Some(Self { project, carrier, test: test.clone(), jdk: stage.plan.jdk }));
                }
            }
        }
        Ok(None)
    }

    pub fn stage(&self, bench: &Bench, commit: CommitId) -> Result<Option<Stage>> {
        self.project.stage(bench, commit, Some(self.jdk))
    }

    /// Compiles the commit and the test. None if either cannot be.
    pub fn fit(&mut self, bench: &mut Bench, commit: CommitId) -> Result<Option<Fitted>> {
        let Some(stage) = self.stage(bench, commit)? else { return Ok(None) };
        if_built(self.carrier.fit(bench, &stage, &Control::silent()))
    }

    pub fn job_of(&self, commit: CommitId, fitted: &Fitted) -> Result<Job> {
        let job = Job::new(self.project.repo.checkout(commit)?.tree, &fitted.migrated, &fitted.prepared.recipe);
        Ok(Job { limit: LIMIT, ..job })
    }

    /// Where our engine cannot fit the test, the build tool gets it as it was written.
    pub fn job(&mut self, bench: &mut Bench, commit: CommitId) -> Result<Job> {
        self.carrier.start_over();
        if let Some(fitted) = self.fit(bench, commit)? {
            return self.job_of(commit, &fitted);
        }
        let mut tree = self.project.repo.checkout(commit)?.tree;
        tree.overlay(&self.carrier.written);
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
