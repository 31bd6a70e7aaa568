//! The file of `--outcomes`, which a campaign reads at its start and rewrites after each slice.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    dataset::{
        Document,
        outcomes::{self, Outcomes},
    },
    model::{CandidateReport, Outcome},
    package::Destination,
    service::{ServiceError, target::Target},
};

pub struct OutcomeFile {
    path: PathBuf,
}

impl OutcomeFile {
    /// Tells the targets what the file knows. It need not exist yet.
    pub fn open(path: &Path, targets: &mut [Target]) -> Result<Self, ServiceError> {
        let file = Self { path: path.to_owned() };
        Destination::new(path)?;
        let known = Arc::new(file.read()?.into_iter().map(|(commit, (_, outcome))| (commit, outcome)).collect());
        targets.iter_mut().for_each(|target| target.options.known = Arc::clone(&known));
        Ok(file)
    }

    /// Adds to the file as it is now, as somebody may have added rows since the start.
    pub(super) fn add(&self, project: &str, reports: &[CandidateReport]) -> Result<(), ServiceError> {
        let mut all = self.read()?;
        all.extend(reports.iter().map(|report| (report.commit, (project.to_owned(), Outcome::of(report)))));
        Ok(Destination::new(&self.path)?.finish(&outcomes::write(&all))?)
    }

    fn read(&self) -> Result<Outcomes, ServiceError> {
        Ok(if self.path.exists() { outcomes::read(&Document::read(&self.path)?)? } else { Outcomes::new() })
    }
}
