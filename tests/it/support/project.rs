//! Maven projects with a history, written so that a test reads like the history it describes:
//!
//! ```ignore
//! let mut project = Project::maven(Framework::Junit4);
//! let wc = project.class("Calc", "static int twice(int n) { return n * 2; }").commit("Add twice");
//! let ric = project.edit("Calc", "n * 2", "n * n").commit("Break twice");
//! project.edit("Calc", "n * n", "n + n").test("CalcTest", &[("doubles", "assertEquals(6, Calc.twice(3));")]);
//! let rfc = project.commit("Fix twice");
//! ```
//!
//! Classes are in the package `demo` unless their name says otherwise. Commits are dated 2025.

use std::path::Path;

use regminer::{
    git::Author,
    model::{CommitId, Framework},
};
use tempfile::TempDir;

const MAIN: &str = "src/main/java";
const TEST: &str = "src/test/java";

/// A POM of the group `demo`, at version 1.0.
#[derive(Clone)]
pub struct Pom {
    artifact: String,
    dependencies: String,
    extra: String,
}

impl Pom {
    pub fn new(framework: Framework) -> Self {
        let library = match framework {
            Framework::Junit3 => "junit:junit:3.8.2",
            Framework::Junit4 => "junit:junit:4.13.2",
            Framework::Junit5 => "org.junit.jupiter:junit-jupiter:5.10.2",
            // The last release that runs on Java 8.
            Framework::TestNg => "org.testng:testng:7.5.1",
        };
        let pom = Self { artifact: "demo".into(), dependencies: String::new(), extra: String::new() };
        pom.dependency(library, "test")
    }

    pub fn artifact(self, name: &str) -> Self {
        Self { artifact: name.into(), ..self }
    }

    /// Adds `group:name:version`.
    pub fn dependency(mut self, coordinates: &str, scope: &str) -> Self {
        let [group, name, version] = coordinates.split(':').collect::<Vec<_>>()[..] else {
            panic!("{coordinates} is not group:name:version")
        };
        self.dependencies += &format!(
            "    <dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>\
             <version>{version}</version><scope>{scope}</scope></dependency>\n"
        );
        self
    }

    /// Adds children of `<project>`, such as `<build>` or `<modules>`.
    pub fn with(mut self, xml: &str) -> Self {
        self.extra += &format!("  {xml}\n");
        self
    }

    pub fn xml(&self) -> String {
        let Self { artifact, dependencies, extra } = self;
        format!(
            r#"<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>demo</groupId>
  <artifactId>{artifact}</artifactId>
  <version>1.0</version>
  <properties>
    <maven.compiler.source>1.8</maven.compiler.source>
    <maven.compiler.target>1.8</maven.compiler.target>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
  <dependencies>
{dependencies}  </dependencies>
{extra}</project>
"#
        )
    }
}

/// A repository in a temporary folder named `demo`, which is deleted with it.
pub struct Project {
    pub author: Author,
    framework: Framework,
    path: String,
    dir: TempDir,
}

impl Project {
    /// A project whose first commit will hold a POM for this framework.
    pub fn maven(framework: Framework) -> Self {
        let mut project = Self { framework, ..Self::empty() };
        project.pom(&Pom::new(framework));
        project
    }

    /// A repository with no build file. Its tests are written for JUnit 4.
    pub fn empty() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("demo");
        let author = Author::init(&path).unwrap();
        Self { author, framework: Framework::Junit4, path: path.to_str().unwrap().to_owned(), dir }
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// The path as an argument of a command.
    pub fn source(&self) -> &str {
        &self.path
    }

    /// The path, and the folder that keeps it. Unlike a project, these may be shared between threads.
    pub fn finish(self) -> (String, TempDir) {
        (self.path, self.dir)
    }

    pub fn pom(&mut self, pom: &Pom) -> &mut Self {
        self.file("pom.xml", pom.xml())
    }

    pub fn file(&mut self, path: &str, content: impl AsRef<[u8]>) -> &mut Self {
        self.author.write(path, content).unwrap();
        self
    }

    /// A production class with these members.
    pub fn class(&mut self, name: &str, members: &str) -> &mut Self {
        self.main_source(name, &format!("public class {} {{\n    {members}\n}}", qualify(name).1))
    }

    /// A production source file, from below its `package` line.
    pub fn main_source(&mut self, name: &str, source: &str) -> &mut Self {
        self.java(MAIN, name, source)
    }

    /// A test class of the project's framework, from the names and bodies of its tests, with the
    /// framework's assertions in scope. JUnit 3 runs only names that start with `test`.
    pub fn test(&mut self, name: &str, tests: &[(&str, &str)]) -> &mut Self {
        let (imports, extends, annotation) = match self.framework {
            Framework::Junit3 => ("import junit.framework.TestCase;", " extends TestCase", ""),
            Framework::Junit4 => ("import static org.junit.Assert.*;\nimport org.junit.Test;", "", "@Test "),
            Framework::Junit5 => {
                ("import static org.junit.jupiter.api.Assertions.*;\nimport org.junit.jupiter.api.Test;", "", "@Test ")
            }
            Framework::TestNg => {
                ("import static org.testng.Assert.*;\nimport org.testng.annotations.Test;", "", "@Test ")
            }
        };
        let method = |(name, body): &(&str, &str)| {
            format!("    {annotation}public void {name}() throws Exception {{\n        {body}\n    }}\n")
        };
        let methods: String = tests.iter().map(method).collect();
        self.test_source(name, &format!("{imports}\n\npublic class {}{extends} {{\n{methods}}}", qualify(name).1))
    }

    /// A source file among the tests, from below its `package` line.
    pub fn test_source(&mut self, name: &str, source: &str) -> &mut Self {
        self.java(TEST, name, source)
    }

    /// Replaces text that occurs exactly once in a file, named by its path or its class.
    #[track_caller]
    pub fn edit(&mut self, file: &str, old: &str, new: &str) -> &mut Self {
        let path = self.locate(file);
        let text = String::from_utf8(self.author.read(&path).unwrap()).unwrap();
        assert_eq!(text.matches(old).count(), 1, "occurrences of {old:?} in {path}");
        self.file(&path, text.replace(old, new))
    }

    /// Deletes a file, a folder or a class.
    pub fn delete(&mut self, file: &str) -> &mut Self {
        let path = self.locate(file);
        self.author.delete(&path).unwrap();
        self
    }

    pub fn rename(&mut self, from: &str, to: &str) -> &mut Self {
        self.author.rename(from, to).unwrap();
        self
    }

    /// Dates the next commit, as in `2025-03-01`.
    pub fn date(&mut self, day: &str) -> &mut Self {
        self.author.set_date(format!("{day}T12:00:00Z").parse().unwrap());
        self
    }

    pub fn commit(&mut self, message: &str) -> CommitId {
        self.author.commit(message).unwrap()
    }

    /// Starts a branch at the last commit, and goes on there.
    pub fn branch(&mut self, name: &str) -> &mut Self {
        self.author.branch(name).unwrap();
        self
    }

    pub fn checkout(&mut self, branch: &str) -> &mut Self {
        self.author.checkout(branch).unwrap();
        self
    }

    /// Merges a branch that does not conflict. For one that does, see [`Author::merge`].
    pub fn merge(&mut self, branch: &str) -> CommitId {
        self.author.merge(branch, &format!("Merge branch '{branch}'"), &[]).unwrap()
    }

    /// Writes the last commit's files to disk, for commands that act on a checkout.
    pub fn work_tree(&self) -> &Path {
        self.author.write_work_tree().unwrap();
        self.path()
    }

    fn java(&mut self, root: &str, name: &str, source: &str) -> &mut Self {
        self.file(&java_path(root, name), format!("package {};\n\n{source}\n", qualify(name).0))
    }

    fn locate(&self, file: &str) -> String {
        let mut classes = [MAIN, TEST].into_iter().map(|root| java_path(root, file));
        classes.find(|path| self.author.read(path).is_ok()).unwrap_or_else(|| file.to_owned())
    }
}

/// The package and the simple name.
fn qualify(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("demo", name))
}

fn java_path(root: &str, name: &str) -> String {
    let (package, class) = qualify(name);
    format!("{root}/{}/{class}.java", package.replace('.', "/"))
}
