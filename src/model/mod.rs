//! The words that every other module speaks: ids, verdicts, records and recipes. No I/O.

mod bundle;
mod control;
mod critical;
mod curation;
mod doubt;
mod evidence;
mod funnel;
mod ids;
mod recipe;
mod record;
mod reproduction;
mod runtime_paths;
mod schedule;
mod status;
mod summary;
mod test_paths;
mod timeline;
mod unknown;
mod verdict;
mod version;

pub use bundle::{Bundle, FileMode, FileRef, Listing, Snapshot};
pub use control::{AnalysisStage, CancelOnDrop, Cancelled, Control, ErrorKind, Event, Scope, root_cause};
pub use critical::{
    Algorithm, Critical, CriticalChanges, Effect, Granularity, LineChange, Lines, Reduction, Side, Sides, Step,
};
pub use curation::{Annotation, Curation, Entry, OnChange, Remark};
pub use doubt::{Checks, Doubt, FaultyLines, Finding, Quality, Trial};
pub use evidence::{Clue, ClueSource, Evidence};
pub use funnel::{
    CandidateReport, CpuSeconds, DropReason, Funnel, MiningProgress, Obstacle, Outcome, TestFate, TestReport,
    Unfinished,
};
pub use ids::{CommitId, Digest, IdError, RegressionId, TestId};
pub use recipe::{
    ClasspathEntry, Conditions, FileSet, Framework, Jar, Launch, Prebuilt, Recipe, ResourceSet, SourceSet, Weave,
};
pub use record::{Change, EngineKind, Mark, Migration, Record, Repair, SummaryBy};
pub use reproduction::{
    Moment, Reproduction, ReproductionKind, RunCounts, ScheduledRuns, StuckThread, ThreadNote, ThreadStep, Wait,
};
pub use schedule::{Action, AnchoredSite, Delay, Schedule, Site};
pub use status::{Status, StatusEvent};
pub use test_paths::{Archive, JavaModule, TestPaths};
pub use timeline::{Basis, CommitSummary, Phase, Point, Timeline};
pub use unknown::MaybeUnknown;
pub use verdict::{Cause, Signature, Verdict};
pub use version::{Version, Versions};

/// How JSON spells a variant without fields, such as a [`Status`] or a [`Mark`].
pub fn spelling(variant: &impl serde::Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|json| json.as_str().map(str::to_owned)).unwrap_or_default()
}
