//! What is in a repository? Commits, their trees and the differences between them.

mod address;
mod author;
mod changes;
mod diff;
mod error;
mod history;
mod mirror;
mod remote;
mod repo;
mod tree;
mod uncommitted;
mod work_tree;

pub use author::{Author, AuthorError};
pub use changes::first_change;
pub use diff::{changed_lines, diff, hunks, renames, text_diff};
pub use error::GitError;
pub use history::{Commit, CommitIndex, CommitSet, History};
pub use mirror::UserGit;
pub use remote::Source;
pub use repo::{CommitFiles, FileChange, Repo, git_mode};
pub use tree::{ContentId, ContentReader, File, Tree, join, relative, split};
pub use work_tree::WorkTree;
