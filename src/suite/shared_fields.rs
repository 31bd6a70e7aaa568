//! Which fields can carry a value from one test of a class to another? A test may find in one what another computed, and
//! so never run the code that it depends on.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    io,
};

use super::{
    CompiledModule, Reason,
    change::{ModuleChange, body},
    record::{Extent, RecordedModule, RecordedRun, RecordedTest},
};
use crate::{
    java::{ClassInfo, ClassMember, Name},
    model::{Framework, TestId},
};

/// Types whose values never change, so that a final field of one carries nothing.
const IMMUTABLE: [&str; 9] = [
    "Ljava/lang/String;",
    "Ljava/lang/Class;",
    "Ljava/lang/Integer;",
    "Ljava/lang/Long;",
    "Ljava/lang/Boolean;",
    "Ljava/math/BigInteger;",
    "Ljava/math/BigDecimal;",
    "Ljava/nio/charset/Charset;",
    "Ljava/util/regex/Pattern;",
];

/// Finds the fields whose values outlast a test.
pub(super) struct SharedFields<'a> {
    part: &'a CompiledModule,
    /// The classes that may have an instance which tests share. Their fields count as static ones do.
    lasting: HashSet<Name>,
}

impl<'a> SharedFields<'a> {
    pub fn of(part: &'a CompiledModule, test_class: &str, run: &RecordedRun) -> io::Result<Self> {
        let shared = run.common.iter().chain(&run.initialising).map(|place| &run.code[*place as usize]);
        let made = shared.filter(|piece| {
            let Extent::Method(signature) = piece.extent else { return false };
            let mut methods = part.info(piece.class).into_iter().flat_map(|class| &class.methods);
            methods.any(|method| method.signature == signature && &*method.name == "<init>")
        });
        let mut lasting: HashSet<_> = made.map(|piece| piece.class).collect();
        let lineage = part.lineage(Name::of(test_class));
        // Frameworks make the test's own instance before it starts, but mostly one for each.
        let mut has_one_instance = part.suite.class(test_class).is_some_and(|it| it.framework == Framework::TestNg);
        for name in &lineage {
            has_one_instance |= part.classes[name].file.read()?.windows(9).any(|bytes| bytes == b"PER_CLASS");
        }
        lasting.retain(|class| has_one_instance || !lineage.contains(class));
        Ok(Self { part, lasting })
    }

    /// The shared fields that a method uses.
    pub fn in_method(&self, class: Name, signature: Name) -> io::Result<Vec<Name>> {
        let Some(class) = self.part.classes.get(&class).filter(|_| signature != Name::of("<clinit>()V")) else {
            return Ok(Vec::new());
        };
        let shared_field = |(named, field): &(Name, Box<str>)| {
            let (owner, info, member) = self.part.lineage(*named).into_iter().find_map(|owner| {
                let info = self.part.info(owner)?;
                Some((owner, info, info.fields.iter().find(|member| member.name == *field)?))
            })?;
            let lasts = member.is_static || self.lasting.contains(&owner);
            (lasts && can_change(info, member)).then(|| Name::of(&format!("{}.{field}", info.name)))
        };
        Ok(class.code()?.get(&signature).into_iter().flat_map(|code| &code.fields).filter_map(shared_field).collect())
    }
}

impl ModuleChange<'_> {
    /// Adds the tests that a field ties to a chosen one of their class, in either direction, so that they run together.
    pub(super) fn spread(&self, old: &RecordedModule, chosen: &mut BTreeMap<TestId, Reason>) {
        let mut idle = HashMap::<_, Vec<_>>::new();
        for (id, test) in
            old.tests.iter().filter(|(id, test)| !test.shared_fields.is_empty() && !chosen.contains_key(id))
        {
            let is_there = self
                .part
                .suite
                .class(id.class())
                .is_some_and(|it| !test.is_declared || it.methods.contains(id.method()));
            idle.entry(id.class()).or_default().extend(is_there.then_some((id, test)));
        }
        let mut queue: VecDeque<_> = chosen.keys().cloned().collect();
        while let Some(id) = queue.pop_front() {
            let Some(siblings) = idle.get_mut(id.class()).filter(|siblings| !siblings.is_empty()) else { continue };
            // If its code cannot be read, it may use any.
            let shared_fields = self.shared_fields(old, &id, old.run_of(siblings[0].1)).ok();
            let is_tied = |test: &RecordedTest| {
                shared_fields.as_ref().is_none_or(|all| test.shared_fields.iter().any(|it| all.contains(it)))
            };
            for (sibling, _) in siblings.extract_if(.., |(_, test)| is_tied(test)) {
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
        for piece in known.into_iter().flat_map(|test| old.covered(test)) {
            if let (Extent::Method(signature), Some(class)) = (&piece.extent, self.classes.get(&piece.class)) {
                let bodies = [class.old.as_ref(), self.part.info(piece.class)].map(|it| body(it?, *signature));
                methods.extend((bodies[0] != bodies[1]).then_some((piece.class, *signature)));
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

/// The constants of an enum stay what they are, and their own fields count by themselves.
fn can_change(class: &ClassInfo, field: &ClassMember) -> bool {
    let is_value = field.descriptor.len() == 1 || IMMUTABLE.contains(&&*field.descriptor);
    let is_constant = class.supertypes.first().is_some_and(|base| base == "java.lang.Enum")
        && *field.descriptor == format!("L{};", class.name.replace('.', "/"));
    // The compiler's own start with `$`.
    !(field.is_final && (is_value || is_constant || field.name.starts_with('$')))
}
