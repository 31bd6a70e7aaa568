//! The integration tests, as one crate so that they are linked once.

mod layers;
mod support;
