//! Build plans, from the real Maven and Gradle in the sandbox.

mod gradle;
mod maven;

use std::{fs, path::Path, sync::Arc};

use regminer::{
    build::plan::{BuildTool, Plan, PlanError, Planned, Planner, tool_of},
    git::{File, Tree},
    jvm::Jars,
    model::{ClasspathEntry, Control, ErrorKind, Repair, SourceSet, Weave},
    sandbox::{Isolation, Sandbox},
    toolchain::{Gateway, Toolchains},
};
use tempfile::TempDir;

use crate::support::{Answer, Scripted, cache};

/// Downloads are shared with the other tests; plans are not, so that each test makes its own.
fn planner_with(plans: &TempDir, gateway: Gateway) -> Planner {
    let sandbox = Sandbox::new(&cache(), Isolation::Bubblewrap, Path::new(env!("CARGO_BIN_EXE_regminer"))).unwrap();
    Planner::new(plans.path(), sandbox, Toolchains::new(&cache()), gateway, Jars::new(&cache()).unwrap())
}

fn planner() -> (Planner, TempDir) {
    let plans = tempfile::tempdir().unwrap();
    (planner_with(&plans, Gateway::new(&cache()).unwrap()), plans)
}

fn tree(files: &[(&str, &str)]) -> Tree {
    files.iter().map(|(path, text)| (*path, File::of(*text))).collect()
}

fn with(tree: &Tree, path: &str, text: &str) -> Tree {
    let mut tree = tree.clone();
    tree.insert(path, File::of(text));
    tree
}

fn ask(planner: &Planner, tree: &Tree, jdk: Option<u32>) -> Result<Planned, PlanError> {
    planner.plan(tree, "2020-01-01T00:00:00Z".parse().unwrap(), jdk, &Control::silent())
}

#[track_caller]
fn plan(planner: &Planner, tree: &Tree, jdk: Option<u32>) -> Arc<Plan> {
    match ask(planner, tree, jdk).unwrap() {
        Planned::Plan(plan) => plan,
        Planned::Unbuildable(failure) => panic!("unbuildable: {failure:?}"),
    }
}

#[track_caller]
fn cause(planner: &Planner, tree: &Tree, jdk: Option<u32>) -> String {
    match ask(planner, tree, jdk).unwrap() {
        Planned::Plan(plan) => panic!("planned: {plan:?}"),
        Planned::Unbuildable(failure) => failure.cause,
    }
}

fn names(path: &[ClasspathEntry]) -> Vec<String> {
    let name = |entry: &ClasspathEntry| match entry {
        ClasspathEntry::Jar(jar) => format!("{}:{}", jar.artifact, jar.version),
        ClasspathEntry::Output(path) | ClasspathEntry::File(path) => path.clone(),
        ClasspathEntry::JdkTools => "tools.jar".into(),
    };
    path.iter().map(name).collect()
}

fn generated(plan: &Plan, path: &str) -> String {
    let file = plan.generated.get(path).unwrap_or_else(|| panic!("no {path} in {:?}", plan.generated));
    String::from_utf8(file.read().unwrap()).unwrap()
}

fn has_root(set: &SourceSet, dir: &str) -> bool {
    set.sources.iter().any(|files| files.dir == dir)
}

fn nearest(artifact: &str, wanted: &str, used: &str) -> Repair {
    Repair::NearestRelease { artifact: artifact.into(), wanted: wanted.into(), used: used.into() }
}
