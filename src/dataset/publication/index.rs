//! The names of a publication's files, and the two that say what it holds.

use std::{collections::HashMap, io::BufReader};

use serde::{Deserialize, Serialize};

use super::Host;
use crate::{
    dataset::DatasetError,
    model::{Control, Digest, RegressionId},
    store::PackagePlace,
};

pub const INDEX: &str = "dataset.json";
pub const CATALOGUE: &str = "catalogue.jsonl";
pub const PACKAGES: &str = "packages.jsonl";
pub const TABLE: &str = "regressions.parquet";

const FORMAT: u32 = 1;
const MAX_INDEX_BYTES: u64 = 1 << 20;

/// `dataset.json`
#[derive(Debug, Serialize, Deserialize)]
pub struct Index {
    pub format: u32,
    pub title: String,
    /// The SHA-256 of `catalogue.jsonl`.
    pub catalogue: Digest,
    /// The SHA-256 of `packages.jsonl`.
    pub packages: Digest,
}

/// A line of `packages.jsonl`.
#[derive(Serialize, Deserialize)]
pub struct PackageLine {
    pub id: RegressionId,
    #[serde(flatten)]
    pub place: PackagePlace,
}

impl Index {
    pub fn new(title: String, catalogue: Digest, packages: Digest) -> Self {
        Self { format: FORMAT, title, catalogue, packages }
    }

    /// The index and its own digest. None if the host has none.
    pub fn read(host: &Host, control: &Control) -> Result<Option<(Self, Digest)>, DatasetError> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let (file, digest) = match host.copy(INDEX, None, control) {
            Err(DatasetError::Absent(_)) => return Ok(None),
            copied => copied?,
        };
        if file.metadata().map_err(DatasetError::Scratch)?.len() > MAX_INDEX_BYTES {
            return Err(host.fault(INDEX, "is not as `regminer publish` writes it (it is larger than 1 MiB)"));
        }
        let foreign = |error| host.fault(INDEX, format!("is not as `regminer publish` writes it ({error})"));
        let json: serde_json::Value = serde_json::from_reader(BufReader::new(file)).map_err(foreign)?;
        let Head { format } = Head::deserialize(&json).map_err(foreign)?;
        if format > FORMAT {
            return Err(host.fault(INDEX, format!("has format {format}; upgrade regminer")));
        }
        Ok(Some((Self::deserialize(&json).map_err(foreign)?, digest)))
    }

    pub fn places(&self, host: &Host, control: &Control) -> Result<HashMap<RegressionId, PackagePlace>, DatasetError> {
        let (file, _) = host.copy(PACKAGES, Some(self.packages), control)?;
        let lines = serde_json::Deserializer::from_reader(BufReader::new(file)).into_iter::<PackageLine>();
        let place = |line: serde_json::Result<PackageLine>| {
            let PackageLine { id, place } =
                line.map_err(|error| host.fault(PACKAGES, format!("is damaged ({error})")))?;
            if !is_plain_name(&place.file) {
                return Err(host.fault(PACKAGES, format!("puts the package of {id} outside the dataset")));
            }
            Ok((id, place))
        };
        lines.map(place).collect()
    }
}

/// Whether a name stays within the folder or URL that it is joined to.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
}
