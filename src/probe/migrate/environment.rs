//! What goes with a test's sources to another version: its resources, its libraries and its JVM's arguments.

use std::{collections::BTreeSet, io};

use crate::{
    build::plan::Module,
    git::{self, File, Tree},
    java,
    model::{ClasspathEntry, FileSet, Jar, Launch, Migration, ResourceSet, SourceSet},
};

const SERVICES: &str = "META-INF/services";
/// Libraries that only tests use, even where a careless build gives them to production code.
const TEST_LIBRARIES: [&str; 5] = ["junit", "testng", "hamcrest", "mockito", "assertj"];

pub(super) struct TestEnvironment {
    /// The module in which the tests were written.
    pub origin: Module,
    /// The tests' resources, by their paths in the origin's tree.
    resources: Tree,
    /// The names of the service files among all of them.
    services: BTreeSet<String>,
}

impl TestEnvironment {
    /// Takes as a resource every file that belongs to the tests and is no Java source.
    pub fn new(origin: &Module, tree: &Tree) -> Self {
        let in_any = |set: &SourceSet, path: &str| {
            let dirs = set.resources.iter().map(|it| &it.files.dir).chain(set.sources.iter().map(|it| &it.dir));
            dirs.chain([&set.output]).filter(|dir| **dir != origin.dir).any(|dir| git::relative(dir, path).is_some())
        };
        let resources = tree.filter(|path| {
            let is_data = !path.ends_with(".java")
                || origin.tests.resources.iter().any(|it| git::relative(&it.files.dir, path).is_some());
            let is_source =
                path.ends_with(".java") && origin.tests.sources.iter().any(|it| git::relative(&it.dir, path).is_some());
            let belongs =
                in_any(&origin.tests, path) || git::relative(&origin.dir, path).is_some_and(java::is_test_path);
            belongs && is_data && !is_source && !in_any(&origin.main, path)
        });
        let services = resources.iter().filter_map(|(path, _)| service_of(path)).map(str::to_owned).collect();
        Self { origin: origin.clone(), resources, services }
    }

    /// Takes the files of these folders as resources too, unless they are sources or belong to production code.
    pub fn add_resources(&mut self, dirs: &[String], tree: &Tree) {
        let main = &self.origin.main;
        let production = || main.resources.iter().map(|it| &it.files.dir).chain(main.sources.iter().map(|it| &it.dir));
        let is_data = |path: &str| {
            !path.ends_with(".java")
                && !format!("/{path}").contains("/src/main/")
                && production().all(|dir| git::relative(dir, path).is_none())
        };
        let own_dirs =
            dirs.iter().filter(|dir| **dir != self.origin.dir && git::relative(dir, &self.origin.dir).is_none());
        for (path, file) in own_dirs.flat_map(|dir| tree.under(dir)).filter(|(path, _)| is_data(path)) {
            self.resources.insert(path.clone(), file.clone());
        }
    }

    /// Keeps only the resources that were read or looked for, or that lie in a folder that was.
    pub fn narrow(&mut self, touched: &BTreeSet<String>) {
        let tests = &self.origin.tests;
        // The class loader looks at the output folder itself, whatever the test does.
        let is_listed = |dir: &str| dir != tests.output && touched.contains(dir);
        let is_touched = |path: &str| touched.contains(path) || is_listed(git::split(path).0);
        self.resources = self.resources.filter(|path| {
            let mut copies = tests
                .resources
                .iter()
                .filter_map(|set| Some(git::join(&set.target, git::relative(&set.files.dir, path)?)));
            is_touched(path) || copies.any(|copy| is_touched(&git::join(&tests.output, &copy)))
        });
    }

    /// The resources that `tree` lacks or has otherwise, by their paths in it. `moved` gives the place of a
    /// resource that belongs to a package.
    pub fn resources_for(&self, target: &Module, tree: &Tree, moved: impl Fn(&str) -> String) -> Tree {
        let placed = self.resources.iter().flat_map(|(path, file)| {
            let mut sets = self.origin.tests.resources.iter().map(|set| &set.files.dir);
            let in_package = sets.find_map(|dir| Some(git::join(dir, &moved(git::relative(dir, path)?))));
            [Some(path.to_string()), in_package]
                .into_iter()
                .flatten()
                .map(|path| (self.reroot(&path, target), file.clone()))
        });
        placed.filter(|(path, file)| tree.get(path) != Some(file)).collect()
    }

    /// The target's service files that the origin no longer has, without the providers that are test sources of the
    /// target and not among `compiled`. A service loader fails on a provider that it cannot load.
    pub fn services_for(&self, target: &Module, tree: &Tree, compiled: &[String]) -> io::Result<Tree> {
        let is_left_out = |line: &str| {
            let file = java::source_file_of(line.split('#').next().unwrap_or(line).trim());
            let mut paths = target.tests.sources.iter().map(|set| git::join(&set.dir, &file));
            paths.any(|path| tree.contains(&path) && !compiled.contains(&path))
        };
        let mut services = Tree::default();
        for set in &target.tests.resources {
            for (path, file) in tree.under(&git::join(&set.files.dir, SERVICES)) {
                if service_of(path).is_some_and(|service| !self.services.contains(service)) {
                    let text = String::from_utf8_lossy(&file.read()?).into_owned();
                    let kept: String = text.split_inclusive('\n').filter(|line| !is_left_out(line)).collect();
                    if kept != text {
                        services.insert(&**path, File::of(kept));
                    }
                }
            }
        }
        Ok(services)
    }

    /// The target's test set, able to compile and run what was written for the origin's.
    pub fn tests_for(&self, target: &Module) -> SourceSet {
        let theirs = &target.tests;
        let ours = &self.origin.tests;
        let is_production = |jar: &Jar| {
            target.main.jars().any(|it| it.artifact == jar.artifact)
                && !TEST_LIBRARIES.iter().any(|name| jar.artifact.contains(name))
        };
        let mut classpath: Vec<_> =
            theirs.classpath.iter().filter(|entry| entry.jar().is_none_or(is_production)).cloned().collect();
        for jar in ours.classpath.iter().chain(&theirs.classpath).filter_map(ClasspathEntry::jar) {
            if classpath.iter().filter_map(ClasspathEntry::jar).all(|it| it.artifact != jar.artifact) {
                classpath.push(ClasspathEntry::Jar(jar.clone()));
            }
        }
        let same_jars =
            classpath.len() == theirs.classpath.len() && classpath.iter().all(|entry| theirs.classpath.contains(entry));

        let mut resources = theirs.resources.clone();
        for set in &ours.resources {
            let files = FileSet { dir: self.reroot(&set.files.dir, target), ..set.files.clone() };
            let set = ResourceSet { files, target: set.target.clone() };
            if !resources.contains(&set) {
                resources.push(set);
            }
        }
        let processors =
            ours.processor_path.iter().filter(|entry| entry.jar().is_some() || theirs.processor_path.contains(entry));
        SourceSet {
            resources,
            level: theirs.level.max(ours.level),
            encoding: ours.encoding.clone(),
            compiler_args: ours.compiler_args.clone(),
            classpath: if same_jars { theirs.classpath.clone() } else { classpath },
            processor_path: processors.cloned().collect(),
            ..theirs.clone()
        }
    }

    pub fn launch_for(&self, target: &Module) -> Launch {
        if target.dir == self.origin.dir { &self.origin.launch } else { &target.launch }.clone()
    }

    /// The target's folder for a test source that the origin has at `path`.
    pub fn source_dir_for(&self, path: &str, target: &Module) -> String {
        let own = self.origin.tests.sources.iter().find(|set| git::relative(&set.dir, path).is_some());
        let own = self.reroot(own.map_or("src/test/java", |set| &set.dir), target);
        let mut dirs = target.tests.sources.iter().map(|set| &set.dir);
        dirs.clone().find(|dir| **dir == own).or(dirs.next()).cloned().unwrap_or(own)
    }

    fn reroot(&self, path: &str, target: &Module) -> String {
        git::relative(&self.origin.dir, path).map_or(path.to_owned(), |within| git::join(&target.dir, within))
    }
}

/// The service whose providers a file lists.
fn service_of(path: &str) -> Option<&str> {
    let (dir, name) = git::split(path);
    dir.ends_with(SERVICES).then_some(name)
}

/// The libraries in `tests` that the target's own build does not give its tests.
pub(super) fn carried_libraries<'a>(tests: &'a SourceSet, target: &'a Module) -> impl Iterator<Item = Migration> {
    let carried =
        tests.classpath.iter().filter(|entry| !target.tests.classpath.contains(entry)).filter_map(ClasspathEntry::jar);
    carried.map(|jar| Migration::Library { artifact: format!("{}:{}", jar.artifact, jar.version) })
}
