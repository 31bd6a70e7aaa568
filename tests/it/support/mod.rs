//! Fixtures shared by the integration tests.

mod archive;
mod binary;
mod browser;
mod calculator;
pub mod concurrent;
mod elsewhere;
mod file_host;
mod gate;
mod git_http;
pub mod kinds;
mod mined;
mod project;
mod records;
mod scripted;
mod served;
mod started;
mod tasks;
mod tls;
mod waiting;

pub use archive::{Archive, Member, header};
pub use binary::{Regminer, Run, cache};
pub use browser::Browser;
pub use calculator::{CALC, calculator};
pub use elsewhere::{Elsewhere, User};
pub use file_host::{FileHost, Ranges};
pub use gate::{GATE, Gate, Jvm, POLL_INTERVAL, descendants};
pub use git_http::serve_git;
pub use mined::{Mined, sample};
pub use project::{Pom, Project};
pub use records::{bundle_adding, commit, failure, put_records, record};
pub use scripted::{Answer, Scripted};
pub use served::{Served, json_of, loopback_client};
pub use started::Started;
pub use tasks::{export_task, harness};
pub use tls::TlsProxy;
pub use waiting::{eventually, with_enough_time};
