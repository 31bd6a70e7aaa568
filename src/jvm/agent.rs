//! The Java agents that measure coverage: our own, and JaCoCo's for branches.

use std::{
    fs,
    io::{self, Read},
};

use regex::bytes::{NoExpand, Regex};

use super::{
    JvmError, Jvms,
    worker::{AGENT_SOURCES, RESIDENT_SOURCES},
};
use crate::{
    git::{File, Tree},
    model::{Control, Digest, Jar},
    toolchain::Jdk,
};

const ASM: &str = "org/ow2/asm/asm/9.9/asm-9.9.jar";
const ASM_PACKAGE: &str = "org/objectweb/asm";
/// Where ASM's classes are moved to, since an agent shares the class path with a project that may have its own ASM. The
/// name is as long as the old one, so that it can replace it in a class file byte for byte.
const RELOCATED_ASM_PACKAGE: &str = "regminer/vendored";
const _: () = assert!(ASM_PACKAGE.len() == RELOCATED_ASM_PACKAGE.len());

const JACOCO: &str = "org/jacoco/org.jacoco.agent/0.8.14/org.jacoco.agent-0.8.14-runtime.jar";
/// One argument cannot name thousands of classes. With more than this many, JaCoCo instruments every class.
const MAX_JACOCO_INCLUDES: usize = 200;

impl Jvms {
    /// The options that attach our agent to a JVM that has the core on its class path. `Agent.java` describes `argument`.
    pub(super) fn agent_options(
        &self,
        jdk: &Jdk,
        argument: Option<&str>,
        control: &Control,
    ) -> Result<[String; 3], JvmError> {
        let jar = self.jars.path(&self.agent_jar(jdk, control)?);
        let argument = argument.map(|text| format!("={text}")).unwrap_or_default();
        Ok([
            format!("-javaagent:{}{argument}", jar.display()),
            // Classes with line probes have no stack map frames. Confirmation, which has no agent, does verify.
            "-XX:+UnlockDiagnosticVMOptions".into(),
            "-XX:-BytecodeVerificationRemote".into(),
        ])
    }

    /// The agent's jar, which includes ASM. Its manifest names a second jar beside it, with the one class that has to be
    /// on the boot class path.
    fn agent_jar(&self, jdk: &Jdk, control: &Control) -> Result<Jar, JvmError> {
        let core = self.core_jar(jdk, control)?;
        let sources = [&AGENT_SOURCES[..], &RESIDENT_SOURCES].concat();
        let mut jars = self.cached_jars(Digest::of_json(&(jdk.major, &core, &sources, ASM)), || {
            let asm = self.library("org.ow2.asm:asm", ASM, control)?;
            let mut classes = self.javac(jdk, &sources, &[&core, &asm], control)?;
            let is_for_boot = |path: &str| path.starts_with("regminer/trace/");
            let boot = self.jar_of(&classes.filter(is_for_boot))?;
            classes.overlay(&asm_classes(fs::File::open(self.jars.path(&asm))?)?);
            let mut agent = relocate_asm(&classes.filter(|path| !is_for_boot(path)))?;
            agent.insert("META-INF/MANIFEST.MF", File::of(self.manifest(&boot)));
            Ok(vec![self.jar_of(&agent)?, boot])
        })?;
        Ok(jars.remove(0))
    }

    fn manifest(&self, boot: &Jar) -> String {
        let boot = self.jars.path(boot);
        // A line of a manifest holds 72 bytes, and goes on after a line break and a space.
        format!(
            "Manifest-Version: 1.0\nPremain-Class: regminer.Agent\nCan-Retransform-Classes: true\nBoot-Class-Path: \n {}\n",
            boot.file_name().unwrap_or_default().display()
        )
    }

    /// The option that has JaCoCo's agent instrument `classes` and the classes within them.
    pub(super) fn jacoco_option(&self, classes: &[String], control: &Control) -> Result<String, JvmError> {
        let jar = self.jars.path(&self.library("org.jacoco:org.jacoco.agent", JACOCO, control)?);
        let patterns: Vec<_> = classes.iter().map(|class| format!("{class}*")).collect();
        let includes = if classes.len() > MAX_JACOCO_INCLUDES { "*".into() } else { patterns.join(":") };
        Ok(format!("-javaagent:{}=output=none,includes={includes}", jar.display()))
    }
}

fn asm_classes(jar: fs::File) -> io::Result<Tree> {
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
