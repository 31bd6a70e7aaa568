//! What differs between the recorded state of a project and the present one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{CompiledModule, SuiteError, TestRecord, record::RecordedModule, unreadable};
use crate::{
    git::{self, File, Tree},
    impact::{self, MethodEdit},
    java::{self, ClassInfo, Name},
    model::{Digest, TestId},
};

/// What differs between a record and the compiled modules.
pub struct ProjectChanges<'a> {
    pub(super) record: &'a TestRecord,
    /// The change of each module, in the order of the modules.
    pub(super) modules: Vec<ModuleChange<'a>>,
}

/// What differs in one module.
pub(super) struct ModuleChange<'a> {
    pub part: &'a CompiledModule,
    pub old: Option<&'a RecordedModule>,
    /// The classes that were added, removed or changed.
    pub classes: BTreeMap<Name, ChangedClass>,
    /// The changed paths among those that tests touched.
    pub files: HashSet<&'a str>,
    pub layout: Digest,
}

pub(super) struct ChangedClass {
    pub name: String,
    pub old: Option<ClassInfo>,
    /// Whether its behaviour may differ. False if only debug information differs.
    pub is_real: bool,
    /// By signature, for the methods that have code on both sides: their old lines, and what became of them.
    pub edits: HashMap<Name, (BTreeSet<u32>, MethodEdit)>,
}

impl<'a> ProjectChanges<'a> {
    pub fn between(record: &'a TestRecord, parts: &'a [CompiledModule]) -> Result<Self, SuiteError> {
        let modules = parts.iter().enumerate().map(|(place, part)| {
            // The test suites of a Gradle project share its folder.
            let earlier = parts[..place].iter().filter(|other| other.dir == part.dir).count();
            ModuleChange::of(record, record.modules.iter().filter(|old| old.dir == part.dir).nth(earlier), part)
        });
        Ok(Self { record, modules: modules.collect::<Result<_, _>>()? })
    }

    /// Every test that there is now, with the index of its module.
    pub fn tests(&self) -> Vec<(usize, TestId)> {
        let modules = self.modules.iter().enumerate();
        modules.flat_map(|(part, change)| change.tests().into_iter().map(move |test| (part, test))).collect()
    }

    /// The lines of source that came and went, with the paths of their files.
    pub fn patch(&self) -> Result<String, SuiteError> {
        let mut old = Tree::default();
        let mut new = Tree::default();
        for (change, module) in self.modules.iter().filter_map(|change| Some((change, change.old?))) {
            let sources = change.part.sources();
            for (path, id) in &module.sources {
                let kept = sources.get(path).filter(|file| file.id == *id).cloned();
                old.insert(path.as_str(), kept.map_or_else(|| self.record.content(*id).map(File::of), Ok)?);
            }
            new.overlay(&sources);
        }
        Ok(String::from_utf8_lossy(&git::diff(&old, &new)?).into_owned())
    }
}

impl<'a> ModuleChange<'a> {
    fn of(
        record: &'a TestRecord,
        old: Option<&'a RecordedModule>,
        part: &'a CompiledModule,
    ) -> Result<Self, SuiteError> {
        let layout = part.layout().digest();
        let mut change = Self { part, old, classes: BTreeMap::new(), files: HashSet::new(), layout };
        let Some(old) = old else { return Ok(change) };
        for &name in BTreeSet::from_iter(old.classes.keys().chain(part.classes.keys())) {
            let before = old.classes.get(&name).map(|class| class.content);
            let after = part.classes.get(&name);
            if before == after.map(|class| class.file.id) {
                continue;
            }
            let bytes = before.map(|id| record.content(id)).transpose()?;
            let old = bytes.map(ClassInfo::parse).transpose().map_err(unreadable)?;
            let mut edits = HashMap::new();
            if let (Some(bytes), Some(old), Some(new)) = (bytes, &old, after) {
                let new_code = new.code()?;
                for (signature, code) in java::code_of(bytes).map_err(unreadable)? {
                    let Some(now) = new_code.get(&signature) else { continue };
                    let is_same = body(old, signature) == body(&new.info, signature);
                    let edit = if is_same { MethodEdit::of_layout(&code, now) } else { MethodEdit::of(&code, now)? };
                    edits.insert(signature, (code.statements.iter().map(|it| it.line).collect(), edit));
                }
            }
            let sides = [old.as_ref(), part.info(name)];
            let is_real = sides[0].map(ClassInfo::checksum) != sides[1].map(ClassInfo::checksum);
            let text = sides.into_iter().flatten().map(|class| class.name.clone()).next().unwrap_or_default();
            change.classes.insert(name, ChangedClass { name: text, old, is_real, edits });
        }
        let changed = old.files.iter().filter(|(path, state)| impact::file_state(part.layout(), path) != **state);
        change.files = changed.map(|(path, _)| path.as_str()).collect();
        Ok(change)
    }

    /// The tests that the sources declare, and those that a class which is still there turned out to have.
    pub fn tests(&self) -> BTreeSet<TestId> {
        let recorded = self.old.iter().flat_map(|module| &module.tests);
        let hidden = recorded.filter(|(id, test)| !test.is_declared && self.part.suite.class(id.class()).is_some());
        self.part.suite.tests().chain(hidden.map(|(id, _)| id.clone())).collect()
    }
}

/// The checksum of a method's instructions.
pub(super) fn body(class: &ClassInfo, signature: Name) -> Option<u64> {
    class.methods.iter().find(|method| method.signature == signature).map(|method| method.body)
}
