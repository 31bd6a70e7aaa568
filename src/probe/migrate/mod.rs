//! Carries tests from the version where they were written to others.
//!
//! The steps go from cheap to expensive: the classes compiled for the last version, if nothing that they were
//! compiled against has changed; the same sources, compiled again; the sources as first cut; then renames
//! undone and small fixes, one round of compile errors at a time. No assertion is ever edited, and no
//! production code is ever carried.

mod adapted;
mod cut;
mod environment;
mod fix_errors;
mod index;
mod rename;
mod test_jvm;

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    io, iter, mem,
    sync::Arc,
};

pub use cut::{Breadth, cut_to};
pub use index::{TestFile, TestIndex};

use self::{adapted::Adapted, environment::TestEnvironment};
use super::{Base, BuildError, BuildFailure, Dependencies, Executor, PlannedTree, Prepared};
use crate::{
    build::{
        self, ApiChange, Compiled, Upstream,
        plan::{Module, TestJvm},
    },
    git::{self, File, Tree},
    java::{Name, Names, Sources},
    jvm::CompileError,
    model::{ClasspathEntry, Control, Framework, Migration, Recipe, TestId},
};

const MAX_ROUNDS: usize = 8;

/// The tests did not compile, and will not until something has changed that each error is about.
struct Blocked {
    pending: Vec<Names>,
    upstream: Upstream,
    classpath: Vec<ClasspathEntry>,
    dependencies: Arc<Dependencies>,
    failure: BuildFailure,
}

/// The place that the tests go to.
struct MigrationTarget<'a> {
    planned: &'a PlannedTree,
    module: &'a Module,
    /// The source folder for the files that the version lacks.
    dir: String,
    parsed: &'a Sources,
}

impl MigrationTarget<'_> {
    /// Where a source goes, by its path below a source folder. It replaces its namesake, or there would be two.
    fn place(&self, path: &str) -> String {
        let dirs = iter::once(&self.dir).chain(self.module.tests.sources.iter().map(|set| &set.dir));
        let taken = dirs.map(|dir| git::join(dir, path)).find(|place| self.planned.tree.contains(place));
        taken.unwrap_or_else(|| git::join(&self.dir, path))
    }
}

/// Tests that have been migrated to a version, and compiled there.
#[derive(Clone)]
pub struct MigratedTests {
    pub prepared: Prepared,
    /// What is laid over the version's tree: the test files, and the resources that it lacks.
    pub files: Tree,
    pub migrations: BTreeSet<Migration>,
    /// The test sources, by their paths below a source folder. Two versions that run the very same tests have equal ones.
    pub sources: BTreeMap<String, File>,
}

/// Takes tests from the tree where they were written to others, and remembers what the last one needed.
pub struct TestMigrator {
    tests: Vec<TestId>,
    framework: Framework,
    /// The files that the tests need, uncut, by their paths at the origin.
    pub written: Tree,
    /// The path of the file that declares the tests' class.
    home: String,
    cut: Adapted,
    needed: HashSet<Name>,
    /// The sources of `cut` that the tests do not name.
    spare: HashSet<String>,
    environment: TestEnvironment,
    /// The JVM that the origin's own build starts, if the tests are to get that instead of the plan's.
    observed: Option<TestJvm>,
    origin_classes: Upstream,
    last: Option<(Adapted, Arc<Compiled>)>,
    blocked: Option<Blocked>,
    adapts: bool,
}

impl TestMigrator {
    /// Cuts the tests out of their origin. None if the index has no class of these tests.
    pub fn new(
        origin: &PlannedTree,
        module: &Module,
        base: &Base,
        index: &TestIndex,
        tests: &[TestId],
        breadth: &Breadth,
    ) -> io::Result<Option<Self>> {
        let Some((first, home)) = tests.first().and_then(|test| Some((test, index.file_of(test.class())?))) else {
            return Ok(None);
        };
        let cut = cut::cut(index, tests, breadth)?;
        let files = || cut.files.iter().map(|(&number, cut)| (&index.files[number], cut.clone()));
        Ok(Some(Self {
            tests: tests.to_vec(),
            framework: index.framework(first.class(), &module.tests),
            written: files().map(|(file, _)| (file.path.clone(), file.file.clone())).collect(),
            home: index.files[home].path.to_string(),
            cut: Adapted {
                sources: files().map(|(file, cut)| (file.relative_path(), cut)).collect(),
                ..Adapted::default()
            },
            spare: cut.spare.iter().map(|&number| index.files[number].relative_path()).collect(),
            needed: cut.needed,
            environment: TestEnvironment::new(module, &origin.tree),
            observed: None,
            origin_classes: base.upstream(&module.tests),
            last: None,
            blocked: None,
            adapts: true,
        }))
    }

    /// From now on, undoes no rename and fixes no compile error: for measuring what that is worth.
    pub fn stop_adapting(&mut self) {
        self.adapts = false;
    }

    /// From now on, gives the tests this JVM. What it has on its class path from `origin` goes with them.
    pub fn use_jvm(&mut self, jvm: TestJvm, origin: &Tree) {
        self.environment.add_resources(&jvm.launch.paths.appended, origin);
        self.observed = Some(jvm);
    }

    /// From now on, carries only the resources among these paths of the origin.
    pub fn narrow_resources(&mut self, touched: &BTreeSet<String>) {
        self.environment.narrow(touched);
    }

    /// Drops what was learnt at other versions, so that the next migration starts from the tests as written.
    pub fn start_over(&mut self) {
        self.last.take_if(|(adapted, _)| adapted.sources != self.cut.sources);
        self.blocked = None;
    }

    /// What has to change for the tests to compile, if they did not at the last tree that could be built.
    pub fn blockers(&self) -> Option<Arc<Dependencies>> {
        self.blocked.as_ref().map(|blocked| blocked.dependencies.clone())
    }

    /// Adapts the tests to a tree until they compile there.
    pub fn migrate(
        &mut self,
        executor: &mut Executor,
        planned: &PlannedTree,
        control: &Control,
    ) -> Result<MigratedTests, BuildError> {
        let engine = executor.engine.clone();
        let parsed = &engine.classes.sources;
        let Some(module) = self.module_in(planned, parsed)? else {
            return Err(BuildFailure::unbuildable("the build has no module with Java sources".into()).into());
        };
        let base = planned.base(executor, module, control)?;
        let upstream = base.upstream(&module.tests);
        if let Some(blocked) = self.blocked.as_mut().filter(|blocked| blocked.classpath == module.tests.classpath) {
            let change = ApiChange::between_upstreams(&blocked.upstream, &upstream);
            blocked.pending.retain(|names| !change.concerns(names));
            blocked.upstream = upstream.clone();
            if !blocked.pending.is_empty() {
                return Err(blocked.failure.clone().into());
            }
        }
        self.blocked = None;

        let target =
            MigrationTarget { planned, module, dir: self.environment.source_dir_for(&self.home, module), parsed };
        let carry = |jvm| test_jvm::carry(jvm, &self.environment.origin.dir, planned, module);
        let observed = self.observed.as_ref().map(carry).transpose()?;
        let (adapted, mut neighbour) = self.last.take().unzip();
        let mut adapted = adapted.unwrap_or_else(|| self.cut.clone());
        let mut is_from_cut = adapted.sources == self.cut.sources;
        let mut tried_renames = false;
        let mut rounds = 0;
        loop {
            let (mut migrated, mut recipe) = self.lay_out(&adapted, &target)?;
            if let Some(jvm) = &observed {
                migrated.overlay(&jvm.files);
                recipe.launch = jvm.launch.clone();
            }
            let neighbour = neighbour.take();
            let failure = match executor.prepare_from(&base, &migrated, recipe.clone(), neighbour.as_deref(), control) {
                Ok(prepared) => {
                    let migrations = self.migrations(&adapted, &migrated, &prepared.recipe, &target);
                    self.last = Some((adapted.clone(), prepared.tests.clone()));
                    return Ok(MigratedTests { prepared, files: migrated, migrations, sources: adapted.sources });
                }
                Err(error) => error.into_failure()?,
            };
            rounds += 1;
            if !mem::replace(&mut is_from_cut, true) {
                adapted = self.cut.clone();
                continue;
            }
            let goes_on = self.adapts
                && rounds < MAX_ROUNDS
                && (!mem::replace(&mut tried_renames, true)
                    && adapted.rename(&self.origin_classes, &upstream, parsed)?
                    || adapted.drop_spare(&failure.errors, &self.spare, &target)
                    || adapted.fix_errors(&failure.errors, &self.tests, &self.needed, &target)?
                    || adapted.take_older_helpers(&failure.errors, &self.tests, &target)?);
            if !goes_on {
                let pending: Vec<_> =
                    failure.errors.iter().map(|error| subjects(error, &migrated)).collect::<io::Result<_>>()?;
                let names = pending.iter().flat_map(Names::iter).collect();
                let dependencies = Dependencies::of_errors(names, recipe, planned.plan.clone()).into();
                let classpath = module.tests.classpath.clone();
                self.blocked = Some(Blocked { pending, upstream, classpath, dependencies, failure: failure.clone() });
                return Err(failure.into());
            }
        }
    }

    /// The module in the same folder or, if that has moved, the one with most of the classes that the tests use.
    fn module_in<'s>(&self, planned: &'s PlannedTree, parsed: &Sources) -> io::Result<Option<&'s Module>> {
        let origin = &self.environment.origin;
        let modules = &planned.plan.modules;
        let in_place = modules.iter().filter(|module| module.dir == origin.dir && planned.has_code(module));
        if let Some(module) = in_place.max_by_key(|module| module.tests.output == origin.tests.output) {
            return Ok(Some(module));
        }
        let outlines = self.cut.outlines(parsed)?;
        let is_spelled = |path: &str| {
            let class = Name::of(git::split(path).1.trim_end_matches(".java"));
            outlines.iter().any(|outline| outline.names.contains(class))
        };
        let with_code = modules.iter().rev().filter(|module| planned.has_code(module));
        Ok(with_code.max_by_key(|module| build::sources(&module.main, &planned.tree).filter(is_spelled).iter().count()))
    }

    fn lay_out(&self, adapted: &Adapted, target: &MigrationTarget) -> io::Result<(Tree, Recipe)> {
        let mut migrated =
            self.environment.resources_for(target.module, &target.planned.tree, |path| adapted.renames.path(path));
        let test_files: Vec<_> = adapted.sources.keys().map(|path| target.place(path)).collect();
        test_files.iter().zip(adapted.sources.values()).for_each(|(path, file)| migrated.insert(&**path, file.clone()));
        migrated.overlay(&self.environment.services_for(target.module, &target.planned.tree, &test_files)?);
        let recipe = Recipe {
            tests: self.environment.tests_for(target.module),
            test_files,
            test_names: self
                .tests
                .iter()
                .map(|test| test.in_class(&adapted.renames.test_class(test.class())))
                .collect(),
            launch: self.environment.launch_for(target.module),
            ..target.planned.recipe(target.module, self.framework)
        };
        Ok((migrated, recipe))
    }

    fn migrations(
        &self,
        adapted: &Adapted,
        migrated: &Tree,
        recipe: &Recipe,
        target: &MigrationTarget,
    ) -> BTreeSet<Migration> {
        let is_carried = |path: &str, file: &File| {
            let as_written = self.written.get(path).unwrap_or(file);
            git::split(path).1 != git::split(&self.home).1
                && target.planned.tree.get(path).is_none_or(|own| own != as_written && own != file)
        };
        let carried = migrated.iter().filter(|(path, file)| is_carried(path, file));
        let carried = carried.map(|(path, _)| Migration::Carried { path: path.to_string() });
        carried
            .chain(adapted.steps.iter().cloned())
            .chain(environment::carried_libraries(&recipe.tests, target.module))
            .collect()
    }
}

/// The names that an error may be about: those in its message, and those on its line.
fn subjects(error: &CompileError, files: &Tree) -> io::Result<Names> {
    let bytes = error.path.as_ref().and_then(|path| files.get(path)).map(File::read).transpose()?.unwrap_or_default();
    let line = bytes.split(|byte| *byte == b'\n').nth(error.line.saturating_sub(1)).unwrap_or_default();
    let text = format!("{} {}", error.message, String::from_utf8_lossy(line));
    Ok(text.split(|c: char| !c.is_alphanumeric() && c != '_').map(Name::of).collect())
}
