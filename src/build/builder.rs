//! Compiles source sets: from the cache if it can, else from a neighbouring tree, else in full.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::Arc,
};

use super::{ApiChange, Class, ClassCache, Compiled, Unit, Units, Upstream, compiled::classes_of};
use crate::{
    git::{self, File, Tree},
    java::ClassInfo,
    jvm::{CompileError, Compiler, JvmError, Products, processor_files},
    model::{ClasspathEntry, Control, Digest, SourceSet},
};

/// Changes that ripple on for longer than this are cheaper to compile in full.
const MAX_ROUNDS: usize = 4;

pub type Outcome = Result<Arc<Compiled>, Arc<Vec<CompileError>>>;

/// One source set of one tree.
pub struct Job<'a> {
    pub jdk: u32,
    pub set: &'a SourceSet,
    pub tree: &'a Tree,
    /// Those of the set's sources that are to be compiled.
    pub sources: Tree,
    pub upstream: Upstream,
    pub context: Digest,
    pub key: Digest,
}

impl<'a> Job<'a> {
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

    /// What the compiler needs to see, given the classes that are not being compiled again.
    fn folder(&self, kept: &Units) -> Tree {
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
            ClasspathEntry::Jar(_) => {}
        }
    }
    files
}

/// Where the classes of a compilation go.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Cache,
    Memory,
    /// In memory, and without making sure of errors.
    Briefly,
}

pub struct Builder {
    pub compiler: Compiler,
    cache: Arc<ClassCache>,
    /// By JDK and output folder, what was compiled last: most likely the nearest neighbour of what comes next.
    last: HashMap<(u32, String), Arc<Compiled>>,
    /// Likewise, of what is not in the cache.
    passed: HashMap<(u32, String), Arc<Compiled>>,
}

impl Builder {
    pub fn new(compiler: Compiler, cache: Arc<ClassCache>) -> Self {
        Self { compiler, cache, last: HashMap::new(), passed: HashMap::new() }
    }

    /// For what many probes need: compiled once, into the shared cache.
    pub fn shared(&mut self, job: &Job, control: &Control) -> Result<Outcome, JvmError> {
        let place = (job.jdk, job.set.output.clone());
        let neighbour = self.last.get(&place).cloned();
        let outcome =
            self.cache.clone().outcome(job, || self.compile(job, neighbour.as_deref(), Keep::Cache, control))?;
        self.last.extend(outcome.iter().map(|compiled| (place.clone(), compiled.clone())));
        Ok(outcome)
    }

    /// For one of many trees that differ little. Only the first goes through the cache.
    pub fn transient(&mut self, job: &Job, control: &Control) -> Result<Outcome, JvmError> {
        let place = (job.jdk, job.set.output.clone());
        let outcome = match self.passed.get(&place).cloned().filter(|last| last.context == job.context) {
            Some(neighbour) => self.compile(job, Some(&neighbour), Keep::Briefly, control)?,
            None => self.shared(job, control)?,
        };
        self.passed.extend(outcome.iter().map(|compiled| (place.clone(), compiled.clone())));
        Ok(outcome)
    }

    /// For what one probe needs. Without a neighbour, every source is compiled and no cache is read.
    pub fn private(&mut self, job: &Job, neighbour: Option<&Compiled>, control: &Control) -> Result<Outcome, JvmError> {
        self.compile(job, neighbour, Keep::Memory, control)
    }

    fn compile(
        &mut self,
        job: &Job,
        neighbour: Option<&Compiled>,
        keep: Keep,
        control: &Control,
    ) -> Result<Outcome, JvmError> {
        // A file that a processor writes may depend on any source.
        let is_per_source = |neighbour: &Compiled| job.set.processor_path.is_empty() || !neighbour.has_extra;
        let neighbour = neighbour.filter(|neighbour| neighbour.context == job.context && is_per_source(neighbour));
        let (mut units, mut extra) = (Units::new(), Tree::default());
        let is_done = match neighbour {
            Some(neighbour) => match self.catch_up(job, neighbour, &mut units, keep, control)? {
                Err(errors) if keep == Keep::Briefly => return Ok(Err(Arc::new(errors))),
                // An error may be owed to a class that is out of date, so only a full compilation can tell.
                is_done => is_done.unwrap_or(false),
            },
            None => false,
        };
        if !is_done {
            units.clear();
            let all = job.sources.iter().map(|(path, _)| path.clone()).collect();
            match self.round(job, &all, &mut units, keep, control)? {
                Ok(left_over) => extra = left_over,
                Err(errors) => return Ok(Err(Arc::new(errors))),
            }
        }
        if job.set.prebuilt.is_some() {
            let classes = job.tree.under(&job.set.output).filter(|(path, _)| path.ends_with(".class"));
            extra = classes
                .filter_map(|(path, file)| Some((git::relative(&job.set.output, path)?, file.clone())))
                .collect();
        }
        if !job.set.weaves.is_empty() {
            match self.compiler.weave(job.jdk, job.set, &job.folder(&units), control)? {
                Ok(woven) => extra.overlay(&woven),
                Err(errors) => return Ok(Err(Arc::new(errors))),
            }
        }
        let mut extra_files = Vec::new();
        for (path, file) in extra.iter() {
            let class = path.ends_with(".class").then(|| self.class(file, keep).ok()).flatten();
            let file = if keep == Keep::Cache { self.cache.keep(file)? } else { file.clone() };
            extra_files.push((path.to_string(), file, class.map(|class| class.info)));
        }
        if keep == Keep::Cache {
            self.cache.save(job.key, &units, &extra)?;
        }
        Ok(Ok(Arc::new(Compiled::new(job, units, extra_files))))
    }

    /// Compiles what differs from the neighbour, and what that makes stale. False if that came to no end,
    /// or a processor wrote a file.
    fn catch_up(
        &mut self,
        job: &Job,
        neighbour: &Compiled,
        units: &mut Units,
        keep: Keep,
        control: &Control,
    ) -> Result<Result<bool, Vec<CompileError>>, JvmError> {
        units.clone_from(&neighbour.units);
        units.retain(|path, _| job.sources.contains(path));
        let is_edited = |path: &str, file: &File| units.get(path).is_none_or(|unit| unit.source.id != file.id);
        let mut dirty: BTreeSet<_> =
            job.sources.iter().filter(|(path, file)| is_edited(path, file)).map(|(path, _)| path.clone()).collect();
        dirty.extend(self.stale(job, units, &ApiChange::between_upstreams(&neighbour.upstream, &job.upstream))?);
        if units.len() < neighbour.units.len() {
            dirty.extend(self.stale(
                job,
                units,
                &ApiChange::between(&classes_of(&neighbour.units), &classes_of(units)),
            )?);
        }
        for _ in 0..MAX_ROUNDS {
            if dirty.is_empty() || dirty.len() == job.sources.iter().count() {
                break;
            }
            let before = classes_of(units);
            match self.round(job, &dirty, units, keep, control)? {
                Ok(left_over) if left_over.is_empty() => {}
                Ok(_) => return Ok(Ok(false)),
                Err(errors) => return Ok(Err(errors)),
            }
            let stale = self.stale(job, units, &ApiChange::between(&before, &classes_of(units)))?;
            dirty = &stale - &dirty;
        }
        Ok(Ok(dirty.is_empty()))
    }

    fn stale(&self, job: &Job, units: &Units, change: &ApiChange) -> io::Result<BTreeSet<Arc<str>>> {
        let mut stale = BTreeSet::new();
        if !change.is_empty() {
            let own = units.values().flat_map(|unit| &unit.classes);
            let reach = change.reach(own.chain(job.upstream.classes().map(|(_, class)| class)));
            for (path, unit) in units {
                if reach.makes_stale(unit, &self.cache.sources.get(&unit.source)?.names) {
                    stale.insert(path.clone());
                }
            }
        }
        Ok(stale)
    }

    /// Compiles `dirty` against the other units, and replaces theirs. Gives the output that belongs to no source.
    fn round(
        &mut self,
        job: &Job,
        dirty: &BTreeSet<Arc<str>>,
        units: &mut Units,
        keep: Keep,
        control: &Control,
    ) -> Result<Result<Tree, Vec<CompileError>>, JvmError> {
        if dirty.is_empty() {
            return Ok(Ok(Tree::default()));
        }
        units.retain(|path, _| !dirty.contains(path));
        let sources: Tree = job
            .sources
            .iter()
            .filter(|(path, _)| dirty.contains(*path))
            .map(|(path, file)| (path.clone(), file.clone()))
            .collect();
        let mut folder = job.folder(units);
        folder.overlay(&sources);
        let Products { classes, mut files } =
            match self.compiler.compile(job.jdk, job.set, &folder, dirty.iter().map(|path| &**path), control)? {
                Ok(products) => products,
                Err(errors) => return Ok(Err(errors)),
            };
        let mut by_source: HashMap<String, Vec<Class>> = HashMap::new();
        for (name, source) in classes.into_iter().filter_map(|class| Some((class.name, class.source?))) {
            let Some(file) = files.remove(&format!("{}.class", name.replace('.', "/"))) else { continue };
            match self.class(&file, keep) {
                Ok(class) => by_source.entry(source).or_default().push(class),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Ok(Err(vec![CompileError::general(format!("the class file of {name} cannot be read"))]));
                }
                Err(error) => return Err(error.into()),
            }
        }
        for (path, source) in sources.iter() {
            let classes = by_source.remove(&**path).unwrap_or_default();
            units.insert(path.clone(), Arc::new(Unit { source: source.clone(), classes }));
        }
        Ok(Ok(files))
    }

    fn class(&self, file: &File, keep: Keep) -> io::Result<Class> {
        let (file, info) = match keep {
            Keep::Cache => (self.cache.keep(file)?, self.cache.info(file.id)),
            Keep::Memory | Keep::Briefly => (file.clone(), ClassInfo::parse(&file.read()?).ok().map(Arc::new)),
        };
        Ok(Class { file, info: info.ok_or(io::ErrorKind::InvalidData)? })
    }
}
