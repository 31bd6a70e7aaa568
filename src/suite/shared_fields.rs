//! Which fields can carry a value from one test of a class to another? A test may find in one what another computed, and
//! so never run the code that it depends on.

use std::{collections::HashSet, io};

use super::{CompiledModule, record::RecordedRun};
use crate::{
    java::{ClassInfo, ClassMember, Name},
    jvm::Extent,
    model::Framework,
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
        let made = shared.filter(|unit| {
            let Extent::Method(signature) = unit.extent else { return false };
            let mut methods = part.info(unit.class).into_iter().flat_map(|class| &class.methods);
            methods.any(|method| method.signature == signature && &*method.name == "<init>")
        });
        let mut lasting: HashSet<_> = made.map(|unit| unit.class).collect();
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

/// The constants of an enum stay what they are, and their own fields count by themselves.
fn can_change(class: &ClassInfo, field: &ClassMember) -> bool {
    let is_value = field.descriptor.len() == 1 || IMMUTABLE.contains(&&*field.descriptor);
    let is_constant = class.supertypes.first().is_some_and(|base| base == "java.lang.Enum")
        && *field.descriptor == format!("L{};", class.name.replace('.', "/"));
    // The compiler's own start with `$`.
    !(field.is_final && (is_value || is_constant || field.name.starts_with('$')))
}
