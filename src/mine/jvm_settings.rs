//! Does a test get the JVM that its plan describes, or the one that the project's own build is observed to start?

use super::prober::JvmSettings;
use crate::{
    build::plan::{Module, Observation, TestJvm},
    git::FileChange,
    java::{Name, Sources},
    model::Control,
    probe::{Base, Engine, OtherLanguages, PlannedTree, ProbeError, TestIndex},
};

/// Names in code that may behave otherwise in a named module.
const MODULE_AWARE: [&str; 11] = [
    "getModule",
    "ModuleLayer",
    "ModuleDescriptor",
    "ServiceLoader",
    "ResourceBundle",
    "getResource",
    "getResourceAsStream",
    "setAccessible",
    "trySetAccessible",
    "privateLookupIn",
    "InaccessibleObjectException",
];

/// A test class in the module where it was written.
pub(super) struct ClassAtOrigin<'a> {
    pub engine: &'a Engine,
    pub planned: &'a PlannedTree,
    pub module: &'a Module,
    pub base: &'a Base,
    pub index: &'a TestIndex,
    pub class: &'a str,
    pub control: &'a Control,
}

impl ClassAtOrigin<'_> {
    /// The JVM to use in place of the plan's. None also if it cannot be observed.
    pub fn observed_jvm(&self, settings: JvmSettings) -> Result<Option<TestJvm>, ProbeError> {
        Ok(match self.observation(settings)? {
            Some(Observation::Seen(jvm)) => Some(jvm).filter(|jvm| jvm.differs_from(&self.module.launch)),
            Some(Observation::Failed(_)) | None => None,
        })
    }

    /// The settings to try because the test does not pass at the fix with the usual ones, if any would differ.
    pub fn after_failure(&self) -> Result<Option<JvmSettings>, ProbeError> {
        let planned = self.planned;
        if planned.languages == OtherLanguages::IfNamed && !planned.plan.other_sources(&planned.tree).is_empty() {
            return Ok(Some(JvmSettings::Observed));
        }
        let other = if self.is_known() { JvmSettings::Observed } else { JvmSettings::Planned };
        Ok(self.observed_jvm(JvmSettings::Observed)?.map(|_| other))
    }

    /// Whether the usual settings run the test on the class path although it tests a named module.
    pub fn may_lack_module_path(&self) -> Result<bool, ProbeError> {
        let Self { planned, module, .. } = *self;
        Ok(planned.plan.jdk > 8 && self.is_known() && !planned.plan.java_modules(module, &planned.tree)?.is_empty())
    }

    /// The settings to try because the test passes on the class path before the fix made these changes.
    pub fn after_pass(&self, changes: &[FileChange]) -> Result<Option<JvmSettings>, ProbeError> {
        if !concern_modules(changes, &self.engine.classes.sources)? {
            return Ok(None);
        }
        let jvm = self.observed_jvm(JvmSettings::Observed)?;
        Ok(jvm.filter(|jvm| !jvm.launch.paths.modules.is_empty()).map(|_| JvmSettings::Observed))
    }

    /// What may keep the test from passing here, although it does under the project's own build.
    pub fn limits(&self) -> Result<Vec<String>, ProbeError> {
        let mut limits = self.planned.limits.clone();
        if let Some(Observation::Failed(failure)) = self.observation(JvmSettings::Observed)? {
            limits.push(format!("regminer could not observe how the build starts its tests ({})", failure.cause));
        }
        Ok(limits)
    }

    fn is_known(&self) -> bool {
        self.module.knows_launch_of(self.class)
    }

    fn observation(&self, settings: JvmSettings) -> Result<Option<Observation>, ProbeError> {
        if settings == JvmSettings::Planned || settings == JvmSettings::Usual && self.is_known() {
            return Ok(None);
        }
        let Self { planned, module, base, index, .. } = *self;
        let framework = index.framework(self.class, &module.tests);
        planned.observe(self.engine, (module, base), self.class, framework, self.control).map(Some)
    }
}

/// Whether a descriptor changes, or code that deals with modules.
fn concern_modules(changes: &[FileChange], sources: &Sources) -> Result<bool, ProbeError> {
    for change in changes.iter().filter(|change| change.path.ends_with(".java")) {
        for file in change.old.iter().chain(&change.new) {
            let names = &sources.get(file)?.names;
            if change.path.ends_with("module-info.java") || MODULE_AWARE.iter().any(|it| names.contains(Name::of(it))) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
