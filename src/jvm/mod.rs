//! How are sources compiled and tests run? Resident JVMs, and the Java that they are made of.

mod jars;

pub use jars::{Jars, write_shared};
