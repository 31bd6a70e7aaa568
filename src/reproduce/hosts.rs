//! The test classes that a candidate may be put into.

use std::{collections::HashSet, io, sync::Arc};

use super::{
    BugReport, ReproduceError,
    host::{HostClass, primary_class},
    imports::KnownNames,
};
use crate::{
    build,
    git::File,
    java::{self, Declaration, Edit, JavaSource, Kind, Name, Role, Sources},
    probe::{PlannedTree, TestIndex},
};

/// Runners under which a plain method is no test, or is run with data that it knows nothing of.
const ODD_RUNNERS: [&str; 4] = ["Parameterized", "Suite", "Enclosed", "Theories"];
const MAX_CLASSES_SHOWN: usize = 5;

/// The test classes of a project, and the names that its sources know.
pub(super) struct HostClasses {
    hosts: Vec<HostClass>,
    production: Vec<(File, Arc<JavaSource>)>,
    pub known: KnownNames,
}

impl HostClasses {
    pub fn of(planned: &PlannedTree, parsed: &Sources) -> Result<Self, ReproduceError> {
        let mut hosts = Vec::new();
        let mut production = Vec::new();
        let mut known = KnownNames::default();
        for (number, module) in planned.plan.modules.iter().enumerate() {
            for (_, file) in build::sources(&module.main, &planned.tree).iter() {
                production.push((file.clone(), parsed.get(file)?));
            }
            let index = TestIndex::new(&module.tests, &planned.tree, parsed)?;
            for test in &index.files {
                known.learn(&test.source, true);
                // A generated file is not there to be patched.
                let is_own =
                    planned.checkout.tree.contains(&test.path) && planned.module_testing(&test.path) == Some(module);
                if let Some(class) =
                    primary_class(&test.path, &test.source).filter(|class| is_own && takes_tests(class))
                {
                    hosts.push(HostClass {
                        module: number,
                        path: test.path.clone(),
                        file: test.file.clone(),
                        source: test.source.clone(),
                        framework: index.framework(&java::qualify(&test.source.package, class.name()), &module.tests),
                        is_utf8: module.tests.encoding.eq_ignore_ascii_case("UTF-8"),
                    });
                }
            }
        }
        production.iter().for_each(|(_, source)| known.learn(source, false));
        if hosts.is_empty() { Err(ReproduceError::NoHost) } else { Ok(Self { hosts, production, known }) }
    }

    /// The class that uses most of these words. Of equals, one named after a word, and then the smallest.
    pub fn likeliest(&self, words: &HashSet<&str>) -> &HostClass {
        let names: Vec<_> = words.iter().map(|word| Name::of(word)).collect();
        let fitness = |host: &&HostClass| {
            let subject = java::subject_of(host.class().name());
            let shared = names.iter().filter(|name| host.source.names.contains(**name)).count();
            (shared, words.contains(subject), std::cmp::Reverse(host.source.names.iter().count()))
        };
        self.hosts.iter().max_by_key(fitness).expect("there are hosts")
    }

    /// The likeliest class for a report, and the constructors of the production classes that the report names.
    pub fn context_for(&self, report: &BugReport) -> io::Result<String> {
        let text = report.text();
        let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let called = text.split('(').filter_map(|before| before.rsplit(|c: char| !c.is_alphanumeric()).next());
        // Plain words would only find the largest class.
        let is_code = |word: &&str| word.contains(char::is_uppercase);
        let words: HashSet<_> = words.into_iter().filter(is_code).chain(called).collect();
        let mut context = String::new();
        let classes = self.production.iter().flat_map(|(file, source)| source.types.iter().map(move |it| (file, it)));
        for (file, class) in classes.filter(|(_, class)| words.contains(class.name())).take(MAX_CLASSES_SHOWN) {
            let bytes = file.read()?;
            for constructor in class.members.iter().filter(|it| it.kind == Kind::Constructor && it.is_public) {
                let text = &bytes[constructor.range.clone()];
                let tokens = java::tokens(text).unwrap_or_default();
                let mut code = tokens.iter().filter(|token| token.kind != java::TokenKind::Comment);
                let start = code.next().map_or(0, |token| token.range.start);
                let end = code.find(|token| text[token.range.clone()] == *b"{").map_or(start, |it| it.range.start);
                let heading = String::from_utf8_lossy(&text[start..end]);
                context += &format!("// {}\n", heading.split_whitespace().collect::<Vec<_>>().join(" "));
            }
        }
        Ok(context + &self.outline(&self.likeliest(&words).path)?)
    }

    /// A host without its comments at the top and its tests: its imports, fields, constructors, fixtures and helpers.
    pub fn outline(&self, path: &str) -> io::Result<String> {
        let Some(host) = self.hosts.iter().find(|host| &*host.path == path) else { return Ok(String::new()) };
        let class = host.class();
        let bytes = host.file.read()?;
        let tests = class.members.iter().filter(|member| java::role(class, member) == Role::Test);
        let mut edits: Vec<_> = tests.map(|test| Edit::delete(test.range.clone())).collect();
        let tokens = java::tokens(&bytes).unwrap_or_default();
        let code = tokens.iter().find(|token| token.kind != java::TokenKind::Comment);
        edits.extend(code.map(|first| Edit::delete(0..first.range.start)));
        Ok(String::from_utf8_lossy(&java::apply(&bytes, edits)).replace("\r\n", "\n"))
    }
}

fn takes_tests(class: &Declaration) -> bool {
    let has = |name: &str| class.annotations.iter().any(|annotation| annotation == name);
    let is_odd = has("RunWith") && ODD_RUNNERS.iter().any(|runner| class.uses.contains(Name::of(runner)));
    let is_off = has("Ignore") || has("Disabled") || has("ParameterizedClass");
    !class.is_abstract && !is_odd && !is_off && class.tests().next().is_some()
}
