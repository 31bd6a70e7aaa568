//! Does the test pass at wc for the same reason as at rfc, and does it always?

use std::collections::BTreeSet;

use super::{case::Case, lines::Text};
use crate::{
    critical::CriticalError,
    git::{GitError, Tree},
    impact::SourceCoverage,
    java::{self, Name, TokenKind},
    model::{FaultyLines, Finding, Side, Verdict, Version},
    probe::{
        Compile, CoverageKind, EngineChoice, Flakiness, JvmKind, Prepared, ProbeError, RunSpec, Sampler, Timeouts,
    },
};

/// How the names of assertions start, in all the usual libraries.
const ASSERTIONS: [&str; 4] = ["assert", "verify", "expect", "should"];
/// What states an expectation without being run when the test passes.
const GUARDS: [&str; 5] = ["fail", "throw", "expected", "expectedExceptions", "timeout"];

/// A run of the tests at a version where they pass.
struct PassingRun {
    prepared: Prepared,
    /// The tests, as they were migrated.
    tests: Tree,
    coverage: SourceCoverage,
}

impl PassingRun {
    fn ran(&self, path: &str, line: u32) -> bool {
        self.coverage.lines.get(path).is_some_and(|lines| lines.contains(&line))
    }
}

pub(super) fn check(case: &mut Case, faulty: &[FaultyLines]) -> Result<Vec<Finding>, CriticalError> {
    let mut findings = Vec::new();
    let rfc = run(case, Version::Rfc, &mut findings)?;
    let wc = run(case, Version::Wc, &mut findings)?;
    let Some((wc, rfc)) = wc.zip(rfc) else { return Ok(findings) };

    let mut comparison = Comparison::default();
    for path in &rfc.prepared.recipe.test_files {
        comparison.add(path, &wc, &rfc)?;
    }
    findings.extend(comparison.skipped_override);
    findings.extend(comparison.skipped_assertion.filter(|_| !comparison.wc_asserts_otherwise));
    if !comparison.has_expectation && !runs_code_in_question(case, &wc, faulty)? {
        findings.push(Finding::AssertsNothing);
    }
    Ok(findings)
}

/// Records a run and, if the next might end otherwise, repeats it. None if no passing run could be recorded.
fn run(case: &mut Case, version: Version, findings: &mut Vec<Finding>) -> Result<Option<PassingRun>, CriticalError> {
    let runnable = case.replay.runnable(version);
    let Case { executor, control, replay, .. } = case;
    let prepared = match executor.build(&runnable, Compile::Transient, EngineChoice::Auto, control) {
        Ok(prepared) => prepared,
        Err(error) => return Err(CriticalError::NoPass(version, error.into_failure()?.verdict.into())),
    };
    let names = prepared.test_names();
    let limit = Timeouts::recorded(&prepared.recipe);
    let runs = executor.run_for_coverage(&prepared, &names, CoverageKind::Lines, limit, &Verdict::Pass, control)?;
    let has_passed = runs.iter().all(|run| run.verdict.is_pass());
    let mut flakiness = Flakiness::of(&replay.record);
    runs.iter().for_each(|run| flakiness.observe_run(run));
    // A test that always fails in a resident JVM says nothing about a fresh one.
    for jvm in [JvmKind::Resident, JvmKind::Fresh] {
        let after_failure = || (!has_passed).then(|| Sampler::confirming(version, flakiness, true));
        let Some(sampler) = Sampler::steadiness(version, flakiness).or_else(after_failure) else { break };
        match sampler.run(|| executor.run(&prepared, &names, &RunSpec::new(jvm, limit), control))?.verdict() {
            Verdict::Pass => break,
            Verdict::Flaky { failures, runs, .. } => {
                findings.push(Finding::SometimesFails { version, failures, runs });
                break;
            }
            verdict if jvm == JvmKind::Fresh => return Err(CriticalError::NoPass(version, verdict.into())),
            _ => {}
        }
    }
    let coverage = SourceCoverage::of(runs.iter().map(|run| run.report.recording.as_ref()), &prepared.tests);
    Ok(coverage.filter(|_| has_passed).map(|coverage| PassingRun { tests: runnable.tree(), prepared, coverage }))
}

/// How the test's own code ran at wc and at rfc. Lines that migration changed are not compared.
#[derive(Default)]
struct Comparison {
    /// Whether the test can fail in another way than by an exception of the project's.
    has_expectation: bool,
    skipped_assertion: Option<Finding>,
    /// Whether wc ran an assertion that rfc did not.
    wc_asserts_otherwise: bool,
    skipped_override: Option<Finding>,
}

impl Comparison {
    fn add(&mut self, path: &str, wc: &PassingRun, rfc: &PassingRun) -> Result<(), ProbeError> {
        let Some(new) = Text::read(&rfc.tests, path)? else { return Ok(()) };
        let assertions = lines_with(&new, |word| ASSERTIONS.iter().any(|start| word.starts_with(start)));
        let guards = lines_with(&new, |word| GUARDS.contains(&word));
        let method_ran = |line: &u32| {
            new.method_at(*line).is_some_and(|method| method.lines.clone().any(|line| rfc.ran(path, line as u32)))
        };
        self.has_expectation |= assertions.iter().chain(&guards).any(method_ran);

        let Some(old) = Text::follow(path, &rfc.tests, &wc.tests)? else { return Ok(()) };
        let map = new.unchanged_in(&old)?;
        let ran_at_wc = |line: u32| map.line(line).map(|line| wc.ran(&old.path, line));
        for line in assertions {
            match (ran_at_wc(line), rfc.ran(path, line)) {
                (Some(false), true) => {
                    self.skipped_assertion.get_or_insert(Finding::AssertionSkipped { path: path.to_owned(), line });
                }
                (Some(true), false) => self.wc_asserts_otherwise = true,
                _ => {}
            }
        }
        for lines in callbacks(&rfc.prepared, path)? {
            let ran: Vec<_> = lines.into_iter().filter(|line| rfc.ran(path, *line)).collect();
            if let Some(&line) = ran.first().filter(|_| ran.iter().all(|line| ran_at_wc(*line) == Some(false))) {
                self.skipped_override.get_or_insert(Finding::OverrideSkipped { path: path.to_owned(), line });
            }
        }
        Ok(())
    }
}

/// The lines of a source with a keyword or a name of this kind. A name that is being declared does not count.
fn lines_with(text: &Text, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<u32> {
    let bytes = text.lines.concat();
    let tokens = java::tokens(&bytes).unwrap_or_default();
    let used = tokens.iter().filter(|token| matches!(token.kind, TokenKind::Identifier | TokenKind::Other));
    let wanted = used.filter(|token| str::from_utf8(&bytes[token.range.clone()]).is_ok_and(&is_wanted));
    wanted.map(|token| token.lines.start + 1).collect()
}

/// The lines of each method in a test source whose class extends or implements one of the project's.
fn callbacks(prepared: &Prepared, path: &str) -> Result<Vec<Vec<u32>>, ProbeError> {
    let is_of_project = |name: &String| prepared.tests.upstream.class(Name::of(name)).is_some();
    let classes = prepared.tests.units.get(path).into_iter().flat_map(|unit| &unit.classes);
    let mut methods = Vec::new();
    for class in classes.filter(|class| class.info.supertypes.iter().any(is_of_project)) {
        methods.extend(java::methods_by_line(&class.file.read()?).unwrap_or_default().into_iter().map(|it| it.lines));
    }
    Ok(methods)
}

/// Whether wc ran code that ric's critical change replaces, and a method that the fix later changes. A change that needs
/// new methods adds a feature, which has no forerunner at wc.
fn runs_code_in_question(case: &Case, wc: &PassingRun, faulty: &[FaultyLines]) -> Result<bool, GitError> {
    let files = &case.files;
    let mut runs_forerunner = false;
    for change in &case.critical(Side::Ric).changes {
        let new = Text::read(&files.ric, &change.path)?;
        if new.is_some_and(|new| change.old.count == 0 && new.begins_method(change.new)) {
            return Ok(false);
        }
        let Some(old) = Text::follow(&change.path, &files.ric, &files.wc)? else { continue };
        // A field or a resource is in use without being run.
        let is_used = |line| wc.ran(&old.path, line) || old.method_at(line).is_none();
        runs_forerunner |= old.code_in(change.old).any(is_used);
    }
    let mut runs_fixed_method = false;
    for fault in faulty.iter().filter(|fault| fault.of == Side::Rfc) {
        let Some(fixed) = Text::read(&files.buggy, &fault.path)? else { continue };
        let Some(old) = Text::follow(&fault.path, &files.buggy, &files.wc)? else { continue };
        runs_fixed_method |= fixed.method_at(fault.lines.start).is_none_or(|method| {
            let namesakes = old.outline.declarations().filter(|it| it.names == method.names && it.kind == method.kind);
            namesakes.flat_map(|it| it.lines.clone()).any(|line| wc.ran(&old.path, line as u32))
        });
    }
    Ok(runs_forerunner && runs_fixed_method)
}
