//! What in a POM can change a plan? Most edits to one cannot, and should not cost a run of Maven.

use roxmltree::{Document, Node, ParsingOptions};
use serde::Serialize;

use super::{ignored_plugins, ignored_test_settings};
use crate::{build::plan::jdk, model::Digest};

/// Children of `project` and `profile` that describe or publish the project.
const IGNORED_SECTIONS: [&str; 17] = [
    "ciManagement",
    "contributors",
    "description",
    "developers",
    "distributionManagement",
    "inceptionYear",
    "issueManagement",
    "mailingLists",
    "modelVersion",
    "name",
    "organization",
    "pluginRepositories",
    "prerequisites",
    "reporting",
    "scm",
    "url",
    "version",
];
const COMPILER: &str = "maven-compiler-plugin";
/// Plugins whose configuration is read, whatever their version.
const READ_NOT_RUN: [&str; 3] = [COMPILER, "maven-surefire-plugin", "maven-failsafe-plugin"];
/// Every setting that the extension reads from the compiler's has one of these in its name.
const READ_SETTINGS: [&str; 12] = [
    "arg",
    "directory",
    "encoding",
    "exclude",
    "compilerid",
    "include",
    "parameters",
    "preview",
    "proc",
    "release",
    "source",
    "target",
];
const LEVELS: [&str; 5] = ["source", "release", "testSource", "testRelease", "target"];
/// The deepest nesting that is read. No POM is nested so deeply, and the walk over it is recursive.
const MAX_DEPTH: usize = 64;

/// The group, name and version of an artifact.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub(super) struct Coordinates {
    group: String,
    pub name: String,
    pub version: String,
}

/// What a POM contributes to the key of a plan.
#[derive(Debug)]
pub(super) struct Pom {
    pub digest: Digest,
    pub coordinates: Coordinates,
    /// The parent, and dependencies that have this POM's version. The digest leaves their versions out,
    /// as those count only if they are not modules of the project.
    pub references: Vec<Coordinates>,
    /// The paths of its modules.
    pub modules: Vec<String>,
    /// The path of its parent.
    pub parent: Option<String>,
    /// The names of the artifacts that it needs in order to be read and built, with their placeholders.
    pub needs: Vec<String>,
    /// The addresses of the remote repositories that it names.
    pub repositories: Vec<String>,
    /// The names of the properties that it sets, in any profile.
    pub properties: Vec<String>,
    pub level: Option<u32>,
}

impl Pom {
    pub fn parse(bytes: &[u8]) -> Self {
        let mut pom = Self {
            digest: Digest::of(bytes),
            coordinates: Coordinates::default(),
            references: Vec::new(),
            modules: Vec::new(),
            parent: None,
            needs: Vec::new(),
            repositories: Vec::new(),
            properties: Vec::new(),
            level: None,
        };
        // Maven knows the entities of HTML, such as `&oslash;`. Here they need only stay apart.
        let text = String::from_utf8_lossy(bytes).replace('&', "&amp;");
        let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
        let Ok(document) = Document::parse_with_options(text.trim_start(), options) else { return pom };
        let project = document.root_element();

        let parent = child(project, "parent");
        let inherited = |name| value(project, name).or_else(|| value(parent?, name)).unwrap_or_default().to_owned();
        pom.coordinates =
            Coordinates { group: inherited("groupId"), name: inherited("artifactId"), version: inherited("version") };
        pom.parent = parent.map(|parent| value(parent, "relativePath").unwrap_or("..").to_owned());
        let modules = project.descendants().filter(|node| is(*node, "module") && is_in(*node, "modules"));
        pom.modules.extend(modules.filter_map(|module| Some(module.text()?.trim().to_owned())));
        let needed = project.descendants().filter(|node| *node != project && is_needed(*node));
        pom.needs.extend(needed.filter_map(|node| value(node, "artifactId")).map(str::to_owned));
        let repositories = project.descendants().filter(|node| is_in(*node, "repositories"));
        let urls = repositories.filter_map(|node| Some(with_properties(value(node, "url")?, project)));
        pom.repositories.extend(urls.filter(|url| url.starts_with("http")).map(str::to_owned));
        let properties = project.descendants().filter(|node| node.is_element() && is_in(*node, "properties"));
        pom.properties.extend(properties.map(|node| node.tag_name().name().to_owned()));
        pom.level = level(project);

        let mut essence = String::new();
        if pom.write(project, 0, &mut essence).is_some() {
            pom.digest = Digest::of(essence);
        }
        pom
    }

    fn write(&mut self, node: Node, depth: usize, out: &mut String) -> Option<()> {
        (depth < MAX_DEPTH).then_some(())?;
        let start = out.len();
        out.extend(["<", node.tag_name().name()]);
        for attribute in node.attributes().filter(|_| depth > 0) {
            out.extend(["\0", attribute.name(), "\0", attribute.value()]);
        }
        out.push('>');
        let empty = out.len();
        let mut parts: Vec<_> = node.children().collect();
        if matches!(node.tag_name().name(), "project" | "profile" | "build" | "properties" | "dependency") {
            parts.sort_by_key(|part| part.tag_name().name());
        }
        for part in parts {
            if part.is_text() {
                out.push_str(part.text().unwrap_or_default().trim());
            } else if is(part, "version") && self.is_reference(node) {
                self.references.push(self.reference(node));
            } else if part.is_element() && matters(part) {
                self.write(part, depth + 1, out)?;
            }
        }
        if out.len() == empty && says_nothing_if_empty(node) || is_bare_default(node, &out[empty..]) {
            out.truncate(start);
        } else {
            out.push_str("</>");
        }
        Some(())
    }

    fn is_reference(&self, node: Node) -> bool {
        is(node, "parent") || (is(node, "dependency") && self.reference(node).version == self.coordinates.version)
    }

    fn reference(&self, node: Node) -> Coordinates {
        let own = |name: &str, own: &str| match value(node, name).unwrap_or_default() {
            text if ["project.", "pom.", "project.parent.", ""].iter().any(|of| text == format!("${{{of}{name}}}")) => {
                own.to_owned()
            }
            text => text.to_owned(),
        };
        let Coordinates { group, name, version } = &self.coordinates;
        Coordinates { group: own("groupId", group), name: own("artifactId", name), version: own("version", version) }
    }
}

/// Whether an element may name an artifact that the module needs. One whose version is only managed is not needed.
fn is_needed(node: Node) -> bool {
    !node.ancestors().any(|above| is(above, "dependencyManagement") || is(above, "exclusions"))
        || value(node, "scope") == Some("import")
}

/// The value of a text that is one of the POM's own properties, or else the text.
fn with_properties<'a>(text: &'a str, project: Node<'a, '_>) -> &'a str {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.and_then(|name| value(child(project, "properties")?, name)).unwrap_or(text)
}

fn matters(node: Node) -> bool {
    let Some(parent) = node.parent_element() else { return true };
    let name = node.tag_name().name();
    let text = node.text().unwrap_or_default().trim();
    let outermost = node.ancestors().skip(1).filter(|above| is(*above, "configuration")).last();
    if let Some(configuration) = outermost {
        let is_lint = is(parent, "compilerArgs") && ["-X", "-W"].iter().any(|start| text.starts_with(start));
        let is_read = || match plugin_of(configuration) {
            Some(COMPILER) => READ_SETTINGS.iter().any(|part| name.to_lowercase().contains(part)),
            _ => ignored_test_settings().all(|ignored| ignored != name),
        };
        return !is_read_not_run(configuration)
            || (parent != configuration || is_read()) && (!is_lint || text.starts_with("-XD"));
    }
    match parent.tag_name().name() {
        "project" | "profile" => !IGNORED_SECTIONS.contains(&name) && (name, text) != ("packaging", "jar"),
        "profiles" => child(node, "activation").is_some_and(can_activate),
        "build" => !matches!(name, "defaultGoal" | "extensions" | "finalName"),
        "license" => name == "name",
        "repositories" => value(node, "url").is_some_and(|url| url.starts_with("file:")),
        "properties" => name != "project.build.outputTimestamp",
        "plugins" => !ignored_plugins().any(|ignored| value(node, "artifactId") == Some(ignored)),
        "plugin" if is_read_not_run(parent) => !matches!(name, "version" | "groupId" | "dependencies"),
        _ => true,
    }
}

/// Whether a profile can ever be active. A profile that waits for a property never gets it, unless the JVM or the
/// environment sets it.
fn can_activate(activation: Node) -> bool {
    let Some(property) = child(activation, "property") else { return true };
    let name = value(property, "name").unwrap_or_default();
    let wanted = value(property, "value").unwrap_or_default();
    name.starts_with('!')
        || name.contains('.')
        || wanted.starts_with('!')
        || child(activation, "activeByDefault").is_some()
}

fn is_read_not_run(node: Node) -> bool {
    plugin_of(node).is_some_and(|name| READ_NOT_RUN.contains(&name))
}

fn plugin_of<'a>(node: Node<'a, '_>) -> Option<&'a str> {
    value(node.ancestors().find(|above| is(*above, "plugin"))?, "artifactId")
}

fn says_nothing_if_empty(node: Node) -> bool {
    let lists = "build plugins pluginManagement profiles properties repositories dependencies dependencyManagement \
                 configuration compilerArgs";
    node.attributes().len() == 0 && lists.split(' ').any(|list| is(node, list))
}

/// Whether a plugin entry only names one of the two plugins that every build has anyway.
fn is_bare_default(node: Node, content: &str) -> bool {
    let name = content.strip_prefix("<artifactId>").and_then(|rest| rest.strip_suffix("</>"));
    is(node, "plugin") && matches!(name, Some("maven-compiler-plugin" | "maven-surefire-plugin"))
}

/// The highest level that is declared outside profiles and executions.
fn level(project: Node) -> Option<u32> {
    let properties = child(project, "properties");
    let property = |name: &str| value(properties?, name);
    let plugins = child(project, "build").into_iter().flat_map(|build| build.descendants());
    let compilers = plugins.filter(|node| value(*node, "artifactId") == Some("maven-compiler-plugin"));
    let configured = compilers.filter_map(|plugin| child(plugin, "configuration"));
    let configured = configured.flat_map(|configuration| LEVELS.map(|name| value(configuration, name)));
    let defaults = LEVELS.map(|name| property(&format!("maven.compiler.{name}")));
    let texts = configured.chain(defaults).chain([property("java.version")]).flatten();
    texts.filter_map(|text| jdk::parse_level(with_properties(text, project))).max()
}

fn is(node: Node, name: &str) -> bool {
    node.tag_name().name() == name
}

fn is_in(node: Node, name: &str) -> bool {
    node.parent_element().is_some_and(|parent| is(parent, name))
}

fn child<'a, 'i>(node: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    node.children().find(|child| is(*child, name))
}

fn value<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    Some(child(node, name)?.text().unwrap_or_default().trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(body: &str) -> Digest {
        Pom::parse(format!("<project><artifactId>a</artifactId>{body}</project>").as_bytes()).digest
    }

    fn plugin(name: &str, body: &str) -> String {
        format!("<build><plugins><plugin><artifactId>maven-{name}-plugin</artifactId>{body}</plugin></plugins></build>")
    }

    #[test]
    fn edits_that_cannot_change_a_plan_keep_the_digest() {
        let release =
            "<activation><property><name>release</name></property></activation><modules><module>m</module></modules>";
        for body in [
            "\r\n<!-- note --><version>2</version><packaging>jar</packaging>",
            "<developers><developer><name>S&oslash;ren</name></developer></developers>",
            &format!("<profiles><profile>{release}</profile></profiles>"),
            &plugin("javadoc", "<configuration><source>8</source></configuration>"),
            &plugin("surefire", "<version>3</version><configuration><threadCount>2</threadCount></configuration>"),
            &plugin("compiler", "<configuration><compilerArgs><arg>-Xlint</arg></compilerArgs></configuration>"),
        ] {
            assert_eq!(digest(body), digest(""), "{body}");
        }
    }

    #[test]
    fn edits_that_can_change_a_plan_change_the_digest() {
        for body in [
            "<properties><name>x</name></properties>",
            "<profiles><profile><activation><jdk>8</jdk></activation></profile></profiles>",
            &plugin("antrun", "<version>3</version>"),
            &plugin("surefire", "<configuration><argLine>-Xss1m</argLine></configuration>"),
            &plugin("failsafe", "<configuration><ofALaterRelease>1</ofALaterRelease></configuration>"),
            &plugin("compiler", "<configuration><compilerArgs><arg>-Ax</arg></compilerArgs></configuration>"),
        ] {
            assert_ne!(digest(body), digest(""), "{body}");
        }
    }

    #[test]
    fn every_setting_that_the_extension_reads_is_in_the_digest() {
        let tests = [include_str!("extension/Surefire.java"), include_str!("extension/TestTask.java")].concat();
        let calls =
            ["settings.get(\"", "settings.list(\"", "settings.child(\"", "execution.get(\"", "execution.list(\""];
        for (name, java) in [("compiler", include_str!("extension/Javac.java")), ("surefire", &tests)] {
            let calls = calls.iter().flat_map(|call| java.split(call).skip(1));
            let settings: Vec<_> = calls.filter_map(|rest| rest.split('"').next()).collect();
            assert!(settings.contains(&"includes"));
            for setting in settings {
                let body = plugin(name, &format!("<configuration><{setting}>x</{setting}></configuration>"));
                assert_ne!(digest(&body), digest(""), "{setting}");
            }
        }
    }
}
