//! A manifest is a stranger's data: what must hold before any path or number in it is used.

use std::collections::BTreeSet;

use super::{Flaw, MAX_TIMES};
use crate::model::{Bundle, ClasspathEntry, Recipe, Record, RegressionId, Snapshot, TestPaths};

const MAX_PATH_BYTES: usize = 4096;
const MAX_TIMEOUT_MS: u64 = 3_600_000;

/// A path to a file, which cannot lead out of the folder that it is joined to.
pub(super) fn path(path: &str) -> Result<(), Flaw> {
    let names = || path.split('/');
    if path.starts_with('/') || names().any(|name| name == "..") {
        return Err(Flaw::hazard(path, "leaves its folder"));
    }
    // Git would obey a configuration or a hook that a checkout put there.
    if names().any(|name| name.eq_ignore_ascii_case(".git")) {
        return Err(Flaw::hazard(path, "lies in a .git folder"));
    }
    if path.len() > MAX_PATH_BYTES || path.contains('\0') || names().any(|name| matches!(name, "" | ".")) {
        return Err(Flaw::hazard(path, "is not a plain relative path"));
    }
    Ok(())
}

/// Whether a link at `path` stays within its tree. Once a target has gone through a name, which may
/// be another link, `..` could lead anywhere.
pub(super) fn link_stays_inside(path: &str, target: &[u8]) -> bool {
    // Each layer of a version is a tree of its own.
    let in_tree = path.strip_prefix("versions/").and_then(|rest| rest.splitn(3, '/').nth(2)).unwrap_or(path);
    let Ok(target) = str::from_utf8(target) else { return false };
    let names = || target.split('/').filter(|name| !matches!(*name, "" | "."));
    let ups = names().take_while(|name| *name == "..").count();
    (1..MAX_PATH_BYTES).contains(&target.len())
        && !target.starts_with('/')
        && !target.contains('\0')
        && ups <= in_tree.matches('/').count()
        && names().skip(ups).all(|name| name != ".." && !name.eq_ignore_ascii_case(".git"))
}

/// Paths that can all be files of one tree. Nothing is then ever written through a link.
pub(super) fn tree<'a>(paths: impl Iterator<Item = &'a String>) -> Result<(), Flaw> {
    let paths: BTreeSet<&str> = paths.map(String::as_str).collect();
    for file in &paths {
        path(file)?;
        if file.match_indices('/').any(|(end, _)| paths.contains(&file[..end])) {
            return Err(Flaw::hazard(file, "lies below a link or a file"));
        }
    }
    Ok(())
}

pub(super) fn regression(record: &Record, bundle: &Bundle) -> Result<(), Flaw> {
    require(record.id == RegressionId::of(record.rfc, record.ric), "the id is not that of its rfc and ric")?;
    require((1..=MAX_TIMES).contains(&record.runs_needed), "runs_needed is not from 1 to 10000")?;
    require(!record.tests.is_empty(), "the record names no test")?;
    for (version, Snapshot { files, generated, migrated, recipe, .. }) in bundle.versions.iter() {
        require(version.expects(&record.verdicts[version]), "the verdicts are not those of a regression")?;
        require(recipe.jdk == record.jdk[version], "the record and an environment name different JDKs")?;
        require(recipe.test_names.len() == record.tests.len(), "the record and an environment name different tests")?;
        tree(files.keys().chain(generated.keys()).chain(migrated.keys()))?;
        environment(recipe)?;
    }
    Ok(())
}

fn environment(recipe: &Recipe) -> Result<(), Flaw> {
    require((8..100).contains(&recipe.jdk), "a JDK is not from 8 to 99")?;
    require((1..=MAX_TIMEOUT_MS).contains(&recipe.launch.timeout_ms), "a time limit is not from 1 ms to an hour")?;
    let is_name = |name: &String| !name.is_empty() && !name.contains(['=', '\0']);
    require(recipe.launch.environment.keys().all(is_name), "an environment variable has no valid name")?;
    require(!recipe.conditions.needs_agent() || recipe.conditions.asm.is_some(), "the agent's library is missing")?;
    let folder = |dir: &str| if dir.is_empty() { Ok(()) } else { path(dir) };
    folder(&recipe.launch.working_dir)?;
    recipe.test_files.iter().try_for_each(|file| path(file))?;
    let TestPaths { appended, archives, modules, .. } = &recipe.launch.paths;
    let packed = archives.iter().flat_map(|archive| archive.outputs.iter().chain([&archive.path]));
    let of_modules = modules.iter().flat_map(|module| [&module.descriptor, &module.output]);
    packed.chain(of_modules).flat_map(|place| place.split(':')).try_for_each(path)?;
    appended.iter().flat_map(|place| place.split(':')).try_for_each(folder)?;
    for set in recipe.source_sets() {
        path(&set.output)?;
        set.sources.iter().try_for_each(|files| folder(&files.dir))?;
        set.weaves.iter().try_for_each(|weave| folder(&weave.working_dir))?;
        for resources in &set.resources {
            folder(&resources.files.dir)?;
            folder(&resources.target)?;
        }
        for entry in set.classpath.iter().chain(&set.processor_path) {
            if let ClasspathEntry::Output(place) | ClasspathEntry::File(place) = entry {
                // A colon would start another entry of the class path.
                place.split(':').try_for_each(path)?;
            }
        }
    }
    Ok(())
}

fn require(holds: bool, otherwise: &str) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(Flaw::Manifest(otherwise.into())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_may_climb_only_first_and_only_to_the_root_of_its_own_tree() {
        let stays = |target: &str| link_stays_inside("versions/wc/project/a/link", target.as_bytes());
        assert_eq!(["b", "./b/", "../c/d", "..", "."].map(stays), [true; 5]);
        assert_eq!(["", "/etc", "../..", "../../migrated", "b/..", "../.git/config"].map(stays), [false; 6]);
    }
}
