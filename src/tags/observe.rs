//! Runs the tests once, and notes what each line of the project's that ran makes use of. What the test framework and
//! class loading do is never seen, as it is not the project's code.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::rules;
use crate::{
    build::{Compiled, CompiledSource},
    impact::Ran,
    java::{self, ClassInfo, Name, Operation},
    model::{Control, Verdict, Versions},
    probe::{Executor, Jvm, Prepared, ProbeError, Timeouts},
};

const WAITS: [&str; 2] = ["java.lang.Object.wait", "java.util.concurrent.locks.Condition.await"];

pub type Observation = Versions<Observed>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Observed {
    /// By the path of their source.
    pub files: BTreeMap<String, FileRun>,
    pub starts_threads: bool,
}

impl Observed {
    /// Whether it starts a thread, or waits for one.
    pub(super) fn has_threads(&self) -> bool {
        let mut uses = self.files.values().flat_map(|run| &run.uses);
        self.starts_threads || uses.any(|(_, what)| WAITS.iter().any(|wait| what.starts_with(wait)))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FileRun {
    /// Counted from 1.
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

/// `expected` is what the tests are known to do there.
pub fn observe(
    executor: &mut Executor,
    prepared: &Prepared,
    expected: &Verdict,
    control: &Control,
) -> Result<Observed, ProbeError> {
    let tests: Vec<_> = prepared.recipe.test_names.iter().map(|test| test.as_str()).collect();
    let (tests, limit) = match expected {
        Verdict::Hang => (&tests[..tests.len().min(1)], Timeouts::KNOWN_HANG),
        _ => (&tests[..], Timeouts::recorded(&prepared.recipe)),
    };
    let runs = executor.run(prepared, tests, Jvm::Watched, limit, control)?;
    let ran = Ran::of(runs.iter().map(|run| run.trial.touched.as_ref()), &prepared.tests).unwrap_or_default();
    let mut observed = Observed { files: BTreeMap::new(), starts_threads: ran.starts_threads };
    for (path, lines) in ran.lines {
        let mut run = FileRun { lines, is_shared: ran.shared.contains(&path), ..FileRun::default() };
        let unit = prepared.tests.upstream.0.iter().find_map(|set| set.units.get(&*path));
        if let Some(unit) = unit.filter(|_| !java::is_test_path(&path)) {
            run.read(unit, &prepared.tests)?;
        }
        observed.files.insert(path, run);
    }
    Ok(observed)
}

impl FileRun {
    fn read(&mut self, unit: &CompiledSource, classes: &Compiled) -> Result<(), ProbeError> {
        for class in &unit.classes {
            let methods = java::methods_by_line(&class.file.read()?).unwrap_or_default();
            for method in methods.iter().filter(|method| method.lines.iter().any(|line| self.lines.contains(line))) {
                self.supertypes.extend(ancestry(&class.info.name, classes).1);
                self.methods.extend(method.lines.iter().copied().min().zip(method.lines.iter().copied().max()));
                for (line, operation) in method.operations.iter().filter(|(line, _)| self.lines.contains(line)) {
                    self.uses.extend(uses(operation, classes).into_iter().map(|what| (*line, what)));
                }
            }
        }
        Ok(())
    }
}

/// A class of the project counts as what it extends.
fn uses(operation: &Operation, classes: &Compiled) -> Vec<String> {
    match operation {
        Operation::Lock => vec![rules::SYNCHRONIZED.into()],
        Operation::Arithmetic => vec![rules::ARITHMETIC.into()],
        Operation::Call { class, member } | Operation::Field { class, member } => match ancestry(class, classes) {
            (own, _) if own.is_empty() => vec![format!("{class}.{member}")],
            (_, foreign) if matches!(operation, Operation::Call { .. }) => foreign,
            (own, _) => {
                let field = own.iter().flat_map(|class| &class.fields).find(|field| *field.name == **member);
                Vec::from_iter(field.filter(|field| field.is_volatile).map(|_| rules::VOLATILE.into()))
            }
        },
    }
}

/// A class with its supertypes: those of the project, and the nearest that are not.
fn ancestry<'a>(class: &str, classes: &'a Compiled) -> (Vec<&'a ClassInfo>, Vec<String>) {
    let (mut own, mut foreign, mut pending) = (Vec::<&ClassInfo>::new(), Vec::new(), vec![class]);
    while let Some(name) = pending.pop() {
        match classes.class(Name::of(name)) {
            Some(class) if own.iter().all(|known| known.name != name) => {
                own.push(&class.info);
                pending.extend(class.info.supertypes.iter().map(String::as_str));
            }
            None if name != "java.lang.Object" => foreign.push(name.to_owned()),
            _ => {}
        }
    }
    (own, foreign)
}
