//! The witness: a test of ours that reports how its JVM was started.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use crate::{
    git::{self, File, Tree},
    java,
    model::Framework,
};

/// The file, at the root of the work folder, to which it writes.
pub(super) const FACTS: &str = ".regminer-witness";
pub(super) const SOURCE: &str = include_str!("RegminerWitness.java");
const TEST_CLASS: &str = "RegminerWitnessTest";

/// The properties that a JVM or a build tool sets for itself.
static OWN_PROPERTY: LazyLock<Regex> = LazyLock::new(|| {
    let names = [
        r"java\.(class\.|home$|vm\.|vendor|version|specification\.|runtime\.|ext\.dirs$|endorsed\.dirs$|security\.manager$)",
        r"java\.awt\.(graphicsenv|printerjob)$|awt\.toolkit$|jdk\.(debug$|vendor\.|module\.|boot\.class)",
        r"sun\.(arch|boot|cpu|desktop|io\.unicode|java\.(command|launcher)|jnu|management|os|stdout|stderr)\b",
        r"os\.|user\.(dir|name|language|country|variant)$|(file|line|path)\.separator$",
        r"(file|native|stdin|stdout|stderr)\.encoding",
        r"surefire\.|localRepository$|org\.gradle\.",
    ];
    Regex::new(&format!("^(?:{})", names.join("|"))).expect("the pattern is fixed")
});
/// Properties that every JVM has, and that are the build's only if they lead into its folder.
const PLACES: [&str; 3] = ["java.io.tmpdir", "java.library.path", "user.home"];
/// Likewise, variables.
const PLACE_VARIABLES: [&str; 2] = ["TMPDIR", "LD_LIBRARY_PATH"];
/// The variables that the shell, the build tool and we ourselves set.
const OWN_VARIABLES: [&str; 6] = ["PWD", "OLDPWD", "SHLVL", "_", "CLASSPATH", "REGMINER_GATEWAY"];

/// The witness as a test in one package.
pub(super) struct Witness<'a> {
    pub package: &'a str,
    pub framework: Framework,
}

impl Witness<'_> {
    pub fn class(&self) -> String {
        java::qualify(self.package, TEST_CLASS)
    }

    /// Its sources below `dir`, for a work folder at `root`.
    pub fn sources(&self, dir: &str, root: &str) -> Tree {
        let head = if self.package.is_empty() { String::new() } else { format!("package {};", self.package) };
        let (annotation, base) = match self.framework {
            Framework::Junit3 => ("", "extends junit.framework.TestCase"),
            Framework::Junit4 => ("@org.junit.Test", ""),
            Framework::Junit5 => ("@org.junit.jupiter.api.Test", ""),
            Framework::TestNg => ("@org.testng.annotations.Test", ""),
        };
        // The build may read its sources in any encoding.
        let file: String = format!("{root}/{FACTS}").encode_utf16().map(|unit| format!("(char) {unit}, ")).collect();
        let test = format!(
            "{head}\npublic class {TEST_CLASS} {base} {{\n  {annotation} public void testJvm() throws Exception {{\n    \
             RegminerWitness.writeTo(new String(new char[] {{{file}}}));\n  }}\n}}\n"
        );
        let sources = [(TEST_CLASS, test), ("RegminerWitness", SOURCE.replacen("package regminer;", &head, 1))];
        let path = |class| git::join(dir, &java::source_file_of(&java::qualify(self.package, class)));
        sources.into_iter().map(|(class, text)| (path(class), File::of(text))).collect()
    }
}

/// What the witness wrote. Its paths are absolute ones of a work folder.
#[derive(Debug, Default)]
pub(super) struct Facts {
    pub arguments: Vec<String>,
    properties: BTreeMap<String, String>,
    variables: BTreeMap<String, String>,
    pub working_dir: String,
}

impl Facts {
    pub fn parse(bytes: &[u8]) -> Self {
        let mut facts = Self::default();
        let text = String::from_utf8_lossy(bytes);
        for fact in text.split('\0').collect::<Vec<_>>().chunks_exact(3) {
            let value = fact[2].to_owned();
            match fact[0] {
                "argument" => facts.arguments.push(value),
                "property" => drop(facts.properties.insert(fact[1].to_owned(), value)),
                "variable" => drop(facts.variables.insert(fact[1].to_owned(), value)),
                _ => facts.working_dir = value,
            }
        }
        facts
    }

    /// The entries of `java.class.path` or `jdk.module.path`.
    pub fn path(&self, property: &str) -> impl Iterator<Item = &str> {
        self.properties.get(property).into_iter().flat_map(|path| path.split(':')).filter(|entry| !entry.is_empty())
    }

    /// The properties that the build set after the JVM had started.
    pub fn properties(&self, root: &str) -> BTreeMap<String, String> {
        let is_of_build = |(name, value): &(&String, &String)| match name.as_str() {
            _ if self.arguments.contains(&format!("-D{name}={value}")) => false,
            "user.timezone" => !value.is_empty() && !value.ends_with("UTC"),
            name if PLACES.contains(&name) => value.contains(root),
            name => !OWN_PROPERTY.is_match(name),
        };
        self.properties.iter().filter(is_of_build).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// The environment variables that the build set.
    pub fn variables(&self, root: &str) -> BTreeMap<String, String> {
        let mut variables = self.variables.clone();
        variables.retain(|name, value| {
            !OWN_VARIABLES.contains(&name.as_str())
                && (!PLACE_VARIABLES.contains(&name.as_str()) || value.contains(root))
        });
        variables
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_builds_own_properties_and_variables_are_taken() {
        let facts = [
            ["argument", "", "-Dearly=1"],
            ["property", "early", "1"],
            ["property", "java.vm.name", "OpenJDK"],
            ["property", "java.util.logging.config.file", "log.properties"],
            ["property", "java.library.path", "/usr/lib"],
            ["property", "java.io.tmpdir", "/work/target/tmp"],
            ["variable", "CLASSPATH", "/work/target/classes"],
            ["variable", "MODE", ""],
        ];
        let facts = Facts::parse((facts.concat().join("\0") + "\0").as_bytes());
        assert!(facts.properties("/work").keys().eq(["java.io.tmpdir", "java.util.logging.config.file"]));
        assert!(facts.variables("/work").keys().eq(["MODE"]));
    }
}
