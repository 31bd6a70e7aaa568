//! One module's compiled tests, with every class of the project that they can reach.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{Arc, OnceLock},
};

use super::unreadable;
use crate::{
    git::{self, File, Tree},
    java::{self, ClassInfo, Code, Name},
    model::{ClasspathEntry, Digest, Launch},
    workspace::Suite,
};

pub struct CompiledModule {
    /// The module's folder.
    pub dir: String,
    pub suite: Suite,
    /// The digest of what all tests depend on: the JDK, the libraries and the JVM's arguments.
    pub(super) setting: Digest,
    pub(super) classes: BTreeMap<Name, ModuleClass>,
}

pub(super) struct ModuleClass {
    pub file: File,
    pub info: Arc<ClassInfo>,
    /// The path of its source, if javac made it from one.
    pub source: Option<Arc<str>>,
    pub is_test: bool,
    code: OnceLock<HashMap<Name, Code>>,
}

impl ModuleClass {
    /// The code of its methods, by their signatures.
    pub fn code(&self) -> io::Result<&HashMap<Name, Code>> {
        if let Some(code) = self.code.get() {
            return Ok(code);
        }
        let code = java::code_of(&self.file.read()?).map_err(unreadable)?;
        Ok(self.code.get_or_init(|| code))
    }
}

impl CompiledModule {
    pub fn new(dir: String, suite: Suite) -> io::Result<Self> {
        let prepared = suite.prepared();
        let recipe = &prepared.recipe;
        let layout = &prepared.layout;
        let sets = [&prepared.tests].into_iter().chain(&prepared.tests.upstream.0);
        let sources: HashMap<_, _> = (sets.flat_map(|set| &set.units))
            .flat_map(|(path, unit)| unit.classes.iter().map(move |class| (Name::of(&class.info.name), path)))
            .collect();
        let mut outputs = vec![&recipe.tests.output];
        let mut opaque = Vec::new();
        for entry in &recipe.tests.classpath {
            match entry {
                ClasspathEntry::Output(output) => outputs.push(output),
                ClasspathEntry::File(path) => opaque.extend(layout.get(path).map(|file| file.id)),
                ClasspathEntry::Jar(_) | ClasspathEntry::JdkTools => {}
            }
        }
        // By the files, as classes that the build tool made are known in no other way. The first on the path wins.
        let mut classes = BTreeMap::new();
        for output in outputs.into_iter().rev() {
            for (path, file) in layout.under(output) {
                let Some(stem) = git::relative(output, path).and_then(|it| it.strip_suffix(".class")) else { continue };
                let name = Name::of(&stem.replace('/', "."));
                let info = match prepared.tests.class(name).filter(|class| class.file.id == file.id) {
                    Some(class) => class.info.clone(),
                    None => match ClassInfo::parse(&file.read()?) {
                        Ok(info) => Arc::new(info),
                        Err(_) => {
                            opaque.push(file.id);
                            continue;
                        }
                    },
                };
                let source = sources.get(&name).map(|path| (*path).clone());
                let is_test = *output == recipe.tests.output;
                classes.insert(name, ModuleClass { file: file.clone(), info, source, is_test, code: OnceLock::new() });
            }
        }
        let launch = Launch { timeout_ms: 0, ..recipe.launch.clone() };
        let setting = Digest::of_json(&(recipe.jdk, launch, &recipe.tests.classpath, opaque));
        Ok(Self { dir, suite, setting, classes })
    }

    /// The project with all its outputs in place.
    pub(super) fn layout(&self) -> &Tree {
        &self.suite.prepared().layout
    }

    pub(super) fn info(&self, name: Name) -> Option<&ClassInfo> {
        self.classes.get(&name).map(|class| &*class.info)
    }

    /// A class and those of the project that it inherits from, nearest first.
    pub(super) fn lineage(&self, name: Name) -> Vec<Name> {
        let mut lineage = Vec::from_iter(self.info(name).map(|_| name));
        let mut next = 0;
        while let Some(class) = lineage.get(next).and_then(|name| self.info(*name)) {
            for parent in class.supertypes.iter().map(|name| Name::of(name)) {
                if self.classes.contains_key(&parent) && !lineage.contains(&parent) {
                    lineage.push(parent);
                }
            }
            next += 1;
        }
        lineage
    }

    /// The sources of all its classes.
    pub(super) fn sources(&self) -> Tree {
        let paths = self.classes.values().filter_map(|class| class.source.clone());
        paths.filter_map(|path| Some((path.clone(), self.layout().get(&path)?.clone()))).collect()
    }
}
