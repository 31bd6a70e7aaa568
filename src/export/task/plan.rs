//! A plan tells a task's scripts how to build the project with someone's edits, and which tests to run.
//!
//! | File | Lines |
//! |---|---|
//! | `runner/` | What `run.sh` reads |
//! | `files` | The paths that the project has without edits |
//! | `places` | Kind, folder and destination, for new files. The first row that matches decides. |
//! | `suite` | The queue of test classes, as `QueueRunner.java` reads it |

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc, time::Duration};

use crate::{
    build,
    export::lines,
    git::{self, File, Tree},
    jvm,
    model::{Framework, SourceSet, Version},
    package::{
        Replay,
        runner::{self, VersionScript},
    },
    probe::RunnableVersion,
};

/// A container may share its cores with many others, and unlike our sandbox it counts the time that this costs.
const TIME_SCALE: u32 = 3;

/// Whose tests a plan runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// The agent's own, as they are in its folder.
    Agent,
    /// The hidden ones.
    Verifier,
}

/// One line of a queue.
pub(super) fn queue_entry(test: &str, framework: Framework, limit: Duration, may_fail_as_whole: bool) -> String {
    format!("{}\t{}\t{may_fail_as_whole}\t{test}", jvm::driver_class(framework), (limit * TIME_SCALE).as_millis())
}

/// Paths, one on each line. One that holds a line break is left out, and so cannot be edited.
pub(super) fn path_list<'a>(paths: impl IntoIterator<Item = &'a Arc<str>>) -> File {
    File::of(lines(paths.into_iter().filter(|path| !path.contains('\n'))))
}

/// The files that every plan has. `classes` are the test classes with their frameworks, and `suite` their entries.
/// The regression's own tests are run up to `runs` times.
pub(super) fn files(
    replay: &Replay,
    version: &RunnableVersion,
    audience: Audience,
    classes: &BTreeMap<String, Framework>,
    mut suite: Vec<String>,
    runs: u32,
) -> Tree {
    let recipe = &version.recipe;
    let mut frameworks = Vec::from_iter(classes.values().copied().chain([recipe.framework]));
    frameworks.sort_by_key(|framework| jvm::driver_class(*framework));
    frameworks.dedup();
    let VersionScript { path, text, files, requests } =
        VersionScript::new(replay, Version::Buggy, version, &frameworks);
    let outputs = Vec::from_iter(recipe.prerequisites.iter().map(|set| runner::quote(&set.output)));
    let script = format!(
        "{text}\ntimes={runs}\n\nlaunch_queue_runner() {{\n  launch \"$@\" -cp {} regminer.QueueRunner \"$queue\" \"$into\"\n}}\n\n\
         for_outputs() {{\n  \"$1\" {}\n}}\n\n{}",
        runner::test_classpath(recipe),
        outputs.join(" "),
        include_str!("suite.sh"),
    );

    let mut places = Vec::new();
    let editable = recipe.prerequisites.iter().chain((audience == Audience::Agent).then_some(&recipe.tests));
    editable.for_each(|set| places.extend(places_of(set, requests.get(&set.output))));
    if audience == Audience::Verifier {
        let resources = recipe.tests.resources.iter().map(|resources| &resources.files);
        places.extend(recipe.tests.sources.iter().chain(resources).map(|files| ("skip", &*files.dir, "-".into())));
    }
    places.sort_by_key(|(_, dir, _)| Reverse(dir.len()));
    let places = places.iter().map(|(kind, dir, to)| format!("{kind}\t./{}\t{to}", git::join(dir, "")));

    // Lines start with their driver, so this also gathers the classes of each framework.
    suite.sort_by_key(|entry| entry.split('\t').next().map(str::to_owned));
    let mut plan: Tree = files.into_iter().map(|(path, text)| (path, File::of(text))).collect();
    plan.insert(path, File::of(script));
    plan.insert("files", path_list(version.tree().iter().map(|(path, _)| path)));
    plan.insert("places", File::of(lines(places)));
    plan.insert("suite", File::of(lines(suite)));
    plan
}

/// A new source goes to its set's request to javac, and a new resource to a folder of its output.
fn places_of<'a>(set: &'a SourceSet, request: Option<&String>) -> Vec<(&'static str, &'a str, String)> {
    let sources = set.sources.iter().filter_map(|files| Some(("source", &*files.dir, request?.clone())));
    // A set that picks a licence from the top of the project does not take whatever appears there.
    let resources = set.resources.iter().filter(|it| build::is_in_source_folder(&git::join(&it.files.dir, "any")));
    sources.chain(resources.map(|it| ("resource", &*it.files.dir, git::join(&set.output, &it.target)))).collect()
}
