//! Do the tests that were not selected run changed code? JaCoCo says, so the answer owes nothing to our agent.

use std::{collections::BTreeSet, sync::Arc};

use regminer::{
    git::Tree,
    model::Control,
    probe::{CoverageKind, Engine, Executor, RunSpec},
    suite::WorkingCopy,
    workspace::{ANY_METHOD, CoverageReport, Suite},
};

use super::truth::ChangedLines;
use crate::support::Result;

/// The changed lines, as `path:line`, that the tests which are not `selected` run.
pub fn run_by_others(
    engine: &Arc<Engine>,
    tree: &Tree,
    changed: &ChangedLines,
    selected: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let control = Control::silent();
    let mut folder = engine.jvms.sandbox.folder()?;
    let mut executor = Executor::new(engine)?;
    let mut run = BTreeSet::new();
    folder.sync(tree)?;
    for part in WorkingCopy::open(folder.path(), None)?.build(&mut executor, &control)? {
        let suite = &part.suite;
        let tests = &suite.prepared().tests;
        let units = [tests].into_iter().chain(&tests.upstream.0).flat_map(|set| &set.units);
        let edited = units.filter(|(path, _)| changed.get(&***path).is_some_and(|lines| !lines.is_empty()));
        let classes = Vec::from_iter(edited.flat_map(|(_, unit)| &unit.classes).map(|class| class.info.name.clone()));
        let others = others(suite, selected);
        if classes.is_empty() || others.is_empty() {
            continue;
        }
        let spec = RunSpec::fresh(suite.class_limit() * 5).with_coverage(CoverageKind::Branches(classes.clone()));
        let runs = suite.run(&mut executor, &others, &spec, &control)?;
        if let Some((name, _)) = runs.iter().find(|(_, run)| run.report.jacoco_data.is_none()) {
            return Err(format!("JaCoCo has no account of {name}").into());
        }
        let xml = CoverageReport::report(suite, &runs, &classes, "", engine, &control)?.xml;
        let report = roxmltree::Document::parse(&xml)?;
        for line in report.descendants().filter(|node| node.attribute("hits") == Some("1")) {
            let file = line.ancestors().find_map(|node| node.attribute("filename")).unwrap_or_default();
            let number = line.attribute("number").unwrap_or_default().parse()?;
            let hit = changed.iter().filter(|(path, lines)| path.ends_with(file) && lines.contains(&number));
            run.extend(hit.map(|(path, _)| format!("{path}:{number}")));
        }
    }
    Ok(run)
}

/// What is left of each class, as `pkg.Class` or `pkg.Class#one+other`.
fn others(suite: &Suite, selected: &BTreeSet<String>) -> Vec<String> {
    let rest = |class: String| {
        if !selected.iter().any(|test| test.starts_with(&format!("{class}#"))) {
            return Some(class);
        }
        let methods = suite.class(&class)?.methods.iter().map(String::as_str);
        let methods =
            Vec::from_iter(methods.filter(|it| *it != ANY_METHOD && !selected.contains(&format!("{class}#{it}"))));
        (!methods.is_empty()).then(|| format!("{class}#{}", methods.join("+")))
    };
    suite.classes().into_iter().filter_map(rest).collect()
}
