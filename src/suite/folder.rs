//! A user's folder as compiled tests: a Maven or Gradle working copy, or a checkout of ours.

use std::{
    fs, io,
    path::{Path, PathBuf},
    rc::Rc,
};

use jiff::Timestamp;

use super::{CompiledModule, SuiteError, TestRecord};
use crate::{
    build::plan::Observation,
    git::{self, Tree, WorkTree},
    model::{Control, Framework},
    package::Destination,
    probe::{BuildError, EngineChoice, Executor, PlannedTree, jdk},
    workspace::{self, Checkout, Suite, WorkspaceError},
};

/// The record's file in Git's folder, and with a dot before it in a folder without Git.
const STATE: &str = "regminer-tests";

pub struct WorkingCopy {
    dir: PathBuf,
    state: PathBuf,
    git: Option<WorkTree>,
    /// Another file of ours that may lie in the folder, and is no part of the project.
    pub report: Option<PathBuf>,
}

impl WorkingCopy {
    pub fn open(dir: &Path, state: Option<&Path>) -> Result<Self, SuiteError> {
        let dir = dir.canonicalize().ok().filter(|dir| dir.is_dir()).ok_or(SuiteError::NoFolder(dir.to_owned()))?;
        let git = WorkTree::open(&dir);
        let state = match (state, &git) {
            (Some(state), _) => std::path::absolute(state).map_err(WorkspaceError::at(state))?,
            (None, Some(git)) => git.git_dir().join(STATE),
            (None, None) => dir.join(format!(".{STATE}")),
        };
        // A slip of the hand must not put a record in the place of one of the user's files.
        if !state.ends_with(STATE) && !state.ends_with(format!(".{STATE}")) && !TestRecord::may_replace(&state) {
            return Err(SuiteError::ForeignState(state));
        }
        Ok(Self { dir, state, git, report: None })
    }

    /// The record, or why there is none.
    pub fn record(&self) -> Result<TestRecord, String> {
        match fs::read(&self.state).and_then(|bytes| TestRecord::decode(&bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err("there is no record of an earlier run".into()),
            other => other.map_err(|error| format!("the record in {} is unusable ({error})", self.state.display())),
        }
    }

    /// The file for the record. It is opened before the tests run, so that their results are not lost to a path that
    /// cannot be written.
    pub fn destination(&self) -> Result<Destination, SuiteError> {
        Ok(Destination::new(&self.state)?)
    }

    /// Compiles the files as they are now. Nothing is written to the folder.
    pub fn build(&self, executor: &mut Executor, control: &Control) -> Result<Vec<CompiledModule>, SuiteError> {
        let built = match Checkout::open(&self.dir) {
            Err(WorkspaceError::NotACheckout(_)) => {
                let tree = workspace::read_folder(&self.dir, |path| self.is_passed_over(path))?;
                self.build_planned(&tree, executor, control)
            }
            checkout => {
                let checkout = checkout?;
                checkout.provide_jars(&executor.engine)?;
                let (original, files) = checkout.read()?;
                let version = original.with_edits(files.filter(|path| !self.is_ours(path)), &executor.engine, control);
                version.and_then(|version| {
                    Ok(vec![CompiledModule::new(String::new(), Suite::build(executor, &version, control)?)?])
                })
            }
        };
        let parts = match built {
            Ok(parts) => parts,
            Err(error) => {
                let failure = error.into_failure()?;
                let separator = if failure.errors.is_empty() { "" } else { "\n" };
                let cause = format!("{separator}{}", failure.cause());
                return Err(SuiteError::Unbuildable { dir: self.dir.clone(), cause });
            }
        };
        if parts.iter().all(|part| part.suite.tests().next().is_none()) {
            return Err(SuiteError::NoTests(self.dir.clone()));
        }
        Ok(parts)
    }

    fn is_ours(&self, path: &str) -> bool {
        [Some(&self.state), self.report.as_ref()].contains(&Some(&self.dir.join(path)))
    }

    fn is_passed_over(&self, path: &str) -> bool {
        let is_output = workspace::is_tool_folder(&self.dir, path);
        self.is_ours(path)
            || self.git.as_ref().map_or(is_output, |git| is_output && !git.tracks(path) || git.ignores(path))
    }

    /// Asks the project's build tool for a plan, and compiles by it.
    fn build_planned(
        &self,
        tree: &Tree,
        executor: &mut Executor,
        control: &Control,
    ) -> Result<Vec<CompiledModule>, BuildError> {
        let date = self.git.as_ref().and_then(WorkTree::date).unwrap_or_else(Timestamp::now);
        let plan = |executor: &mut Executor, jdk| {
            let checkout = git::CommitFiles { tree: tree.clone(), missing: Vec::new() };
            PlannedTree::new(&executor.engine, checkout, date, jdk, EngineChoice::Auto, control).map(Rc::new)
        };
        jdk::build_on_first_that_works(executor, None, plan, |executor, planned| {
            build_modules(&planned, executor, control)
        })
    }
}

/// Compiles each module that has tests.
fn build_modules(
    planned: &PlannedTree,
    executor: &mut Executor,
    control: &Control,
) -> Result<Vec<CompiledModule>, BuildError> {
    let mut modules = Vec::new();
    for module in &planned.plan.modules {
        let mut recipe = planned.recipe(module, Framework::Junit4);
        let classes = workspace::test_classes(&recipe, &planned.tree, &executor.engine.classes.sources)?;
        let share = |framework| classes.values().filter(|class| class.framework == framework).count();
        let Some(commonest) = classes.values().map(|class| class.framework).max_by_key(|it| share(*it)) else {
            continue;
        };
        recipe.framework = commonest;
        let mut files = Tree::default();
        if let Some((name, class)) =
            classes.iter().find(|(name, _)| !module.unread_settings.is_empty() && module.task_of(name) == 0)
        {
            let base = planned.base(executor, module, control)?;
            // On the module path or on a jar, no test's coverage could be recorded.
            if let Observation::Seen(jvm) =
                planned.observe(&executor.engine, (module, &base), name, class.framework, control)?
                && !jvm.launch.needs_fresh_jvm()
            {
                recipe.launch = jvm.launch;
                files = jvm.files;
            }
        }
        let suite = Suite::build(executor, &planned.runnable(files, recipe), control)?;
        modules.push(CompiledModule::new(module.dir.clone(), suite)?);
    }
    Ok(modules)
}
