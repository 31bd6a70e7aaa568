//! Chooses the test sources of a version: as many as compile there, with the regression's tests among them.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Suite, WorkspaceError, enclosing, graft::graft, test_files};
use crate::{
    build,
    git::{File, Tree},
    java::Name,
    model::{Control, FileRef, Listing, Recipe, Version},
    package::Replay,
    probe::{Bench, Jvm, ProbeError, Refusal, Run},
    store::Blobs,
};

/// How a version with its suite differs from the commit.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Fitting {
    written: Listing,
    removed: BTreeSet<String>,
    /// Test sources that do not compile at this version, in any form.
    pub left_out: BTreeSet<String>,
    /// Test sources that do not compile whole, or not as the fix wrote them, and so hold other tests.
    pub reduced: BTreeSet<String>,
    /// The project's classes that the regression's tests load.
    pub loaded_classes: BTreeSet<String>,
    pub loaded_tests: BTreeSet<String>,
}

impl Fitting {
    /// The project with its suite, and without generated files.
    pub fn files(&self, replay: &Replay, version: Version) -> Tree {
        let mut tree = replay.files(version).filter(|path| !self.removed.contains(path));
        tree.overlay(&replay.tree_of(&self.written));
        tree
    }

    pub fn suite(
        &self,
        replay: &Replay,
        version: Version,
        bench: &mut Bench,
        control: &Control,
    ) -> Result<Suite, WorkspaceError> {
        replay.provide_jars(version, &bench.engine)?;
        let mut tree = self.files(replay, version);
        tree.overlay(&replay.generated(version));
        Suite::build(bench, &tree, replay.recipe(version), control)?
            .map_err(|refusal| WorkspaceError::Unbuildable { version, reason: refusal.verdict.to_string() })
    }
}

/// For each test source, the forms that it may take, worst first. Past the worst it is left out.
pub type Choices = BTreeMap<Arc<str>, Vec<File>>;

/// Each is tried if the one before it does not compile, or changes what the regression's tests do.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    /// The migrated tests are grafted onto whole files.
    Grafted,
    /// The migrated files are taken as they are.
    Cut,
    /// Only the migrated files.
    Alone,
}

/// What is new among the files goes to `blobs`, which must be where the replay's contents are.
pub fn fit(
    replay: &Replay,
    version: Version,
    bench: &mut Bench,
    blobs: &Blobs,
    control: &Control,
) -> Result<Fitting, WorkspaceError> {
    replay.provide_jars(version, &bench.engine)?;
    let (recipe, own, migrated) = (replay.recipe(version), replay.files(version), replay.migrated(version));
    let fixed = test_files(replay.recipe(Version::Rfc), &replay.files(Version::Rfc));
    // As in Defects4J, the buggy version is judged by the tests of the fixed one.
    let wanted = if version == Version::Buggy { fixed } else { test_files(recipe, &own) };
    let own_sources = build::sources(&recipe.tests, &own);
    let wanted_sources = build::sources(&recipe.tests, &wanted);
    let mut rest = own.filter(|path| !own_sources.contains(path));
    rest.overlay(&wanted.filter(|path| !path.ends_with(".java")));
    rest.overlay(&migrated.filter(|path| !recipe.test_files.iter().any(|needed| needed == path)));

    let mut reason = String::new();
    for attempt in [Attempt::Grafted, Attempt::Cut, Attempt::Alone] {
        let mut choices = choices(attempt, recipe, &own_sources, &wanted_sources, &migrated)?;
        let best: Tree =
            choices.iter().filter_map(|(path, forms)| Some((path.clone(), forms.last()?.clone()))).collect();
        let (suite, files) = match settle(&mut choices, &rest, &replay.generated(version), recipe, bench, control)? {
            Ok(settled) => settled,
            Err(refusal) => {
                reason = refusal.verdict.to_string();
                continue;
            }
        };
        let runs: Vec<_> = suite.triggers(bench, Jvm::Resident, control)?.into_iter().map(|(_, run)| run).collect();
        let agrees =
            |run: &Run| version.expects(&run.verdict) || replay.record.runs_needed > 1 && run.verdict.is_pass();
        if attempt != Attempt::Alone && !runs.iter().all(agrees) {
            continue;
        }
        let mut fitting = Fitting::default();
        for path in own.differences(&files) {
            let Some(file) = files.get(path) else {
                fitting.removed.insert(path.to_string());
                continue;
            };
            let sha256 = blobs.put(&file.read()?).map_err(io::Error::other)?;
            fitting.written.insert(path.to_string(), FileRef { sha256, mode: file.mode });
        }
        for (path, whole) in wanted_sources.iter() {
            match files.get(path) {
                None => fitting.left_out.insert(path.to_string()),
                Some(file) if file == whole || attempt == Attempt::Grafted && best.get(path) == Some(file) => false,
                Some(_) => fitting.reduced.insert(path.to_string()),
            };
        }
        let compiled = &suite.prepared().tests;
        for class in runs.iter().filter_map(|run| run.trial.touched.as_ref()).flat_map(|touched| &touched.classes) {
            let outer =
                enclosing(class).find(|name| compiled.class(Name::of(name)).is_some()).unwrap_or(class).to_owned();
            if compiled.classes.contains_key(&Name::of(class)) {
                fitting.loaded_tests.insert(outer);
            } else if compiled.class(Name::of(class)).is_some() {
                fitting.loaded_classes.insert(outer);
            }
        }
        return Ok(fitting);
    }
    Err(WorkspaceError::Unbuildable { version, reason })
}

fn choices(attempt: Attempt, recipe: &Recipe, own: &Tree, wanted: &Tree, migrated: &Tree) -> io::Result<Choices> {
    let forms = |path: &str| [own.get(path), wanted.get(path)].into_iter().flatten().cloned().collect::<Vec<_>>();
    let others = wanted.iter().filter(|_| attempt != Attempt::Alone);
    let mut choices: Choices = others.map(|(path, _)| (path.clone(), forms(path))).collect();
    for (path, cut) in recipe.test_files.iter().filter_map(|path| Some((path, migrated.get(path)?))) {
        let mut grafted = vec![cut.clone()];
        for whole in forms(path).into_iter().filter(|_| attempt == Attempt::Grafted) {
            grafted.push(File::of(graft(&whole.read()?, &cut.read()?)));
        }
        choices.insert(path.as_str().into(), grafted);
    }
    choices.values_mut().for_each(Vec::dedup);
    Ok(choices)
}

/// Takes each file that has errors down to its next form until all compile, and gives `rest` with those.
pub fn settle(
    choices: &mut Choices,
    rest: &Tree,
    generated: &Tree,
    recipe: &Recipe,
    bench: &mut Bench,
    control: &Control,
) -> Result<Result<(Suite, Tree), Refusal>, ProbeError> {
    loop {
        let mut files = rest.clone();
        files
            .overlay(&choices.iter().filter_map(|(path, forms)| Some((path.clone(), forms.last()?.clone()))).collect());
        let mut tree = files.clone();
        tree.overlay(generated);
        let refusal = match Suite::build(bench, &tree, recipe, control)? {
            Ok(suite) => return Ok(Ok((suite, files))),
            Err(refusal) => refusal,
        };
        let faulty: BTreeSet<_> = refusal.errors.iter().filter_map(|error| error.path.as_deref()).collect();
        let mut has_changed = false;
        for path in faulty {
            let least = usize::from(recipe.test_files.iter().any(|needed| needed == path));
            if let Some(forms) = choices.get_mut(path).filter(|forms| forms.len() > least) {
                has_changed |= forms.pop().is_some();
            }
        }
        if !has_changed {
            return Ok(Err(refusal));
        }
    }
}
