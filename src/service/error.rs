//! What can go wrong in a use case. [`ServiceError`] wraps these errors, and those of the modules below.

use std::path::PathBuf;

use crate::{
    git::GitError,
    mine::MineError,
    model::{Cancelled, Digest, ErrorKind, RegressionId, Version},
};

/// Defines [`ServiceError`]. Each line wraps an error that has a `kind` method.
macro_rules! service_errors {
    ($($variant:ident($error:ty),)*) => {
        #[derive(Debug, thiserror::Error)]
        pub enum ServiceError {
            #[error(transparent)]
            Cancelled(#[from] Cancelled),
            $(#[error(transparent)] $variant(#[from] $error),)*
        }

        impl ServiceError {
            pub fn kind(&self) -> ErrorKind {
                match self {
                    Self::Cancelled(_) => ErrorKind::Cancelled,
                    $(Self::$variant(error) => error.kind(),)*
                }
            }
        }
    };
}

service_errors! {
    Annotation(AnnotationError),
    Critical(crate::critical::CriticalError),
    Snapshot(SnapshotError),
    D4j(D4jError),
    Dataset(crate::dataset::DatasetError),
    Export(crate::export::ExportError),
    Download(DownloadError),
    Git(GitError),
    Job(JobError),
    Lookup(LookupError),
    Mine(crate::mine::MineError),
    Sample(crate::mine::sample::SampleError),
    Package(crate::package::PackageError),
    Probe(crate::probe::ProbeError),
    Replay(ReplayError),
    Report(UnknownRegression),
    Reproduce(crate::reproduce::ReproduceError),
    Source(SourceError),
    Project(ProjectError),
    Store(crate::store::StoreError),
    Suite(crate::suite::SuiteError),
    Token(TokenError),
    Verification(VerificationError),
    Workspace(crate::workspace::WorkspaceError),
}

impl ServiceError {
    /// The error without advice to pass an option, for a request that has no command line.
    pub fn for_request(self) -> Self {
        match self {
            Self::Mine(MineError::NoBuild(project)) => ProjectError::NoBuild(project).into(),
            Self::Mine(MineError::Git(GitError::Empty(project))) => ProjectError::NoCommits(project).into(),
            error => error,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum AnnotationError {
    #[error("the {what} must have 1 to {limit} characters")]
    BadText { what: &'static str, limit: usize },
    #[error("{0:?} cannot be a tag; use one word of up to 40 letters, digits and dashes")]
    BadTag(String),
    #[error("{0} does not have the tag {1:?}, so there is nothing to dispute")]
    NotTagged(RegressionId, String),
    #[error("{0} does not have the doubt {1}, so there is nothing to dismiss")]
    NotDoubted(RegressionId, crate::model::Doubt),
    #[error("a check is the result of a probe, and cannot be written; ask for one instead")]
    WrittenCheck,
    #[error("a written summary is by a model or by a person")]
    WrittenFacts,
}

impl AnnotationError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

#[derive(Debug, thiserror::Error)]
pub enum D4jError {
    #[error("there is no project {0:?}; `pids` lists them")]
    UnknownProject(String),
    #[error("{project} has no bug {number}; `bids -p {project}` lists its bugs")]
    UnknownBug { project: String, number: u32 },
    #[error("{project}-{number} is deprecated: {reason}")]
    Withdrawn { project: String, number: u32, reason: String },
    #[error("this folder was made by `regminer checkout`, which hides where the fix is; use `d4j checkout`")]
    NoHints,
    /// `errors` are worded as by javac. Defects4J's command line prints them in Ant's way.
    #[error("the {} do not compile", if *is_in_tests { "tests" } else { "sources" })]
    Compilation { is_in_tests: bool, errors: Vec<String> },
    #[error("{test} did not run: {reason}")]
    NotRun { test: String, reason: String },
    #[error("{0:?} is not the name of a class; give one per line, such as org.example.Parser")]
    BadClass(String),
    #[error("there is no class to measure; name some in a file with -i")]
    NothingToCover,
}

impl D4jError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the package of {id}: {cause}. `regminer verify {id}` builds it from its project instead")]
pub struct DownloadError {
    pub id: RegressionId,
    pub cause: String,
    pub kind: ErrorKind,
}

impl DownloadError {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    #[error("{0} jobs are already waiting; try again when some have finished")]
    Busy(usize),
    #[error("no job has the id {0:?}; submit the request again")]
    Unknown(String),
    #[error("the job {0} belongs to another server on this data folder; ask that one")]
    Elsewhere(String),
    #[error("cannot start a thread for jobs: {0}; raise the limit on processes")]
    NoThread(std::io::Error),
    #[error("the request cannot be stored ({0}); name paths in UTF-8")]
    Unstorable(serde_json::Error),
}

impl JobError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Unknown(_) => ErrorKind::NotFound,
            Self::Elsewhere(_) | Self::Unstorable(_) => ErrorKind::BadInput,
            Self::Busy(_) | Self::NoThread(_) => ErrorKind::Environment,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LookupError {
    #[error(
        "{0} has no timeline, as it was not mined here; `regminer fetch id:{0}` or `regminer mine --fix` makes one"
    )]
    NoTimeline(RegressionId),
    #[error("{0} is known only from a catalogue; `regminer fetch id:{0}` brings its diffs and files")]
    NotFetched(RegressionId),
    #[error("{0} was listed without its ric; `regminer verify {0}` finds that")]
    NoRic(RegressionId),
    #[error("{0} has no file or folder {1:?}; another version may have it")]
    NoFile(Version, String),
}

impl LookupError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ProjectError {
    #[error("no repository has the id {0:?}; it may have been removed")]
    Unknown(String),
    #[error("name a repository by a Git URL, owner/name or a path, in up to {0} bytes on one line")]
    BadSource(usize),
    #[error("{0} cannot be read; {1}")]
    BadLimit(&'static str, &'static str),
    #[error("quick and again exclude each other, as a quick result must not replace a full one; leave one out")]
    QuickAgain,
    #[error("{0}")]
    NoListedFix(String),
    #[error(
        "{0} has no Maven or Gradle build: there is no pom.xml or build.gradle at its top or one folder down; \
         if another branch has one, name that branch"
    )]
    NoBuild(String),
    #[error("{0} has no commits on its current branch; name another branch")]
    NoCommits(String),
    #[error("the server has no clone of this repository at present; start mining it, which clones it")]
    NotCloned,
    #[error("{0:?} is not a commit hash; give 4 to 40 of its hexadecimal digits")]
    BadHash(String),
    #[error("regminer had an internal error; please report it with what was printed on stderr")]
    Panicked,
}

impl ProjectError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Unknown(_) | Self::NotCloned => ErrorKind::NotFound,
            Self::Panicked => ErrorKind::Environment,
            _ => ErrorKind::BadInput,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    #[error("{0} is known only from a catalogue; run it once, which clones its project, or import its package")]
    NoContents(RegressionId),
    #[error("no regression matches {0:?}; try the query with `regminer search`")]
    NoMatch(String),
}

impl ReplayError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::NotFound
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the report names the regression {0}, of which there is no package here; import that first")]
pub struct UnknownRegression(pub RegressionId);

impl UnknownRegression {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SnapshotError {
    #[error("{0:?} cannot name a snapshot; use up to 64 letters, digits, dots, dashes and underscores")]
    BadName(String),
    #[error("there is no snapshot {0:?}; `regminer snapshot` lists them")]
    UnknownSnapshot(String),
    #[error("the snapshot {name} is frozen with other records (digest {digest}); choose another name")]
    Frozen { name: String, digest: Digest },
    #[error("no regression matches, so the snapshot would be empty; try the query with `regminer search`")]
    Empty,
}

impl SnapshotError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::UnknownSnapshot(_) => ErrorKind::NotFound,
            _ => ErrorKind::BadInput,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error("no repository is known for {0}; put a clone of it in a folder, and name that folder with --mirror")]
    NoRepository(String),
    #[error("{} holds no clone of {project}; clone it there as {name} or {name}.git, or leave out --mirror", mirror.display())]
    NotMirrored { mirror: PathBuf, project: String, name: String },
    #[error("{0}; --mirror names a folder of clones to use instead")]
    Unreachable(GitError),
    #[error("this server takes only https URLs of {}; its operator allows hosts with --allow-host", list(.0))]
    NotAllowed(Vec<String>),
    #[error("the URL holds a name, a password or a query, which would be stored and shown; mine a clone of it instead")]
    Credentials,
}

impl SourceError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoRepository(_) => ErrorKind::NotFound,
            Self::NotMirrored { .. } | Self::Unreachable(_) => ErrorKind::Environment,
            Self::NotAllowed(_) | Self::Credentials => ErrorKind::BadInput,
        }
    }
}

fn list(hosts: &[String]) -> String {
    if hosts.is_empty() { "allowed hosts, and has none".into() } else { hosts.join(", ") }
}

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("{0:?} cannot name a token; use up to 64 letters, digits and the signs . _ - @")]
    BadName(String),
    #[error("a token named {0} exists; choose another name, or run `regminer token revoke {0}` first")]
    Taken(String),
    #[error("no token is named {0:?}; `regminer token list` gives the names")]
    Unknown(String),
    #[error("the system gives no random numbers for a token: {0}")]
    NoRandomness(getrandom::Error),
}

impl TokenError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::BadName(_) | Self::Taken(_) => ErrorKind::BadInput,
            Self::Unknown(_) => ErrorKind::NotFound,
            Self::NoRandomness(_) => ErrorKind::Environment,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum VerificationError {
    #[error("{id} could not be verified, and is marked as broken: {reason}; `regminer verify {id}` tries again")]
    Broken { id: RegressionId, reason: String },
    #[error(
        "{id} is inconclusive: its race did not show at {version}. Its status is unchanged; try again, or on more cores"
    )]
    Inconclusive { id: RegressionId, version: crate::model::Version },
}

impl VerificationError {
    pub fn kind(&self) -> ErrorKind {
        ErrorKind::BadInput
    }
}
