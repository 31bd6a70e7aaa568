//! Which files of the cache are damaged, among those that are trusted when they are read?

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{CheckResult, CheckState, DoctorMode, listed};
use crate::{
    git::{GitError, History, Repo},
    model::{Control, Digest},
    probe::ProbeError,
    service::disk::{is_artifact, is_clone},
};

type IsSound = fn(&Path) -> io::Result<bool>;

pub(super) fn check(cache: &Path, mode: DoctorMode, control: &Control) -> CheckResult {
    let kinds: [(_, usize, IsSound); 4] = [
        ("jars", 1, has_its_digest),
        ("plans", 3, |path| Ok(!path.parent().is_some_and(|dir| dir.ends_with("files")) || has_its_digest(path)?)),
        ("maven", usize::MAX, is_whole_download),
        ("clones", 2, |path| Ok(!is_clone(path) || history(path).is_ok())),
    ];
    let mut damaged = Vec::new();
    for (folder, depth, is_sound) in kinds {
        for entry in WalkDir::new(cache.join(folder)).min_depth(1).max_depth(depth).into_iter().flatten() {
            control.check()?;
            damaged.extend((!is_sound(entry.path()).unwrap_or(false)).then(|| entry.into_path()));
        }
    }
    let names = listed(damaged.iter().map(|path| path.strip_prefix(cache).unwrap_or(path).display()));
    Ok(match mode {
        _ if damaged.is_empty() => {
            (CheckState::Ok, format!("the jars, downloads and clones in {} are intact", cache.display()))
        }
        DoctorMode::CheckOnly => (CheckState::Problem, format!("damaged: {names}; run `regminer doctor --repair`")),
        DoctorMode::Repair(_) => {
            remove(cache, &damaged).map_err(ProbeError::from)?;
            (CheckState::Repaired, format!("deleted {names}"))
        }
    })
}

fn has_its_digest(path: &Path) -> io::Result<bool> {
    match path.file_stem().and_then(|name| name.to_str()?.parse::<Digest>().ok()) {
        Some(digest) => Ok(Digest::of(fs::read(path)?) == digest),
        None => Ok(true),
    }
}

/// A download is checked against its checksum when it comes, so what is left to find is a file that was cut short.
fn is_whole_download(path: &Path) -> io::Result<bool> {
    Ok(match path.extension().and_then(|kind| kind.to_str()).filter(|_| path.is_file() && is_artifact(path)) {
        Some("jar") => zip::ZipArchive::new(fs::File::open(path)?).is_ok(),
        Some("pom") => String::from_utf8_lossy(&fs::read(path)?).contains("</project"),
        _ => true,
    })
}

/// What the planner has stored: `plans/<format>/<digest>` and `plans/<format>/files/<digest>`.
fn plans(cache: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(cache.join("plans")).min_depth(2).max_depth(3).into_iter().flatten();
    let ours = entries.filter(|entry| entry.file_name().to_string_lossy().parse::<Digest>().is_ok());
    ours.map(|entry| entry.into_path()).collect()
}

fn history(clone: &Path) -> Result<History, GitError> {
    let repo = Repo::open(clone)?;
    repo.checkout(repo.head()?)?;
    History::read(&repo, &repo.tips()?)
}

fn remove(cache: &Path, damaged: &[PathBuf]) -> io::Result<()> {
    // A plan may hold what a damaged download led to.
    let has_download = damaged.iter().any(|path| path.starts_with(cache.join("maven")));
    let plans = if has_download { plans(cache) } else { Vec::new() };
    let mut present = damaged.iter().chain(&plans).filter(|path| path.exists());
    present.try_for_each(|path| if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) })
}
