//! Runs the tests once, and notes what each line of the project's that ran makes use of. What the test framework and
//! class loading do is never seen, as it is not the project's code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::rules;
use crate::{
    build::{Compiled, CompiledSource},
    impact::SourceCoverage,
    java::{self, ClassInfo, ClassMember, Name, Operation},
    model::{Control, Verdict, Versions},
    probe::{CoverageKind, Executor, Prepared, ProbeError, Timeouts},
};

const WAITS: [&str; 2] = ["java.lang.Object.wait", "java.util.concurrent.locks.Condition.await"];
/// The members of the JDK's streams that tell the kinds of IO bug apart.
pub(super) const STREAM_MEMBERS: [&str; 12] = [
    "close",
    "flush",
    "finish",
    "force",
    "sync",
    "APPEND",
    "read",
    "skip",
    "available",
    "readFully",
    "readNBytes",
    "readAllBytes",
];

pub(super) fn is_wait(what: &str) -> bool {
    WAITS.iter().any(|wait| what.starts_with(wait))
}

/// What the tests ran at each version of a regression. The store keeps it.
pub type Observation = Versions<Observed>;

/// What the tests ran at one version.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observed {
    /// The sources that ran, by their paths.
    pub files: BTreeMap<String, FileRun>,
    pub starts_threads: bool,
}

impl Observed {
    /// Whether it starts a thread, or waits for one.
    pub(super) fn has_threads(&self) -> bool {
        let mut uses = self.files.values().flat_map(|run| &run.uses);
        self.starts_threads || uses.any(|(_, what)| is_wait(what))
    }
}

/// What ran of one source.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileRun {
    /// The lines that ran, counted from 1.
    pub lines: BTreeSet<u32>,
    /// Whether its code ran on several threads.
    pub is_shared: bool,
    /// The classes of libraries that its classes extend or implement.
    pub supertypes: BTreeSet<String>,
    /// The first and the last line of each method that ran. Empty for a test, as is `uses`.
    pub methods: BTreeSet<(u32, u32)>,
    /// For each line that ran, the members of libraries and the constructs that it uses.
    pub uses: BTreeSet<(u32, String)>,
}

/// Runs the recipe's tests once. `expected` is what they are known to do there.
pub fn observe(
    executor: &mut Executor,
    prepared: &Prepared,
    expected: &Verdict,
    control: &Control,
) -> Result<Observed, ProbeError> {
    let mut tests = prepared.test_names();
    let mut limit = Timeouts::recorded(&prepared.recipe);
    if *expected == Verdict::Hang {
        tests.truncate(1);
        limit = Timeouts::KNOWN_HANG;
    }
    let runs = executor.run_for_coverage(prepared, &tests, CoverageKind::Lines, limit, expected, control)?;
    let recordings = runs.iter().map(|run| run.report.recording.as_ref());
    let coverage = SourceCoverage::of(recordings, &prepared.tests).unwrap_or_default();
    let mut observed = Observed { files: BTreeMap::new(), starts_threads: coverage.starts_threads };
    for (path, lines) in coverage.lines {
        let mut run = FileRun { lines, is_shared: coverage.concurrent_sources.contains(&path), ..FileRun::default() };
        let unit = prepared.tests.upstream.0.iter().find_map(|set| set.units.get(&*path));
        if let Some(unit) = unit.filter(|_| !java::is_test_path(&path)) {
            run.add_uses(unit, &prepared.tests)?;
        }
        observed.files.insert(path, run);
    }
    Ok(observed)
}

impl FileRun {
    /// Reads from the source's classes what its lines that ran use.
    fn add_uses(&mut self, unit: &CompiledSource, classes: &Compiled) -> Result<(), ProbeError> {
        for class in &unit.classes {
            let methods = java::methods_by_line(&class.file.read()?).unwrap_or_default();
            for method in methods.iter().filter(|method| method.lines.iter().any(|line| self.lines.contains(line))) {
                self.supertypes.extend(Hierarchy::of(&class.info.name, classes).in_libraries);
                self.methods.extend(method.lines.iter().copied().min().zip(method.lines.iter().copied().max()));
                for (line, operation) in method.operations.iter().filter(|(line, _)| self.lines.contains(line)) {
                    self.uses.extend(uses(operation, classes).into_iter().map(|what| (*line, what)));
                }
            }
        }
        Ok(())
    }
}

/// The members of libraries and the constructs that an operation uses. A class of the project counts as what it extends.
fn uses(operation: &Operation, classes: &Compiled) -> Vec<String> {
    match operation {
        Operation::Lock => vec![rules::SYNCHRONIZED.into()],
        Operation::Arithmetic => vec![rules::ARITHMETIC.into()],
        Operation::Call { class, member } | Operation::Field { class, member } => {
            let hierarchy = Hierarchy::of(class, classes);
            if hierarchy.in_project.is_empty() {
                vec![format!("{class}.{member}")]
            } else if matches!(operation, Operation::Call { .. }) {
                let streams = hierarchy.in_libraries.iter().filter(|class| class.starts_with("java.io."));
                let inherited = streams.filter(|_| STREAM_MEMBERS.contains(&member.as_str()));
                let inherited: Vec<_> = inherited.map(|class| format!("{class}.{member}")).collect();
                [hierarchy.in_libraries, inherited].concat()
            } else {
                let mut fields = hierarchy.in_project.iter().flat_map(|class| &class.fields);
                let field = fields.find(|field| *field.name == **member);
                let what = |field: &ClassMember| if field.is_volatile { rules::VOLATILE } else { rules::MUTABLE_FIELD };
                Vec::from_iter(field.filter(|field| !field.is_final).map(|field| what(field).into()))
            }
        }
    }
}

/// A class with its supertypes.
#[derive(Default)]
struct Hierarchy<'a> {
    in_project: Vec<&'a ClassInfo>,
    /// The names of the nearest that are not the project's.
    in_libraries: Vec<String>,
}

impl<'a> Hierarchy<'a> {
    fn of(class: &str, classes: &'a Compiled) -> Self {
        let mut hierarchy = Self::default();
        let mut pending = vec![class];
        while let Some(name) = pending.pop() {
            match classes.class(Name::of(name)) {
                Some(class) if hierarchy.in_project.iter().all(|known| known.name != name) => {
                    hierarchy.in_project.push(&class.info);
                    pending.extend(class.info.supertypes.iter().map(String::as_str));
                }
                None if name != "java.lang.Object" => hierarchy.in_libraries.push(name.to_owned()),
                _ => {}
            }
        }
        hierarchy
    }
}
