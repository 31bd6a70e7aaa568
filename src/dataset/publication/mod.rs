//! A dataset as static files, which any file host can serve.
//!
//! `dataset.json` has the digests of the catalogue and of the list of packages. That list has the digest of each package,
//! and a package has those of its files. So one digest stands for all that is ever downloaded.

mod card;
mod folder;
mod host;
mod index;
mod shared;

pub use card::{Card, Contents};
pub use folder::PublicationFolder;
pub use host::Host;
pub use index::{CATALOGUE, INDEX, Index, PACKAGES, PackageLine, TABLE};
pub use shared::{SharedWriter, read_shared};
