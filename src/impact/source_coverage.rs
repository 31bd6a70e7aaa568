//! Recordings in terms of source files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{build::Compiled, java::Name, jvm::Recording};

/// The lines that some runs executed together, and the files that they accessed.
#[derive(Debug, Default)]
pub struct SourceCoverage {
    /// The lines of each source, by its path. They count from 1.
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    /// The sources whose code ran on several threads.
    pub concurrent_sources: BTreeSet<String>,
    /// The paths in the tree that were read, listed or looked for.
    pub files: BTreeSet<String>,
    pub starts_threads: bool,
}

impl SourceCoverage {
    /// Sums up the recordings of some runs of `tests`. None if a run has no recording.
    pub fn of<'a>(recordings: impl Iterator<Item = Option<&'a Recording>>, tests: &Compiled) -> Option<Self> {
        let units = tests.upstream.0.iter().flat_map(|set| &set.units).chain(&tests.units);
        let sources: HashMap<Name, &str> = units
            .flat_map(|(path, unit)| unit.classes.iter().map(|class| (Name::of(&class.info.name), &**path)))
            .collect();
        let source_of = |class: &Name| sources.get(class).map(|path| path.to_string());
        let mut coverage = Self::default();
        for recording in recordings {
            let recording = recording?;
            for (class, line) in recording.spectrum.lines() {
                if let Some(path) = source_of(&class) {
                    coverage.lines.entry(path).or_default().insert(line);
                }
            }
            // A framework may well run a fixture on one thread and the test on another.
            if recording.starts_threads {
                coverage.starts_threads = true;
                coverage.concurrent_sources.extend(recording.spectrum.concurrent_classes.iter().filter_map(source_of));
            }
            coverage.files.extend(recording.files.iter().cloned());
        }
        Some(coverage)
    }
}
