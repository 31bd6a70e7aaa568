//! Compiles source sets: from the cache if it can, else from a neighbouring tree, else in full.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    sync::Arc,
};

use super::{
    ApiChange, Class, ClassCache, CompileJob, Compiled, CompiledSource, CompiledSources, compiled::classes_of,
};
use crate::{
    git::{self, File, Tree},
    java::ClassInfo,
    jvm::{Compiler, JavacError, Products},
    model::Control,
};

/// Changes that ripple on for longer than this are cheaper to compile in full.
const MAX_ROUNDS: usize = 4;

/// Where the classes of a compilation go.
#[derive(Clone, Copy, PartialEq)]
enum Keep {
    Cache,
    Memory,
    /// In memory, and without making sure of errors.
    Transient,
}

pub struct Builder {
    pub compiler: Compiler,
    cache: Arc<ClassCache>,
    /// By JDK and output folder, what was compiled last: most likely the nearest neighbour of what comes next.
    last: HashMap<(u32, String), Arc<Compiled>>,
    /// Likewise, of what is not in the cache.
    last_transient: HashMap<(u32, String), Arc<Compiled>>,
    last_clean: HashMap<(u32, String), Arc<Compiled>>,
}

impl Builder {
    pub fn new(compiler: Compiler, cache: Arc<ClassCache>) -> Self {
        Self { compiler, cache, last: HashMap::new(), last_transient: HashMap::new(), last_clean: HashMap::new() }
    }

    /// For what many probes need: compiled once, into the shared cache.
    pub fn shared(&mut self, job: &CompileJob, control: &Control) -> Result<Arc<Compiled>, JavacError> {
        let place = (job.jdk, job.set.output.clone());
        let last = self.last.get(&place).cloned();
        let cache = self.cache.clone();
        let compile = || self.compile(job, cache.nearest(job, last).as_deref(), Keep::Cache, control);
        let compiled = cache.get_or_compile(job, compile)?;
        self.last.insert(place, compiled.clone());
        Ok(compiled)
    }

    /// Compiles every source, and reads no cache. The same sources are not compiled twice in a row, as the versions
    /// of a regression share most of their modules.
    pub fn clean(&mut self, job: &CompileJob, control: &Control) -> Result<Arc<Compiled>, JavacError> {
        let place = (job.jdk, job.set.output.clone());
        // The key leaves out what processors, weaves and the build tool may have read.
        let is_same = |last: &&Arc<Compiled>| last.key == job.key && !last.has_extra;
        if let Some(last) = self.last_clean.get(&place).filter(is_same) {
            return Ok(last.clone());
        }
        let compiled = self.compile(job, None, Keep::Memory, control)?;
        self.last_clean.insert(place, compiled.clone());
        Ok(compiled)
    }

    /// For one of many trees that differ little. Only the first goes through the cache.
    pub fn transient(&mut self, job: &CompileJob, control: &Control) -> Result<Arc<Compiled>, JavacError> {
        let place = (job.jdk, job.set.output.clone());
        let compiled = match self.last_transient.get(&place).cloned().filter(|last| last.context == job.context) {
            Some(neighbour) => self.compile(job, Some(&neighbour), Keep::Transient, control)?,
            None => self.shared(job, control)?,
        };
        self.last_transient.insert(place, compiled.clone());
        Ok(compiled)
    }

    /// For what one probe needs. Without a neighbour, every source is compiled and no cache is read.
    pub fn private(
        &mut self,
        job: &CompileJob,
        neighbour: Option<&Compiled>,
        control: &Control,
    ) -> Result<Arc<Compiled>, JavacError> {
        self.compile(job, neighbour, Keep::Memory, control)
    }

    fn compile(
        &mut self,
        job: &CompileJob,
        neighbour: Option<&Compiled>,
        keep: Keep,
        control: &Control,
    ) -> Result<Arc<Compiled>, JavacError> {
        // A file that a processor writes may depend on any source.
        let is_per_source = |neighbour: &Compiled| job.set.processor_path.is_empty() || !neighbour.has_extra;
        let neighbour = neighbour.filter(|neighbour| neighbour.context == job.context && is_per_source(neighbour));
        let mut units = CompiledSources::new();
        let mut extra = Tree::default();
        let is_done = match neighbour {
            Some(neighbour) => match self.catch_up(job, neighbour, &mut units, keep, control) {
                // An error may be caused by a class that is out of date, so only a full compilation can tell.
                Err(JavacError::Rejected(_)) if keep != Keep::Transient => false,
                is_done => is_done?,
            },
            None => false,
        };
        if !is_done {
            units.clear();
            let all = job.sources.iter().map(|(path, _)| path.clone()).collect();
            extra = self.round(job, &all, &mut units, keep, control)?;
        }
        if job.set.prebuilt.is_some() {
            let classes = job.tree.under(&job.set.output).filter(|(path, _)| path.ends_with(".class"));
            extra = classes
                .filter_map(|(path, file)| Some((git::relative(&job.set.output, path)?, file.clone())))
                .collect();
        }
        if !job.set.weaves.is_empty() {
            extra.overlay(&self.compiler.weave(job.jdk, job.set, &job.folder(&units), control)?);
        }
        let mut extra_files = Vec::new();
        for (path, file) in extra.iter() {
            let class = path.ends_with(".class").then(|| self.class(file, keep).ok()).flatten();
            let file = if keep == Keep::Cache { self.cache.keep(file)? } else { file.clone() };
            extra_files.push((path.to_string(), file, class.map(|class| class.info)));
        }
        if keep == Keep::Cache {
            self.cache.save(job, &units, &extra)?;
        }
        Ok(Arc::new(job.result(units, extra_files)))
    }

    /// Compiles what differs from the neighbour, and what that makes stale. False if that came to no end,
    /// or a processor wrote a file.
    fn catch_up(
        &mut self,
        job: &CompileJob,
        neighbour: &Compiled,
        units: &mut CompiledSources,
        keep: Keep,
        control: &Control,
    ) -> Result<bool, JavacError> {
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
            if !self.round(job, &dirty, units, keep, control)?.is_empty() {
                return Ok(false);
            }
            let stale = self.stale(job, units, &ApiChange::between(&before, &classes_of(units)))?;
            dirty = &stale - &dirty;
        }
        Ok(dirty.is_empty())
    }

    fn stale(&self, job: &CompileJob, units: &CompiledSources, change: &ApiChange) -> io::Result<BTreeSet<Arc<str>>> {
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
        job: &CompileJob,
        dirty: &BTreeSet<Arc<str>>,
        units: &mut CompiledSources,
        keep: Keep,
        control: &Control,
    ) -> Result<Tree, JavacError> {
        if dirty.is_empty() {
            return Ok(Tree::default());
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
            self.compiler.compile(job.jdk, job.set, &folder, dirty.iter().map(|path| &**path), control)?;
        let mut by_source: HashMap<String, Vec<Class>> = HashMap::new();
        for (name, source) in classes.into_iter().filter_map(|class| Some((class.name, class.source?))) {
            let Some(file) = files.remove(&format!("{}.class", name.replace('.', "/"))) else { continue };
            match self.class(&file, keep) {
                Ok(class) => by_source.entry(source).or_default().push(class),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    return Err(JavacError::general(format!("the class file of {name} cannot be read")));
                }
                Err(error) => return Err(error.into()),
            }
        }
        for (path, source) in sources.iter() {
            let classes = by_source.remove(&**path).unwrap_or_default();
            units.insert(path.clone(), Arc::new(CompiledSource { source: source.clone(), classes }));
        }
        Ok(files)
    }

    fn class(&self, file: &File, keep: Keep) -> io::Result<Class> {
        let (file, info) = match keep {
            Keep::Cache => (self.cache.keep(file)?, self.cache.info(file.id)),
            Keep::Memory | Keep::Transient => (file.clone(), ClassInfo::parse(&file.read()?).ok().map(Arc::new)),
        };
        Ok(Class { file, info: info.ok_or(io::ErrorKind::InvalidData)? })
    }
}
