//! What can be done in a checkout. None of it opens the store.

use std::{fs, path::Path};

use clap::ValueEnum;
use serde::Serialize;

use super::trigger_names;
use crate::{
    java::Sources,
    jvm::{Case, CaseStatus, Ending},
    model::{ClasspathEntry, Control, Recipe, SourceSet, TestId, Verdict},
    probe::{
        BuildError, CoverageKind, Executor, Flakiness, ProbeError, Run, RunSpec, RunnableVersion, Sampler, UserOptions,
        race,
    },
    service::{Service, ServiceError, error::D4jError},
    workspace::{Checkout, CoverageCounts, CoverageReport, Hints, Suite, WorkspaceError, test_classes},
};

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum Property {
    #[value(name = "classes.modified")]
    ModifiedClasses,
    #[value(name = "classes.relevant")]
    RelevantClasses,
    #[value(name = "cp.compile")]
    CompileClasspath,
    #[value(name = "cp.test")]
    TestClasspath,
    #[value(name = "dir.bin.classes")]
    Output,
    #[value(name = "dir.bin.tests")]
    TestOutput,
    #[value(name = "dir.src.classes")]
    Sources,
    #[value(name = "dir.src.tests")]
    TestSources,
    #[value(name = "tests.all")]
    AllTests,
    #[value(name = "tests.relevant")]
    RelevantTests,
    #[value(name = "tests.trigger")]
    Triggers,
    #[value(name = "java.home")]
    JavaHome,
}

/// Which tests to run; by default, all of the project's.
#[derive(Debug, Default)]
pub struct TestChoice<'a> {
    pub only_relevant: bool,
    /// `pkg.Class::method`, or a class.
    pub single: Option<&'a str>,
    /// A tar archive of test sources, to run in place of the project's.
    pub archive: Option<&'a Path>,
    pub options: UserOptions,
}

#[derive(Debug, Default, Serialize)]
pub struct TestResults {
    /// Classes that failed as a whole, then methods.
    pub failing: Vec<String>,
    pub total: usize,
}

/// The production code that the tests stand on.
fn main_set(recipe: &Recipe) -> &SourceSet {
    let set = |entry: &ClasspathEntry| {
        recipe.prerequisites.iter().find(|set| *entry == ClasspathEntry::Output(set.output.clone()))
    };
    recipe.tests.classpath.iter().find_map(set).unwrap_or(&recipe.tests)
}

pub(super) fn source_dir(set: &SourceSet) -> String {
    set.sources.first().map(|files| files.dir.clone()).filter(|dir| !dir.is_empty()).unwrap_or(".".into())
}

pub(super) fn main_source_dir(recipe: &Recipe) -> String {
    source_dir(main_set(recipe))
}

fn hints(checkout: &Checkout) -> Result<Hints, D4jError> {
    checkout.description.hints.clone().ok_or(D4jError::NoHints)
}

pub fn compile_checkout(service: &Service, dir: &Path, control: &Control) -> Result<(), ServiceError> {
    let checkout = Checkout::open(dir)?;
    let (_, suite) = build(service, &checkout, &edited_version(service, &checkout, control)?, control)?;
    Ok(checkout.write_outputs(&suite)?)
}

pub fn test_checkout(
    service: &Service,
    dir: &Path,
    tests: &TestChoice,
    control: &Control,
) -> Result<TestResults, ServiceError> {
    let mut checkout = Checkout::open(dir)?;
    checkout.remove_reports();
    let version = edited_version(service, &checkout, control)?;
    let (_, runs) = run_tests(service, &mut checkout, version, tests, CoverageKind::None, control)?;
    report(&checkout, tests, &runs)
}

/// Measures the coverage of the classes listed in the file `instrument`, or else of those that the fix modifies.
pub fn cover_checkout(
    service: &Service,
    dir: &Path,
    tests: &TestChoice,
    instrument: Option<&Path>,
    control: &Control,
) -> Result<(CoverageCounts, TestResults), ServiceError> {
    let mut checkout = Checkout::open(dir)?;
    let mut classes = match instrument {
        Some(path) => class_names(&fs::read_to_string(path).map_err(WorkspaceError::at(path))?)?,
        None => hints(&checkout)?.modified_classes,
    };
    checkout.remove_reports();
    let engine = service.engine()?;
    let version = edited_version(service, &checkout, control)?;
    if instrument.is_none() {
        // The fix may add a class, which the version before it lacks.
        let tree = version.tree();
        let is_there = |file: String| tree.iter().any(|(path, _)| path.ends_with(&file));
        classes.retain(|class| is_there(class.replace('.', "/") + ".java"));
    }
    if classes.is_empty() {
        return Err(D4jError::NothingToCover.into());
    }
    let sources = checkout.dir.join(main_source_dir(&version.recipe)).display().to_string();
    let coverage = CoverageKind::Branches(classes.clone());
    let (suite, runs) = run_tests(service, &mut checkout, version, tests, coverage, control)?;
    let CoverageReport { counts, xml } = CoverageReport::report(&suite, &runs, &classes, &sources, &engine, control)?;
    let CoverageCounts { lines, lines_covered, conditions, conditions_covered } = counts;
    let header = "LinesTotal,LinesCovered,ConditionsTotal,ConditionsCovered";
    let summary = format!("{header}\n{lines},{lines_covered},{conditions},{conditions_covered}\n");
    checkout.write("coverage.xml", xml.as_bytes())?;
    checkout.write("summary.csv", summary.as_bytes())?;
    Ok((counts, report(&checkout, tests, &runs)?))
}

/// The lines of a property's value.
pub fn export(
    service: &Service,
    dir: &Path,
    property: Property,
    control: &Control,
) -> Result<Vec<String>, ServiceError> {
    let mut checkout = Checkout::open(dir)?;
    let recipe = &checkout.description.recipe;
    Ok(match property {
        Property::ModifiedClasses => hints(&checkout)?.modified_classes,
        Property::RelevantClasses => hints(&checkout)?.relevant_classes,
        Property::CompileClasspath => vec![checkout.classpath(main_set(recipe))],
        Property::TestClasspath => vec![checkout.classpath(&recipe.tests)],
        Property::Output => vec![main_set(recipe).output.clone()],
        Property::TestOutput => vec![recipe.tests.output.clone()],
        Property::Sources => vec![main_source_dir(recipe)],
        Property::TestSources => vec![source_dir(&recipe.tests)],
        Property::Triggers => trigger_names(&recipe.test_names),
        Property::RelevantTests => relevant_tests(service, &mut checkout, control)?,
        Property::AllTests => {
            let (original, files) = checkout.read()?;
            let tree = RunnableVersion { files, ..original }.tree();
            let classes = test_classes(recipe, &tree, &Sources::default());
            classes.map_err(ProbeError::from)?.into_keys().collect()
        }
        Property::JavaHome => {
            vec![service.engine()?.jvms.jdk(recipe.jdk, control).map_err(ProbeError::from)?.home.display().to_string()]
        }
    })
}

/// The checkout as it is now, with its generated files made again if the user's edits call for that.
fn edited_version(service: &Service, checkout: &Checkout, control: &Control) -> Result<RunnableVersion, ServiceError> {
    let engine = service.engine()?;
    checkout.provide_jars(&engine)?;
    let (original, files) = checkout.read()?;
    original.with_edits(files, &engine, control).map_err(|error| build_error(checkout, error))
}

fn build(
    service: &Service,
    checkout: &Checkout,
    version: &RunnableVersion,
    control: &Control,
) -> Result<(Executor, Suite), ServiceError> {
    let mut executor = Executor::new(&service.engine()?)?;
    let suite = Suite::build(&mut executor, version, control).map_err(|error| build_error(checkout, error))?;
    Ok((executor, suite))
}

fn relevant_tests(service: &Service, checkout: &mut Checkout, control: &Control) -> Result<Vec<String>, ServiceError> {
    let hints = hints(checkout)?;
    if let Some(known) = hints.relevant_tests {
        return Ok(known);
    }
    let (mut executor, suite) = build(service, checkout, &edited_version(service, checkout, control)?, control)?;
    let mut relevant = suite.loading(&mut executor, &hints.modified_classes, control)?;
    relevant.extend(checkout.description.recipe.test_names.iter().map(|test| test.class().to_owned()));
    relevant.sort();
    relevant.dedup();
    checkout.description.hints = Some(Hints { relevant_tests: Some(relevant.clone()), ..hints });
    checkout.save()?;
    Ok(relevant)
}

fn run_tests(
    service: &Service,
    checkout: &mut Checkout,
    mut version: RunnableVersion,
    tests: &TestChoice,
    coverage: CoverageKind,
    control: &Control,
) -> Result<(Suite, Vec<(String, Run)>), ServiceError> {
    let relevant = tests.only_relevant.then(|| relevant_tests(service, checkout, control)).transpose()?;
    if let Some(archive) = tests.archive {
        Checkout::take_suite(archive, &mut version, &*service.engine()?, control)?;
    }
    let (mut executor, suite) = build(service, checkout, &version, control)?;
    if tests.archive.is_none() {
        checkout.write_outputs(&suite)?;
    }
    let single = tests.single.map(|test| test.trim().replacen("::", "#", 1));
    let is_trigger = |test: &String| version.recipe.test_names.iter().any(|trigger| trigger.as_str() == test);
    let limit = if single.as_ref().is_some_and(is_trigger) { suite.method_limit() } else { suite.class_limit() };
    let names = single.map(|test| vec![test]).or(relevant).unwrap_or_else(|| suite.classes());
    executor.set_options(tests.options.clone());
    let spec = RunSpec::fresh(limit).with_coverage(coverage);
    let mut runs = suite.run_to_the_end(&mut executor, &names, &spec, control)?;
    let flakiness = match version.recipe.conditions.schedule {
        Some(_) => Flakiness::SCHEDULED,
        None => Flakiness::needing(checkout.description.runs_needed),
    };
    if flakiness.is_race() && tests.archive.is_none() && !tests.options.no_schedule {
        let spec = RunSpec { limit: suite.method_limit(), ..spec };
        expose_race(&suite, flakiness, &mut executor, &spec, &mut runs, control)?;
    }
    // "Failing tests: 0" for a name with a slip in it would pass for a fix.
    if let (Some(test), [(_, Run { verdict: Verdict::NotRun { reason }, .. })]) = (tests.single, &runs[..]) {
        return Err(D4jError::NotRun { test: test.into(), reason: reason.clone() }.into());
    }
    Ok((suite, runs))
}

/// Runs each of the regression's tests that has passed again, by itself and under any schedule. A failure replaces
/// that pass.
fn expose_race(
    suite: &Suite,
    flakiness: Flakiness,
    executor: &mut Executor,
    spec: &RunSpec,
    runs: &mut Vec<(String, Run)>,
    control: &Control,
) -> Result<(), ProbeError> {
    let prepared = suite.prepared();
    for test in &prepared.recipe.test_names {
        let is_its_pass = |case: &Case| {
            let is_its_case = test.case().is_none() || test.case() == case.case.as_deref();
            case.status == CaseStatus::Passed && case.method.as_deref() == Some(test.method()) && is_its_case
        };
        let mut of_class = runs.iter_mut().filter(|(name, _)| TestId::class_of(name) == test.class());
        let Some((_, passed)) = of_class.find(|(_, run)| run.report.cases.iter().any(is_its_pass)) else { continue };
        let run = || executor.run(prepared, &[test.as_str()], spec, &control.without_console());
        let run = Sampler::deciding(flakiness).run(run)?.into_deciding_run();
        if run.verdict.shows_bug() {
            passed.report.cases.retain(|case| !is_its_pass(case));
            runs.push((test.to_string(), run));
        } else if !prepared.recipe.conditions.schedule.iter().all(|schedule| race::has_fired(&run, schedule)) {
            control.note(format!(
                "{test} is a race, and its schedule does not fire in this code. `regminer grade` looks for another."
            ));
        }
    }
    Ok(())
}

/// Words a failed build as javac would.
fn build_error(checkout: &Checkout, error: BuildError) -> ServiceError {
    let failure = match error {
        BuildError::Probe(error) => return error.into(),
        BuildError::Failed(failure) => failure,
    };
    let errors = failure.errors.iter().map(|error| match &error.path {
        Some(path) => format!("{}:{}: error: {}", checkout.dir.join(path).display(), error.line, error.message),
        None => format!("error: {}", error.message),
    });
    let errors = if failure.errors.is_empty() { vec![format!("error: {}", failure.cause())] } else { errors.collect() };
    D4jError::Compilation { is_in_tests: !failure.is_unbuildable(), errors }.into()
}

fn class_names(text: &str) -> Result<Vec<String>, D4jError> {
    let checked = |name: &str| match name.chars().all(|c| c.is_alphanumeric() || "._$".contains(c)) {
        true => Ok(name.to_owned()),
        false => Err(D4jError::BadClass(name.chars().take(100).collect())),
    };
    text.trim_start_matches('\u{feff}').split_whitespace().map(checked).collect()
}

/// One failure, as `failing_tests` and `trigger_tests` have it.
pub(super) fn failure_entry(test: &str, trace: &str) -> String {
    // A line of a message must not read as the start of another failure.
    format!("--- {test}\n{}\n", trace.trim_end().replace("\n--- ", "\n --- "))
}

/// Writes `failing_tests` and `all_tests`.
fn report(checkout: &Checkout, tests: &TestChoice, runs: &[(String, Run)]) -> Result<TestResults, ServiceError> {
    let hints = checkout.description.hints.as_ref().filter(|_| tests.single.is_none() && tests.archive.is_none());
    let is_broken = |test: &str| hints.is_some_and(|hints| hints.broken_tests.contains(test));
    let mut failures = Vec::new();
    let mut all = Vec::new();
    for (name, run) in runs {
        let class = TestId::class_of(name);
        for case in run.report.cases.iter().filter(|case| case.status != CaseStatus::Skipped) {
            if is_broken(&case.method.as_ref().map_or(class.to_owned(), |method| format!("{class}#{method}"))) {
                continue;
            }
            let variant = case.case.as_ref().map(|variant| format!("[{variant}]")).unwrap_or_default();
            let method = case.method.as_ref().map(|method| format!("{method}{variant}"));
            all.extend(method.as_ref().map(|method| format!("{method}({class})\n")));
            if case.status == CaseStatus::Failed {
                let trace = if case.trace.is_empty() { &case.exception } else { &case.trace };
                failures.push((method.map_or(class.to_owned(), |method| format!("{class}::{method}")), trace.clone()));
            }
        }
        if run.report.ending != Ending::Finished && !is_broken(name) {
            all.extend(name.split_once('#').map(|(class, method)| format!("{method}({class})\n")));
            failures.push((name.replacen('#', "::", 1), format!("{}\n{}", run.verdict, run.report.traces)));
        }
    }
    let entry = |(test, trace): &(String, String)| failure_entry(test, trace);
    checkout.write("failing_tests", failures.iter().map(entry).collect::<String>().as_bytes())?;
    checkout.write("all_tests", all.concat().as_bytes())?;
    failures.sort_by_key(|(test, _)| test.contains("::"));
    Ok(TestResults { failing: failures.into_iter().map(|(test, _)| test).collect(), total: all.len() })
}
