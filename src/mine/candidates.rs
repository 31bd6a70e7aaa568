//! Which commits may be fixes, and which tests would show it? Decided by parsing alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    changes::{Changes, is_production},
    potential::{Features, message_score},
};
use crate::{
    build::plan::is_build_file,
    git::{self, CommitIndex, File, FileChange, GitError, History, Repo},
    impact::SourceEdit,
    java::{self, Declaration, JavaSource, Name, Names, Role, Sources},
    model::{Mark, TestId},
};

/// How many commits that touch only tests are looked through, on either side of a fix, for its test.
pub(super) const NEIGHBOURS: usize = 2;

/// A test that may show a fix.
#[derive(Debug, Clone)]
pub(super) struct CandidateTest {
    /// By the class that declares it, which may be abstract.
    pub test: TestId,
    pub path: String,
    /// The commit from whose tree the test is taken.
    pub origin: CommitIndex,
    pub mark: Option<Mark>,
    /// Stands in for the origin's file, if that lacks the test.
    pub written: Option<File>,
    checksum: u64,
    /// The identifiers in its method.
    uses: Names,
}

impl CandidateTest {
    pub fn new(test: TestId, path: &str, origin: CommitIndex, mark: Option<Mark>) -> Self {
        Self { test, path: path.to_owned(), origin, mark, written: None, checksum: 0, uses: Names::default() }
    }

    /// As a model has written it, in its own version of the file.
    pub fn in_file(self, file: File) -> Self {
        Self { written: Some(file), ..self }
    }

    /// The same test in a copy of its file, in another module.
    pub fn copied_to(&self, path: &str, file: &File) -> Self {
        Self { path: path.to_owned(), ..self.clone() }.in_file(file.clone())
    }

    /// The same source as another test: that of a subclass, or one of its cases.
    pub fn named(&self, test: TestId) -> Self {
        Self { test, ..self.clone() }
    }

    /// Whether it was there before the fix, and nothing says that it has to do with it.
    pub fn is_unchanged(&self) -> bool {
        self.mark == Some(Mark::ExistingTest)
    }
}

/// Which unchanged tests to run at the parent, in case they were failing there.
#[derive(Debug, Clone, Default)]
pub(super) struct Existing {
    /// Those of classes named after these production classes.
    pub named_after: Vec<String>,
    /// Those that spell one of these names, of helpers and resources that changed.
    pub using: Vec<Name>,
}

/// A commit that may be a fix.
#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub commit: CommitIndex,
    /// Whether the user calls it a fix. If no test of its own shows that, any others are tried.
    pub is_named: bool,
    pub tests: Vec<CandidateTest>,
    /// The test sources in Groovy, Kotlin or Scala that it adds or changes.
    pub other_languages: Vec<String>,
    pub existing: Existing,
    /// Tests that it is said to fix, as later commits have them.
    pub later: Vec<CandidateTest>,
    /// The files changed, outside the tests.
    pub production: Vec<String>,
    pub message_score: f64,
    /// The chance that it fixes a regression.
    pub potential: f64,
    /// Whether any of those files deals with threads.
    pub is_concurrent: bool,
    /// An older commit on another branch that adds the same tests and changes the same files.
    pub twin_of: Option<CommitIndex>,
}

impl Candidate {
    pub fn without_tests(commit: CommitIndex) -> Self {
        Self {
            commit,
            is_named: false,
            tests: Vec::new(),
            other_languages: Vec::new(),
            existing: Existing::default(),
            later: Vec::new(),
            production: Vec::new(),
            message_score: 0.0,
            potential: 0.0,
            is_concurrent: false,
            twin_of: None,
        }
    }
}

pub(super) struct Scanner<'a> {
    pub repo: &'a Repo,
    pub history: &'a History,
    pub changes: &'a Changes,
    pub sources: &'a Sources,
    pub expected: &'a [TestId],
}

impl Scanner<'_> {
    /// `is_named` says that the user calls this commit a fix, so that it is looked into whatever it changes.
    pub fn candidate(&self, commit: CommitIndex, is_named: bool) -> Result<Option<Candidate>, GitError> {
        let paths = || self.changes[commit].iter().map(|change| &change.path);
        let production: Vec<String> = paths().filter(|path| is_production(path)).cloned().collect();
        let parents = self.history.parents(commit);
        if parents.is_empty() || !is_named && production.is_empty() && !paths().any(|path| is_build_file(path)) {
            return Ok(None);
        }
        let message_score = message_score(&self.repo.message(self.history[commit].id)?);
        let mut tests = self.changed_tests(commit)?;
        let mut existing = Existing::default();
        let mut other_languages = Vec::new();
        if parents.len() > 1 && !is_named {
            let on_branch = self.tests_of_merged_fixes(commit)?;
            tests.retain(|found| !on_branch.contains(&found.test));
        } else if is_named || !production.is_empty() {
            let stem = |path: &String| git::split(path).1.split('.').next().unwrap_or_default().to_owned();
            let test_files = || self.changes[commit].iter().filter(|change| java::is_test_path(&change.path));
            if is_named || tests.is_empty() {
                self.add_neighbours(commit, &mut tests)?;
                existing.using = test_files().map(|change| Name::of(&stem(&change.path))).collect();
            }
            let is_foreign = |it: &&FileChange| it.new.is_some() && java::other_language(&it.path).is_some();
            other_languages.extend(test_files().filter(is_foreign).map(|change| change.path.clone()));
            if is_named || tests.is_empty() && message_score > 0.0 {
                existing.named_after = production.iter().filter(|path| path.ends_with(".java")).map(stem).collect();
            }
        }
        let is_empty = tests.is_empty() && existing.named_after.is_empty() && existing.using.is_empty();
        if is_empty && !is_named {
            return Ok(None);
        }
        let mut is_concurrent = false;
        let mut features = Features { message_score, files: production.len(), ..Features::default() };
        let mut new_names = Vec::new();
        for change in self.changes[commit].iter().filter(|it| it.path.ends_with(".java") && is_production(&it.path)) {
            for file in change.old.iter().chain(&change.new) {
                is_concurrent = is_concurrent || self.sources.get(file)?.is_concurrent;
            }
            let edit = SourceEdit::of_change(change, self.sources)?;
            features.changes_body |= !edit.bodies.is_empty();
            features.declarations += edit.declarations.len();
            let old = change.old.as_ref().map(|file| self.sources.get(file)).transpose()?.unwrap_or_default();
            new_names.extend(edit.declarations.into_iter().filter(|name| !old.names.contains(*name)));
        }
        features.tests_old_code = tests.iter().any(|test| !new_names.iter().any(|name| test.uses.contains(*name)));
        let mut later = Vec::new();
        for test in self.expected.iter().filter(|test| !tests.iter().any(|it| it.test.is_same_method(test))) {
            later.extend(self.next_change_to(test, commit)?);
        }
        Ok(Some(Candidate {
            is_named,
            tests,
            other_languages,
            existing,
            later,
            production,
            message_score,
            potential: features.potential(),
            is_concurrent,
            ..Candidate::without_tests(commit)
        }))
    }

    /// Marks cherry-picks. `candidates` are in the history's order.
    pub fn find_twins(&self, candidates: &mut [Candidate]) {
        let mut earlier: HashMap<_, Vec<(CommitIndex, BTreeSet<u64>)>> = HashMap::new();
        let mut by_age: Vec<_> = candidates.iter_mut().rev().filter(|candidate| !candidate.tests.is_empty()).collect();
        by_age.sort_by_key(|candidate| self.history[candidate.commit].date);
        for candidate in by_age {
            let checksums: BTreeSet<_> = candidate.tests.iter().map(|found| found.checksum).collect();
            let files: BTreeSet<_> = candidate.production.iter().map(|path| git::split(path).1.to_owned()).collect();
            let commit = candidate.commit;
            let earlier = earlier.entry(files).or_default();
            let subject = |commit: CommitIndex| &self.history[commit].subject;
            // A conflict may have been resolved in other tests.
            let first = earlier.iter().find(|(other, theirs)| {
                *theirs == checksums || subject(*other) == subject(commit) && !theirs.is_disjoint(&checksums)
            });
            // After a revert, the same fix on the same branch is a fix of its own.
            let is_apart =
                |first: &CommitIndex| !self.history.ancestors([commit.min(*first)]).contains(commit.max(*first));
            candidate.twin_of = first.map(|(first, _)| *first).filter(is_apart);
            earlier.push((commit, checksums));
        }
    }

    /// The tests that commits on a merge's other sides bring along with a change to production code.
    fn tests_of_merged_fixes(&self, merge: CommitIndex) -> Result<HashSet<TestId>, GitError> {
        let parents = self.history.parents(merge);
        let mainline = self.history.ancestors([parents[0]]);
        let merged = self.history.ancestors(parents.iter().copied());
        let mut ids = HashSet::new();
        for commit in merged.iter().filter(|commit| !mainline.contains(*commit)) {
            if self.history.parents(commit).len() == 1 && !self.leaves_production_alone(commit) {
                let mut tests = self.changed_tests(commit)?;
                if tests.is_empty() {
                    self.add_neighbours(commit, &mut tests)?;
                }
                ids.extend(tests.into_iter().map(|found| found.test));
            }
        }
        Ok(ids)
    }

    fn leaves_production_alone(&self, commit: CommitIndex) -> bool {
        !self.changes[commit].iter().any(|change| is_production(&change.path))
    }

    /// Tests that were committed just before the fix are in its tree. Those that follow are taken from theirs.
    fn add_neighbours(&self, fix: CommitIndex, tests: &mut Vec<CandidateTest>) -> Result<(), GitError> {
        for is_later in [false, true] {
            let links = |commit| if is_later { self.history.children(commit) } else { self.history.parents(commit) };
            let is_plain = |commit: &CommitIndex| {
                self.history.parents(*commit).len() == 1 && self.leaves_production_alone(*commit)
            };
            let neighbours = std::iter::successors(Some(fix), |&commit| links(commit).iter().copied().find(is_plain));
            for commit in neighbours.skip(1).take(NEIGHBOURS) {
                for found in self.changed_tests(commit)? {
                    if tests.iter().all(|known| known.test != found.test) {
                        tests.push(CandidateTest {
                            origin: if is_later { commit } else { fix },
                            mark: Some(Mark::NeighbouringTest),
                            ..found
                        });
                    }
                }
            }
        }
        Ok(())
    }

    /// The test as the first descendant of the fix that adds or changes it has it. Mining meets such a pair in a merge
    /// that brings both, however far apart they are.
    fn next_change_to(&self, test: &TestId, fix: CommitIndex) -> Result<Option<CandidateTest>, GitError> {
        let source_file = java::source_file_of(test.class());
        let file = git::split(&source_file).1;
        for commit in self.history.descendants(fix).iter().rev().skip(1) {
            if self.changes[commit].iter().any(|change| git::split(&change.path).1 == file)
                && let Some(found) = self.changed_tests(commit)?.into_iter().find(|it| it.test.is_same_method(test))
            {
                return Ok(Some(CandidateTest { mark: Some(Mark::NeighbouringTest), ..found }));
            }
        }
        Ok(None)
    }

    fn changed_tests(&self, commit: CommitIndex) -> Result<Vec<CandidateTest>, GitError> {
        let changes = self.changes[commit]
            .iter()
            .filter(|change| change.path.ends_with(".java") && java::is_test_path(&change.path));
        let old = changes.clone().filter_map(|change| change.old.as_ref()).map(|file| self.sources.get(file));
        let old = old.collect::<Result<Vec<_>, _>>()?;
        // Taken over all files, so that a test which only moved is not new.
        let before: HashSet<u64> = old.iter().flat_map(|source| source.declarations()).map(|it| it.checksum).collect();
        let shapes: HashSet<u64> = old.iter().flat_map(|source| source.declarations()).map(|it| it.shape).collect();
        let mut tests = Vec::new();
        for (change, file) in changes.filter_map(|change| Some((change, change.new.as_ref()?))) {
            let source = self.sources.get(file)?;
            let touched = touched_helpers(&source, &before);
            for (name, class) in source.classes() {
                let is_changed = |it: &Declaration| {
                    !before.contains(&it.checksum) || touched.iter().any(|name| it.uses.contains(*name))
                };
                let has_changed = |role| class.members.iter().any(|it| java::role(class, it) == role && is_changed(it));
                let has_new_fixture = has_changed(Role::Fixture);
                let may_have_new_fixture = has_changed(Role::Unknown);
                let is_affected = |test: &&Declaration| {
                    is_changed(test) || has_new_fixture || may_have_new_fixture && java::role(class, test) == Role::Test
                };
                tests.extend(class.possible_tests().filter(is_affected).map(|test| {
                    CandidateTest {
                        test: TestId::new(&name, test.name()),
                        path: change.path.clone(),
                        origin: commit,
                        mark: (!before.contains(&test.checksum) && shapes.contains(&test.shape))
                            .then_some(Mark::ExpectationChanged),
                        written: None,
                        checksum: test.checksum,
                        uses: test.uses.clone(),
                    }
                }));
            }
        }
        Ok(tests)
    }
}

/// The names of a file's helpers that changed, or that use one which did.
fn touched_helpers(source: &JavaSource, before: &HashSet<u64>) -> HashSet<Name> {
    let members = source.declarations().flat_map(|class| class.members.iter().map(move |member| (class, member)));
    let helpers: Vec<_> = members
        .filter(|(class, member)| java::role(class, member) == Role::Helper && !member.has_tests_within())
        .collect();
    let mut touched = HashSet::new();
    loop {
        let is_touched =
            |it: &&Declaration| !before.contains(&it.checksum) || touched.iter().any(|name| it.uses.contains(*name));
        let now = helpers.iter().filter(|(_, helper)| helper.all().iter().any(is_touched));
        let now: HashSet<Name> = now.flat_map(|(_, helper)| &helper.names).map(|name| Name::of(name)).collect();
        if now.len() == touched.len() {
            return touched;
        }
        touched = now;
    }
}
