//! Can this machine run mined code?

use std::time::Duration;

use indicatif::HumanBytes;

use super::{CheckResult, CheckState};
use crate::{
    model::Control,
    probe::ProbeError,
    sandbox::{Exit, Isolation},
    service::{Service, ServiceSettings, disk::free_bytes},
};

/// A JDK and the dependencies of one project take about this much.
pub const ENOUGH_BYTES: u64 = 1 << 30;

pub(super) fn space(settings: &ServiceSettings) -> (CheckState, String) {
    let data = free_bytes(&settings.data);
    let cache = free_bytes(&settings.cache);
    let detail = format!("{} is free for the data, and {} for the cache", HumanBytes(data), HumanBytes(cache));
    match data.min(cache) {
        ENOUGH_BYTES.. => (CheckState::Ok, detail),
        _ => (CheckState::Problem, format!("{detail}; free some space, or delete the cache")),
    }
}

pub(super) fn sandbox(service: &Service) -> CheckResult {
    Ok(match service.engine()?.jvms.sandbox.isolation() {
        Isolation::Bubblewrap => (CheckState::Ok, "bubblewrap works".into()),
        Isolation::None => (CheckState::Ok, "none is used, as --no-sandbox asks".into()),
    })
}

pub(super) fn jdks(service: &Service, control: &Control) -> CheckResult {
    let Ok(engine) = service.engine() else {
        return Ok((CheckState::Problem, "none can be tried without a sandbox".into()));
    };
    let jvms = &engine.jvms;
    let mut versions = Vec::new();
    let folder = jvms.sandbox.folder().map_err(ProbeError::from)?;
    for jdk in jvms.installed_jdks() {
        let mut javac = jvms.tool("javac", &jdk, &folder);
        let run = jvms.sandbox.run(javac.args(["-version"]), Duration::from_secs(60), control, |_| {});
        let run = run.map_err(ProbeError::from)?;
        if run.exit != Exit::Code(0) {
            let home = jdk.home.display();
            let cause = run.log.lines().next().unwrap_or_default();
            return Ok((
                CheckState::Problem,
                format!("{home} ends with {} ({cause}); delete or reinstall it", run.exit),
            ));
        }
        versions.push(jdk.version);
    }
    let found = if versions.is_empty() { "none yet".into() } else { versions.join(", ") };
    Ok((CheckState::Ok, format!("{found}; others are installed when they are needed")))
}
