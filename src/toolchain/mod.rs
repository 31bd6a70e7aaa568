//! Where do JDKs, build tools and dependencies come from? The machine, conda-forge, Gradle's site and Maven
//! repositories.
//!
//! Every call that takes a `Control` may block on the network: make it from a plain thread.

mod conda;
mod distribution;
mod error;
mod gateway;
mod gradle;
mod install;
mod machine;
mod version;

pub use error::ToolchainError;
pub use gateway::{Fetched, Gateway, GatewayError, GatewayServer};
pub use gradle::gradle_jdks;
pub use install::Toolchains;
pub use machine::{InstalledTool, Jdk};
