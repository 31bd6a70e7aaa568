//! The folder of an export. It is written as a draft, so that an export which fails leaves an earlier one as it was.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufWriter, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::ExportError;
use crate::{
    git::Tree,
    model::{FileMode, RegressionId},
};

const INDEX: &str = "export.json";
const DRAFT_PREFIX: &str = ".export-draft";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ExportFormat {
    /// A task for agents for each regression. Its `environment` also builds the image for SWE-bench
    Harbor,
    /// A folder that can stand as D4J_HOME
    Defects4j,
    /// For each regression, the coverage matrix, the outcomes of the tests and the faulty lines
    Gzoltar,
    /// Fixes and their inducing commits, as pyszz reads them
    Szz,
}

/// Where a regression is in an export.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exported {
    pub id: RegressionId,
    pub project: String,
    /// Its folder or its main file, within the export.
    pub path: String,
}

/// Marks a folder as an export, and says what is in it.
#[derive(Serialize, Deserialize)]
struct Index {
    format: ExportFormat,
    regressions: Vec<Exported>,
}

pub struct ExportFolder {
    dir: PathBuf,
    draft: TempDir,
    format: ExportFormat,
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> ExportError {
    let path = path.to_owned();
    move |source| ExportError::Write { path, source }
}

impl ExportFolder {
    /// Fails unless the folder is missing, empty, or an earlier export in this format.
    pub fn create(dir: &Path, format: ExportFormat) -> Result<Self, ExportError> {
        fs::create_dir_all(dir).map_err(at(dir))?;
        let mut entries = fs::read_dir(dir).map_err(at(dir))?.flatten();
        let has_files = entries.any(|entry| !entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX));
        if has_files && read_index(dir).is_none_or(|index| index.format != format) {
            return Err(ExportError::Occupied(dir.to_owned()));
        }
        let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempdir_in(dir).map_err(at(dir))?;
        Ok(Self { dir: dir.to_owned(), draft, format })
    }

    /// Writes a file that need not fit in memory.
    pub fn write_with(
        &self,
        path: &str,
        content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), ExportError> {
        let write = || {
            let path = self.draft.path().join(path);
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = BufWriter::new(File::create(path)?);
            content(&mut file).and_then(|()| file.flush())
        };
        write().map_err(at(&self.dir.join(path)))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), ExportError> {
        self.write_with(path, |file| file.write_all(content.as_ref()))
    }

    pub fn write_script(&self, path: &str, content: impl AsRef<[u8]>) -> Result<(), ExportError> {
        self.write(path, content)?;
        fs::set_permissions(self.draft.path().join(path), Permissions::from_mode(0o755))
            .map_err(at(&self.dir.join(path)))
    }

    /// Writes files, none of which is a link, below `dir`.
    pub(super) fn write_tree(&self, dir: &str, files: &Tree) -> Result<(), ExportError> {
        files.iter().try_for_each(|(path, file)| match file.mode {
            FileMode::Executable => self.write_script(&format!("{dir}/{path}"), file.read()?),
            _ => self.write(&format!("{dir}/{path}"), file.read()?),
        })
    }

    /// Moves the draft into place. Each of its files and folders replaces the one of its name, and all others stay.
    pub fn finish(self, exported: &[Exported]) -> Result<(), ExportError> {
        let move_in = || {
            let lock = File::open(&self.dir)?;
            lock.lock()?;
            let names = fs::read_dir(self.draft.path())?.map(|entry| Ok(entry?.file_name()));
            let names = names.collect::<io::Result<Vec<_>>>()?;
            let mut regressions = read_index(&self.dir).map(|index| index.regressions).unwrap_or_default();
            regressions.retain(|old| {
                self.dir.join(&old.path).exists() && !names.iter().any(|name| Path::new(&old.path).starts_with(name))
            });
            regressions.extend_from_slice(exported);
            // The index goes first, so that the folder can be exported to again if this is cut short.
            let index = self.draft.path().join(INDEX);
            fs::write(&index, serde_json::to_string_pretty(&Index { format: self.format, regressions })? + "\n")?;
            fs::rename(index, self.dir.join(INDEX))?;
            let replaced = tempfile::tempdir_in(self.draft.path())?;
            for name in names {
                if self.dir.join(&name).symlink_metadata().is_ok() {
                    fs::rename(self.dir.join(&name), replaced.path().join(&name))?;
                }
                fs::rename(self.draft.path().join(&name), self.dir.join(&name))?;
            }
            Ok(())
        };
        move_in().map_err(at(&self.dir))
    }
}

fn read_index(dir: &Path) -> Option<Index> {
    serde_json::from_slice(&fs::read(dir.join(INDEX)).ok()?).ok()
}
