//! Does a candidate patch fix the bug, and break nothing else?

mod grade;
mod measure;
mod patch;

pub use grade::{Grade, GradeOutcome, grade};
pub use measure::{Baseline, measure};
