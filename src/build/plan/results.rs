//! From the results that a build tool collected to those that our own drivers give.

use std::{collections::HashMap, time::Duration};

use super::{
    failure::one_line,
    report::{self, BuildReport, BuildStep},
};
use crate::{
    jvm::{Case, CaseStatus, Ending, RunReport},
    model::{Framework, Verdict},
    sandbox::{Exit, Folder},
};

/// What came of having the build tool run tests.
pub enum BuildToolResult {
    /// One for each test.
    Ran(Vec<RunReport>),
    /// `unbuildable` or `unfit`.
    NotBuilt { verdict: Verdict, log: String },
}

pub(super) fn read(
    report: BuildReport,
    tests: &[&str],
    framework: Framework,
    limit: Duration,
    folder: &Folder,
) -> BuildToolResult {
    let BuildReport { work, log, .. } = report;
    let reason = |cause: &str| one_line(&cause.replace(&format!("{}/", folder.path().display()), ""));
    let step = work.failure.as_ref().map(|failure| (failure.step, reason(&failure.cause)));
    let ending = match step {
        Some((BuildStep::Main, reason)) => {
            return BuildToolResult::NotBuilt { verdict: Verdict::Unbuildable { reason }, log };
        }
        Some((BuildStep::Tests, reason)) => {
            return BuildToolResult::NotBuilt { verdict: Verdict::Unfit { reason }, log };
        }
        Some(_) if u128::from(work.millis) >= limit.as_millis() => Ending::Hung,
        // A failing test fails the step too. The tool keeps the exit code of a JVM that it lost to itself.
        Some(_) if work.cases.iter().all(|case| case.status != CaseStatus::Failed) => Ending::Died(Exit::Code(1)),
        _ => Ending::Finished,
    };
    let result = |test: &&str| {
        let mut result = RunReport { output: log.clone(), ..run_report(&work.cases, test, framework) };
        result.total_time = Duration::from_millis(work.millis);
        result.forget_folder(folder);
        result.traces = result.cases.iter().map(|case| case.trace.as_str()).collect();
        if result.cases.iter().all(|case| case.status == CaseStatus::Skipped) {
            result.ending = ending;
        }
        result
    };
    BuildToolResult::Ran(tests.iter().map(result).collect())
}

/// The results of one test, which is a class, a method or a case. A sibling's result is never the test's.
fn run_report(reported: &[report::ReportedCase], test: &str, framework: Framework) -> RunReport {
    let (class, rest) = test.split_once('#').unwrap_or((test, ""));
    let (method, label) =
        rest.split_once('[').map_or((rest, None), |(method, label)| (method, label.strip_suffix(']')));
    let mut result = RunReport::default();
    let mut rows = HashMap::new();
    for each in reported.iter().filter(|each| each.class.as_deref() == Some(class)) {
        let mut case = case(each, framework, &mut rows);
        // TestNG runs no sibling, so what else fails there is a fixture.
        if framework == Framework::TestNg && !method.is_empty() && case.status == CaseStatus::Failed {
            case.method = case.method.filter(|name| name == method);
        }
        let is_of_method = case.method.as_deref().is_none_or(|name| method.is_empty() || name == method);
        if is_of_method && (label.is_none() || case.case.is_none() || case.case.as_deref() == label) {
            result.millis += (each.seconds * 1000.0) as u64;
            result.cases.push(case);
        }
    }
    result
}

/// Converts one reported result. `rows` counts the rows of data that each TestNG method has had.
fn case<'a>(reported: &'a report::ReportedCase, framework: Framework, rows: &mut HashMap<&'a str, u32>) -> Case {
    let name = reported.name.as_deref().unwrap_or_default();
    let (method, rest) =
        name.split_at(name.find(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).unwrap_or(name.len()));
    let rest = if framework == Framework::Junit5 { rest.rsplit(')').next().unwrap_or(rest) } else { rest };
    let brackets = rest.find('[').and_then(|start| rest[start + 1..].strip_suffix(']'));
    let label = match framework {
        Framework::TestNg => {
            rest.contains('[').then(|| rows.entry(method).and_modify(|row| *row += 1).or_default().to_string())
        }
        Framework::Junit5 => brackets.map(|numbers| numbers.replace("][", ".")),
        _ => brackets.or(Some(rest).filter(|rest| !rest.is_empty())).map(str::to_owned),
    };
    // What the tools call the class as a whole.
    let is_class = ["", "classMethod", "initializationError", "executionError"].contains(&method)
        || reported.class.as_deref() == Some(name);
    // With JUnit 4, this says that the class could not be run at all.
    let is_refusal = method == "initializationError" && framework != Framework::Junit5;
    let trace = reported.trace.clone().unwrap_or_default();
    let frames = trace
        .lines()
        .take_while(|line| !line.starts_with("Caused by: "))
        .filter_map(|line| Some(line.strip_prefix("\tat ")?.split('(').next()?.rsplit('/').next()?.to_owned()));
    Case {
        status: if is_refusal { CaseStatus::Skipped } else { reported.status },
        method: (!is_class).then(|| method.to_owned()),
        case: label.filter(|_| !is_class),
        is_refusal,
        millis: (reported.seconds * 1000.0) as u64,
        exception: reported.exception.clone().unwrap_or_default(),
        message: reported.message.clone().unwrap_or_default(),
        frames: frames.collect(),
        trace,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names that start with `!` failed.
    fn statuses(framework: Framework, names: &[&str], test: &str) -> Vec<CaseStatus> {
        let reported = names.iter().map(|name| {
            let status = if name.starts_with('!') { "failed" } else { "passed" };
            let case = serde_json::json!({"class": "a.T", "name": name.trim_start_matches('!'), "status": status, "seconds": 0});
            serde_json::from_value(case).unwrap()
        });
        run_report(&reported.collect::<Vec<_>>(), test, framework).cases.iter().map(|case| case.status).collect()
    }

    #[test]
    fn a_test_gets_its_own_results_and_those_of_its_fixtures() {
        use CaseStatus::{Failed, Passed, Skipped};
        use Framework::{Junit3, Junit4, Junit5, TestNg};
        assert_eq!(statuses(Junit3, &["testA", "!testAB"], "a.T#testA"), [Passed]);
        assert_eq!(statuses(Junit3, &["testA", "!testAB"], "a.T"), [Passed, Failed]);
        assert_eq!(statuses(Junit3, &["testA"], "a.Other#testA"), []);
        assert_eq!(statuses(Junit4, &["!m[0: [x]]", "m[1: y]"], "a.T#m[0: [x]]"), [Failed]);
        assert_eq!(statuses(Junit4, &["!classMethod"], "a.T#m"), [Failed]);
        assert_eq!(statuses(Junit4, &["!initializationError"], "a.T#m"), [Skipped]);
        assert_eq!(statuses(Junit5, &["m(int)[1]", "!m(int)[2]"], "a.T#m[2]"), [Failed]);
        assert_eq!(statuses(Junit5, &["m(int[])[1]", "!m(int[])[2]"], "a.T#m[1]"), [Passed]);
        assert_eq!(statuses(TestNg, &["!m[x](1)", "m[y](2)"], "a.T#m[1]"), [Passed]);
        assert_eq!(statuses(TestNg, &["!setUp"], "a.T#m"), [Failed]);
    }
}
