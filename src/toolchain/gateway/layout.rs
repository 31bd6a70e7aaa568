//! The paths that a Maven repository can hold. A build may ask for nothing else.

use super::GatewayError;

const METADATA: &str = "maven-metadata.xml";
const SNAPSHOT: &str = "SNAPSHOT";

/// The path of metadata or of an artifact's file. It is safe to append to a folder and to a URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct RepoPath(String);

/// The coordinates in the path of a file.
pub(super) struct Artifact<'a> {
    pub group: String,
    pub name: &'a str,
    pub version: &'a str,
    /// The classifier and the extension, as in `-tests.jar`.
    ending: &'a str,
}

impl RepoPath {
    pub fn parse(text: &str) -> Result<Self, GatewayError> {
        let is_plain = |segment: &str| {
            (1..=255).contains(&segment.len())
                && !segment.starts_with('.')
                && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_+~".contains(&byte))
        };
        let segments: Vec<_> = text.split('/').collect();
        let is_file = match segments[..] {
            [_, .., METADATA] => true,
            // A deployed snapshot has a time stamp in place of the word.
            [_, .., name, version, file] => file.starts_with(&format!("{name}-{}", version.trim_end_matches(SNAPSHOT))),
            _ => false,
        };
        if is_file && text.len() <= 1024 && segments.into_iter().all(is_plain) {
            Ok(Self(text.to_owned()))
        } else {
            Err(GatewayError::BadPath(text.to_owned()))
        }
    }

    pub fn metadata(group: &str, artifact: &str) -> Result<Self, GatewayError> {
        Self::parse(&format!("{}/{artifact}/{METADATA}", group.replace('.', "/")))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a repository may hold other content here tomorrow.
    pub fn changes(&self) -> bool {
        self.0.ends_with(METADATA) || self.artifact().is_some_and(|artifact| artifact.version.ends_with(SNAPSHOT))
    }

    pub fn is_snapshot(&self) -> bool {
        self.0.rsplit('/').nth(1).is_some_and(|folder| folder.ends_with(SNAPSHOT))
    }

    pub fn artifact(&self) -> Option<Artifact<'_>> {
        let [file, version, name, group] = self.0.rsplitn(4, '/').collect::<Vec<_>>()[..] else { return None };
        let ending = file.strip_prefix(&format!("{name}-{version}"))?;
        Some(Artifact { group: group.replace('/', "."), name, version, ending })
    }
}

impl Artifact<'_> {
    pub fn is_replaceable(&self) -> bool {
        self.version.ends_with(SNAPSHOT) && (self.ending.ends_with(".pom") || self.ending.ends_with(".jar"))
    }

    pub fn at_version(&self, version: &str) -> Result<RepoPath, GatewayError> {
        let Self { group, name, ending, .. } = self;
        RepoPath::parse(&format!("{}/{name}/{version}/{name}-{version}{ending}", group.replace('.', "/")))
    }
}
