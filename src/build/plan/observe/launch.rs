//! From what the witness saw in one work folder to a launch that works in any.

use std::{collections::HashSet, path::Path};

use regex::{Captures, Regex};

use super::{ObservedTest, TestJvm, products::Products, witness::Facts};
use crate::{
    build::plan::{
        PlanError, arguments,
        assemble::{inside, portable},
        session::BuildToolSession,
    },
    git::{self, File},
    java,
    model::{ClasspathEntry, Digest, Jar, Launch, TestPaths},
};

/// Some tests tell by this that Gradle runs them.
const GRADLE_WORKER: &str = "-Dorg.gradle.test.worker=1";
/// Parts of the paths of jars with which a build tool runs tests. Our drivers take their place.
const RUNNERS: [&str; 6] =
    ["surefire", "gradle-worker", "junit-platform", "junit-jupiter", "junit-vintage", "org.gradle"];

pub(super) struct LaunchReader<'a> {
    test: ObservedTest<'a>,
    products: Products,
    session: &'a BuildToolSession,
    paths: TestPaths,
    /// The jars of the tests' class path that the JVM had.
    seen: HashSet<&'a Jar>,
}

/// One of the two paths of a JVM.
#[derive(Clone, Copy, PartialEq)]
enum PathKind {
    Class,
    Module,
}

impl<'a> LaunchReader<'a> {
    pub fn new(test: ObservedTest<'a>, products: Products, session: &'a BuildToolSession) -> Self {
        Self { test, products, session, paths: TestPaths::default(), seen: HashSet::new() }
    }

    pub fn read(mut self, facts: &Facts) -> Result<TestJvm, PlanError> {
        let mut named = Vec::new();
        for (property, kind) in [("jdk.module.path", PathKind::Module), ("java.class.path", PathKind::Class)] {
            for entry in facts.path(property) {
                let entry = Path::new(&facts.working_dir).join(entry).display().to_string();
                let outputs = self.take_entry(&entry, kind);
                named.extend(outputs.into_iter().filter(|_| kind == PathKind::Module));
            }
        }
        let ObservedTest { tree, plan, module, .. } = self.test;
        self.paths.modules = plan.java_modules(module, tree).map_err(PlanError::io("read module-info.java"))?;
        self.paths.modules.retain(|module| named.contains(&module.output));
        // The tests' own descriptor goes with them.
        for own in self.paths.modules.iter().filter(|own| own.output == module.tests.output) {
            self.products.files.overlay(&tree.filter(|path| path == own.descriptor));
        }
        let jars = module.tests.classpath.iter().filter_map(ClasspathEntry::jar);
        let absent = jars.filter(|jar| !self.seen.contains(jar) && !is_runner(&jar.artifact));
        self.paths.excluded = absent.map(|jar| jar.artifact.clone()).collect();

        let folder = self.session.project();
        let root = folder.path().display().to_string();
        let properties = facts.properties(&root).into_iter().map(|(name, value)| format!("-D{name}={value}"));
        let args: Vec<_> = facts.arguments.iter().cloned().chain(properties).filter(|arg| self.keeps(arg)).collect();
        let mut args: Vec<_> = args.iter().filter_map(|arg| self.portable(arg)).collect();
        args.extend(self.is_gradle().then(|| GRADLE_WORKER.to_owned()));
        let variables = facts.variables(&root).into_iter();
        let variables: Vec<_> = variables.filter_map(|(name, value)| Some((name, self.portable(&value)?))).collect();
        let working_dir = inside(folder, &facts.working_dir).unwrap_or_else(|| module.launch.working_dir.clone());
        self.paths.archives = self.products.archives;
        let launch = Launch { paths: self.paths, ..arguments::pinned(args, variables, working_dir) };
        Ok(TestJvm { launch, files: self.products.files })
    }

    /// Notes an entry of a path. Gives the output folders that it stands for.
    fn take_entry(&mut self, entry: &str, kind: PathKind) -> Vec<String> {
        let module = self.test.module;
        let Some(path) = inside(self.session.project(), entry) else {
            self.take_library(entry, kind);
            return Vec::new();
        };
        if let Some(output) = self.products.outputs.get(&path) {
            return vec![output.clone()];
        }
        let archives = &mut self.products.archives;
        if let Some(index) = archives.iter().position(|archive| archive.path == path) {
            if archives[index].outputs.contains(&module.main.output) {
                archives[index].replaces_outputs = true;
                return archives[index].outputs.clone();
            }
            // The folders of other modules serve as well as their jars, and need no fresh JVM.
            self.products.files.remove(&path);
            return archives.remove(index).outputs;
        }
        let is_known = module.tests.classpath.contains(&ClasspathEntry::File(path.clone()));
        let trees = [self.test.tree, &self.test.plan.generated, &self.products.files];
        let exists = trees.iter().any(|tree| tree.contains(&path) || tree.under(&path).next().is_some());
        if exists && !is_known && !self.paths.appended.contains(&path) {
            self.paths.appended.push(path);
        }
        Vec::new()
    }

    fn take_library(&mut self, entry: &str, kind: PathKind) {
        let Some(bytes) = self.download(entry) else { return };
        let sha256 = Digest::of(&bytes);
        let mut jars = self.test.module.tests.classpath.iter().filter_map(ClasspathEntry::jar);
        match jars.find(|jar| jar.sha256 == sha256) {
            Some(jar) => {
                self.seen.insert(jar);
                self.paths.module_libraries.extend((kind == PathKind::Module).then(|| jar.artifact.clone()));
            }
            None if is_runner(entry) || !entry.ends_with(".jar") => {}
            None => {
                let place = self.keep(entry, bytes);
                self.paths.appended.push(place);
            }
        }
    }

    /// Whether an argument is the build's own, and not made again from the recipe.
    fn keeps(&self, arg: &str) -> bool {
        let (name, value) = arg.split_once('=').unwrap_or((arg, ""));
        let of_witness = format!("/{}=ALL-UNNAMED", java::package_of(self.test.class));
        let of_jdk = |module: &str| module.starts_with("java.") || module.starts_with("jdk.");
        match name {
            // Gradle copies these from its own JVM, unless the build sets them. Then the plan has them too.
            "-Duser.country" | "-Duser.language" | "-Duser.variant" | "-Dfile.encoding" if self.is_gradle() => {
                self.planned_args().iter().any(|planned| planned == arg)
            }
            "--module-path" | "--patch-module" => false,
            "--add-modules" => value.split(',').all(of_jdk),
            "--add-opens" | "--add-exports" | "--add-reads" => {
                let is_implied = value.ends_with(&of_witness) && name == "--add-opens"
                    || name == "--add-reads" && value.ends_with("=ALL-UNNAMED");
                of_jdk(value) || !self.paths.modules.is_empty() && !is_implied
            }
            _ => {
                !arguments::is_irrelevant(arg)
                    && !["org.gradle", "surefire"].iter().any(|tool| name.contains(tool))
                    && !value.contains("org.gradle")
            }
        }
    }

    fn is_gradle(&self) -> bool {
        self.planned_args().iter().any(|arg| arg == GRADLE_WORKER)
    }

    /// What the plan's launch has beside our pins.
    fn planned_args(&self) -> &[String] {
        &self.test.module.launch.jvm_args[arguments::PINS.len()..]
    }

    /// Puts `${root}` for the work folder, and keeps the downloads that the text names, such as an agent's jar.
    fn portable(&mut self, text: &str) -> Option<String> {
        let downloads = regex::escape(self.session.downloads().path().to_str()?);
        let text = Regex::new(&format!("{downloads}/[^:=,; ]+")).ok()?.replace_all(text, |found: &Captures| match self
            .download(&found[0])
        {
            Some(bytes) => format!("{}/{}", Launch::ROOT, self.keep(&found[0], bytes)),
            None => found[0].to_owned(),
        });
        portable(self.session.project(), &text)
    }

    /// The content of a file that the tool has downloaded.
    fn download(&self, path: &str) -> Option<Vec<u8>> {
        let downloads = self.session.downloads();
        downloads.read(&inside(downloads, path)?).ok()
    }

    /// Gives a download a place in the tree.
    fn keep(&mut self, path: &str, bytes: Vec<u8>) -> String {
        let place = git::join(TestPaths::LIBRARIES, git::split(path).1);
        self.products.files.insert(&*place, File::of(bytes));
        place
    }
}

fn is_runner(jar: &str) -> bool {
    RUNNERS.iter().any(|name| git::split(jar).1.contains(name) || jar.contains(&format!("/{name}/")))
}
