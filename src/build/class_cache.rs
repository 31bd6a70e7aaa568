//! Compiled source sets on disk, shared by all threads, processes and data folders.
//!
//! Class files are named by content, so the many trees of a history share most of theirs. Anything here
//! may be deleted between runs; what is missing or damaged is compiled again.

use std::{
    collections::{HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Class, CompileJob, Compiled, CompiledSource, CompiledSources, Upstream, compiled::classes_of};
use crate::{
    git::{ContentId, ContentReader, File, Tree},
    java::{ClassInfo, Sources},
    jvm::{CompileError, JavacError, write_shared},
    model::{Digest, FileMode},
};

/// With at most this many sources removed and added, no nearer neighbour is looked for.
const NEAR_ENOUGH: usize = 6;
/// The folder of each [`StoredSet`], by its job's key.
const SETS: &str = "sets";
/// The folder of each [`Latest`], by its context.
const LATEST: &str = "latest";

/// Errors are kept too, but only in memory.
type CachedResult = Result<Arc<Compiled>, Arc<Vec<CompileError>>>;

#[derive(Serialize, Deserialize)]
struct StoredSet {
    units: Vec<(Arc<str>, Vec<ContentId>)>,
    extra: Vec<(Arc<str>, ContentId)>,
}

/// The last compilation of a context, by which another process finds a neighbour.
#[derive(Serialize, Deserialize)]
struct Latest {
    key: Digest,
    sources: HashMap<Arc<str>, ContentId>,
    upstream: Vec<Digest>,
}

struct ClassFiles(PathBuf);

impl ClassFiles {
    fn path(&self, id: ContentId) -> PathBuf {
        let name = hex::encode(id.0);
        self.0.join(&name[..2]).join(&name[2..])
    }
}

impl ContentReader for ClassFiles {
    fn read(&self, id: ContentId) -> io::Result<Vec<u8>> {
        fs::read(self.path(id))
    }
}

pub struct ClassCache {
    pub sources: Sources,
    dir: PathBuf,
    contents: Arc<ClassFiles>,
    /// Classes that are known to be on disk and sound.
    infos: Cache<ContentId, Arc<ClassInfo>>,
    outcomes: Cache<Digest, CachedResult>,
    /// Shared while the cache is in use.
    _lock: fs::File,
}

fn open_folder(cache: &Path) -> io::Result<(PathBuf, fs::File)> {
    let dir = cache.join("classes").join("1");
    let handle = fs::create_dir_all(&dir).and_then(|()| fs::File::open(&dir))?;
    Ok((dir, handle))
}

impl ClassCache {
    pub fn open(cache: &Path) -> io::Result<Self> {
        let (dir, lock) = open_folder(cache)?;
        lock.lock_shared()?;
        let contents = Arc::new(ClassFiles(dir.join("files")));
        Ok(Self {
            sources: Sources::default(),
            contents,
            infos: Cache::new(30_000),
            outcomes: Cache::new(256),
            _lock: lock,
            dir,
        })
    }

    /// A lock on the whole cache folder, if no engine of any process uses it. New engines wait while it is held.
    pub fn lock_if_unused(cache: &Path) -> io::Result<Option<fs::File>> {
        let lock = open_folder(cache)?.1;
        Ok(lock.try_lock().is_ok().then_some(lock))
    }

    /// The job's classes or errors from memory or disk, else from `compile`. No two threads compile the same job.
    pub(super) fn get_or_compile(
        &self,
        job: &CompileJob,
        compile: impl FnOnce() -> Result<Arc<Compiled>, JavacError>,
    ) -> Result<Arc<Compiled>, JavacError> {
        let result = self.outcomes.get_or_insert_with(&job.key, || {
            match self.load(job).map_or_else(compile, |compiled| Ok(Arc::new(compiled))) {
                Ok(compiled) => Ok(Ok(compiled)),
                Err(JavacError::Rejected(errors)) => Ok(Err(errors)),
                Err(JavacError::Jvm(error)) => Err(error),
            }
        })?;
        result.map_err(JavacError::Rejected)
    }

    /// Of the sets in memory and `last`, the one from which the fewest of the job's sources differ.
    pub(super) fn nearest(&self, job: &CompileJob, last: Option<Arc<Compiled>>) -> Option<Arc<Compiled>> {
        let wanted: HashSet<_> = job.sources.iter().map(|(_, file)| file.id).collect();
        let distance = |set: &Arc<Compiled>| {
            let shared = set.units.values().filter(|unit| wanted.contains(&unit.source.id)).count();
            (wanted.len() + set.units.len()).saturating_sub(2 * shared)
        };
        let is_usable = |set: &Arc<Compiled>| set.context == job.context;
        let last = last.filter(is_usable);
        if last.as_ref().is_some_and(|last| distance(last) <= NEAR_ENOUGH) {
            return last;
        }
        let others = self.outcomes.iter().filter_map(|(_, outcome)| outcome.ok()).filter(is_usable);
        last.into_iter().chain(others).min_by_key(distance).or_else(|| self.latest(job))
    }

    /// What any process compiled last in the job's context, if most of its sources are the job's. It serves only as a
    /// neighbour: it has no output files, and placeholders for the sources that the job lacks.
    fn latest(&self, job: &CompileJob) -> Option<Arc<Compiled>> {
        let Latest { key, sources, upstream } = self.read(LATEST, job.context)?;
        let shared = job.sources.filter(|path| job.sources.get(path).map(|file| &file.id) == sources.get(path));
        if 2 * shared.iter().count() < sources.len() {
            return None;
        }
        let placeholder = File::of(format!("// {key}"));
        let load = |key, sources: &Tree, upstream| {
            let entry = self.read::<StoredSet>(SETS, key).filter(|entry| entry.extra.is_empty())?;
            let units = self.units(entry.units, |path| Some(sources.get(path).unwrap_or(&placeholder)))?;
            let classes = classes_of(&units);
            let files = Tree::default();
            Some(Arc::new(Compiled { context: job.context, key, upstream, units, classes, files, has_extra: false }))
        };
        let upstream = upstream.into_iter().map(|key| {
            let same = job.upstream.0.iter().find(|set| set.key == key).cloned();
            same.or_else(|| load(key, &Tree::default(), Upstream::default()))
        });
        load(key, &shared, Upstream(upstream.collect::<Option<_>>()?))
    }

    /// Puts a file on disk, so that its bytes need not be kept in memory.
    pub(super) fn keep(&self, file: &File) -> io::Result<File> {
        let path = self.contents.path(file.id);
        if !self.infos.contains_key(&file.id) && self.sound_bytes(file.id).is_none() {
            write_shared(&path, &file.read()?)?;
        }
        Ok(self.file(file.id))
    }

    pub(super) fn save(&self, job: &CompileJob, units: &CompiledSources, extra: &Tree) -> io::Result<()> {
        let ids = |unit: &CompiledSource| unit.classes.iter().map(|class| class.file.id).collect();
        let entry = StoredSet {
            units: units.iter().map(|(path, unit)| (path.clone(), ids(unit))).collect(),
            extra: extra.iter().map(|(path, file)| (path.clone(), file.id)).collect(),
        };
        self.write(SETS, job.key, &entry)?;
        let sources = units.iter().map(|(path, unit)| (path.clone(), unit.source.id)).collect();
        let upstream = job.upstream.0.iter().map(|set| set.key).collect();
        self.write(LATEST, job.context, &Latest { key: job.key, sources, upstream })
    }

    fn write(&self, folder: &str, key: Digest, entry: &impl Serialize) -> io::Result<()> {
        let bytes = postcard::to_stdvec(entry).map_err(io::Error::other)?;
        write_shared(&self.entry_path(folder, key), &zstd::encode_all(&bytes[..], 1)?)
    }

    fn read<T: DeserializeOwned>(&self, folder: &str, key: Digest) -> Option<T> {
        postcard::from_bytes(&zstd::decode_all(&fs::read(self.entry_path(folder, key)).ok()?[..]).ok()?).ok()
    }

    /// What is in a class file that is on disk.
    pub(super) fn info(&self, id: ContentId) -> Option<Arc<ClassInfo>> {
        let parse = || ClassInfo::parse(&self.sound_bytes(id).ok_or(())?).map(Arc::new).map_err(drop);
        self.infos.get_or_insert_with(&id, parse).ok()
    }

    fn units<'a>(
        &self,
        stored: Vec<(Arc<str>, Vec<ContentId>)>,
        source: impl Fn(&str) -> Option<&'a File>,
    ) -> Option<CompiledSources> {
        let class = |id| Some(Class { file: self.file(id), info: self.info(id)? });
        let units = stored.into_iter().map(|(path, ids)| {
            let classes = ids.into_iter().map(class).collect::<Option<_>>()?;
            let unit = CompiledSource { source: source(&path)?.clone(), classes };
            Some((path, Arc::new(unit)))
        });
        units.collect()
    }

    fn load(&self, job: &CompileJob) -> Option<Compiled> {
        let entry: StoredSet = self.read(SETS, job.key)?;
        let units = self.units(entry.units, |path| job.sources.get(path))?;
        let extra = entry.extra.into_iter().map(|(path, id)| {
            let info =
                if path.ends_with(".class") { Some(self.info(id)?) } else { self.sound_bytes(id).and(Some(None))? };
            Some((path.to_string(), self.file(id), info))
        });
        Some(job.result(units, extra.collect::<Option<_>>()?))
    }

    fn sound_bytes(&self, id: ContentId) -> Option<Vec<u8>> {
        self.contents.read(id).ok().filter(|bytes| ContentId::from(Digest::of(bytes)) == id)
    }

    fn file(&self, id: ContentId) -> File {
        File::new(id, FileMode::Plain, self.contents.clone())
    }

    fn entry_path(&self, folder: &str, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.dir.join(folder).join(&name[..2]).join(&name[2..])
    }
}
