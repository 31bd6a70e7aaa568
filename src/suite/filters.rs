//! A selection as arguments for the project's own build tool.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ProjectChanges;
use crate::{
    build::plan::BuildTool,
    git,
    model::{Framework, TestId},
};

/// The arguments that make Maven or Gradle run a selection. None holds white space, so that a shell's `$(...)` gives
/// them back as they are.
#[derive(Debug, Serialize)]
pub struct Filters {
    pub maven: Vec<String>,
    pub gradle: Vec<String>,
}

impl ProjectChanges<'_> {
    /// The arguments for these tests, each of which comes with the index of its module.
    pub fn filters(&self, chosen: &[(usize, TestId)]) -> Filters {
        Filters { maven: self.arguments(chosen, BuildTool::Maven), gradle: self.arguments(chosen, BuildTool::Gradle) }
    }

    fn arguments(&self, chosen: &[(usize, TestId)], tool: BuildTool) -> Vec<String> {
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        chosen.iter().for_each(|(part, test)| classes.entry((*part, test.class())).or_default().push(test.method()));
        let mut patterns = Vec::new();
        let mut arguments = Vec::new();
        let mut last_part = None;
        for ((part, class), methods) in classes {
            let change = &self.modules[part];
            let suite = &change.part.suite;
            // Only the framework finds these, as in an inherited nested class, so a filter cannot name them exactly.
            let is_undeclared = |method: &&&str| suite.class(class).is_some_and(|it| !it.methods.contains(**method));
            let undeclared = Vec::from_iter(methods.iter().filter(is_undeclared).copied());
            let is_whole = !undeclared.is_empty()
                || suite.class(class).is_some_and(|all| all.methods.iter().all(|it| methods.contains(&&**it)));
            if !undeclared.is_empty() && suite.class(class).is_some_and(|it| it.framework == Framework::Junit5) {
                // Once any pattern names a method, Surefire matches each test by the class that declares it.
                patterns.push(format!("*$*#{}", undeclared.join("+")));
            }
            // Some frameworks put the case behind the method's name.
            let mut recorded = change.old.iter().flat_map(|module| &module.tests);
            let star = if recorded.any(|(id, test)| test.has_cases && id.class() == class) { "*" } else { "" };
            let methods = methods.iter().map(|method| format!("{method}{star}"));
            match tool {
                BuildTool::Maven if is_whole => patterns.push(class.to_owned()),
                BuildTool::Maven => patterns.push(format!("{class}#{}", Vec::from_iter(methods).join("+"))),
                BuildTool::Gradle => {
                    if last_part.replace(part) != Some(part) {
                        let folders = change.part.dir.split('/').filter(|folder| !folder.is_empty());
                        arguments.push(
                            folders
                                .chain([gradle_task(&change.part.suite.prepared().recipe.tests.output)])
                                .flat_map(|name| [":", name])
                                .collect(),
                        );
                    }
                    let names =
                        if is_whole { vec![class.into()] } else { methods.map(|it| format!("{class}.{it}")).collect() };
                    arguments.extend(names.into_iter().flat_map(|name| ["--tests".into(), name]));
                }
            }
        }
        match tool {
            BuildTool::Maven if chosen.is_empty() => vec!["-DskipTests".into()],
            BuildTool::Maven => vec![
                format!("-Dtest={}", patterns.join(",")),
                // The older and the newer name of what lets a module have none of them.
                "-DfailIfNoTests=false".into(),
                "-Dsurefire.failIfNoSpecifiedTests=false".into(),
            ],
            BuildTool::Gradle if chosen.is_empty() => vec!["testClasses".into()],
            BuildTool::Gradle => arguments,
        }
    }
}

/// The task that runs the tests which are compiled to a folder. Gradle names both after their source set.
fn gradle_task(output: &str) -> &str {
    let (parent, source_set) = git::split(output);
    if parent.ends_with("classes/java") { source_set } else { "test" }
}
