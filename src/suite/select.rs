//! Which tests does a change reach, and why?

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use serde::Serialize;

use super::{
    ProjectChanges, Reason, TestStatus,
    change::{ChangedClass, ModuleChange, body},
    export::method_name,
    record::{RecordedModule, RecordedTest},
};
use crate::{
    impact::{ClassUsage, Inspection, classes_extending_libraries},
    java::{ClassMember, Name},
    jvm::Extent,
    model::TestId,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Test classes that refer to a changed class, directly or indirectly. Misses reflection and files
    Static,
    /// Test classes that loaded a changed class or touched a changed file
    Class,
    /// Tests that ran a changed method, or depend on a changed declaration or file
    #[default]
    Method,
    /// As method, but a changed or deleted statement selects only the tests that ran it
    Statement,
}

#[derive(Debug, Clone)]
pub struct Chosen {
    pub part: usize,
    pub test: TestId,
    pub reason: Reason,
}

impl ProjectChanges<'_> {
    /// The tests to run, sorted by module and then by name.
    pub fn select(&self, mode: Mode) -> Vec<Chosen> {
        let of_parts = self.modules.iter().enumerate().flat_map(|(part, change)| {
            change.select(mode).into_iter().map(move |(test, reason)| Chosen { part, test, reason })
        });
        of_parts.collect()
    }

    /// The tests that passed when they last ran, and would do just the same again.
    pub fn still_passing(&self) -> BTreeSet<TestId> {
        let of_parts = self.modules.iter().flat_map(|change| {
            let chosen = change.select(Mode::Method);
            let old = change.old;
            let passed = move |id: &TestId| {
                old.and_then(|it| it.tests.get(id)).is_some_and(|it| it.status == TestStatus::Passed)
            };
            change.tests().into_iter().filter(move |id| !chosen.contains_key(id) && passed(id))
        });
        of_parts.collect()
    }
}

impl ModuleChange<'_> {
    pub(super) fn select(&self, mode: Mode) -> BTreeMap<TestId, Reason> {
        let tests = self.tests();
        let leads = if mode == Mode::Static { self.leads() } else { HashMap::new() };
        let reason = |id: &TestId| {
            let Some((old, test)) = self.old.and_then(|old| Some((old, old.tests.get(id)?))) else {
                return Some(Reason::New);
            };
            let refers = || leads.get(&Name::of(id.class())).map(|class| Reason::Refers(class.to_string()));
            let failed = test.status.has_failed().then_some(Reason::Failed);
            self.reach(old, id, mode).or_else(refers).or(failed).or(test.is_outdated.then_some(Reason::Outdated))
        };
        let mut chosen: BTreeMap<_, _> = tests.iter().filter_map(|id| Some((id.clone(), reason(id)?))).collect();
        if matches!(mode, Mode::Static | Mode::Class) {
            let first: HashMap<_, _> = chosen.keys().rev().map(|id| (id.class().to_owned(), id.clone())).collect();
            for (id, first) in tests.iter().filter_map(|id| Some((id, first.get(id.class())?))) {
                chosen.entry(id.clone()).or_insert_with(|| Reason::Sibling(first.clone()));
            }
        } else if let Some(old) = self.old {
            self.add_linked_tests(old, &mut chosen);
        }
        chosen
    }

    /// For each class that refers to a changed one, by any number of steps, the nearest such.
    fn leads(&self) -> HashMap<Name, &str> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for (name, class) in &self.part.classes {
            class.info.mentions.iter().for_each(|used| users.entry(used).or_default().push(*name));
        }
        let changed = self.classes.iter().filter(|(_, class)| class.is_real);
        let mut queue: VecDeque<_> = changed.map(|(name, class)| (*name, class.name.as_str())).collect();
        let mut leads = HashMap::new();
        while let Some((name, to)) = queue.pop_front() {
            leads.entry(name).or_insert(to);
            queue.extend(users.remove(&name).into_iter().flatten().map(|user| (user, to)));
        }
        leads
    }

    /// How the change reaches what a recorded test was seen to depend on.
    fn reach(&self, old: &RecordedModule, id: &TestId, mode: Mode) -> Option<Reason> {
        let test = &old.tests[id];
        let run = old.run_of(test);
        if old.setting != self.part.setting {
            return Some(Reason::Setting);
        } else if mode == Mode::Static {
            return None;
        }
        let loaded =
            self.classes.iter().filter(|(name, class)| class.is_real && run.classes.binary_search(name).is_ok());
        let loaded: Vec<_> = loaded.map(|(name, class)| (*name, class)).collect();
        let by_code = match loaded.first() {
            None => None,
            Some((_, class)) if mode == Mode::Class => Some(Reason::Class(class.name.clone())),
            Some(_) => self.reach_within(old, (id, test), &loaded, mode),
        };
        let path = || run.files.iter().find(|path| self.files.contains(path.as_str()));
        let file = || path().map(|path| Reason::File(if path.is_empty() { ".".into() } else { path.clone() }));
        by_code.or_else(file).or((test.is_open && old.layout != self.layout).then_some(Reason::Unseen))
    }

    fn reach_within(
        &self,
        module: &RecordedModule,
        (id, test): (&TestId, &RecordedTest),
        loaded: &[(Name, &ChangedClass)],
        mode: Mode,
    ) -> Option<Reason> {
        let mut methods = HashSet::new();
        let mut signatures = HashSet::new();
        let mut lines = HashSet::new();
        for unit in module.needed(test) {
            let is_changed = self.classes.contains_key(&unit.class);
            match &unit.extent {
                Extent::Method(signature) => {
                    signatures.insert(*signature);
                    methods.extend(is_changed.then_some((unit.class, *signature)));
                }
                Extent::Lines(now) => lines.extend(now.iter().filter(|_| is_changed).map(|line| (unit.class, *line))),
            }
        }
        let is_sibling = |method: &ClassMember| {
            let name = &*method.name;
            let is_test = || {
                module.tests.contains_key(&TestId::new(id.class(), name))
                    || self.part.suite.class(id.class()).is_some_and(|class| class.methods.contains(name))
            };
            name != id.method() && (name.starts_with("lambda$") || name.starts_with("access$") || is_test())
        };
        let lineage = self.part.lineage(Name::of(id.class()));
        let extending_libraries =
            classes_extending_libraries(module.run_of(test).classes.iter().copied(), |name| self.part.info(name));
        loaded.iter().find_map(|&(name, class)| {
            let (Some(old), Some(new)) = (&class.old, self.part.info(name)) else {
                return Some(Reason::Class(class.name.clone()));
            };
            let ran = |method: &ClassMember| methods.contains(&(name, method.signature));
            let mut edited = old.methods.iter().filter(|it| ran(it) && body(new, it.signature) != Some(it.body));
            let by_body = edited.find_map(|method| {
                let whole = Some(Reason::Method(method_name(old, method)));
                let Some((all, edit)) = class.edits.get(&method.signature).filter(|_| mode == Mode::Statement) else {
                    return whole;
                };
                let has_run = |line: &&u32| lines.contains(&(name, **line));
                // Code without a table of lines, or too long to be marked, tells only that it was entered.
                let is_marked = !all.contains(&0) && all.iter().any(|line| has_run(&line));
                let Some(changed) = edit.changed.as_ref().filter(|_| is_marked) else { return whole };
                let place = module.classes[&name].source.as_ref().unwrap_or(&class.name);
                changed.iter().find(has_run).map(|line| Reason::Line(format!("{place}:{line}")))
            });
            by_body.or_else(|| {
                let inspection = match module.run_of(test).reflected.contains(&name) {
                    _ if lineage.contains(&name) => Inspection::TestClass { is_sibling: &is_sibling },
                    true => Inspection::Reflected,
                    false => Inspection::None,
                };
                let usage = ClassUsage {
                    ran: &ran,
                    signatures: &signatures,
                    inspection,
                    extends_library: extending_libraries.contains(&name),
                };
                (usage.declarations_checksum(old) != usage.declarations_checksum(new))
                    .then(|| Reason::Declaration(class.name.clone()))
            })
        })
    }
}
