//! Sets of regressions as files: lists of commits, catalogues, snapshots and tables.
//!
//! A set may be larger than memory, so it is read and written one entry at a time.

pub mod catalogue;
mod error;
pub mod list;
pub mod outcomes;
pub mod parquet_input;
pub mod predictions;
pub mod publication;
mod scratch;
mod shipped;
mod sort;
pub mod summaries;
pub mod table;
mod text;

pub use error::DatasetError;
pub use scratch::{JsonLines, JsonLinesWriter, ScratchFile, scratch_file};
pub use shipped::shipped;
pub use sort::{SortedFile, SortedFileWriter};
pub use text::{Document, TextStream};
