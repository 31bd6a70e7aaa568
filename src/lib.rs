//! The inside of the `regminer` binary.
//!
//! This library exists for the binary, its tests and its benchmarks. It is internal: any of it may
//! change in any release. Scripts should rely on the command line, the HTTP API and `schema/`.
//!
//! Modules are declared in layers, and each imports only from layers above it in this file.

#![doc(hidden)]

pub mod model;

pub mod logging;

// Layer: the outside world.
pub mod git;
pub mod java;
pub mod sandbox;
pub mod store;

// Layer: tools.
pub mod toolchain;

pub mod jvm;

pub mod build;

pub mod impact;

// Layer: the probe.
pub mod probe;

// Layer: the product's jobs.
pub mod package;

pub mod dataset;

pub mod workspace;

pub mod critical;

pub mod doubts;

pub mod tags;

pub mod suite;

pub mod grading;

pub mod export;

pub mod reproduce;

pub mod mine;

// Layer: use cases.
pub mod service;

// Layer: front ends.
pub mod cluster;

pub mod server;

pub mod cli;
