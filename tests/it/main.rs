//! The integration tests, as one crate so that they are linked once.

mod bisect;
mod browser;
mod build_tool;
mod campaign;
mod catalogues;
mod cli;
#[cfg(feature = "cluster")]
mod cluster;
mod contract;
mod critical;
mod d4j;
mod datasets;
mod doubts;
mod faults;
mod grading;
mod jobs;
mod layers;
mod logging;
mod manual;
mod mining;
mod packages;
mod plans;
mod races;
mod replay;
mod reproduce;
mod rerun;
mod schema;
mod search;
mod server;
mod store;
mod suite;
mod summaries;
mod support;
mod tags;
mod toolchains;
mod workspaces;
