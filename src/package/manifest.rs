//! `manifest.json`, and where the parts of a bundle lie in a package.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FORMAT, Flaw};
use crate::{
    git,
    model::{
        Annotation, Bundle, Digest, FileMode, FileRef, Jar, Listing, Recipe, Record, Side, Snapshot, Version, Versions,
    },
};

pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const TIMELINE: &str = "timeline.json";
const INDUCING_DIFF: &str = "inducing.diff";
const FIXING_DIFF: &str = "fixing.diff";

/// Describes a package. Readers must expect new fields.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    /// Raised only by a change that older readers would misread.
    pub format: u64,
    /// Its `status` is always `packaged`.
    pub record: Record,
    /// What people have said of the regression, oldest first.
    pub annotations: BTreeSet<Annotation>,
    /// Names what is replayed: `environments`, and the `files` of `versions/`, `jars/` and the two diffs.
    pub payload: Digest,
    /// How each version is compiled and its tests are run. A jar is the file that has its SHA-256.
    pub environments: Versions<Recipe>,
    /// Every file of the package but this one.
    pub files: Listing,
}

pub(super) fn plain(sha256: Digest) -> FileRef {
    FileRef { sha256, mode: FileMode::Plain }
}

/// `part` is `project`, `generated`, `migrated` or `migration.diff`.
pub(super) fn place_of(version: Version, part: &str) -> String {
    format!("versions/{version}/{part}")
}

pub(super) fn place_of_reduction(side: Side) -> String {
    format!("critical/{side}.json")
}

pub fn place_of_jar(jar: &Jar) -> String {
    let name = format!("{}-{}", jar.artifact.split(':').nth(1).unwrap_or(&jar.artifact), jar.version);
    let kept = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    format!("jars/{}-{:.12}.jar", name.chars().take(100).map(kept).collect::<String>(), jar.sha256)
}

/// The files that hold a bundle.
pub(super) fn payload_files(bundle: &Bundle) -> Listing {
    let mut files = Listing::new();
    files.insert(INDUCING_DIFF.into(), plain(bundle.inducing_diff));
    files.insert(FIXING_DIFF.into(), plain(bundle.fixing_diff));
    for (version, snapshot) in bundle.versions.iter() {
        let layers =
            [("project", &snapshot.files), ("generated", &snapshot.generated), ("migrated", &snapshot.migrated)];
        for (part, listing) in layers {
            let dir = place_of(version, part);
            files.extend(listing.iter().map(|(path, file)| (git::join(&dir, path), *file)));
        }
        files.insert(place_of(version, "migration.diff"), plain(snapshot.migration_diff));
        files.extend(snapshot.recipe.jars().map(|jar| (place_of_jar(jar), plain(jar.sha256))));
    }
    files
}

/// Takes `environments` as JSON, so that a release which knows other fields gets the same digest.
pub(super) fn payload_digest(environments: Value, files: &Listing) -> Digest {
    let is_payload = |path: &str| {
        path.starts_with("versions/") || path.starts_with("jars/") || [INDUCING_DIFF, FIXING_DIFF].contains(&path)
    };
    let files: BTreeMap<_, _> = files.iter().filter(|(path, _)| is_payload(path)).collect();
    let mut payload = json!({ "environments": environments, "files": files });
    payload.sort_all_objects();
    Digest::of_json(&payload)
}

impl Manifest {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        #[derive(Deserialize)]
        struct Head {
            format: u64,
            #[serde(default)]
            environments: Value,
        }
        let invalid = |error: serde_json::Error| Flaw::Manifest(error.to_string().chars().take(300).collect());
        // A later format may differ in anything else.
        let Head { format, environments } = serde_json::from_slice(bytes).map_err(invalid)?;
        if format > FORMAT {
            return Err(Flaw::Newer(format));
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(invalid)?;
        if payload_digest(environments, &manifest.files) != manifest.payload {
            return Err(Flaw::altered(MANIFEST, "does not match its own payload digest"));
        }
        Ok(manifest)
    }

    pub(super) fn bundle(&self) -> Result<Bundle, Flaw> {
        let lacks = |what: &str| Flaw::Manifest(format!("it lists no {what}"));
        let digest = |path: &str| self.files.get(path).map(|file| file.sha256).ok_or_else(|| lacks(path));
        let listing = |dir: String| -> Listing {
            self.files.iter().filter_map(|(path, file)| Some((git::relative(&dir, path)?.to_owned(), *file))).collect()
        };
        let jars: BTreeSet<_> = listing("jars".into()).values().map(|file| file.sha256).collect();
        let versions = Versions::try_from_fn(|version| {
            let recipe = self.environments[version].clone();
            if let Some(jar) = recipe.jars().find(|jar| !jars.contains(&jar.sha256)) {
                return Err(lacks(&place_of_jar(jar)));
            }
            Ok(Snapshot {
                files: listing(place_of(version, "project")),
                generated: listing(place_of(version, "generated")),
                migrated: listing(place_of(version, "migrated")),
                migration_diff: digest(&place_of(version, "migration.diff"))?,
                recipe,
            })
        })?;
        Ok(Bundle { versions, inducing_diff: digest(INDUCING_DIFF)?, fixing_diff: digest(FIXING_DIFF)? })
    }
}
