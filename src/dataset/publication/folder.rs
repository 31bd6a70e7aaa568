//! The folder that a dataset is published to. Its files are replaced only when all new ones are complete.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use sha2::{Digest as _, Sha256};
use tempfile::TempDir;

use super::{
    card::{CARD, CITATION},
    index::{CATALOGUE, INDEX, PACKAGES, TABLE, is_plain_name},
};
use crate::{dataset::DatasetError, model::Digest};

const CHECKSUMS: &str = "SHA256SUMS";

pub struct PublicationFolder {
    dir: PathBuf,
    draft: TempDir,
    /// The files of the earlier edition, as they were written.
    earlier: BTreeMap<String, Digest>,
}

/// What has been put in place.
pub struct Written {
    pub bytes: u64,
    /// The card or the citation file, if the user has edited or made them.
    pub left_alone: Vec<&'static str>,
}

impl PublicationFolder {
    /// Other files in the folder stay, such as those of Git.
    pub fn new(dir: &Path) -> Result<Self, DatasetError> {
        let unwritable = |source| DatasetError::Write { path: dir.to_owned(), source };
        let sums = fs::read_to_string(dir.join(CHECKSUMS)).unwrap_or_default();
        let listed = sums.lines().filter_map(|line| line.split_once("  ")).filter(|(_, name)| is_plain_name(name));
        let earlier: BTreeMap<_, _> =
            listed.filter_map(|(sum, name)| Some((name.to_owned(), sum.parse().ok()?))).collect();
        let paths = [INDEX, CATALOGUE, PACKAGES, TABLE, CHECKSUMS].map(|name| dir.join(name));
        if let Some(path) = paths.into_iter().find(|path| !earlier.contains_key(PACKAGES) && path.exists()) {
            let cause = "was not written by `regminer publish`; move it away, or name another folder".into();
            return Err(DatasetError::File { path, cause });
        }
        fs::create_dir_all(dir).map_err(unwritable)?;
        let draft = tempfile::Builder::new().prefix(".regminer-").tempdir_in(dir).map_err(unwritable)?;
        Ok(Self { dir: dir.to_owned(), draft, earlier })
    }

    /// Where the new files are written.
    pub fn draft(&self) -> &Path {
        self.draft.path()
    }

    /// The catalogue of the earlier edition.
    pub fn earlier_catalogue(&self) -> Option<PathBuf> {
        Some(self.dir.join(CATALOGUE)).filter(|path| path.is_file())
    }

    pub fn unwritable(&self, source: io::Error) -> DatasetError {
        DatasetError::Write { path: self.dir.clone(), source }
    }

    /// Adds a file to the draft, and gives its digest.
    pub fn add(&self, name: &str, mut content: impl Read) -> Result<Digest, DatasetError> {
        let path = self.draft().join(name);
        let written = File::create(&path).and_then(|mut file| io::copy(&mut content, &mut file));
        written.and_then(|_| digest_of(&path)).map_err(|error| self.unwritable(error))
    }

    /// Adds the checksums, puts the files in place, and deletes those that only the earlier edition had.
    pub fn finish(self) -> Result<Written, DatasetError> {
        self.replace_files().map_err(|error| self.unwritable(error))
    }

    fn replace_files(&self) -> io::Result<Written> {
        let is_users =
            |name: &&str| digest_of(&self.dir.join(name)).is_ok_and(|sum| self.earlier.get(*name) != Some(&sum));
        let left_alone: Vec<_> = [CARD, CITATION].into_iter().filter(is_users).collect();
        let mut sums = BTreeMap::new();
        let mut bytes = 0;
        for entry in fs::read_dir(self.draft())? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !left_alone.contains(&name.as_str()) {
                File::open(entry.path())?.sync_all()?;
                bytes += entry.metadata()?.len();
                sums.insert(name, digest_of(&entry.path())?);
            }
        }
        let lines: String = sums.iter().map(|(name, sum)| format!("{sum}  {name}\n")).collect();
        fs::write(self.draft().join(CHECKSUMS), lines)?;
        // The checksums go first, as they mark the folder as ours if this is interrupted.
        for name in [CHECKSUMS].into_iter().chain(sums.keys().map(String::as_str)) {
            fs::rename(self.draft().join(name), self.dir.join(name))?;
        }
        let is_package = |name: &str| name.ends_with(".pack") || name.ends_with(".tar.zst");
        let obsolete = self.earlier.keys().filter(|name| is_package(name) && !sums.contains_key(*name));
        obsolete.map(|name| self.dir.join(name)).filter(|path| path.exists()).try_for_each(fs::remove_file)?;
        Ok(Written { bytes, left_alone })
    }
}

fn digest_of(path: &Path) -> io::Result<Digest> {
    let mut file = File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(Digest(hasher.finalize().into())),
            count => hasher.update(&buffer[..count]),
        }
    }
}
