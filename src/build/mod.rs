//! How does a tree become classes? Build plans, their repairs, and the class cache.

mod api_change;
mod builder;
mod class_cache;
mod compiled;
mod files;
mod job;
mod packaging;
pub mod plan;

pub use api_change::ApiChange;
pub use builder::Builder;
pub use class_cache::ClassCache;
pub use compiled::{Class, Classes, Compiled, CompiledSource, CompiledSources, Upstream};
pub use files::{has, is_in_source_folder, matching, resources, sources};
pub use job::CompileJob;
pub use packaging::package;
