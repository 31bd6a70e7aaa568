//! From what a JVM tells of one run to what each of its tests depends on.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use super::{
    Part,
    carriers::Carriers,
    record::{Extent, Piece, Run},
};
use crate::{java::Name, jvm::Touched};

#[derive(Default)]
pub(super) struct Observation {
    pub run: Run,
    /// By test method, its own code and its carriers.
    pub shares: HashMap<String, (Vec<u32>, Vec<Name>)>,
}

pub(super) fn observe(part: &Part, class: &str, touched: &Touched) -> io::Result<Observation> {
    let names = |classes: &[String]| Vec::from_iter(BTreeSet::from_iter(classes.iter().map(|class| Name::of(class))));
    let (classes, reflected, files) = (names(&touched.classes), names(&touched.reflected), touched.files.clone());
    let (mut run, mut by_test) = (Run { classes, reflected, files, ..Run::default() }, HashMap::new());
    if let Some(shares) = &touched.shares {
        let places = |flags: &str| {
            let flags = (0..shares.names.len() as u32).zip(flags.bytes());
            Vec::from_iter(flags.filter(|(_, flag)| *flag == b'1').map(|(place, _)| place))
        };
        run.code = shares.names.iter().map(|name| piece(name)).collect();
        (run.common, run.initialising) = (places(&shares.common), places(&shares.initialising));
        let carriers = Carriers::of(part, class, &run)?;
        let of_piece = |piece: &Piece| match piece.extent {
            Extent::Method(signature) => carriers.in_method(piece.class, signature),
            Extent::Lines(_) => Ok(Vec::new()),
        };
        let carriers = run.code.iter().map(of_piece).collect::<io::Result<Vec<_>>>()?;
        for share in &shares.tests {
            let own = places(&share.ran);
            let fields = BTreeSet::from_iter(own.iter().flat_map(|place| &carriers[*place as usize]).copied());
            by_test.insert(share.method.clone(), (own, Vec::from_iter(fields)));
        }
    }
    Ok(Observation { run, shares: by_test })
}

/// Of `pkg.Class name(descriptor)` or `pkg.Class:12`.
fn piece(name: &str) -> Piece {
    let (class, rest) = name.split_once([' ', ':']).unwrap_or((name, ""));
    let extent = rest.parse().map_or_else(|_| Extent::Method(Name::of(rest)), |line| Extent::Lines(vec![line]));
    Piece { class: Name::of(class), extent }
}
