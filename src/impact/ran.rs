//! The lines that a test ran.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{build::Compiled, jvm::Touched};

#[derive(Debug, Default)]
pub struct Ran {
    /// By the path of their source, counted from 1.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// The sources whose code ran on several threads.
    pub shared: BTreeSet<String>,
    /// Paths in the tree that were read, listed or looked for.
    pub files: BTreeSet<String>,
    pub starts_threads: bool,
}

impl Ran {
    /// Of runs that were watched. None if any of them could not be.
    pub fn of<'a>(runs: impl Iterator<Item = Option<&'a Touched>>, tests: &Compiled) -> Option<Self> {
        let units = tests.upstream.0.iter().flat_map(|set| &set.units).chain(&tests.units);
        let sources: HashMap<&str, &str> =
            units.flat_map(|(path, unit)| unit.classes.iter().map(|class| (&*class.info.name, &**path))).collect();
        let mut ran = Self::default();
        for touched in runs {
            let touched = touched?;
            for (class, line) in touched.lines.iter().filter_map(|line| line.split_once(':')) {
                if let Some(path) = sources.get(class) {
                    ran.lines.entry(path.to_string()).or_default().extend(line.parse::<u32>().ok());
                }
            }
            // A framework may well run a fixture on one thread and the test on another.
            let shared = touched.shared.iter().filter(|_| touched.threads);
            ran.shared.extend(shared.filter_map(|class| Some(sources.get(&**class)?.to_string())));
            ran.files.extend(touched.files.iter().cloned());
            ran.starts_threads |= touched.threads;
        }
        Some(ran)
    }
}
