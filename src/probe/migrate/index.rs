//! The test sources of a module, by the classes that they declare.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::Arc,
};

use crate::{
    build,
    git::{self, File, Tree},
    java::{self, Declaration, JavaSource, Kind, Name, Sources},
    model::{Framework, SourceSet},
};

pub struct TestFile {
    /// Its path in the tree.
    pub path: Arc<str>,
    pub file: File,
    pub source: Arc<JavaSource>,
}

impl TestFile {
    /// Its path below a source folder, going by its package.
    pub fn relative_path(&self) -> String {
        git::join(&self.source.package.replace('.', "/"), git::split(&self.path).1)
    }
}

pub struct TestIndex {
    pub files: Vec<TestFile>,
    /// The files that declare a top-level type, by its simple name.
    declaring: HashMap<Name, Vec<usize>>,
}

impl TestIndex {
    pub fn new(set: &SourceSet, tree: &Tree, sources: &Sources) -> io::Result<Self> {
        Self::of(&build::sources(set, tree), sources)
    }

    pub fn of(java_files: &Tree, sources: &Sources) -> io::Result<Self> {
        let mut files = Vec::new();
        let mut declaring = HashMap::<_, Vec<_>>::new();
        for (path, file) in java_files.iter() {
            let source = sources.get(file)?;
            source
                .types
                .iter()
                .for_each(|class| declaring.entry(Name::of(class.name())).or_default().push(files.len()));
            // The annotations of a package are loaded as a class of this name.
            if git::split(path).1 == "package-info.java" {
                declaring.entry(Name::of("package-info")).or_default().push(files.len());
            }
            files.push(TestFile { path: path.clone(), file: file.clone(), source });
        }
        Ok(Self { files, declaring })
    }

    /// The index of a tree in which one file is replaced.
    pub fn with(set: &SourceSet, tree: &Tree, (path, file): (&str, &File), sources: &Sources) -> io::Result<Self> {
        let mut tree = tree.clone();
        tree.insert(path, file.clone());
        Self::new(set, &tree, sources)
    }

    /// The file that declares a class, given by its binary name.
    pub fn file_of(&self, class: &str) -> Option<usize> {
        let top = class.split('$').next().unwrap_or(class);
        let mut files = self.declaring.get(&Name::of(java::simple_name(top)))?.iter().copied();
        files.find(|&file| self.files[file].source.package == java::package_of(top))
    }

    /// The files whose top-level type `from` may mean by this name.
    pub fn resolve(&self, from: &JavaSource, name: Name) -> impl Iterator<Item = usize> {
        let declaring = self.declaring.get(&name).map_or(&[][..], Vec::as_slice);
        let package = |file: usize| &self.files[file].source.package;
        let import =
            from.imports.iter().find(|import| !import.is_wildcard && Name::of(java::simple_name(&import.path)) == name);
        let is_local = declaring.iter().any(|&file| *package(file) == from.package);
        // A wildcard import spells out the package, and so does a qualified name or `Class.forName`.
        let spelled = |part| {
            from.names.contains(Name::of(part)) || from.declarations().any(|it| it.uses.contains(Name::of(part)))
        };
        declaring.iter().copied().filter(move |&file| match import {
            Some(import) => java::package_of(&import.path) == package(file),
            None if is_local => *package(file) == from.package,
            None => package(file).split('.').all(spelled),
        })
    }

    /// A class, and all that it extends or implements among the test sources.
    pub fn with_bases(&self, class: &str) -> Vec<&Declaration> {
        let own = self.file_of(class).and_then(|file| {
            let mut classes = self.files[file].source.classes().into_iter();
            Some((file, classes.find(|(name, _)| name == class)?.1))
        });
        let mut found = Vec::from_iter(own);
        let mut next = 0;
        while let Some(&(file, class)) = found.get(next) {
            for base in class.supertypes.iter().filter_map(|name| self.class_named(file, name)) {
                found.extend(found.iter().all(|(_, known)| !std::ptr::eq(*known, base.1)).then_some(base));
            }
            next += 1;
        }
        found.into_iter().map(|(_, class)| class).collect()
    }

    /// What a file means by a simple name: a class of its own, a top-level one, or one within a class that it names.
    fn class_named(&self, file: usize, name: &str) -> Option<(usize, &Declaration)> {
        let source = &self.files[file].source;
        let around = source.names.iter().flat_map(|name| self.resolve(source, name));
        [file].into_iter().chain(self.resolve(source, Name::of(name))).chain(around).find_map(|file| {
            let mut classes = self.files[file].source.declarations().filter(|it| it.kind == Kind::Type);
            Some((file, classes.find(|class| class.name() == name)?))
        })
    }

    /// The classes that run the tests which a class declares: itself, or if it is abstract, its subclasses.
    pub fn runners(&self, name: &str) -> Vec<String> {
        let classes = self.file_of(name).map(|file| self.files[file].source.classes()).unwrap_or_default();
        if classes.iter().any(|(known, class)| known == name && !class.is_abstract) {
            return vec![name.to_owned()];
        }
        let mut queue = vec![java::simple_name(name).to_owned()];
        let mut runners = Vec::new();
        let mut bases = BTreeSet::new();
        while let Some(base) = queue.pop() {
            let files = self.files.iter().filter(|file| file.source.names.contains(Name::of(&base)));
            let extends = |(_, class): &(String, &Declaration)| class.supertypes.contains(&base);
            for (name, class) in files.flat_map(|file| file.source.classes()).filter(extends) {
                if !class.is_abstract {
                    runners.push(name);
                } else if bases.insert(class.name()) {
                    queue.push(class.name().to_owned());
                }
            }
        }
        runners
    }

    /// The framework that runs the tests of a class, going by what it, its base classes and the project's own
    /// annotations on them import.
    pub fn framework(&self, class: &str, set: &SourceSet) -> Framework {
        let has = |wanted: &str| set.jars().any(|jar| jar.artifact.ends_with(wanted));
        let mut files: Vec<usize> = self.file_of(class).into_iter().collect();
        let mut next = 0;
        while let Some(source) = files.get(next).map(|&file| &self.files[file].source) {
            // Assertions are often borrowed from another framework, so only `Test` itself tells.
            for import in &source.imports {
                match import.path.strip_suffix(".Test").or(import.is_wildcard.then_some(&import.path)) {
                    Some("org.testng.annotations") => return Framework::TestNg,
                    Some("org.junit.jupiter.api") => return Framework::Junit5,
                    Some("org.junit") => return Framework::Junit4,
                    _ if import.path.starts_with("org.junit.jupiter.params") => return Framework::Junit5,
                    _ => {}
                }
            }
            let names = source.declarations().flat_map(|it| it.supertypes.iter().chain(&it.annotations));
            let names = names.map(|name| Name::of(name));
            let bases: Vec<_> =
                names.flat_map(|name| self.resolve(source, name)).filter(|file| !files.contains(file)).collect();
            files.extend(bases);
            next += 1;
        }
        let spells = |word| files.iter().any(|&file| self.files[file].source.names.contains(Name::of(word)));
        let is_annotated =
            || self.with_bases(class).iter().flat_map(|it| it.possible_tests()).any(|it| !it.annotations.is_empty());
        match set.jars().find(|jar| jar.artifact.starts_with("junit:junit")) {
            _ if spells("jupiter") && !spells("TestCase") => Framework::Junit5,
            _ if spells("testng") && !spells("TestCase") => Framework::TestNg,
            Some(jar) if jar.version.starts_with('3') => Framework::Junit3,
            None if has(":junit-platform-launcher") => Framework::Junit5,
            // Only the JUnit Platform finds tests by the annotations of other libraries.
            Some(_) if has(":junit-platform-launcher") && !spells("junit") && is_annotated() => Framework::Junit5,
            None if has(":testng") => Framework::TestNg,
            _ => Framework::Junit4,
        }
    }
}
