//! The fields of `d4j query`.

use clap::ValueEnum;

use super::{D4jProject, modified_classes, trigger_names};
use crate::{
    model::{Control, MaybeUnknown, Version, spelling},
    package::Replay,
    service::{Service, ServiceError, measurements, replay},
    store::StoredRegression,
};

macro_rules! fields {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
        pub enum Field {
            $(#[value(name = $name)] $variant,)*
        }
    };
}

fields! {
    BugId = "bug.id",
    ProjectId = "project.id",
    ProjectName = "project.name",
    BuildFile = "project.build.file",
    Vcs = "project.vcs",
    Repository = "project.repository",
    BugsCsv = "project.bugs.csv",
    Buggy = "revision.id.buggy",
    Fixed = "revision.id.fixed",
    Inducing = "revision.id.inducing",
    Working = "revision.id.working",
    BuggyDate = "revision.date.buggy",
    FixedDate = "revision.date.fixed",
    InducingDate = "revision.date.inducing",
    WorkingDate = "revision.date.working",
    ReportId = "report.id",
    ReportUrl = "report.url",
    ModifiedClasses = "classes.modified",
    RelevantClasses = "classes.relevant.src",
    RelevantTestClasses = "classes.relevant.test",
    RelevantTests = "tests.relevant",
    Triggers = "tests.trigger",
    Causes = "tests.trigger.cause",
    DeprecatedVersion = "deprecated.version",
    DeprecatedReason = "deprecated.reason",
    RegminerId = "regminer.id",
    Marks = "regminer.marks",
}

impl Field {
    pub fn is_list(self) -> bool {
        use Field::*;
        matches!(
            self,
            ModifiedClasses | RelevantClasses | RelevantTestClasses | RelevantTests | Triggers | Causes | Marks
        )
    }
}

/// The values of a field: none where it is not known. The three kinds of relevance are measured at rfc.
pub fn bug_field(
    service: &Service,
    project: &D4jProject,
    number: u32,
    bug: &StoredRegression,
    field: Field,
    control: &Control,
) -> Result<Vec<String>, ServiceError> {
    let record = &bug.record;
    let commit = |version| Vec::from_iter(record.commit(version).known().map(String::from));
    let date = |version| Vec::from_iter(record.dates[version].known().map(|it| it.strftime("%F %T %z").to_string()));
    let replay = || replay::load(service, record.id, control);
    let fixed = || measurements::suite_setup(service, &replay()?, Version::Rfc, control);
    Ok(match field {
        Field::BugId => vec![number.to_string()],
        Field::ProjectId => vec![project.id.clone()],
        Field::ProjectName => vec![record.project.clone()],
        Field::Vcs => vec!["Vcs::Git".into()],
        Field::Repository => record.repository.iter().cloned().collect(),
        Field::Buggy => commit(Version::Buggy),
        Field::Fixed => commit(Version::Rfc),
        Field::Inducing => commit(Version::Ric),
        Field::Working => commit(Version::Wc),
        Field::BuggyDate => date(Version::Buggy),
        Field::FixedDate => date(Version::Rfc),
        Field::InducingDate => date(Version::Ric),
        Field::WorkingDate => date(Version::Wc),
        Field::ReportId | Field::ReportUrl => vec!["UNKNOWN".into()],
        Field::BuildFile | Field::BugsCsv | Field::DeprecatedVersion => Vec::new(),
        Field::DeprecatedReason => Vec::from_iter(project.bugs.get(&number).and_then(|bug| bug.withdrawal.clone())),
        Field::RegminerId => vec![record.id.to_string()],
        Field::Marks => record.marks.iter().map(spelling).collect(),
        Field::ModifiedClasses => modified_classes(record, Version::Rfc),
        Field::Triggers => trigger_names(&record.tests),
        Field::Causes => {
            let verdict = &record.verdicts.buggy;
            let cause = verdict.signature().map_or(verdict.to_string(), ToString::to_string);
            trigger_names(&record.tests).iter().map(|test| format!("{test} --> {cause}")).collect()
        }
        Field::RelevantClasses => fixed()?.loaded_classes.into_iter().collect(),
        Field::RelevantTestClasses => fixed()?.loaded_tests.into_iter().collect(),
        Field::RelevantTests => relevant_tests(service, &replay()?, control)?,
    })
}

/// The test classes that load a class which the fix modifies.
pub(super) fn relevant_tests(
    service: &Service,
    replay: &Replay,
    control: &Control,
) -> Result<Vec<String>, ServiceError> {
    let classes = modified_classes(&replay.record, Version::Rfc);
    measurements::of_suite(service, replay, Version::Rfc, "the relevant tests", control, |suite, executor| {
        suite.loading(executor, &classes, control)
    })
}
