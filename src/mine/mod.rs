//! Which regressions does a history hold?

pub mod sample;
