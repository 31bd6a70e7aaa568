//! The files of a regression's versions. Nothing is cloned or run for it.

use std::collections::BTreeSet;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Service, ServiceError, regressions::LookupError};
use crate::{model::Version, probe::ProbeError};

#[derive(Debug, Serialize, ToSchema)]
pub struct ListedFile {
    pub path: String,
    /// The lines that the tests ran, counted from 1.
    pub lines_run: BTreeSet<u32>,
}

impl Service {
    /// As the tests run on them: with the generated files and the migrated tests.
    pub fn files(&self, id: &str, version: Version) -> Result<Vec<ListedFile>, ServiceError> {
        let (tree, observation) = (self.at_hand(id)?.tree(version), self.observation(&self.regression(id)?)?);
        let listed = tree.iter().map(|(path, _)| {
            let run = observation.as_ref().and_then(|observation| observation[version].files.get(&**path));
            ListedFile { path: path.to_string(), lines_run: run.map(|run| run.lines.clone()).unwrap_or_default() }
        });
        Ok(listed.collect())
    }

    pub fn file(&self, id: &str, version: Version, path: &str) -> Result<Vec<u8>, ServiceError> {
        let tree = self.at_hand(id)?.tree(version);
        let file = tree.get(path).ok_or_else(|| LookupError::NoFile(version, path.chars().take(300).collect()))?;
        Ok(file.read().map_err(ProbeError::from)?)
    }
}
