//! Fixes that bring no test: was one of the project's own tests failing before them?

use super::{
    MineError,
    candidates::{Candidate, Suspect},
    site::{Origin, Site},
};
use crate::{
    build::plan::Module,
    git,
    java::{self, Name},
    model::{ClasspathEntry, TestId},
    probe::{Refusal, TestFile},
};

/// Unless all are asked for. A commit that touches more than this is seldom a fix.
const MAX_CLASSES: usize = 8;
/// A suite of thousands would take an hour for each fix.
const MAX_CLASSES_OF_ALL: usize = 120;

/// The unchanged tests that the candidate points to, or of all that can see what it changes, the nearest.
pub(super) fn suspects(
    site: &mut Site,
    candidate: &Candidate,
    all: bool,
) -> Result<Result<Vec<Suspect>, Refusal>, MineError> {
    let stage = match site.stage(candidate.commit, None)? {
        Ok(stage) => stage,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let mut suspects = Vec::new();
    for module in &stage.plan.modules {
        // The modules whose tests can see what changed.
        let sees = |other: &&Module| {
            other.dir == module.dir
                || module.tests.classpath.contains(&ClasspathEntry::Output(other.main.output.clone()))
        };
        let holds_change =
            |other: &Module| candidate.production.iter().any(|path| git::relative(&other.dir, path).is_some());
        if !stage.has_code(module)
            || !candidate.production.is_empty() && !stage.plan.modules.iter().filter(sees).any(holds_change)
        {
            continue;
        }
        match site.origin(candidate.commit, None, &|stage| {
            stage.plan.modules.iter().find(|it| it.tests.output == module.tests.output)
        })? {
            Ok(Some(origin)) => suspects.extend(suspects_in(candidate, &origin, all)),
            Ok(None) => {}
            Err(refusal) if stage.plan.modules.len() == 1 => return Ok(Err(refusal)),
            Err(_) => {}
        }
    }
    Ok(Ok(suspects))
}

fn suspects_in(candidate: &Candidate, origin: &Origin, all: bool) -> Vec<Suspect> {
    let is_wanted = |file: &&TestFile| {
        let name = git::split(&file.path).1.trim_end_matches(".java");
        let subject = java::subject_of(name);
        let uses = |name: &Name| file.source.declarations().any(|it| it.uses.contains(*name));
        candidate.existing.named_after.iter().any(|class| class == subject) || candidate.existing.using.iter().any(uses)
    };
    let distance = |file: &&TestFile| {
        let spells = |class: &String| file.source.names.contains(Name::of(class));
        let package = file.source.package.replace('.', "/");
        let is_beside = candidate.production.iter().any(|path| git::split(path).0.ends_with(&package));
        (!is_wanted(file), !candidate.existing.named_after.iter().any(spells), !is_beside)
    };
    let files = origin.index.files.iter().filter(|file| file.source.types.iter().any(|class| class.has_tests_within()));
    let mut files: Vec<_> = files.filter(|file| all || is_wanted(file)).collect();
    files.sort_by_cached_key(distance);
    let tests = files.into_iter().take(if all { MAX_CLASSES_OF_ALL } else { MAX_CLASSES }).flat_map(|file| {
        file.source.classes().into_iter().flat_map(move |(name, class)| {
            class.tests().map(move |test| Suspect::existing(TestId::new(&name, test.name()), &file.path, origin.commit))
        })
    });
    tests.collect()
}
