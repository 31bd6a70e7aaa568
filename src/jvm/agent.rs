//! The Java agents: our own, which records runs and sets their conditions, and JaCoCo's for branches.

use std::{
    fs,
    io::{self, Read, Seek},
};

use regex::bytes::{NoExpand, Regex};

use super::{
    Jars, JvmError, Jvms, pack,
    worker::{AGENT_SOURCES, RESIDENT_SOURCES},
};
use crate::{
    git::{File, Tree},
    model::{AnchoredSite, Conditions, Control, Delay, Digest, Jar, spelling},
    toolchain::Jdk,
};

const ASM: &str = "org/ow2/asm/asm/9.9/asm-9.9.jar";
const ASM_VERSION: &str = "9.9";
const ASM_PACKAGE: &str = "org/objectweb/asm";
/// Where ASM's classes are moved to, since an agent shares the class path with a project that may have its own ASM. The
/// name is as long as the old one, so that it can replace it in a class file byte for byte.
const RELOCATED_ASM_PACKAGE: &str = "regminer/vendored";
const _: () = assert!(ASM_PACKAGE.len() == RELOCATED_ASM_PACKAGE.len());

pub(super) const MANIFEST: &str = "META-INF/MANIFEST.MF";

const JACOCO: &str = "org/jacoco/org.jacoco.agent/0.8.14/org.jacoco.agent-0.8.14-runtime.jar";
/// One argument cannot name thousands of classes. With more than this many, JaCoCo instruments every class.
const MAX_JACOCO_INCLUDES: usize = 200;

/// The options of a JVM whose classes get probes. Classes with line probes have no stack map frames, so it must not
/// verify them. Confirmation records nothing, and does verify.
pub(super) const UNVERIFIED: [&str; 2] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"];

/// Our agent, built for one JDK.
pub struct AgentJars {
    /// It includes ASM.
    pub agent: Jar,
    /// The classes that have to be on the boot class path. The agent's manifest names it as a file beside itself.
    pub boot: Jar,
}

/// Our agent as a package holds it, to be compiled by whichever JDK replays it.
pub struct AgentKit {
    /// The names and texts of its sources.
    pub sources: Vec<(&'static str, String)>,
    /// A jar with ASM and the manifest, which expects the classes for the boot class path in `boot/` beside it.
    pub jar: Vec<u8>,
}

impl AgentKit {
    /// Makes it from the bytes of ASM's jar.
    pub fn new(asm: Vec<u8>) -> io::Result<Self> {
        let [old, new] = [ASM_PACKAGE, RELOCATED_ASM_PACKAGE].map(|package| package.replace('/', "."));
        let mut files = relocate_asm(&asm_classes(io::Cursor::new(asm))?)?;
        files.insert(MANIFEST, manifest("boot/"));
        let sources = AGENT_SOURCES.iter().map(|(name, text)| (*name, text.replace(&old, &new)));
        Ok(Self { sources: sources.collect(), jar: pack(&files)? })
    }
}

/// The options that make our agent set these conditions. `Agent.java` describes them.
pub fn agent_argument(conditions: &Conditions) -> String {
    let mut options = Vec::from_iter(conditions.date.map(|date| format!("date={}", date.as_second())));
    if let Some(Delay { site, millis, hits, threads, partner }) =
        conditions.schedule.as_ref().and_then(|it| it.delay.as_ref())
    {
        let key = |AnchoredSite { site, .. }: &AnchoredSite| {
            let member = if site.member().starts_with("access$") { "access$" } else { site.member() };
            format!("{}:{}:{}:{member}", site.top_level_class(), site.line, spelling(&site.action))
        };
        let meeting = if partner.is_some() { Delay::MEETING_MILLIS } else { 0 };
        options.push(format!("millis={millis},hits={hits},threads={threads},meeting={meeting},site={}", key(site)));
        options.push(format!(
            "skipped={},partnerSkipped={}",
            site.skipped,
            partner.as_ref().map_or(0, |it| it.skipped)
        ));
        options.extend(partner.iter().map(|partner| format!("partner={}", key(partner))));
    }
    options.join(",")
}

fn manifest(boot: &str) -> File {
    // A line of a manifest holds 72 bytes, and goes on after a line break and a space.
    File::of(format!(
        "Manifest-Version: 1.0\nPremain-Class: regminer.Agent\nCan-Retransform-Classes: true\nBoot-Class-Path: \n {boot}\n"
    ))
}

impl Jvms {
    pub fn asm(&self, control: &Control) -> Result<Jar, JvmError> {
        Ok(Jar { version: ASM_VERSION.into(), ..self.library("org.ow2.asm:asm", ASM, control)? })
    }

    /// Builds our agent unless the cache has it. With the ASM that `conditions` name, nothing is downloaded.
    pub fn agent_jars(&self, jdk: &Jdk, conditions: &Conditions, control: &Control) -> Result<AgentJars, JvmError> {
        let core = self.core_jar(jdk, control)?;
        let sources = [AGENT_SOURCES, &RESIDENT_SOURCES].concat();
        // A package's jar is a stranger's, so what is built from it is kept apart.
        let key = Digest::of_json(&(jdk.major, &core, &sources, ASM, &conditions.asm));
        let jars = self.cached_jars(key, || {
            let asm = conditions.asm.clone().map_or_else(|| self.asm(control), Ok)?;
            let mut classes = self.javac(jdk, &sources, &[&core, &asm], control)?;
            let is_for_boot = |path: &str| path.starts_with("regminer/trace/");
            let boot = self.jar_of(&classes.filter(is_for_boot))?;
            classes.overlay(&asm_classes(fs::File::open(self.jars.path(&asm))?)?);
            let mut agent = relocate_asm(&classes.filter(|path| !is_for_boot(path)))?;
            agent.insert(MANIFEST, manifest(&Jars::file_name(&boot)));
            Ok(vec![self.jar_of(&agent)?, boot])
        })?;
        Ok(AgentJars { agent: jars[0].clone(), boot: jars[1].clone() })
    }

    /// The option that has JaCoCo's agent instrument `classes` and the classes within them.
    pub(super) fn jacoco_option(&self, classes: &[String], control: &Control) -> Result<String, JvmError> {
        let jar = self.jars.path(&self.library("org.jacoco:org.jacoco.agent", JACOCO, control)?);
        let patterns: Vec<_> = classes.iter().map(|class| format!("{class}*")).collect();
        let includes = if classes.len() > MAX_JACOCO_INCLUDES { "*".into() } else { patterns.join(":") };
        Ok(format!("-javaagent:{}=output=none,includes={includes}", jar.display()))
    }
}

fn asm_classes(jar: impl Read + Seek) -> io::Result<Tree> {
    let mut archive = zip::ZipArchive::new(jar)?;
    let mut classes = Tree::default();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if path.starts_with(ASM_PACKAGE) && path.ends_with(".class") {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            classes.insert(path, File::of(bytes));
        }
    }
    Ok(classes)
}

/// Renames ASM's package in the paths and in the contents of class files.
fn relocate_asm(classes: &Tree) -> io::Result<Tree> {
    let package = Regex::new(ASM_PACKAGE).expect("the pattern is fixed");
    let mut relocated = Tree::default();
    for (path, file) in classes.iter() {
        let bytes = package.replace_all(&file.read()?, NoExpand(RELOCATED_ASM_PACKAGE.as_bytes())).into_owned();
        relocated.insert(path.replace(ASM_PACKAGE, RELOCATED_ASM_PACKAGE), File::of(bytes));
    }
    Ok(relocated)
}
