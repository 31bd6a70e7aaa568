//! How does a regression travel and run again? Its contents, its package, and its replay.

mod destination;
mod error;
mod manifest;
mod pack;
mod readme;
mod replay;
mod rerun;
pub mod runner;
mod spool;
mod unpack;
mod vet;

pub use destination::Destination;
pub use error::{Flaw, PackageError};
pub use manifest::{Manifest, place_of_jar};
pub use pack::{Extras, Package, Packed, append_file, file_name};
pub use replay::{Contents, Replay, tree_of};
pub use rerun::{MAX_TIMES, Outcome, Outcomes, Rerun};
pub use spool::{Slice, Spool, scratch_file};
pub use unpack::{Unpacked, of_manifest, starts_as_package, unpack, unpack_from};

/// The format of the packages that this program writes, and the newest that it reads.
pub const FORMAT: u64 = 1;
/// The most that a package may unpack to.
pub const MAX_BYTES: u64 = 4 << 30;
pub const MAX_ENTRIES: usize = 500_000;
