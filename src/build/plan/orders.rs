//! Has the build tool run tests, and tells it the repairs that a plan has.

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;

use super::{
    Plan, PlanError, Planned, Planner,
    assemble::LANGUAGES,
    jdk,
    results::{self, Tested},
    workshop::Order,
};
use crate::{
    build,
    git::{self, Tree},
    model::{ClasspathEntry, Control, Recipe, Repair, Verdict, spelling},
};

/// The tool's time limit covers the start of the test JVM, and the download of what it needs there.
const GRACE: Duration = Duration::from_secs(20);

/// A commit on which the build tool is to run tests.
#[derive(Debug, Clone)]
pub struct Errand {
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
        errand: &Errand,
        recipe: &Recipe,
        tests: &[&str],
        limit: Duration,
        control: &Control,
    ) -> Result<Tested, PlanError> {
        let unbuildable = |reason| Ok(Tested::Refused { verdict: Verdict::Unbuildable { reason }, log: String::new() });
        let plan = match self.plan(&errand.files, errand.date, Some(recipe.jdk), control)? {
            Planned::Plan(plan) => plan,
            Planned::Unbuildable(cause) => return unbuildable(cause),
        };
        let module = recipe.test_files.first().and_then(|path| plan.module_testing(path));
        let (Some(module), Some(definition)) = (module, self.define(&errand.files, errand.date)?) else {
            return unbuildable("no module of the build has this test".into());
        };

        let mut tree = unmodular(&errand.files);
        tree.overlay(&errand.migrated);
        // Other tests may need what was cut from a helper.
        let others = build::sources(&module.tests, &tree);
        let tree = tree.filter(|path| {
            let is_foreign = LANGUAGES.iter().any(|(_, name, ending)| {
                let dir = git::join(&module.dir, &format!("src/test/{}", name.to_lowercase()));
                let mut dirs = module.tests.sources.iter().map(|set| &set.dir).chain([&dir]);
                path.ends_with(ending) && dirs.any(|dir| git::relative(dir, path).is_some())
            });
            recipe.test_files.iter().any(|file| file == path) || !others.contains(path) && !is_foreign
        });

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
        let mut order = repairs(&plan);
        order.extend([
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
            ("workingDir", vec![launch.working_dir.clone()]),
            ("seconds", vec![limit.as_secs().to_string()]),
        ]);
        self.workshops.with(|workshop| match self.ask(workshop, &tree, &definition, (plan.jdk, &order), control)? {
            Ok(report) => Ok(results::read(report, tests, recipe.framework, limit, workshop.project())),
            Err(cause) => unbuildable(cause),
        })
    }
}

/// What every order says. Our Maven extension finds the repairs again by itself.
pub(super) fn repairs(plan: &Plan) -> Order {
    let mut order = Order::from([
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
        order.entry(name).or_default().push(line);
    }
    order
}

/// As in a plan, everything is on the class path.
pub(super) fn unmodular(tree: &Tree) -> Tree {
    tree.filter(|path| git::split(path).1 != "module-info.java")
}
