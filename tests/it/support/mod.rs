//! Fixtures shared by the integration tests.

// A vocabulary for tests: not every word of it is in use at all times.
#![allow(dead_code, unused_imports)]

mod archive;
mod binary;
mod browser;
mod calculator;
mod elsewhere;
pub mod kinds;
mod mined;
mod project;
mod records;
mod scripted;
mod served;

pub use archive::{Archive, Member, header};
pub use binary::{Regminer, Run, cache};
pub use browser::Browser;
pub use calculator::{CALC, calculator};
pub use elsewhere::{Elsewhere, User};
pub use mined::{Mined, sample};
pub use project::{Pom, Project};
pub use records::{bundle_adding, commit, failure, put_records, record};
pub use scripted::{Answer, Asked, Scripted};
pub use served::{Served, json_of, loopback_client};
