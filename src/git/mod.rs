//! What is in a repository? Commits, their trees and the differences between them.

mod author;
mod tree;

pub use author::{Author, AuthorError};
pub use tree::{ContentId, File, Origin, Tree, join, relative, split};
