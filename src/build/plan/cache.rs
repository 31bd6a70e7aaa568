//! Outcomes by their two keys, in memory and on disk.
//!
//! `<first key>/<digest>.json` holds one outcome with its inputs; `files/<digest>` holds a generated file.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};

use super::{Plan, PlanError, Planned, failure::FailedBuild, inputs::Inputs};
use crate::{
    git::{File, Tree},
    jvm::{Jars, write_shared},
    model::{Control, Digest, FileMode},
};

/// The version of the stored outcomes. Raise it when the same report would give another plan, or be stored differently.
const FORMAT: &str = "v10";

/// How many build definitions have their outcomes in memory.
const MAX_LOADED_BUILDS: usize = 1024;

/// What came of asking the build tool for a plan on one JDK.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum PlanOutcome {
    Plan {
        plan: Arc<Plan>,
        /// The highest Java version that its sources declare, or that its libraries need.
        level: u32,
    },
    /// The language level is above the JDK.
    Above {
        level: u32,
    },
    Unbuildable(FailedBuild),
}

impl PlanOutcome {
    pub fn planned(self, jdk: u32) -> Planned {
        match self {
            Self::Plan { plan, .. } => Planned::Plan(plan),
            Self::Unbuildable(failure) => Planned::Unbuildable(failure),
            Self::Above { level } => Planned::Unbuildable(FailedBuild::without_log(&format!(
                "it is written in Java {level}, not for JDK {jdk}"
            ))),
        }
    }

    pub fn level(&self) -> Option<u32> {
        match self {
            Self::Plan { level, .. } | Self::Above { level } => Some(*level),
            Self::Unbuildable(_) => None,
        }
    }
}

/// An outcome as it is on disk, with the inputs that it holds for.
#[derive(Serialize, Deserialize)]
struct StoredOutcome {
    inputs: Inputs,
    fingerprint: Digest,
    outcome: PlanOutcome,
    generated: StoredFiles,
    placed: StoredFiles,
}

/// Files of the cache, by their paths in a tree.
type StoredFiles = BTreeMap<Arc<str>, (Digest, FileMode)>;

/// The outcomes of one build definition, which differ in their other inputs.
#[derive(Default)]
struct Variants {
    seen: HashSet<PathBuf>,
    outcomes: Vec<(Inputs, HashMap<Digest, PlanOutcome>)>,
}

/// The outcomes of all builds. Those that were used lately are also in memory.
pub(super) struct PlanCache {
    dir: PathBuf,
    jars: Jars,
    loaded: Cache<Digest, Arc<Mutex<Variants>>>,
}

impl PlanCache {
    pub fn new(dir: &Path, jars: Jars) -> Self {
        Self { dir: dir.join(FORMAT), jars, loaded: Cache::new(MAX_LOADED_BUILDS) }
    }

    /// Finds an outcome, or makes and stores it. Of all the threads and processes that ask for one outcome, one makes
    /// it.
    pub fn get_or_make(
        &self,
        key: Digest,
        fingerprint: impl Fn(&Inputs) -> Result<Digest, PlanError>,
        control: &Control,
        make: impl FnOnce() -> Result<(Inputs, PlanOutcome), PlanError>,
    ) -> Result<PlanOutcome, PlanError> {
        let variants = self.loaded.get_or_insert_with(&key, || Ok::<_, PlanError>(Arc::default()))?;
        let find = || -> Result<_, PlanError> {
            for (inputs, outcomes) in &variants.lock().outcomes {
                if let Some(outcome) = outcomes.get(&fingerprint(inputs)?) {
                    return Ok(Some(outcome.clone()));
                }
            }
            Ok(None)
        };
        if let Some(outcome) = find()? {
            return Ok(outcome);
        }
        let dir = self.dir.join(key.to_string());
        let _lock = lock_folder(&dir, control)?;
        self.load(&dir, &mut variants.lock());
        if let Some(outcome) = find()? {
            return Ok(outcome);
        }
        let (inputs, outcome) = make()?;
        let fingerprint = fingerprint(&inputs)?;
        let stored =
            StoredOutcome { fingerprint, inputs, outcome, generated: BTreeMap::new(), placed: BTreeMap::new() };
        let (file, stored) = self.save(&dir, stored).map_err(PlanError::io(format!("write to {}", dir.display())))?;
        let mut variants = variants.lock();
        variants.seen.insert(file);
        Ok(self.remember(stored, &mut variants))
    }

    fn save(&self, dir: &Path, mut stored: StoredOutcome) -> io::Result<(PathBuf, StoredOutcome)> {
        if let PlanOutcome::Plan { plan, .. } = &stored.outcome {
            stored.generated = self.save_files(&plan.generated)?;
            stored.placed = self.save_files(&plan.placed)?;
        }
        let file = dir.join(format!("{}.json", Digest::of_json(&(&stored.inputs, stored.fingerprint))));
        write_shared(&file, &serde_json::to_vec(&stored)?)?;
        Ok((file, stored))
    }

    fn save_files(&self, files: &Tree) -> io::Result<StoredFiles> {
        let mut stored = StoredFiles::new();
        for (path, file) in files.iter() {
            let bytes = file.read()?;
            let digest = Digest::of(&bytes);
            if !self.file(digest).exists() {
                write_shared(&self.file(digest), &bytes)?;
            }
            stored.insert(path.clone(), (digest, file.mode));
        }
        Ok(stored)
    }

    /// Reads the outcomes in `dir` that are new. One that is damaged, or whose files have been deleted, is ignored.
    fn load(&self, dir: &Path, variants: &mut Variants) {
        for file in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if variants.seen.insert(file.clone())
                && let Ok(bytes) = fs::read(file)
                && let Ok(stored) = serde_json::from_slice(&bytes)
                && self.is_whole(&stored)
            {
                self.remember(stored, variants);
            }
        }
    }

    fn is_whole(&self, stored: &StoredOutcome) -> bool {
        let PlanOutcome::Plan { plan, .. } = &stored.outcome else { return true };
        let mut jars = plan.modules.iter().flat_map(|module| module.main.jars().chain(module.tests.jars()));
        let mut files = stored.generated.values().chain(stored.placed.values());
        jars.all(|jar| self.jars.path(jar).exists()) && files.all(|(file, _)| self.file(*file).exists())
    }

    /// Keeps an outcome in memory. Generated files stay on disk until they are read: a long history has hundreds of
    /// versions of a parser.
    fn remember(
        &self,
        StoredOutcome { inputs, fingerprint, mut outcome, generated, placed }: StoredOutcome,
        variants: &mut Variants,
    ) -> PlanOutcome {
        if let PlanOutcome::Plan { plan, .. } = &mut outcome {
            let on_disk = |(path, (digest, mode)): (Arc<str>, (Digest, FileMode))| {
                let file = self.file(digest);
                (path, File::new(digest.into(), mode, Arc::new(move || fs::read(&file))))
            };
            let plan = Arc::make_mut(plan);
            plan.generated = generated.into_iter().map(on_disk).collect();
            plan.placed = placed.into_iter().map(on_disk).collect();
        }
        match variants.outcomes.iter_mut().find(|(known, _)| *known == inputs) {
            Some((_, outcomes)) => drop(outcomes.insert(fingerprint, outcome.clone())),
            None => variants.outcomes.push((inputs, HashMap::from([(fingerprint, outcome.clone())]))),
        }
        outcome
    }

    fn file(&self, digest: Digest) -> PathBuf {
        self.dir.join("files").join(digest.to_string())
    }
}

/// Locks a folder against other threads and processes, for as long as the result is held.
pub(super) fn lock_folder(dir: &Path, control: &Control) -> Result<fs::File, PlanError> {
    let failed = || PlanError::io(format!("lock {}", dir.display()));
    let lock = fs::create_dir_all(dir).and_then(|()| fs::File::open(dir)).map_err(failed())?;
    control.wait_for(|| lock.try_lock())?.map_err(failed())?;
    Ok(lock)
}
