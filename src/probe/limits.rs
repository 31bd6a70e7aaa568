//! Where we depart from a project's own build, in words. A message about a test that we cannot run names these.

use std::collections::BTreeSet;

use crate::{logging::mask_secrets, model::Repair};

/// How many artifacts, plugins or repositories one message names.
const MAX_NAMED: usize = 4;

/// What the repairs of a plan leave out. `repositories` gives those that the build names.
pub(super) fn of_repairs<E>(
    repairs: &[Repair],
    repositories: impl FnOnce() -> Result<BTreeSet<String>, E>,
) -> Result<Vec<String>, E> {
    let mut lacking = Vec::new();
    let mut plugins = Vec::new();
    let mut scripts = BTreeSet::new();
    for repair in repairs {
        match repair {
            Repair::DependencyDropped { artifact } => lacking.push(artifact.clone()),
            Repair::NearestRelease { artifact, wanted, .. } if wanted.starts_with(|c: char| c.is_ascii_digit()) => {
                lacking.push(format!("{artifact}:{wanted}"));
            }
            Repair::PluginSkipped { plugin } => plugins.push(plugin.clone()),
            Repair::StatementSkipped { script, .. } => _ = scripts.insert(script.clone()),
            _ => {}
        }
    }
    let mut limits = Vec::new();
    if !lacking.is_empty() {
        limits.push(format!("the Maven repositories that regminer uses lack {}", some_of(lacking)));
        limits.extend(repository_advice(&repositories()?));
    }
    if !plugins.is_empty() {
        limits.push(format!("regminer skipped {}, which --engine build-tool may be able to run", some_of(plugins)));
    }
    if !scripts.is_empty() {
        limits.push(format!("regminer skipped statements that fail in {}", some_of(Vec::from_iter(scripts))));
    }
    Ok(limits)
}

/// Whether the build tool has failed for want of an artifact.
pub(super) fn lacks_artifact(cause: &str) -> bool {
    ["Non-resolvable", "Could not find", "Could not resolve"].iter().any(|words| cause.contains(words))
}

pub(super) fn repository_advice(named: &BTreeSet<String>) -> Option<String> {
    let urls = some_of(named.iter().map(|url| mask_secrets(url).to_string()).collect());
    let advice =
        format!("regminer does not contact the repositories that a build names; add {urls} to ~/.m2/settings.xml");
    (!named.is_empty()).then_some(advice)
}

/// The limit of our sandbox that a test's output points to.
pub fn of_sandbox(log: &str) -> Option<&'static str> {
    let has = |signs: &[&str]| signs.iter().any(|sign| log.contains(sign));
    if has(&["Docker environment", "docker.sock"]) {
        Some("regminer runs tests without Docker")
    } else if has(&["UnknownHostException", "ConnectException", "Network is unreachable"]) {
        Some("regminer runs tests without a network, and starts no server that the build would")
    } else {
        has(&["Cannot run program"])
            .then_some("regminer runs tests with no other programs than the JDK and those in /usr")
    }
}

fn some_of(mut names: Vec<String>) -> String {
    let rest = names.len().saturating_sub(MAX_NAMED);
    names.truncate(MAX_NAMED);
    names.extend((rest > 0).then(|| format!("{rest} more")));
    names.join(", ")
}
