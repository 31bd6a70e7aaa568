//! Fixtures shared by the integration tests.

// A vocabulary for tests: not every word of it is in use at all times.
#![allow(dead_code, unused_imports)]

mod binary;
mod project;

pub use binary::{Regminer, Run, cache};
pub use project::{Pom, Project};
