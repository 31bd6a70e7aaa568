//! What can a user ask for? Each use case is written once, as a function that takes the [`Service`] and typed ids.
//! The command line and the server only translate, and resolve the ids that users type with [`regressions::resolve`].

pub(crate) mod analysis;
pub(crate) mod annotations;
pub(crate) mod backup;
pub(crate) mod browsing;
mod catalogues;
pub(crate) mod checkouts;
mod context;
pub(crate) mod critical_changes;
pub(crate) mod d4j;
pub(crate) mod doctor;
pub(crate) mod dump;
mod engines;
pub mod error;
pub(crate) mod evaluation;
pub(crate) mod grades;
pub(crate) mod import;
pub(crate) mod job_request;
pub mod jobs;
pub(crate) mod lists;
mod locks;
mod measurements;
mod merge;
pub(crate) mod mining;
mod numbers;
pub(crate) mod packages;
mod project_job;
pub(crate) mod project_spec;
pub(crate) mod project_state;
pub(crate) mod projects;
pub mod regressions;
pub(crate) mod replay;
pub(crate) mod reports;
pub(crate) mod reproduction;
mod run_log;
pub(crate) mod runs;
pub(crate) mod snapshots;
pub(crate) mod sources;
pub(crate) mod statistics;
pub(crate) mod suite;
pub(crate) mod swe_bench;
pub(crate) mod tagging;
pub(crate) mod tokens;
mod verification;

pub use context::{Service, ServiceSettings};
pub use error::ServiceError;
