//! Has the build tool make the main classes, where javac cannot.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;

use super::{
    NO_BUILD, Plan, PlanError, Planned, Planner,
    assemble::inside,
    cache::PlanOutcome,
    failure::FailedBuild,
    inputs::Inputs,
    report::BuildReport,
    session::ToolAnswer,
    test_run::{repairs, without_module_info},
};
use crate::{
    build,
    git::{self, Tree},
    java,
    model::{Control, Digest, Prebuilt, Repair, SourceSet},
    sandbox::Folder,
};

impl Planner {
    /// The plan of `tree`, with the main classes that its build tool makes among the generated files.
    pub fn prebuild(&self, tree: &Tree, date: Timestamp, plan: &Plan, control: &Control) -> Result<Planned, PlanError> {
        let Some(definition) = self.define(tree, date)? else {
            return Ok(Planned::Unbuildable(FailedBuild::without_log(NO_BUILD)));
        };
        let inputs = tree.filter(|path| !java::is_test_path(path)).digest();
        let key = Digest::of_json(&(
            "prebuilt",
            &definition.tool,
            definition.digest,
            plan,
            plan.generated.digest(),
            self.repositories,
        ));
        let outcome = self.cache.get_or_make(
            Digest::of_json(&(key, inputs)),
            |_| Ok(inputs),
            control,
            || {
                let mut request = repairs(plan);
                request.insert("outputs", plan.modules.iter().map(|module| module.main.output.clone()).collect());
                self.sessions.with(|session| {
                    let outcome = match self.ask(
                        session,
                        &without_module_info(tree),
                        &definition,
                        plan.jdk,
                        &request,
                        control,
                    )? {
                        ToolAnswer::Reported(report) => with_classes(plan, tree, *report, session.project())?,
                        ToolAnswer::Failed(failure) => PlanOutcome::Unbuildable(failure),
                    };
                    Ok((Inputs::default(), outcome))
                })
            },
        )?;
        Ok(outcome.planned(plan.jdk))
    }
}

/// Whether what the prebuilt among `sets` were made from has been edited in `tree`.
pub fn is_prebuilt_stale(tree: &Tree, sets: &[SourceSet]) -> Result<bool, PlanError> {
    for set in sets {
        if let Some(made) = &set.prebuilt
            && digest(tree, &made.dirs, &set.output)? != made.digest
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A digest of the main sources in `dirs`. It goes by contents, as the ids of files differ between a repository, a
/// package and a work folder.
fn digest(tree: &Tree, dirs: &[String], output: &str) -> Result<Digest, PlanError> {
    let files = dirs.iter().flat_map(|dir| tree.under(dir));
    let sources = files.filter(|(path, _)| !java::is_test_path(path) && git::relative(output, path).is_none());
    let digests =
        sources.map(|(path, file)| Ok((path, Digest::of(file.read().map_err(PlanError::io(format!("read {path}")))?))));
    Ok(Digest::of_json(&digests.collect::<Result<BTreeSet<_>, PlanError>>()?))
}

/// The plan with the classes that the build tool made. A module that did not build is left to javac, which will say
/// why.
fn with_classes(plan: &Plan, tree: &Tree, report: BuildReport, folder: &Folder) -> Result<PlanOutcome, PlanError> {
    if let Some(failure) = report.work.failure.as_ref().filter(|_| report.work.built.is_empty()) {
        return Ok(PlanOutcome::Unbuildable(report.failed_build(&failure.cause, folder)));
    }
    let BuildReport { work, repairs, .. } = report;
    let mut plan = plan.clone();
    let mut generated_over = tree.clone();
    generated_over.overlay(&plan.generated);
    for built in &work.built {
        let output = inside(folder, &built.output);
        let Some(module) = plan.modules.iter_mut().find(|it| Some(&it.main.output) == output.as_ref()) else {
            continue;
        };
        let set = &mut module.main;
        let copied = build::resources(set, tree);
        for dir in built.dirs.iter().filter_map(|dir| inside(folder, dir)) {
            for (path, file) in folder.written_below(&dir)?.iter() {
                let path = git::join(&set.output, path);
                // The plan's own copy of a filtered resource names no work folder.
                if !copied.contains(&path) && !plan.generated.contains(&path) {
                    plan.generated.insert(path, file.clone());
                }
            }
        }
        // Other languages have their folders beside Java's.
        let dirs: Vec<_> =
            set.sources.iter().map(|files| files.dir.clone()).chain([git::join(&module.dir, "src/main")]).collect();
        set.prebuilt = Some(Prebuilt { digest: digest(&generated_over, &dirs, &set.output)?, dirs });
        set.weaves.clear();
        // The modules of a project's test suites share its main sources.
        let set = set.clone();
        plan.modules.iter_mut().filter(|it| it.main.output == set.output).for_each(|it| it.main = set.clone());
    }
    // A Maven plugin that a plan has to skip may well have run here. A task of Gradle, named by its path, has not.
    plan.repairs.retain(|repair| !matches!(repair, Repair::PluginSkipped { plugin } if !plugin.starts_with(':')));
    let skipped = repairs.into_iter().filter(|repair| matches!(repair, Repair::PluginSkipped { .. }));
    plan.repairs = plan.repairs.into_iter().chain(skipped).collect::<BTreeSet<_>>().into_iter().collect();
    Ok(PlanOutcome::Plan { level: plan.jdk, plan: Arc::new(plan) })
}
