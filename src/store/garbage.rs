//! Deleting the blobs that nothing names any more, such as those of a replaced regression or of a killed import.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufRead, BufReader, Read},
};

use super::{
    blobs::scratch_file,
    error::{IoContext, StoreError},
    handle::Store,
    protocol::{StoreRequest, StoreResponse},
};
use crate::model::{Control, Digest};

impl Store {
    /// Deletes the blobs that are named neither by a row nor by a blob that a row names, unless they were used lately.
    ///
    /// Any digest in a row counts as a name, so this need not know the tables.
    pub fn delete_unreferenced_blobs(&self, control: &Control) -> Result<(), StoreError> {
        let rows = scratch_file(self.link.dir())?;
        let name = rows.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
        match self.link.call(StoreRequest::Export { name })? {
            StoreResponse::Exported(_) => {}
            other => return Err(other.into_error()),
        }
        let mut named = HashSet::new();
        File::open(rows.path()).and_then(|rows| add_digests(rows, &mut named)).at(rows.path())?;
        let all = self.blobs.all()?;
        let roots: Vec<_> = all.iter().filter(|digest| named.contains(*digest)).collect();
        for &root in roots {
            control.check()?;
            add_digests(self.blobs.reader(root)?, &mut named).map_err(|_| StoreError::DamagedBlob(root))?;
        }
        for digest in all.into_iter().filter(|digest| !named.contains(digest)) {
            control.check()?;
            self.blobs.delete_if_idle(digest)?;
        }
        Ok(())
    }
}

/// Adds every string of a JSON text that is a digest. The JSON may itself be quoted in a string.
fn add_digests(json: impl Read, digests: &mut HashSet<Digest>) -> io::Result<()> {
    for part in BufReader::new(json).split(b'"') {
        let part = part?;
        let text = str::from_utf8(&part).unwrap_or_default().trim_end_matches('\\');
        digests.extend((text.len() == 64).then(|| text.parse::<Digest>().ok()).flatten());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::store::Table;

    #[test]
    fn a_blob_stays_if_it_is_named_or_new_or_about_to_be_named_again() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path()).unwrap();
        let put = |content: &str| store.blobs.put(content.as_bytes()).unwrap();
        let [file, reused, garbage] = ["file", "reused", "garbage"].map(put);
        let listing = store.keep_json(&[("path", file)]).unwrap();
        store.put(&Table::new("anything", 1), "key", &listing).unwrap();
        for digest in [file, reused, garbage, listing] {
            File::open(store.blobs.path(digest)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let [new, _] = ["new", "reused"].map(put);

        store.delete_unreferenced_blobs(&Control::silent()).unwrap();
        assert_eq!(HashSet::from_iter(store.blobs.all().unwrap()), HashSet::from([file, listing, new, reused]));
    }
}
