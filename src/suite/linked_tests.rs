//! Which tests have to run with a selected one, because they share a field with it?

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    io,
};

use super::{
    Reason,
    change::{ModuleChange, body},
    record::{RecordedModule, RecordedRun, RecordedTest},
    shared_fields::SharedFields,
};
use crate::{java::Name, jvm::Extent, model::TestId};

impl ModuleChange<'_> {
    /// Adds the tests that a field links to a chosen one of their class, in either direction, so that they run together.
    pub(super) fn add_linked_tests(&self, old: &RecordedModule, chosen: &mut BTreeMap<TestId, Reason>) {
        let mut unselected = HashMap::<_, Vec<_>>::new();
        for (id, test) in
            old.tests.iter().filter(|(id, test)| !test.shared_fields.is_empty() && !chosen.contains_key(id))
        {
            let is_there = self
                .part
                .suite
                .class(id.class())
                .is_some_and(|it| !test.is_declared || it.methods.contains(id.method()));
            unselected.entry(id.class()).or_default().extend(is_there.then_some((id, test)));
        }
        let mut queue: VecDeque<_> = chosen.keys().cloned().collect();
        while let Some(id) = queue.pop_front() {
            let Some(siblings) = unselected.get_mut(id.class()).filter(|siblings| !siblings.is_empty()) else {
                continue;
            };
            // If its code cannot be read, it may use any.
            let shared_fields = self.shared_fields(old, &id, old.run_of(siblings[0].1)).ok();
            let is_linked = |test: &RecordedTest| {
                shared_fields.as_ref().is_none_or(|all| test.shared_fields.iter().any(|it| all.contains(it)))
            };
            for (sibling, _) in siblings.extract_if(.., |(_, test)| is_linked(test)) {
                chosen.insert(sibling.clone(), Reason::Shares(id.clone()));
                queue.push_back(sibling.clone());
            }
        }
    }

    /// The shared fields that a test used, and those in the present code of its own method and of the changed methods
    /// that it ran.
    fn shared_fields(&self, old: &RecordedModule, id: &TestId, run: &RecordedRun) -> io::Result<HashSet<Name>> {
        let known = old.tests.get(id);
        let mut methods = Vec::new();
        for unit in known.into_iter().flat_map(|test| old.covered(test)) {
            if let (Extent::Method(signature), Some(class)) = (&unit.extent, self.classes.get(&unit.class)) {
                let bodies = [class.old.as_ref(), self.part.info(unit.class)].map(|it| body(it?, *signature));
                methods.extend((bodies[0] != bodies[1]).then_some((unit.class, *signature)));
            }
        }
        for class in self.part.lineage(Name::of(id.class())).into_iter().filter(|_| known.is_none()) {
            let own = self.part.classes[&class].info.methods.iter().filter(|method| *method.name == *id.method());
            methods.extend(own.map(|method| (class, method.signature)));
        }
        let mut shared_fields: HashSet<_> = known.into_iter().flat_map(|test| &test.shared_fields).copied().collect();
        if !methods.is_empty() {
            let finder = SharedFields::of(self.part, id.class(), run)?;
            for (class, signature) in methods {
                shared_fields.extend(finder.in_method(class, signature)?);
            }
        }
        Ok(shared_fields)
    }
}
