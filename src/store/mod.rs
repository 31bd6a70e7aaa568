//! The data folder: small records in sled, contents in blobs, and a search index made from both.
//!
//! sled admits one process. Whichever opens the folder first holds it and answers the others over
//! a socket, and [`Store`] hides which of the two a process is.

mod backup;
mod blobs;
mod changes;
mod damage;
mod database;
mod error;
mod format;
mod garbage;
mod handle;
mod holder;
mod id_prefix;
mod journal;
mod layout;
mod link;
mod progress;
mod protocol;
mod query_error;
mod regressions;
pub mod search;
mod searching;
mod stored;
mod table;
mod transaction;
mod unique;

pub use backup::Copied;
pub use blobs::{BlobReader, Blobs};
pub use error::StoreError;
pub use format::FORMAT;
pub use handle::Store;
pub use id_prefix::IdPrefix;
pub use link::try_lock;
pub use stored::{Fetched, IDS, Origin, PackagePlace, REGRESSIONS, StoredRegression};
pub use table::Table;
pub use transaction::Transaction;
pub use unique::unique_name;
