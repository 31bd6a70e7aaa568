//! From what a JVM tells of one run to what each of its tests depends on.

use std::{collections::HashMap, io};

use fixedbitset::FixedBitSet;

use super::{
    Part,
    record::{Extent, Piece, Run},
};
use crate::{
    java::{ClassInfo, ClassMember, Name},
    jvm::Touched,
    model::Framework,
};

/// Types whose values never change, so that a final field of one carries nothing from test to test.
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

#[derive(Default)]
pub(super) struct Observation {
    pub run: Run,
    /// By test method, its own code and that which it inherits.
    pub shares: HashMap<String, [Vec<u32>; 2]>,
}

pub(super) fn observe(part: &Part, class: &str, touched: &Touched) -> io::Result<Observation> {
    let names = |classes: &[String]| {
        let mut names: Vec<_> = classes.iter().map(|class| Name::of(class)).collect();
        names.sort_unstable();
        names
    };
    let (classes, reflected, files) = (names(&touched.classes), names(&touched.reflected), touched.files.clone());
    let mut seen = Observation { run: Run { classes, reflected, files, ..Run::default() }, shares: HashMap::new() };
    let Some(shares) = &touched.shares else { return Ok(seen) };
    let set = |flags: &str| {
        let mut set = FixedBitSet::with_capacity(shares.names.len());
        set.extend(flags.bytes().take(shares.names.len()).enumerate().filter(|(_, it)| *it == b'1').map(|(at, _)| at));
        set
    };
    let list = |set: &FixedBitSet| set.ones().map(|place| place as u32).collect::<Vec<_>>();
    let common = set(&shares.common);
    (seen.run.code, seen.run.common) = (shares.names.iter().map(|name| piece(name)).collect(), list(&common));

    // A test may find in a field what an earlier one computed, and so never run the code that it depends on.
    let carriers = carriers(part, class, &seen.run.code)?;
    let mut left = HashMap::<_, FixedBitSet>::new();
    for share in &shares.tests {
        let mut own = set(&share.ran);
        let mut fields: Vec<_> = own.ones().flat_map(|place| &carriers[place]).collect();
        fields.sort_unstable();
        fields.dedup();
        let mut all = own.clone();
        fields.iter().filter_map(|field| left.get(*field)).for_each(|earlier| all.union_with(earlier));
        left.extend(fields.into_iter().map(|field| (*field, all.clone())));
        all.difference_with(&own);
        [&mut own, &mut all].into_iter().for_each(|set| set.difference_with(&common));
        seen.shares.insert(share.method.clone(), [list(&own), list(&all)]);
    }
    Ok(seen)
}

/// Of `pkg.Class name(descriptor)` or `pkg.Class:12`.
fn piece(name: &str) -> Piece {
    let (class, rest) = name.split_once([' ', ':']).unwrap_or((name, ""));
    let extent = rest.parse().map_or_else(|_| Extent::Method(Name::of(rest)), |line| Extent::Lines(vec![line]));
    Piece { class: Name::of(class), extent }
}

/// For each piece of code, the fields that it uses and that outlast a test, each by its class and its name.
fn carriers(part: &Part, test_class: &str, code: &[Piece]) -> io::Result<Vec<Vec<(Name, Name)>>> {
    let lineage = part.lineage(Name::of(test_class));
    let mut has_one_instance = part.suite.class(test_class).is_some_and(|it| it.framework == Framework::TestNg);
    for name in &lineage {
        has_one_instance |= part.classes[name].file.read()?.windows(9).any(|bytes| bytes == b"PER_CLASS");
    }
    let carrier = |(named, field): &(Name, Box<str>)| {
        let (class, info, member) = part.lineage(*named).into_iter().find_map(|class| {
            let info = part.info(class)?;
            Some((class, info, info.fields.iter().find(|member| member.name == *field)?))
        })?;
        let lasts = member.is_static || has_one_instance && lineage.contains(&class);
        (lasts && can_change(info, member)).then_some((class, Name::of(field)))
    };
    let of_piece = |piece: &Piece| match (&piece.extent, part.classes.get(&piece.class)) {
        (Extent::Method(signature), Some(class)) => {
            Ok(class.code()?.get(signature).into_iter().flat_map(|code| &code.fields).filter_map(carrier).collect())
        }
        _ => Ok(Vec::new()),
    };
    code.iter().map(of_piece).collect()
}

fn can_change(class: &ClassInfo, field: &ClassMember) -> bool {
    let is_value = field.descriptor.len() == 1 || IMMUTABLE.contains(&&*field.descriptor);
    // An enum's constant is a value unless it has fields that are not.
    let is_plain_constant = field.is_static
        && class.supertypes.first().is_some_and(|base| base == "java.lang.Enum")
        && *field.descriptor == format!("L{};", class.name.replace('.', "/"))
        && class.fields.iter().all(|other| other.is_static || !can_change(class, other));
    // The compiler's own start with `$`.
    !(field.is_final && (is_value || field.name.starts_with('$') || is_plain_constant))
}
