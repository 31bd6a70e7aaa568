//! From what a JVM tells of one run to what each of its tests depends on.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use super::{
    CompiledModule,
    record::{Extent, Piece, RecordedRun},
    shared_fields::SharedFields,
};
use crate::{java::Name, jvm::Touched};

#[derive(Default)]
pub(super) struct RunDependencies {
    pub run: RecordedRun,
    /// For each test method, the code that it ran and the shared fields that it used.
    pub shares: HashMap<String, (Vec<u32>, Vec<Name>)>,
}

pub(super) fn observe(part: &CompiledModule, class: &str, touched: &Touched) -> io::Result<RunDependencies> {
    let names = |classes: &[String]| Vec::from_iter(BTreeSet::from_iter(classes.iter().map(|class| Name::of(class))));
    let classes = names(&touched.classes);
    let reflected = names(&touched.reflected);
    let files = touched.files.clone();
    let mut run = RecordedRun { classes, reflected, files, ..RecordedRun::default() };
    let mut by_test = HashMap::new();
    if let Some(shares) = &touched.shares {
        let places = |flags: &str| {
            let flags = (0..shares.names.len() as u32).zip(flags.bytes());
            Vec::from_iter(flags.filter(|(_, flag)| *flag == b'1').map(|(place, _)| place))
        };
        run.code = shares.names.iter().map(|name| piece(name)).collect();
        run.common = places(&shares.common);
        run.initialising = places(&shares.initialising);
        let shared_fields = SharedFields::of(part, class, &run)?;
        let of_piece = |piece: &Piece| match piece.extent {
            Extent::Method(signature) => shared_fields.in_method(piece.class, signature),
            Extent::Lines(_) => Ok(Vec::new()),
        };
        let shared_fields = run.code.iter().map(of_piece).collect::<io::Result<Vec<_>>>()?;
        for share in &shares.tests {
            let own = places(&share.ran);
            let fields = BTreeSet::from_iter(own.iter().flat_map(|place| &shared_fields[*place as usize]).copied());
            by_test.insert(share.method.clone(), (own, Vec::from_iter(fields)));
        }
    }
    Ok(RunDependencies { run, shares: by_test })
}

/// Parses `pkg.Class name(descriptor)` or `pkg.Class:12`.
fn piece(name: &str) -> Piece {
    let (class, rest) = name.split_once([' ', ':']).unwrap_or((name, ""));
    let extent = rest.parse().map_or_else(|_| Extent::Method(Name::of(rest)), |line| Extent::Lines(vec![line]));
    Piece { class: Name::of(class), extent }
}
