//! From the recording of one run to what each of its tests depends on.

use std::{
    collections::{BTreeSet, HashMap},
    io,
};

use super::{CompiledModule, record::RecordedRun, shared_fields::SharedFields};
use crate::{
    java::Name,
    jvm::{CodeUnit, Extent, Recording, Spectrum},
};

/// What the tests of one run depend on, together and each by itself.
#[derive(Default)]
pub(super) struct RunDependencies {
    pub run: RecordedRun,
    pub by_method: HashMap<String, OwnDependencies>,
}

/// What one test method depends on beyond its run.
#[derive(Default)]
pub(super) struct OwnDependencies {
    /// Its row of the run's spectrum.
    pub code: Vec<u32>,
    pub shared_fields: Vec<Name>,
}

impl RunDependencies {
    pub fn of(part: &CompiledModule, class: &str, recording: Recording) -> io::Result<Self> {
        let sorted = |classes: &[String]| Vec::from_iter(BTreeSet::from_iter(classes.iter().map(|it| Name::of(it))));
        let Spectrum { code, common, initialising, tests, .. } = recording.spectrum;
        let run = RecordedRun {
            classes: sorted(&recording.classes),
            reflected: sorted(&recording.reflected),
            files: recording.files,
            code,
            common,
            initialising,
        };
        let shared_fields = SharedFields::of(part, class, &run)?;
        let fields_of = |unit: &CodeUnit| match unit.extent {
            Extent::Method(signature) => shared_fields.in_method(unit.class, signature),
            Extent::Lines(_) => Ok(Vec::new()),
        };
        let fields_by_unit = run.code.iter().map(fields_of).collect::<io::Result<Vec<_>>>()?;
        let by_method = tests.into_iter().map(|(method, code)| {
            let fields = BTreeSet::from_iter(code.iter().flat_map(|index| &fields_by_unit[*index as usize]).copied());
            (method, OwnDependencies { code, shared_fields: Vec::from_iter(fields) })
        });
        Ok(Self { run, by_method: by_method.collect() })
    }
}
