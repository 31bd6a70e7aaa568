//! Everything a regression needs to replay, with contents named by their digests.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Recipe, Side, Versions};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bundle {
    pub versions: Versions<Snapshot>,
    /// The Git diff from wc to ric.
    pub inducing_diff: Digest,
    /// The Git diff from buggy to rfc.
    pub fixing_diff: Digest,
}

impl Bundle {
    pub fn diff(&self, side: Side) -> Digest {
        if side == Side::Ric { self.inducing_diff } else { self.fixing_diff }
    }

    /// The digest of every content it names, some more than once.
    pub fn contents(&self) -> impl Iterator<Item = Digest> {
        let of_versions = self.versions.iter().flat_map(|(_, snapshot)| {
            let listings = [&snapshot.files, &snapshot.generated, &snapshot.migrated];
            let files = listings.into_iter().flat_map(|listing| listing.values().map(|file| file.sha256));
            files.chain(snapshot.recipe.jars().map(|jar| jar.sha256)).chain([snapshot.migration_diff])
        });
        of_versions.chain([self.inducing_diff, self.fixing_diff])
    }
}

/// One version. The recipe runs on `files`, with `generated` and then `migrated` laid over them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// The project, as committed.
    pub files: Listing,
    /// What its build tool makes before compiling: generated sources, filtered resources and prebuilt classes.
    pub generated: Listing,
    /// The tests, cut down and fitted to this version, with their helpers and resources.
    pub migrated: Listing,
    /// The Git diff from the tests as they were written to `migrated`.
    pub migration_diff: Digest,
    pub recipe: Recipe,
}

/// Files by their path in the tree.
pub type Listing = BTreeMap<String, FileRef>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileRef {
    pub sha256: Digest,
    pub mode: FileMode,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileMode {
    Plain,
    Executable,
    /// The content is the link's target.
    Symlink,
}
