//! Brings a record up to date with the present state of a project, without running a test.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    io,
};

use super::{
    Mode, ProjectChanges, Reason, TestRecord,
    change::ModuleChange,
    record::{RecordedClass, RecordedModule},
};
use crate::{git::Tree, impact, jvm::Extent};

impl ProjectChanges<'_> {
    /// The record for the present state. What the changes reach is marked, so it is still selected if it does not run.
    pub fn advance(&self) -> io::Result<TestRecord> {
        let mut record = TestRecord::default();
        for change in &self.modules {
            let sources = change.part.sources();
            let classes = change.part.classes.values().map(|class| &class.file);
            for file in classes.chain(sources.iter().map(|(_, file)| file)) {
                let bytes = self.record.contents.get(&file.id).cloned().map_or_else(|| file.read(), Ok)?;
                record.contents.insert(file.id, bytes);
            }
            record.modules.push(change.advance(&sources));
        }
        Ok(record)
    }
}

impl ModuleChange<'_> {
    fn advance(&self, sources: &Tree) -> RecordedModule {
        let classes = self.part.classes.iter().map(|(name, class)| {
            let source = class.source.as_deref().map(str::to_owned);
            (*name, RecordedClass { content: class.file.id, source, is_test: class.is_test })
        });
        let mut module = RecordedModule {
            dir: self.part.dir.clone(),
            setting: self.part.setting,
            layout: self.layout,
            classes: classes.collect(),
            sources: sources.iter().map(|(path, file)| (path.to_string(), file.id)).collect(),
            files: BTreeMap::new(),
            runs: Vec::new(),
            tests: BTreeMap::new(),
        };
        let Some(old) = self.old else { return module };
        let chosen = self.select(Mode::Statement);
        for id in self.tests() {
            let Some(mut test) = old.tests.get(&id).cloned() else { continue };
            test.is_outdated = chosen.get(&id).is_some_and(|reason| *reason != Reason::Failed) || test.is_outdated;
            module.tests.insert(id, test);
        }
        let mut moves = HashMap::<_, Vec<_>>::new();
        for (name, class) in &self.classes {
            let pairs = class.edits.values().flat_map(|(_, edit)| &edit.moves);
            pairs.for_each(|(from, to)| moves.entry((*name, *from)).or_default().push(*to));
        }
        module.runs = old.runs.clone();
        for unit in module.runs.iter_mut().flat_map(|run| &mut run.code) {
            if let (Extent::Lines(lines), true) = (&mut unit.extent, self.classes.contains_key(&unit.class)) {
                let moved = lines.iter().filter_map(|line| moves.get(&(unit.class, *line))).flatten();
                *lines = Vec::from_iter(BTreeSet::from_iter(moved.copied()));
            }
        }
        module.files =
            old.files.keys().map(|path| (path.clone(), impact::file_state(self.part.layout(), path))).collect();
        module.tidy();
        module
    }
}
