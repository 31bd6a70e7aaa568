//! Outcomes by their two keys, in memory and on disk.
//!
//! `<first key>/<digest>.json` holds one outcome with its inputs; `files/<digest>` holds a generated file.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use serde::{Deserialize, Serialize};

use super::{
    Plan, PlanError, Planned,
    inputs::Inputs,
    memo::{Memo, locked},
};
use crate::{
    git::File,
    jvm::{Jars, write_shared},
    model::{Control, Digest, FileMode},
};

/// Raise it when the same report would give another plan, or be stored differently.
const FORMAT: &str = "v5";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Outcome {
    Plan {
        plan: Arc<Plan>,
        /// The highest Java version that its sources declare, or that its libraries need.
        level: u32,
    },
    /// The language level is above the JDK.
    Above {
        level: u32,
    },
    Unbuildable(String),
}

impl Outcome {
    pub fn planned(self, jdk: u32) -> Planned {
        match self {
            Self::Plan { plan, .. } => Planned::Plan(plan),
            Self::Unbuildable(cause) => Planned::Unbuildable(cause),
            Self::Above { level } => Planned::Unbuildable(format!("it is written in Java {level}, not for JDK {jdk}")),
        }
    }

    pub fn level(&self) -> Option<u32> {
        match self {
            Self::Plan { level, .. } | Self::Above { level } => Some(*level),
            Self::Unbuildable(_) => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    inputs: Inputs,
    fingerprint: Digest,
    outcome: Outcome,
    generated: BTreeMap<Arc<str>, Digest>,
}

/// The outcomes under one first key.
#[derive(Default)]
struct Shelf {
    seen: HashSet<PathBuf>,
    outcomes: Vec<(Inputs, HashMap<Digest, Outcome>)>,
}

pub(super) struct Cache {
    dir: PathBuf,
    jars: Jars,
    shelves: Memo<Digest, Arc<Mutex<Shelf>>>,
}

impl Cache {
    pub fn new(dir: &Path, jars: Jars) -> Self {
        Self { dir: dir.join(FORMAT), jars, shelves: Memo::default() }
    }

    /// Of all the threads and processes that ask for one outcome, one makes it.
    pub fn get_or_make(
        &self,
        key: Digest,
        fingerprint: impl Fn(&Inputs) -> Result<Digest, PlanError>,
        control: &Control,
        make: impl FnOnce() -> Result<(Inputs, Outcome), PlanError>,
    ) -> Result<Outcome, PlanError> {
        let shelf = self.shelves.get_or(key, || Ok::<_, PlanError>(Arc::default()))?;
        let find = || -> Result<_, PlanError> {
            for (inputs, outcomes) in &locked(&shelf).outcomes {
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
        let _turn = take_turn(&dir, control)?;
        self.load(&dir, &mut locked(&shelf));
        if let Some(outcome) = find()? {
            return Ok(outcome);
        }
        let (inputs, outcome) = make()?;
        let stored = Stored { fingerprint: fingerprint(&inputs)?, inputs, outcome, generated: BTreeMap::new() };
        let (file, stored) = self.save(&dir, stored).map_err(PlanError::io(format!("write to {}", dir.display())))?;
        let mut shelf = locked(&shelf);
        shelf.seen.insert(file);
        Ok(self.shelve(stored, &mut shelf))
    }

    fn save(&self, dir: &Path, mut stored: Stored) -> io::Result<(PathBuf, Stored)> {
        if let Outcome::Plan { plan, .. } = &stored.outcome {
            for (path, file) in plan.generated.iter() {
                let bytes = file.read()?;
                let digest = Digest::of(&bytes);
                if !self.file(digest).exists() {
                    write_shared(&self.file(digest), &bytes)?;
                }
                stored.generated.insert(path.clone(), digest);
            }
        }
        let file = dir.join(format!("{}.json", Digest::of_json(&(&stored.inputs, stored.fingerprint))));
        write_shared(&file, &serde_json::to_vec(&stored)?)?;
        Ok((file, stored))
    }

    /// An outcome that is damaged, or whose files have been evicted, is as good as none.
    fn load(&self, dir: &Path, shelf: &mut Shelf) {
        for file in fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if shelf.seen.insert(file.clone())
                && let Ok(bytes) = fs::read(file)
                && let Ok(stored) = serde_json::from_slice(&bytes)
                && self.is_whole(&stored)
            {
                self.shelve(stored, shelf);
            }
        }
    }

    fn is_whole(&self, stored: &Stored) -> bool {
        let Outcome::Plan { plan, .. } = &stored.outcome else { return true };
        let mut jars = plan.modules.iter().flat_map(|module| module.main.jars().chain(module.tests.jars()));
        jars.all(|jar| self.jars.path(jar).exists()) && stored.generated.values().all(|file| self.file(*file).exists())
    }

    /// Generated files stay on disk until they are read: a long history has hundreds of versions of a parser.
    fn shelve(&self, Stored { inputs, fingerprint, mut outcome, generated }: Stored, shelf: &mut Shelf) -> Outcome {
        if let Outcome::Plan { plan, .. } = &mut outcome {
            let on_disk = |(path, digest): (Arc<str>, Digest)| {
                let file = self.file(digest);
                (path, File::new(digest.into(), FileMode::Plain, Arc::new(move || fs::read(&file))))
            };
            Arc::make_mut(plan).generated = generated.into_iter().map(on_disk).collect();
        }
        match shelf.outcomes.iter_mut().find(|(known, _)| *known == inputs) {
            Some((_, outcomes)) => drop(outcomes.insert(fingerprint, outcome.clone())),
            None => shelf.outcomes.push((inputs, HashMap::from([(fingerprint, outcome.clone())]))),
        }
        outcome
    }

    fn file(&self, digest: Digest) -> PathBuf {
        self.dir.join("files").join(digest.to_string())
    }
}

/// Locks a folder against other threads and processes, for as long as the result is held.
pub(super) fn take_turn(dir: &Path, control: &Control) -> Result<fs::File, PlanError> {
    let failed = || PlanError::io(format!("lock {}", dir.display()));
    let turn = fs::create_dir_all(dir).and_then(|()| fs::File::open(dir)).map_err(failed())?;
    control.wait_for(|| turn.try_lock())?.map_err(failed())?;
    Ok(turn)
}
