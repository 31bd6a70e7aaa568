//! What one compilation is given, and the key under which its result is cached.

use std::sync::Arc;

use super::{Class, Compiled, CompiledSources, Upstream, compiled::classes_of};
use crate::{
    git::{self, File, Tree},
    java::{ClassInfo, Name},
    jvm::processor_files,
    model::{ClasspathEntry, Digest, SourceSet},
};

/// One source set of one tree.
pub struct CompileJob<'a> {
    pub jdk: u32,
    pub set: &'a SourceSet,
    pub tree: &'a Tree,
    /// Those of the set's sources that are to be compiled.
    pub sources: Tree,
    pub upstream: Upstream,
    pub context: Digest,
    pub key: Digest,
}

impl<'a> CompileJob<'a> {
    pub fn new(jdk: u32, set: &'a SourceSet, tree: &'a Tree, sources: Tree, upstream: Upstream) -> Self {
        let mut given = libraries(set, tree, &upstream);
        given.overlay(&processor_files(set, tree));
        let SourceSet { output, level, encoding, compiler_args, classpath, processor_path, weaves, .. } = set;
        let context = Digest::of_json(&(
            jdk,
            output,
            level,
            encoding,
            compiler_args,
            classpath,
            processor_path,
            weaves,
            given.digest(),
        ));
        let upstream_keys: Vec<_> = upstream.0.iter().map(|set| set.key).collect();
        let key = Digest::of_json(&(context, sources.digest(), upstream_keys));
        Self { jdk, set, tree, sources, upstream, context, key }
    }

    /// The job's result. `extra` is what processors and weaves wrote, by paths within the output, with the classes
    /// among it.
    pub(super) fn result(
        &self,
        units: CompiledSources,
        extra: Vec<(String, File, Option<Arc<ClassInfo>>)>,
    ) -> Compiled {
        let mut classes = classes_of(&units);
        let has_extra = !extra.is_empty();
        let in_output = |path: &str| git::join(&self.set.output, path);
        let mut files: Tree = classes.values().map(|class| (in_output(&class.path()), class.file.clone())).collect();
        for (path, file, info) in extra {
            files.insert(in_output(&path), file.clone());
            classes.extend(info.map(|info| (Name::of(&info.name), Class { file, info })));
        }
        Compiled {
            context: self.context,
            key: self.key,
            upstream: self.upstream.clone(),
            units,
            classes,
            files,
            has_extra,
        }
    }

    /// What the compiler needs to see, given the classes that are not being compiled again.
    pub(super) fn folder(&self, kept: &CompiledSources) -> Tree {
        let needs_all = !self.set.processor_path.is_empty() || !self.set.weaves.is_empty();
        let mut folder = if needs_all { self.tree.clone() } else { libraries(self.set, self.tree, &self.upstream) };
        self.upstream.0.iter().for_each(|set| folder.overlay(&set.files));
        for class in kept.values().flat_map(|unit| &unit.classes) {
            folder.insert(git::join(&self.set.output, &class.path()), class.file.clone());
        }
        folder
    }
}

/// The jars and ready-made classes on a set's class path that are part of the tree. What we compiled
/// ourselves is left out, or no two trees would share a context.
fn libraries(set: &SourceSet, tree: &Tree, upstream: &Upstream) -> Tree {
    let is_ready_made = |path: &str| path.ends_with(".class") && upstream.0.iter().all(|set| !set.files.contains(path));
    let mut files = Tree::default();
    for entry in set.classpath.iter().chain([&ClasspathEntry::Output(set.output.clone())]) {
        match entry {
            ClasspathEntry::File(path) => {
                files.overlay(&tree.get(path).map(|jar| (&**path, jar.clone())).into_iter().collect())
            }
            ClasspathEntry::Output(dir) => (tree.under(dir).filter(|(path, _)| is_ready_made(path)))
                .for_each(|(path, file)| files.insert(path.clone(), file.clone())),
            ClasspathEntry::Jar(_) | ClasspathEntry::JdkTools => {}
        }
    }
    files
}
