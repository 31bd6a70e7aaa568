//! Fixes that bring no test: was one of the project's own tests failing before them?

use std::collections::BTreeSet;

use super::{
    candidates::{Candidate, CandidateTest},
    context::{Origin, WorkerContext},
};
use crate::{
    build::plan::Module,
    git::{self, GitError},
    java::{self, Name},
    model::{ClasspathEntry, Mark, TestId},
    probe::{BuildError, Focus, OtherLanguages, TestFile},
};

/// A commit that points to more test classes than this is seldom a fix.
const MAX_CLASSES_POINTED_TO: usize = 8;
/// A suite of thousands would take an hour for each fix.
const MAX_NEAREST_CLASSES: usize = 120;

/// Which unchanged tests are wanted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum UnchangedTests {
    /// Those that are named after a changed class, or use a changed helper.
    PointedTo,
    /// Of all that can see the change, the nearest.
    Nearest,
}

pub(super) fn tests(
    context: &mut WorkerContext,
    candidate: &Candidate,
    reach: UnchangedTests,
) -> Result<Vec<CandidateTest>, BuildError> {
    let focus = &focus(context, candidate, reach)?;
    let planned = context.plans.get(candidate.commit, None, focus)?;
    let modules = &planned.plan.modules;
    let holds_change = |module: &Module| candidate.production.iter().any(|it| git::relative(&module.dir, it).is_some());
    let mut tests = Vec::new();
    for module in modules.iter().filter(|module| planned.has_code(module)) {
        let is_visible = |other: &&Module| {
            other.dir == module.dir
                || module.tests.classpath.contains(&ClasspathEntry::Output(other.main.output.clone()))
        };
        if !candidate.production.is_empty() && !modules.iter().filter(is_visible).any(holds_change) {
            continue;
        }
        let origin = context.origin(candidate.commit, None, focus, &|planned| {
            // The second of two builds has other output folders.
            let mut beside = planned.plan.modules.iter().filter(|it| it.dir == module.dir);
            beside.clone().find(|it| it.tests.output == module.tests.output).or_else(|| beside.next())
        });
        match origin {
            Err(BuildError::Failed(_)) if modules.len() > 1 => {}
            origin => tests.extend(origin?.iter().flat_map(|origin| tests_in(candidate, origin, reach))),
        }
    }
    Ok(tests)
}

/// The files whose modules may hold such tests: those that the commit changes, and those named after them.
fn focus(context: &WorkerContext, candidate: &Candidate, reach: UnchangedTests) -> Result<Focus, GitError> {
    let mut paths = Vec::new();
    if reach == UnchangedTests::PointedTo {
        let WorkerContext { repo, history, .. } = context;
        let id = history[candidate.commit].id;
        let changes = repo.changes(history[history.parents(candidate.commit)[0]].id, id)?;
        paths.extend(changes.into_iter().map(|change| change.path).filter(|path| java::is_test_path(path)));
        paths.extend(candidate.production.iter().cloned());
        let named = repo.checkout(id)?.tree.filter(|path| java::is_test_path(path) && is_named_after(path, candidate));
        paths.extend(named.iter().map(|(path, _)| path.to_string()));
    }
    Ok(Focus { paths, languages: OtherLanguages::IfNamed, ..Focus::default() })
}

fn is_named_after(test_file: &str, candidate: &Candidate) -> bool {
    let subject = java::subject_of(git::split(test_file).1.trim_end_matches(".java"));
    candidate.existing.named_after.iter().any(|class| class == subject)
}

fn tests_in(candidate: &Candidate, origin: &Origin, reach: UnchangedTests) -> Vec<CandidateTest> {
    let is_pointed_to = |file: &&TestFile| {
        let uses = |name: &Name| file.source.declarations().any(|it| it.uses.contains(*name));
        is_named_after(&file.path, candidate) || candidate.existing.using.iter().any(uses)
    };
    let distance = |file: &&TestFile| {
        let spells = |class: &String| file.source.names.contains(Name::of(class));
        let package = file.source.package.replace('.', "/");
        let is_beside = candidate.production.iter().any(|path| git::split(path).0.ends_with(&package));
        (!is_pointed_to(file), !candidate.existing.named_after.iter().any(spells), !is_beside)
    };
    let files = origin.index.files.iter().filter(|file| reach == UnchangedTests::Nearest || is_pointed_to(file));
    let mut files: Vec<_> = files.filter(|file| !tests_of(file, origin).is_empty()).collect();
    files.sort_by_cached_key(distance);
    files.truncate(if reach == UnchangedTests::Nearest { MAX_NEAREST_CLASSES } else { MAX_CLASSES_POINTED_TO });
    files.into_iter().flat_map(|file| tests_of(file, origin)).collect()
}

/// The tests that the classes of a file declare. For a class that declares none, those that it inherits.
fn tests_of(file: &TestFile, origin: &Origin) -> Vec<CandidateTest> {
    let mut tests = Vec::new();
    for (name, class) in file.source.classes() {
        let only_inherits =
            !class.is_abstract && !class.supertypes.is_empty() && class.possible_tests().next().is_none();
        let classes = if only_inherits { origin.index.with_bases(&name) } else { vec![class] };
        let methods: BTreeSet<_> = classes.into_iter().flat_map(|it| it.possible_tests()).map(|it| it.name()).collect();
        let ids = methods.into_iter().map(|method| TestId::new(&name, method));
        tests.extend(ids.map(|id| CandidateTest::new(id, &file.path, origin.commit, Some(Mark::ExistingTest))));
    }
    tests
}
