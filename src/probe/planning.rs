//! From the files of a commit to a planned tree: how much is planned, and what the build tool has to compile.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    BuildError, BuildFailure, Engine, EngineChoice, OtherLanguages, PlannedTree, ProbeError, limits, version::usable,
};
use crate::{
    build::plan::{self, Plan, Planned},
    git::{CommitFiles, Repo, Tree},
    model::{CommitId, Control, EngineKind, Repair},
};

/// The part of a build that is needed. By default, that is all of it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Focus {
    /// Files, or folders with a final slash. Of a large build, only the modules that they need are planned.
    pub paths: Vec<String>,
    pub languages: OtherLanguages,
    /// Whether a tree with both a Maven and a Gradle build is planned with the one that is not preferred.
    pub takes_other_build: bool,
}

/// A commit that lends its build files to one with no usable build.
pub struct Lender {
    pub commit: CommitId,
    pub tree: Tree,
    pub date: Timestamp,
}

/// How a tree is to be planned.
#[derive(Clone, Copy)]
pub struct Planning<'a> {
    pub engine: &'a Engine,
    pub date: Timestamp,
    /// None for the tree's own.
    pub jdk: Option<u32>,
    pub choice: EngineChoice,
    pub focus: &'a Focus,
    pub control: &'a Control,
}

impl Planning<'_> {
    /// Whether a tree's build can be used on its own JDK. Its sources may still not compile.
    pub fn has_usable_build(&self, tree: &Tree) -> Result<bool, ProbeError> {
        let planner = &self.engine.planner;
        let tree = planner.narrow(tree, &self.focus.paths)?;
        Ok(matches!(planner.plan(&tree, self.date, None, self.control)?, Planned::Plan(_)))
    }

    pub fn plan(&self, checkout: CommitFiles) -> Result<PlannedTree, BuildError> {
        let Self { engine, date, control, .. } = *self;
        let ignored = self.focus.takes_other_build.then(|| engine.planner.preferred_build_files(&checkout.tree));
        let ignored = ignored.unwrap_or_default();
        let whole = plan::without(&checkout.tree, &ignored);
        let build_tree = engine.planner.narrow(&whole, &self.focus.paths)?;
        let mut plan = self.read_build(&build_tree)?;
        if !ignored.is_empty() {
            Arc::make_mut(&mut plan).repairs.push(Repair::OtherBuild { ignored });
        }
        if plan.has_joint_java(&build_tree) {
            Arc::make_mut(&mut plan).needs_build_tool = Some("another language's compiler compiles its Java".into());
        }
        let has_other_languages = !plan.other_sources(&build_tree).is_empty();
        let is_tool_asked = self.choice == EngineChoice::BuildTool;
        // A plugin that a plan skips may be the very reason for asking.
        let skips_plugin = plan.repairs.iter().any(|repair| matches!(repair, Repair::PluginSkipped { .. }));
        let mut compiles_other_languages = has_other_languages;
        if plan.needs_build_tool.is_some() || is_tool_asked && skips_plugin {
            plan = usable(engine.planner.prebuild(&build_tree, date, &plan, control)?)?;
        } else if has_other_languages {
            let parsed = &engine.classes.sources;
            compiles_other_languages = self.focus.languages == OtherLanguages::Always
                || plan::are_other_languages_named(&plan, &build_tree, &self.focus.paths, parsed)?;
            if compiles_other_languages {
                plan = usable(engine.planner.compile_other_languages(&build_tree, date, &plan, parsed, control)?)?;
            }
        }
        let mut planned = self.finish(checkout, build_tree, plan)?;
        planned.languages = if compiles_other_languages { OtherLanguages::Always } else { OtherLanguages::IfNamed };
        planned.depends_on_focus = has_other_languages || engine.planner.is_large(&whole)?;
        if is_tool_asked || planned.plan.needs_build_tool.is_some() {
            planned.engine = EngineKind::BuildTool;
        }
        Ok(planned)
    }

    /// Plans a tree with the build files of another commit, as its own build has this failure.
    pub fn borrow(
        &self,
        checkout: CommitFiles,
        failure: BuildFailure,
        lender: &Lender,
    ) -> Result<PlannedTree, BuildError> {
        let planning = Self { date: lender.date, ..*self };
        let build_tree = plan::with_build_of(&checkout.tree, &lender.tree);
        let build_tree = self.engine.planner.narrow(&build_tree, &self.focus.paths)?;
        let mut plan = plan::fit_borrowed(&*planning.read_build(&build_tree)?, &checkout.tree, &lender.tree);
        if plan.needs_build_tool.is_some() {
            return Err(failure.into());
        }
        plan.repairs.push(Repair::BorrowedPlan { commit: lender.commit });
        let mut planned = self.finish(checkout, build_tree, Arc::new(plan))?;
        planned.depends_on_focus = true;
        planned.limits.push(format!("regminer used the build files of {}: {}", lender.commit.short(), failure.cause()));
        planned.own_build_log = failure.tool_log;
        Ok(planned)
    }

    fn read_build(&self, tree: &Tree) -> Result<Arc<Plan>, BuildError> {
        let planner = &self.engine.planner;
        match planner.plan(tree, self.date, self.jdk, self.control)? {
            Planned::Unbuildable(failure) if limits::lacks_artifact(&failure.cause) => {
                let advice = limits::repository_advice(&planner.named_repositories(tree)?);
                Err(BuildFailure::from(failure).with_limits(advice.as_slice()).into())
            }
            planned => usable(planned),
        }
    }

    fn finish(&self, checkout: CommitFiles, build_tree: Tree, plan: Arc<Plan>) -> Result<PlannedTree, ProbeError> {
        let limits = limits::of_repairs(&plan.repairs, || self.engine.planner.named_repositories(&build_tree))?;
        Ok(PlannedTree::with_plan(checkout, build_tree, plan, self.date, limits))
    }
}

impl PlannedTree {
    /// Plans a whole tree for `jdk`, or else for its own.
    pub fn new(
        engine: &Engine,
        checkout: CommitFiles,
        date: Timestamp,
        jdk: Option<u32>,
        choice: EngineChoice,
        control: &Control,
    ) -> Result<Self, BuildError> {
        Planning { engine, date, jdk, choice, focus: &Focus::default(), control }.plan(checkout)
    }

    /// Plans a commit for `jdk`, or else for its own. The build tool is to do only what javac cannot.
    pub fn of_commit(
        engine: &Engine,
        repo: &Repo,
        commit: CommitId,
        jdk: Option<u32>,
        control: &Control,
    ) -> Result<Self, BuildError> {
        Self::new(engine, repo.checkout(commit)?, repo.date(commit)?, jdk, EngineChoice::Auto, control)
    }
}
