//! Our own Java, embedded as source and compiled once for each JDK.

use std::{fs, io, time::Duration};

use super::{JvmError, Jvms, pack, write_shared};
use crate::{
    git::{File, Tree},
    model::{Control, Digest, Framework, Jar},
    sandbox::Exit,
    toolchain::Jdk,
};

/// A file's name and text.
pub type JavaFile = (&'static str, &'static str);

macro_rules! java {
    ($dir:literal: $($name:literal),+) => {
        [$((concat!($name, ".java"), include_str!(concat!("java/", $dir, "/", $name, ".java")))),+]
    };
}

/// What compiles a source set and runs tests once. It needs nothing but a JDK.
pub const CORE_SOURCES: [JavaFile; 8] =
    java!("core": "Driver", "Javac", "Json", "Once", "Processors", "SpinWatch", "TestRun", "Wire");
/// What records a run and sets its conditions, in any JVM. It needs the core and ASM.
pub(super) const AGENT_SOURCES: &[JavaFile] = &java!(
    "agent": "Accesses", "Agent", "ClassPathTransformer", "Clock", "ClockTransformer", "Coverage", "Delay",
    "Instrumenter", "Options", "Recording", "Scheduler", "SiteInstrumenter", "Spectrum", "ThreadReport", "Trace"
);
/// The main class of a resident JVM and its class loader. They need the agent.
pub(super) const RESIDENT_SOURCES: [JavaFile; 2] = java!("resident": "ProbeLoader", "Resident");

/// The source of a framework's driver. It is compiled against the core and the project's own copy of the framework.
pub fn driver_source(framework: Framework) -> JavaFile {
    let [junit3, junit4, junit5, testng] =
        java!("drivers": "Junit3Driver", "Junit4Driver", "Junit5Driver", "TestNgDriver");
    match framework {
        Framework::Junit3 => junit3,
        Framework::Junit4 => junit4,
        Framework::Junit5 => junit5,
        Framework::TestNg => testng,
    }
}

pub fn driver_class(framework: Framework) -> String {
    format!("regminer.drivers.{}", driver_source(framework).0.trim_end_matches(".java"))
}

impl Jvms {
    pub(super) fn core_jar(&self, jdk: &Jdk, control: &Control) -> Result<Jar, JvmError> {
        let jars = self.cached_jars(Digest::of_json(&(jdk.major, CORE_SOURCES)), || {
            Ok(vec![self.jar_of(&self.javac(jdk, &CORE_SOURCES, &[], control)?)?])
        })?;
        Ok(jars[0].clone())
    }

    /// A jar that regminer itself needs, by its path in a Maven repository.
    pub fn library(&self, artifact: &str, path: &'static str, control: &Control) -> Result<Jar, JvmError> {
        let fetched = self.gateway.fetch(path, control)?.ok_or(JvmError::MissingLibrary(path))?;
        Ok(self.jars.add(artifact, "", &fetched.file)?)
    }

    /// The jars for a key, which are built unless the cache has them.
    pub(super) fn cached_jars(
        &self,
        key: Digest,
        build: impl FnOnce() -> Result<Vec<Jar>, JvmError>,
    ) -> Result<Vec<Jar>, JvmError> {
        let _lock = self.building.lock();
        match self.recall(key) {
            Some(jars) => Ok(jars),
            None => Ok(self.remember(key, build()?)?),
        }
    }

    /// The jars that were built for a key, by any process.
    pub(super) fn recall(&self, key: Digest) -> Option<Vec<Jar>> {
        let note = fs::read(self.workers_dir.join(format!("{key}.json"))).ok()?;
        let jars: Vec<Jar> = serde_json::from_slice(&note).ok()?;
        jars.iter().all(|jar| self.jars.path(jar).exists()).then_some(jars)
    }

    pub(super) fn remember(&self, key: Digest, jars: Vec<Jar>) -> io::Result<Vec<Jar>> {
        write_shared(&self.workers_dir.join(format!("{key}.json")), &serde_json::to_vec(&jars)?)?;
        Ok(jars)
    }

    pub(super) fn javac(
        &self,
        jdk: &Jdk,
        sources: &[JavaFile],
        classpath: &[&Jar],
        control: &Control,
    ) -> Result<Tree, JvmError> {
        let mut folder = self.sandbox.folder()?;
        folder.sync(&sources.iter().map(|(name, text)| (*name, File::of(*text))).collect())?;
        let mut spec = self.tool("javac", jdk, &folder);
        spec.args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-d", "."]);
        let classpath: Vec<_> = classpath.iter().map(|jar| self.jars.path(jar).display().to_string()).collect();
        spec.args(["-cp", &classpath.join(":")]);
        spec.args(sources.iter().map(|(name, _)| name));
        let finished = self.sandbox.run(&spec, Duration::from_secs(300), control, |_| {})?;
        if finished.exit != Exit::Code(0) {
            return Err(JvmError::Worker { jdk: jdk.major, log: finished.log });
        }
        Ok(folder.written(|path| path.ends_with(".class"))?)
    }

    pub(super) fn jar_of(&self, files: &Tree) -> io::Result<Jar> {
        let bytes = pack(files)?;
        let jar = Jar { artifact: "regminer:worker".into(), version: String::new(), sha256: Digest::of(&bytes) };
        self.jars.ensure(&jar, || Ok(bytes))?;
        Ok(jar)
    }
}
