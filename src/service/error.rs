//! The errors of the modules that use cases call, under one type for the front ends.

use crate::model::{Cancelled, ErrorKind};

/// Each line wraps an error that is defined beside its module and has a `kind` method.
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
    Annotation(super::annotations::AnnotationError),
    Critical(crate::critical::CriticalError),
    Curation(super::curation::CurationError),
    D4j(super::d4j::D4jError),
    Dataset(crate::dataset::DatasetError),
    Git(crate::git::GitError),
    Job(super::jobs::JobError),
    Lookup(super::regressions::LookupError),
    Mine(crate::mine::MineError),
    Sample(crate::mine::sample::SampleError),
    Package(crate::package::PackageError),
    Probe(crate::probe::ProbeError),
    Replay(super::replay::ReplayError),
    Report(super::reports::UnknownRegression),
    Reproduce(crate::reproduce::ReproduceError),
    Source(super::sources::SourceError),
    Project(super::projects::ProjectError),
    Store(crate::store::StoreError),
    Suite(crate::suite::SuiteError),
    Token(super::tokens::TokenError),
    Verification(super::verification::VerificationError),
    Workspace(crate::workspace::WorkspaceError),
}
