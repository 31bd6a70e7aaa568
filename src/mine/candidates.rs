//! Which commits may be fixes, and which tests would show it? Decided by parsing alone.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::potential::message_score;
use crate::{
    build::plan::is_build_file,
    git::{self, File, FileChange, GitError, History, Repo},
    java::{self, Declaration, Name, Role, Source, Sources},
    model::{Control, Mark, TestId},
    reproduce::Injected,
};

/// How many commits that touch only tests are looked through, on either side of a fix, for its test.
const NEIGHBOURS: usize = 2;

#[derive(Debug, Clone)]
pub(super) struct Suspect {
    /// By the class that declares it, which may be abstract.
    pub test: TestId,
    pub path: String,
    /// The commit from whose tree the test is taken.
    pub origin: usize,
    pub mark: Option<Mark>,
    /// Stands in for the origin's file, if that lacks the test.
    pub written: Option<File>,
    checksum: u64,
}

impl Suspect {
    pub fn in_class(&self, class: &str) -> Self {
        Self { test: self.test.in_class(class), ..self.clone() }
    }

    pub fn with_case(&self, case: &str) -> Self {
        Self { test: self.test.with_case(case), ..self.clone() }
    }

    pub fn existing(test: TestId, path: &str, origin: usize) -> Self {
        Self { test, path: path.to_owned(), origin, mark: Some(Mark::ExistingTest), written: None, checksum: 0 }
    }

    pub fn written(Injected { test, path, file, .. }: Injected, origin: usize) -> Self {
        Self { test, path, origin, mark: Some(Mark::ModelWrittenTest), written: Some(file), checksum: 0 }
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

#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub commit: usize,
    /// Whether the user calls it a fix. If no test of its own shows that, any others are tried.
    pub is_named: bool,
    pub suspects: Vec<Suspect>,
    pub existing: Existing,
    /// Tests that it is said to mend, as later commits have them.
    pub later: Vec<Suspect>,
    /// The files changed, outside the tests.
    pub production: Vec<String>,
    pub message_score: f64,
    /// Whether any of those files deals with threads.
    pub is_concurrent: bool,
    /// An older commit on another branch that adds the same tests and changes the same files.
    pub twin_of: Option<usize>,
}

/// What each commit changes against its first parent.
pub(super) struct Changes(pub Vec<Vec<FileChange>>);

impl Changes {
    pub fn read(repo: &Repo, history: &History, control: &Control) -> Result<Self, GitError> {
        let changes = history.commits.iter().zip(&history.parents).map(|(commit, parents)| {
            control.check()?;
            parents.first().map_or(Ok(Vec::new()), |&parent| repo.changes(history.commits[parent].id, commit.id))
        });
        Ok(Self(changes.collect::<Result<_, _>>()?))
    }
}

pub(super) fn is_production(path: &str) -> bool {
    !java::is_test_path(path)
        && (path.ends_with(".java") || path.starts_with("src/main/") || path.contains("/src/main/"))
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
    pub fn candidate(&self, commit: usize, is_named: bool) -> Result<Option<Candidate>, GitError> {
        let paths = || self.changes.0[commit].iter().map(|change| &change.path);
        let production: Vec<String> = paths().filter(|path| is_production(path)).cloned().collect();
        let parents = &self.history.parents[commit];
        if parents.is_empty() || !is_named && production.is_empty() && !paths().any(|path| is_build_file(path)) {
            return Ok(None);
        }
        let message_score = message_score(&self.repo.message(self.history.commits[commit].id)?);
        let mut suspects = self.changed_tests(commit)?;
        let mut existing = Existing::default();
        if parents.len() > 1 && !is_named {
            let on_branch = self.tests_of_merged_fixes(commit)?;
            suspects.retain(|suspect| !on_branch.contains(&suspect.test));
        } else if is_named || !production.is_empty() {
            let stem = |path: &String| git::split(path).1.split('.').next().unwrap_or_default().to_owned();
            if is_named || suspects.is_empty() {
                self.add_neighbours(commit, &mut suspects)?;
                existing.using =
                    paths().filter(|path| java::is_test_path(path)).map(|path| Name::of(&stem(path))).collect();
            }
            if is_named || suspects.is_empty() && message_score > 0.0 {
                existing.named_after = production.iter().filter(|path| path.ends_with(".java")).map(stem).collect();
            }
        }
        let is_empty = suspects.is_empty() && existing.named_after.is_empty() && existing.using.is_empty();
        if is_empty && !is_named {
            return Ok(None);
        }
        let mut is_concurrent = false;
        for change in self.changes.0[commit].iter().filter(|it| it.path.ends_with(".java") && is_production(&it.path)) {
            for file in change.old.iter().chain(&change.new) {
                is_concurrent = is_concurrent || self.sources.get(file)?.is_concurrent;
            }
        }
        let mut later = Vec::new();
        for test in self.expected.iter().filter(|test| !suspects.iter().any(|it| it.test.is_same_method(test))) {
            later.extend(self.next_change_to(test, commit)?);
        }
        Ok(Some(Candidate {
            commit,
            is_named,
            suspects,
            existing,
            later,
            production,
            message_score,
            is_concurrent,
            twin_of: None,
        }))
    }

    /// Marks cherry-picks. `candidates` are in the history's order.
    pub fn find_twins(&self, candidates: &mut [Candidate]) {
        let mut earlier: HashMap<_, Vec<(usize, BTreeSet<u64>)>> = HashMap::new();
        let mut by_age: Vec<_> =
            candidates.iter_mut().rev().filter(|candidate| !candidate.suspects.is_empty()).collect();
        by_age.sort_by_key(|candidate| self.history.commits[candidate.commit].date);
        for candidate in by_age {
            let tests: BTreeSet<_> = candidate.suspects.iter().map(|suspect| suspect.checksum).collect();
            let files: BTreeSet<_> = candidate.production.iter().map(|path| git::split(path).1.to_owned()).collect();
            let (commit, earlier) = (candidate.commit, earlier.entry(files).or_default());
            let subject = |commit: usize| &self.history.commits[commit].subject;
            // A conflict may have been resolved in other tests.
            let first = earlier.iter().find(|(other, theirs)| {
                *theirs == tests || subject(*other) == subject(commit) && !theirs.is_disjoint(&tests)
            });
            // After a revert, the same fix on the same branch is a fix of its own.
            let is_apart = |first: &usize| !self.history.ancestors(commit.min(*first))[commit.max(*first)];
            candidate.twin_of = first.map(|(first, _)| *first).filter(is_apart);
            earlier.push((commit, tests));
        }
    }

    /// The tests that commits on a merge's other sides bring along with a change to production code.
    fn tests_of_merged_fixes(&self, merge: usize) -> Result<HashSet<TestId>, GitError> {
        let (own, mainline) = (self.history.ancestors(merge), self.history.ancestors(self.history.parents[merge][0]));
        let mut tests = HashSet::new();
        for commit in (merge + 1..own.len()).filter(|&commit| own[commit] && !mainline[commit]) {
            if self.history.parents[commit].len() == 1 && !self.leaves_production_alone(commit) {
                let mut suspects = self.changed_tests(commit)?;
                if suspects.is_empty() {
                    self.add_neighbours(commit, &mut suspects)?;
                }
                tests.extend(suspects.into_iter().map(|suspect| suspect.test));
            }
        }
        Ok(tests)
    }

    fn leaves_production_alone(&self, commit: usize) -> bool {
        !self.changes.0[commit].iter().any(|change| is_production(&change.path))
    }

    /// Tests that were committed just before the fix are in its tree. Those that follow are taken from theirs.
    fn add_neighbours(&self, fix: usize, suspects: &mut Vec<Suspect>) -> Result<(), GitError> {
        for (links, is_later) in [(&self.history.parents, false), (&self.history.children, true)] {
            let is_plain =
                |commit: &usize| self.history.parents[*commit].len() == 1 && self.leaves_production_alone(*commit);
            let neighbours = std::iter::successors(Some(fix), |&commit| links[commit].iter().copied().find(is_plain));
            for commit in neighbours.skip(1).take(NEIGHBOURS) {
                for suspect in self.changed_tests(commit)? {
                    if suspects.iter().all(|known| known.test != suspect.test) {
                        suspects.push(Suspect {
                            origin: if is_later { commit } else { fix },
                            mark: Some(Mark::NeighbouringTest),
                            ..suspect
                        });
                    }
                }
            }
        }
        Ok(())
    }

    /// The test as the first descendant of the fix that adds or changes it has it. Mining meets such a pair in a merge
    /// that brings both, however far apart they are.
    fn next_change_to(&self, test: &TestId, fix: usize) -> Result<Option<Suspect>, GitError> {
        let outermost = test.class().split('$').next().unwrap_or_default();
        let file = format!("{}.java", outermost.rsplit('.').next().unwrap_or_default());
        let mut descendants = HashSet::from([fix]);
        for commit in (0..fix).rev() {
            if !self.history.parents[commit].iter().any(|parent| descendants.contains(parent)) {
                continue;
            }
            descendants.insert(commit);
            if self.changes.0[commit].iter().any(|change| git::split(&change.path).1 == file)
                && let Some(found) = self.changed_tests(commit)?.into_iter().find(|it| it.test.is_same_method(test))
            {
                return Ok(Some(Suspect { mark: Some(Mark::NeighbouringTest), ..found }));
            }
        }
        Ok(None)
    }

    fn changed_tests(&self, commit: usize) -> Result<Vec<Suspect>, GitError> {
        let changes = self.changes.0[commit]
            .iter()
            .filter(|change| change.path.ends_with(".java") && java::is_test_path(&change.path));
        let old = changes.clone().filter_map(|change| change.old.as_ref()).map(|file| self.sources.get(file));
        let old = old.collect::<Result<Vec<_>, _>>()?;
        // Taken over all files, so that a test which only moved is not new.
        let before: HashSet<u64> = old.iter().flat_map(|source| source.declarations()).map(|it| it.checksum).collect();
        let shapes: HashSet<u64> = old.iter().flat_map(|source| source.declarations()).map(|it| it.shape).collect();
        let mut suspects = Vec::new();
        for (change, file) in changes.filter_map(|change| Some((change, change.new.as_ref()?))) {
            let source = self.sources.get(file)?;
            let touched = touched_helpers(&source, &before);
            for (name, class) in source.classes() {
                let is_fixture = |member: &&Declaration| java::role(class, member) == Role::Fixture;
                let is_changed = |it: &Declaration| {
                    !before.contains(&it.checksum) || touched.iter().any(|name| it.uses.contains(*name))
                };
                let all = class.members.iter().filter(is_fixture).any(is_changed);
                suspects.extend(class.tests().filter(|test| all || is_changed(test)).map(|test| {
                    Suspect {
                        test: TestId::new(&name, test.name()),
                        path: change.path.clone(),
                        origin: commit,
                        mark: (!before.contains(&test.checksum) && shapes.contains(&test.shape))
                            .then_some(Mark::ExpectationChanged),
                        written: None,
                        checksum: test.checksum,
                    }
                }));
            }
        }
        Ok(suspects)
    }
}

/// The names of a file's helpers that changed, or that use one which did.
fn touched_helpers(source: &Source, before: &HashSet<u64>) -> HashSet<Name> {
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
