//! What is in a repository? Commits, their trees and the differences between them.

mod tree;

pub use tree::{ContentId, File, Origin, Tree, join, relative, split};
