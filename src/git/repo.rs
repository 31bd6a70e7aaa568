//! An open repository: its name, its commits and their trees.

use std::{collections::HashSet, io, path::Path, sync::Arc};

use git2::{ErrorCode, Oid, RepositoryOpenFlags};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use super::{ContentId, ContentReader, File, GitError, Tree, address, join, split};
use crate::model::{CommitId, FileMode};

const GIT_FOLDER: i32 = 0o040_000;
const GIT_SUBMODULE: i32 = 0o160_000;
const GIT_SYMLINK: i32 = 0o120_000;
const GIT_EXECUTABLE: i32 = 0o100_755;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const LFS_POINTER_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Repo {
    objects: Arc<Objects>,
    /// `owner/name` where a remote tells it, else the folder's name.
    pub project: String,
    /// The remote's URL, without credentials.
    pub url: Option<String>,
}

struct Objects {
    git: Mutex<git2::Repository>,
    /// Blobs known to be in the clone, which spares a look-up for each file of each tree.
    present: Mutex<HashSet<Oid>>,
}

/// The files of a commit.
#[derive(Debug, Clone)]
pub struct CommitFiles {
    pub tree: Tree,
    /// Submodules, and files whose content the clone lacks or Git LFS holds. They are not in `tree`.
    pub missing: Vec<String>,
}

/// A file that a commit adds, changes or deletes.
#[derive(Debug, Clone)]
pub struct FileChange {
    pub path: String,
    pub old: Option<File>,
    pub new: Option<File>,
}

impl Repo {
    pub fn open(path: &Path) -> Result<Self, GitError> {
        let shown = path.display().to_string();
        let path = path.canonicalize().map_err(|_| GitError::Missing(shown.clone()))?;
        let git =
            git2::Repository::open_ext(&path, RepositoryOpenFlags::NO_SEARCH, [""; 0]).map_err(|error| match error
                .code()
            {
                ErrorCode::NotFound => GitError::NotARepository(shown.clone()),
                _ => GitError::Unsupported { path: shown.clone(), cause: error.message().into() },
            })?;
        if git.is_shallow() {
            return Err(GitError::Shallow(shown));
        }
        if git.config()?.get_bool("remote.origin.promisor").unwrap_or(false) {
            return Err(GitError::Unsupported { path: shown, cause: "it is a partial clone".into() });
        }
        let remotes = git.remotes()?;
        let first = remotes.iter_bytes().next().map(String::from_utf8_lossy).unwrap_or_default();
        let origin = git.find_remote("origin").or_else(|_| git.find_remote(&first)).ok();
        let named = origin.and_then(|origin| address::identify(&String::from_utf8_lossy(origin.url_bytes())));
        let folder = if path.ends_with(".git") { path.parent().unwrap_or(&path) } else { &path };
        let folder = folder.file_name().unwrap_or_default().to_string_lossy();
        let (project, url) = match named {
            Some((project, url)) => (project, Some(url)),
            None => (folder.trim_end_matches(".git").to_owned(), None),
        };
        Ok(Self { objects: Arc::new(Objects { git: Mutex::new(git), present: Mutex::default() }), project, url })
    }

    pub(super) fn git(&self) -> MutexGuard<'_, git2::Repository> {
        self.objects.git.lock()
    }

    pub fn head(&self) -> Result<CommitId, GitError> {
        self.resolve("HEAD").map_err(|_| GitError::Empty(self.project.clone()))
    }

    pub fn resolve(&self, revision: &str) -> Result<CommitId, GitError> {
        let git = self.git();
        let commit = git.revparse_single(revision).and_then(|object| object.peel_to_commit());
        commit.map(|commit| commit_id(commit.id())).map_err(|_| GitError::UnknownRevision {
            project: self.project.clone(),
            revision: revision.chars().take(100).collect(),
        })
    }

    /// The commits that branches and tags name, local and remote.
    pub fn tips(&self) -> Result<Vec<CommitId>, GitError> {
        let git = self.git();
        let named = git.references()?.flatten().filter(|name| name.is_branch() || name.is_remote() || name.is_tag());
        Ok(named.filter_map(|name| name.peel_to_commit().ok()).map(|commit| commit_id(commit.id())).collect())
    }

    pub fn message(&self, commit: CommitId) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(self.git().find_commit(oid(commit.0))?.message_bytes()).trim_end().to_owned())
    }

    pub fn author_date(&self, commit: CommitId) -> Result<Timestamp, GitError> {
        let seconds = self.git().find_commit(oid(commit.0))?.author().when().seconds();
        Ok(Timestamp::from_second(seconds).unwrap_or_default())
    }

    /// The committer's date.
    pub fn date(&self, commit: CommitId) -> Result<Timestamp, GitError> {
        Ok(Timestamp::from_second(self.git().find_commit(oid(commit.0))?.time().seconds()).unwrap_or_default())
    }

    pub fn checkout(&self, commit: CommitId) -> Result<CommitFiles, GitError> {
        let git = self.git();
        let odb = git.odb()?;
        let mut present = self.objects.present.lock();
        let mut files = Vec::new();
        let mut missing = Vec::new();
        let mut folders = vec![(String::new(), git.find_commit(oid(commit.0))?.tree()?)];
        while let Some((dir, folder)) = folders.pop() {
            for entry in &folder {
                let name = String::from_utf8_lossy(entry.name_bytes());
                // Git itself refuses to check these out.
                if matches!(&*name, "." | ".." | ".git") || name.contains('/') {
                    continue;
                }
                let path = join(&dir, &name);
                let id = entry.id();
                match entry.filemode() {
                    GIT_FOLDER => folders.push((path, git.find_tree(id)?)),
                    mode if mode != GIT_SUBMODULE
                        && (present.contains(&id) || odb.exists(id) && present.insert(id)) =>
                    {
                        files.push((path, self.file(id, mode)));
                    }
                    _ => missing.push(path),
                }
            }
        }
        let content = |file: &File| odb.read(oid(file.id.0)).map(|blob| blob.data().to_vec()).unwrap_or_default();
        let mut attributes = files.iter().filter(|(path, _)| split(path).1 == ".gitattributes");
        if attributes.any(|(_, file)| String::from_utf8_lossy(&content(file)).contains("filter=lfs")) {
            let is_small =
                |file: &File| odb.read_header(oid(file.id.0)).is_ok_and(|(size, _)| size < LFS_POINTER_BYTES);
            let pointers = files.extract_if(.., |(_, file)| is_small(file) && content(file).starts_with(LFS_POINTER));
            missing.extend(pointers.map(|(path, _)| path));
        }
        Ok(CommitFiles { tree: files.into_iter().collect(), missing })
    }

    /// What differs between two commits. A rename is a deletion and an addition.
    pub fn changes(&self, old: CommitId, new: CommitId) -> Result<Vec<FileChange>, GitError> {
        let git = self.git();
        let odb = git.odb()?;
        let tree = |commit: CommitId| git.find_commit(oid(commit.0))?.tree();
        let diff = git.diff_tree_to_tree(Some(&tree(old)?), Some(&tree(new)?), None)?;
        let side = |file: git2::DiffFile| {
            let mode = i32::from(file.mode());
            (file.exists() && mode != GIT_SUBMODULE && odb.exists(file.id())).then(|| self.file(file.id(), mode))
        };
        let changes = diff.deltas().map(|delta| FileChange {
            path: String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned(),
            old: side(delta.old_file()),
            new: side(delta.new_file()),
        });
        Ok(changes.collect())
    }

    fn file(&self, id: Oid, mode: i32) -> File {
        let mode = match mode {
            GIT_SYMLINK => FileMode::Symlink,
            GIT_EXECUTABLE => FileMode::Executable,
            _ => FileMode::Plain,
        };
        File::new(ContentId(commit_id(id).0), mode, self.objects.clone())
    }
}

impl ContentReader for Objects {
    fn read(&self, id: ContentId) -> io::Result<Vec<u8>> {
        let git = self.git.lock();
        git.find_blob(oid(id.0)).map(|blob| blob.content().to_vec()).map_err(io::Error::other)
    }
}

pub fn git_mode(mode: FileMode) -> git2::FileMode {
    match mode {
        FileMode::Plain => git2::FileMode::Blob,
        FileMode::Executable => git2::FileMode::BlobExecutable,
        FileMode::Symlink => git2::FileMode::Link,
    }
}

pub(super) fn oid(bytes: [u8; 20]) -> Oid {
    Oid::from_bytes(&bytes).expect("twenty bytes are a SHA-1")
}

pub(super) fn commit_id(oid: Oid) -> CommitId {
    CommitId(std::array::from_fn(|i| oid.as_bytes()[i]))
}
