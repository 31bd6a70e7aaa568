//! Has the build tool run tests, and tells it the repairs that a plan has.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    Module, Plan, PlanError, Planned, Planner,
    failure::FailedBuild,
    jdk,
    language::Language,
    results::{self, BuildToolResult},
    session::{BuildRequest, ToolAnswer},
};
use crate::{
    build,
    git::{self, Tree},
    model::{ClasspathEntry, Control, Recipe, Repair, Verdict, spelling},
};

/// Added to the tool's time limit, which also covers the start of the test JVM and its downloads.
const GRACE: Duration = Duration::from_secs(20);

/// A commit on which the build tool is to run tests.
#[derive(Debug, Clone)]
pub struct BuildToolRun {
    /// The project as committed. The tool generates the rest by itself.
    pub files: Tree,
    /// The tests, fitted to it.
    pub migrated: Tree,
    pub date: Timestamp,
}

impl Planner {
    /// Runs each of `tests` once, in one call of the tool on a clean tree: a class, a method or a case.
    pub fn test(
        &self,
        tool_run: &BuildToolRun,
        recipe: &Recipe,
        tests: &[&str],
        limit: Duration,
        control: &Control,
    ) -> Result<BuildToolResult, PlanError> {
        let unbuildable = |FailedBuild { cause, log }| {
            Ok(BuildToolResult::NotBuilt { verdict: Verdict::Unbuildable { reason: cause }, log: log.to_string() })
        };
        let files = &self.build_tree(&tool_run.files, recipe)?;
        let plan = match self.plan(files, tool_run.date, Some(recipe.jdk), control)? {
            Planned::Plan(plan) => plan,
            Planned::Unbuildable(failure) => return unbuildable(failure),
        };
        let module = recipe.test_files.first().and_then(|path| plan.module_testing(path));
        let (Some(module), Some(definition)) = (module, self.define(files, tool_run.date)?) else {
            return unbuildable(FailedBuild::without_log("no module of the build has this test"));
        };

        let mut tree = without_module_info(files);
        tree.overlay(&tool_run.migrated);
        let tree = with_only_tests(&tree, module, &recipe.test_files);

        let carried = recipe.tests.classpath.iter().filter(|entry| !module.tests.classpath.contains(entry));
        let libraries =
            carried.filter_map(ClasspathEntry::jar).map(|jar| match jar.artifact.split(':').collect::<Vec<_>>()[..] {
                [group, name, classifier] => format!("{group}:{name}:{}:{classifier}", jar.version),
                _ => format!("{}:{}", jar.artifact, jar.version),
            });
        let sets = plan.prerequisites(module);
        let filters: BTreeSet<_> = tests.iter().map(|test| test.split('[').next().unwrap_or(test).to_owned()).collect();
        let limit = limit * tests.len() as u32 + GRACE;
        let launch = &recipe.launch;
        let mut request = repairs(&plan);
        request.extend([
            ("outputs", sets.iter().chain([&module.tests]).map(|set| set.output.clone()).collect()),
            ("tested", vec![module.tests.output.clone()]),
            ("tests", filters.into_iter().collect()),
            ("libraries", libraries.collect()),
            ("framework", vec![spelling(&recipe.framework)]),
            ("testLevel", vec![recipe.tests.level.to_string()]),
            ("jvmArgs", launch.jvm_args.iter().map(|arg| arg.replace('\n', " ")).collect()),
            (
                "environment",
                launch.environment.iter().map(|(name, value)| format!("{name}={value}").replace('\n', " ")).collect(),
            ),
            ("appended", launch.paths.appended.clone()),
            ("excluded", launch.paths.excluded.clone()),
            ("workingDir", vec![launch.working_dir.clone()]),
            ("seconds", vec![limit.as_secs().to_string()]),
        ]);
        self.sessions.with(|session| match self.ask(session, &tree, &definition, plan.jdk, &request, control)? {
            ToolAnswer::Reported(report) => {
                Ok(results::read(*report, tests, recipe.framework, limit, session.project()))
            }
            ToolAnswer::Failed(failure) => unbuildable(failure),
        })
    }
}

/// The tree with no other test sources of a module than `kept`. The others may need what was cut from a helper.
pub(super) fn with_only_tests(tree: &Tree, module: &Module, kept: &[String]) -> Tree {
    let others = build::sources(&module.tests, tree);
    let usual = git::join(&module.dir, "src/test");
    tree.filter(|path| {
        let is_foreign = Language::of_file(path).is_some_and(|language| {
            let dir = git::join(&usual, &language.name().to_lowercase());
            module.tests.sources.iter().map(|set| &set.dir).chain([&dir]).any(|dir| git::relative(dir, path).is_some())
        });
        kept.iter().any(|file| file == path) || !others.contains(path) && !is_foreign
    })
}

/// The part of every request that tells the repairs of a plan. Our Maven extension finds them again by itself.
pub(super) fn repairs(plan: &Plan) -> BuildRequest {
    let mut request = BuildRequest::from([
        ("jdk", vec![plan.jdk.to_string()]),
        ("lowestLevel", vec![jdk::lowest_level(plan.jdk).to_string()]),
    ]);
    for repair in &plan.repairs {
        let (name, line) = match repair {
            Repair::NearestRelease { artifact, wanted, used } => ("versions", format!("{artifact}:{wanted} {used}")),
            Repair::DependencyDropped { artifact } => ("dropped", artifact.clone()),
            Repair::PluginSkipped { plugin } => ("skipped", plugin.clone()),
            _ => continue,
        };
        request.entry(name).or_default().push(line);
    }
    request
}

/// The tree without `module-info.java`. As in a plan, everything is on the class path.
pub(super) fn without_module_info(tree: &Tree) -> Tree {
    tree.filter(|path| git::split(path).1 != "module-info.java")
}
