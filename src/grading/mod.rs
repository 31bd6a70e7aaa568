//! Does a candidate patch fix the bug, and break nothing else?

mod apply;
mod grade;
mod measure;
mod patch;

pub use apply::may_change;
pub use grade::{Expectations, Grade, GradeOutcome, GradeTests, grade};
pub use measure::{Baseline, measure, passing};
