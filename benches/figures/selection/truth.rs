//! Which tests really run changed code? It is judged after the change, from a run of all tests that knows no earlier one.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use regminer::{
    git::{self, File, Tree},
    java::{self, Name},
    model::Control,
    probe::{Engine, Executor},
    suite::WorkingCopy,
};

use crate::support::Result;

/// By source, the changed lines of the methods whose instructions changed.
pub type ChangedLines = BTreeMap<String, BTreeSet<u32>>;

/// What one commit changes.
pub struct Truth {
    pub lines: ChangedLines,
    /// The tests that run one of those lines.
    pub tests: BTreeSet<String>,
}

/// The JDK that suits the trees, and the truth for each tree but the first.
pub fn affected(engine: &Arc<Engine>, trees: &[Tree], cache: &Path) -> Result<(u32, Vec<Truth>)> {
    let (mut folder, mut executor) = (engine.jvms.sandbox.folder()?, Executor::new(engine)?);
    let (mut jdk, mut bodies, mut truths) = (0, HashMap::new(), Vec::new());
    for (number, tree) in trees.iter().enumerate() {
        folder.sync(tree)?;
        let (before, mut changed) = (std::mem::take(&mut bodies), ChangedLines::new());
        for part in WorkingCopy::open(folder.path(), None)?.build(&mut executor, &Control::silent())? {
            let prepared = part.suite.prepared();
            jdk = prepared.recipe.jdk;
            for (path, unit) in
                [&prepared.tests].into_iter().chain(&prepared.tests.upstream.0).flat_map(|set| &set.units)
            {
                let edited = edited_lines(trees[number.saturating_sub(1)].get(path), &unit.source)?;
                for class in &unit.classes {
                    let key = |method: &java::ClassMember| (Name::of(&class.info.name), method.signature);
                    bodies.extend(class.info.methods.iter().map(|method| (key(method), method.body)));
                    let is_changed =
                        |method: &&java::ClassMember| number > 0 && before.get(&key(method)) != Some(&method.body);
                    for method in class.info.methods.iter().filter(is_changed) {
                        let code = java::code_of(&class.file.read()?)?.remove(&method.signature).unwrap_or_default();
                        let lines = code.statements.iter().map(|statement| statement.line);
                        changed.entry(path.to_string()).or_default().extend(lines.filter(|line| edited.contains(line)));
                    }
                }
            }
        }
        let mut truth = BTreeSet::new();
        if changed.values().any(|lines| !lines.is_empty()) {
            let state = tempfile::tempdir()?;
            let state = &*state.path().join("record").to_string_lossy().into_owned();
            super::tests(&folder, &["select", "--run", "--mode", "statement", "--state", state], cache)?;
            for test in
                super::tests(&folder, &["export", "--state", state], cache)?["tests"].as_array().into_iter().flatten()
            {
                let lines: BTreeMap<String, BTreeSet<u32>> = serde_json::from_value(test["lines"].clone())?;
                let meets = lines.iter().any(|(path, ran)| changed.get(path).is_some_and(|it| !it.is_disjoint(ran)));
                truth.extend(test["test"].as_str().filter(|_| meets && test["status"] != "skipped").map(str::to_owned));
            }
        }
        truths.extend((number > 0).then_some(Truth { lines: changed, tests: truth }));
    }
    Ok((jdk, truths))
}

/// The lines that came, and the line after each place where some only went.
fn edited_lines(old: Option<&File>, new: &File) -> Result<BTreeSet<u32>> {
    let lines = |bytes: Vec<u8>| {
        Vec::from_iter(bytes.split(|byte| *byte == b'\n').map(|line| java::checksum(line.trim_ascii())))
    };
    let hunks = git::hunks(&lines(old.map(File::read).transpose()?.unwrap_or_default()), &lines(new.read()?))?;
    Ok(hunks.into_iter().flat_map(|[_, new]| new.start..new.end.max(new.start + 1)).map(|at| at as u32 + 1).collect())
}
