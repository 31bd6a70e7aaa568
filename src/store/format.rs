//! The file that marks a folder as a store, and gives the version of its layout.

use std::{fs, io::Write, path::Path};

use serde::{Deserialize, Serialize};

use super::{
    blobs,
    error::{IoContext, StoreError},
    layout::{self, FORMAT_FILE},
    table,
};

/// The layout of the data folder that this program reads and writes.
pub const FORMAT: u32 = 1;

/// The content of the format file, and of a backup's first member.
#[derive(Serialize, Deserialize)]
pub(super) struct FormatMarker {
    pub format: u32,
}

pub(super) fn is_absent(dir: &Path) -> bool {
    matches!(dir.join(FORMAT_FILE).try_exists(), Ok(false))
}

/// Writes the format file of a new store, or checks that of an old one.
/// Call it before anything else is opened, because sled writes to whatever it opens.
pub(super) fn check_format(dir: &Path) -> Result<(), StoreError> {
    let path = dir.join(FORMAT_FILE);
    // Another process may be making the store. It writes the format file first, so that is looked for last.
    let vacancy = if layout::has_database(dir) { Ok(()) } else { layout::check_vacant(dir) };
    if is_absent(dir) {
        vacancy?;
        fs::create_dir_all(dir).at(dir)?;
        let mut file = blobs::scratch_file(dir)?;
        file.write_all(&table::to_json(&FormatMarker { format: FORMAT }).into_bytes()).at(&path)?;
        file.as_file().sync_all().at(&path)?;
        file.persist(&path).map_err(|failed| failed.error).at(&path)?;
    }
    let FormatMarker { format } = serde_json::from_slice(&fs::read(&path).at(&path)?)
        .map_err(|source| StoreError::Unreadable { what: path.display().to_string(), source })?;
    if format > FORMAT {
        return Err(StoreError::Newer {
            what: format!("the store in {}", dir.display()),
            found: format,
            known: FORMAT,
        });
    }
    Ok(())
}
