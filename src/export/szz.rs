//! Fixes and their inducing commits, as pyszz reads them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{ExportError, ExportFolder};
use crate::model::{CommitId, MaybeUnknown, Record, RegressionId, Status};

pub const FILE: &str = "bugfix_commits.json";
/// In the best scenario of Rosa et al., a bug is reported this long after its last inducing commit.
const REPORT_DELAY: SignedDuration = SignedDuration::from_secs(60);

/// One fix. It may repair several regressions.
#[derive(Serialize)]
struct Fix {
    repo_name: String,
    fix_commit_hash: CommitId,
    /// The ground truth. pyszz adds its own answer as `inducing_commit_hash`.
    bug_commit_hash: BTreeSet<CommitId>,
    best_scenario_issue_date: Timestamp,
    language: [&'static str; 1],
    regminer_ids: Vec<RegressionId>,
}

#[derive(Default)]
pub struct GroundTruth(BTreeMap<(String, CommitId), Fix>);

impl GroundTruth {
    /// Adds a regression if tests have proven which commit induced it, and says whether it did.
    pub fn add(&mut self, record: &Record) -> bool {
        // A row of a list has no wc until it has been verified.
        if !record.ric_exact || record.wc.known().is_none() || record.status == Status::Broken {
            return false;
        }
        let induced = record.author_dates.ric.known().unwrap_or(record.dates.ric);
        let reported = induced.saturating_add(REPORT_DELAY).unwrap_or(induced);
        let fix = self.0.entry((record.project.clone(), record.rfc)).or_insert_with(|| Fix {
            repo_name: record.project.clone(),
            fix_commit_hash: record.rfc,
            bug_commit_hash: BTreeSet::new(),
            best_scenario_issue_date: reported,
            language: ["java"],
            regminer_ids: Vec::new(),
        });
        fix.bug_commit_hash.insert(record.ric);
        fix.best_scenario_issue_date = fix.best_scenario_issue_date.max(reported);
        fix.regminer_ids.push(record.id);
        true
    }

    pub fn write(&self, folder: &ExportFolder) -> Result<(), ExportError> {
        folder.write_with(FILE, |file| Ok(serde_json::to_writer_pretty(file, &Vec::from_iter(self.0.values()))?))
    }
}
