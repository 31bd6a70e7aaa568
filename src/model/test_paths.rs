//! The class path and the module path that tests run on, where those are not what they are compiled against.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How the paths of a test JVM differ from the class path of its tests.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TestPaths {
    /// The artifacts that the tests run without.
    pub excluded: Vec<String>,
    /// Folders and jars of the tree that go to the end of the class path.
    pub appended: Vec<String>,
    pub archives: Vec<Archive>,
    /// The project's own modules, each after those that it may require. If there are none, there is no module path.
    pub modules: Vec<JavaModule>,
    /// The artifacts that are on the module path instead of the class path.
    pub module_libraries: Vec<String>,
}

/// A jar that the build packs before it runs the tests. The tree has it without the project's own files.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Archive {
    pub path: String,
    /// The output folders whose files are added to it, once they are compiled.
    pub outputs: Vec<String>,
    /// Whether the tests run on it instead of on those folders.
    pub replaces_outputs: bool,
}

/// A source set that runs as a named module.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct JavaModule {
    pub name: String,
    /// Its `module-info.java`, which is compiled after the set's other sources.
    pub descriptor: String,
    pub output: String,
}

impl TestPaths {
    /// The folder of the tree for libraries that have to keep their file names, such as agents and automatic modules.
    pub const LIBRARIES: &str = ".libraries";

    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// The archive that stands in for an output folder, or else that folder.
    pub(super) fn packed<'a>(&'a self, output: &'a str) -> &'a str {
        let holds = |archive: &&Archive| archive.replaces_outputs && archive.outputs.iter().any(|own| own == output);
        self.archives.iter().find(holds).map_or(output, |archive| &archive.path)
    }

    pub(super) fn is_module(&self, output: &str) -> bool {
        self.modules.iter().any(|module| module.output == output)
    }
}
