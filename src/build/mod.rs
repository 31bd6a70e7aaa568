//! How does a tree become classes? Build plans, their repairs, and the class cache.

pub mod plan;
