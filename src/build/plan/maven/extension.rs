//! Compiles our extension against the Maven that is to load it, once.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use crate::{
    build::plan::{PlanError, cache::lock_folder, session::QUICK_JVM},
    git::File,
    jvm::{pack, write_shared},
    model::{Control, Digest},
    sandbox::{Exit, Sandbox, Spec},
    toolchain::{InstalledTool, Jdk},
};

macro_rules! sources {
    ($($name:literal),*) => { [$((concat!($name, ".java"), include_str!(concat!("extension/", $name, ".java")))),*] };
}

const SOURCES: [(&str, &str); 20] = sources![
    "DefaultPomReader",
    "Dependencies",
    "Findings",
    "Generators",
    "Host",
    "Javac",
    "Json",
    "Lifecycle",
    "Mojos",
    "ObservedRun",
    "Prefetch",
    "Progress",
    "Reads",
    "Releases",
    "Reporter",
    "Request",
    "Settings",
    "Surefire",
    "TestRun",
    "TestTask"
];
const DESCRIPTORS: [(&str, &str); 2] = [
    ("META-INF/plexus/components.xml", include_str!("extension/components.xml")),
    ("META-INF/sisu/javax.inject.Named", "regminer.plan.DefaultPomReader\n"),
];

/// Part of every key, as another extension may report the same build differently.
pub(super) static DIGEST: LazyLock<Digest> = LazyLock::new(|| {
    let ignored: Vec<_> = super::ignored_plugins().chain(super::ignored_test_settings()).collect();
    Digest::of_json(&(SOURCES, DESCRIPTORS, ignored))
});

/// The compiled extension. `Host` has a jar of its own, as the extension must not be seen from outside Maven's realms.
pub(super) struct ExtensionJars {
    pub extension: PathBuf,
    pub host: PathBuf,
}

pub(super) fn jars(
    dir: &Path,
    sandbox: &Sandbox,
    jdk: &Jdk,
    maven: &InstalledTool,
    control: &Control,
) -> Result<ExtensionJars, PlanError> {
    let dir = dir.join("extensions");
    let name = Digest::of_json(&(*DIGEST, &maven.version));
    let jars = ExtensionJars { extension: dir.join(format!("{name}.jar")), host: dir.join(format!("{name}-host.jar")) };
    let _lock = lock_folder(&dir, control)?;
    if jars.extension.exists() && jars.host.exists() {
        return Ok(jars);
    }
    let mut folder = sandbox.folder()?;
    folder.sync(&SOURCES.into_iter().map(|(name, text)| (name, File::of(text))).collect())?;
    let mut spec = Spec::new(jdk.home.join("bin/javac"), &folder);
    spec.readable.extend(jdk.mounts.iter().chain(&maven.mounts).cloned());
    spec.args(QUICK_JVM.map(|option| format!("-J{option}")));
    spec.args(["-source", "8", "-target", "8", "-encoding", "UTF-8", "-proc:none", "-nowarn", "-d", ".", "-cp"]);
    spec.args([format!("{0}/lib/*:{0}/boot/*", maven.home.display())]).args(SOURCES.map(|(name, _)| name));
    let finished = sandbox.run(&spec, Duration::from_secs(300), control, |_| {})?;
    if finished.exit != Exit::Code(0) {
        let cause = format!(
            "our extension does not compile against it ({}); use Maven 3.9",
            finished.log.lines().next().unwrap_or_default()
        );
        return Err(PlanError::Tool { tool: format!("Maven {}", maven.version), cause });
    }
    let mut files = folder.written(|path| path.ends_with(".class"))?;
    DESCRIPTORS.into_iter().for_each(|(path, text)| files.insert(path, File::of(text)));
    for (jar, is_host) in [(&jars.host, true), (&jars.extension, false)] {
        pack(&files.filter(|path| path.ends_with("/Host.class") == is_host))
            .and_then(|bytes| write_shared(jar, &bytes))
            .map_err(PlanError::io(format!("write {}", jar.display())))?;
    }
    Ok(jars)
}
