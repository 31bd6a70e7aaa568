//! Main sources in other languages than Java. The build tool compiles them, and javac then takes their classes as
//! generated files. Those stay valid until the sources change, or the Java declarations that they can use.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io,
    sync::{Arc, LazyLock},
};

use cafebabe::attributes::AttributeData;
use jiff::Timestamp;
use regex::Regex;

use super::{
    Module, NO_BUILD, Plan, PlanError, Planned, Planner,
    assemble::inside,
    cache::PlanOutcome,
    failure::FailedBuild,
    inputs::Inputs,
    language::Language,
    report::BuildReport,
    session::ToolAnswer,
    test_run::{repairs, without_module_info},
};
use crate::{
    build,
    git::{self, File, Tree},
    java::{self, Declaration, JavaSource, Kind, Name, Sources},
    model::{Control, Digest},
    sandbox::Folder,
};

/// Methods that Kotlin, Groovy and Scala call for operators and loops, without spelling their names.
const IMPLICIT_CALLS: &str = "get set getAt putAt apply update invoke call iterator next hasNext contains compareTo \
                              equals hashCode toString close plus minus times multiply div rem unaryMinus not key value";

impl Module {
    /// Its main sources in other languages. Those have their folders beside Java's.
    fn other_sources<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = (Arc<str>, File)> {
        let dirs = self.main.sources.iter().map(|files| files.dir.clone()).chain([git::join(&self.dir, "src/main")]);
        let files = dirs.filter(|_| !self.languages.is_empty()).flat_map(|dir| tree.under(&dir));
        files
            .filter(|(path, _)| Language::of_file(path).is_some_and(|language| self.languages.contains(&language)))
            .map(|(path, file)| (path.clone(), file.clone()))
    }
}

impl Plan {
    /// The main sources that are not in Java.
    pub fn other_sources(&self, tree: &Tree) -> Tree {
        self.modules.iter().flat_map(|module| module.other_sources(tree)).collect()
    }

    /// Whether the compiler of another language also compiles Java that is none of javac's sources.
    pub fn has_joint_java(&self, tree: &Tree) -> bool {
        self.modules.iter().any(|module| {
            let names = module.languages.iter().map(|language| language.name().to_lowercase());
            let dirs = names.chain((!module.languages.is_empty()).then(|| "java".into()));
            let mut dirs = dirs.map(|name| git::join(&module.dir, &format!("src/main/{name}")));
            dirs.any(|dir| {
                module.main.sources.iter().all(|files| git::relative(&files.dir, &format!("{dir}/")).is_none())
                    && tree.under(&dir).any(|(path, _)| path.ends_with(".java"))
            })
        })
    }

    fn java_sources(&self, tree: &Tree) -> Vec<(Arc<str>, File)> {
        let sets = self.modules.iter().map(|module| build::sources(&module.main, tree));
        sets.flat_map(|set| Vec::from_iter(set.iter().map(|(path, file)| (path.clone(), file.clone())))).collect()
    }
}

/// The names by which Java can use the classes of these sources.
fn declared_names(others: &Tree) -> io::Result<HashSet<Name>> {
    static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?m)^(?:[@\w][^\n]*? )?(?:class|interface|object|trait|enum) +([A-Z]\w*)|JvmName\("(\w+)"\)"#;
        Regex::new(pattern).expect("the pattern is fixed")
    });
    let mut declared = HashSet::new();
    for (path, file) in others.iter() {
        let text = String::from_utf8_lossy(&file.read()?).into_owned();
        let found = DECLARED.captures_iter(&text).filter_map(|found| found.get(1).or(found.get(2)));
        declared.extend(found.map(|name| Name::of(name.as_str())));
        // The functions and statements outside any class go to one that is named after the file.
        let suffix = if Language::of_file(path) == Some(Language::Kotlin) { "Kt" } else { "" };
        declared.insert(Name::of(&format!("{}{suffix}", stem(path))));
    }
    Ok(declared)
}

/// Whether an edited Java source names a class in another language that it did not name before. This needs no plan.
pub fn do_edits_name_other_languages(old: &Tree, new: &Tree, parsed: &Sources) -> io::Result<bool> {
    let declared = declared_names(&new.filter(|path| path.contains("src/main/") && Language::of_file(path).is_some()))?;
    for path in old.differences(new).into_iter().filter(|path| !declared.is_empty() && path.ends_with(".java")) {
        let Some(file) = new.get(path) else { continue };
        let before = old.get(path).and_then(|file| parsed.get(file).ok());
        let is_new = |name: Name| before.as_ref().is_none_or(|before| !before.names.contains(name));
        if parsed.get(file)?.names.iter().any(|name| declared.contains(&name) && is_new(name)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a class in another language is named by a main source in Java, by one of these tests, or by their helpers.
pub fn are_other_languages_named(plan: &Plan, tree: &Tree, tests: &[String], parsed: &Sources) -> io::Result<bool> {
    let declared = declared_names(&plan.other_sources(tree))?;
    let mut helpers = HashMap::<_, Vec<_>>::new();
    for module in plan.modules.iter().filter(|_| !tests.is_empty()) {
        for (path, file) in build::sources(&module.tests, tree).iter() {
            helpers.entry(Name::of(stem(path))).or_default().push(file.clone());
        }
    }
    let mut users: Vec<_> = tests.iter().filter_map(|path| tree.get(path).cloned()).collect();
    users.extend(plan.java_sources(tree).into_iter().map(|(_, file)| file));
    let mut next = 0;
    while let Some(file) = users.get(next) {
        let source = parsed.get(file)?;
        if declared.iter().any(|name| source.names.contains(*name)) {
            return Ok(true);
        }
        users.extend(source.names.iter().filter_map(|name| helpers.remove(&name)).flatten());
        next += 1;
    }
    Ok(false)
}

impl Planner {
    /// The plan with the classes of its other languages among the generated files.
    pub fn compile_other_languages(
        &self,
        tree: &Tree,
        date: Timestamp,
        plan: &Arc<Plan>,
        parsed: &Sources,
        control: &Control,
    ) -> Result<Planned, PlanError> {
        let Some(last) = plan.modules.iter().rposition(|module| module.other_sources(tree).next().is_some()) else {
            return Ok(Planned::Plan(plan.clone()));
        };
        let Some(definition) = self.define(tree, date)? else {
            return Ok(Planned::Unbuildable(FailedBuild::without_log(NO_BUILD)));
        };
        let others = plan.other_sources(tree);
        let api = usable_api(&others, &plan.java_sources(tree), parsed).map_err(PlanError::io("read the sources"))?;
        let build = (definition.digest, &**plan, plan.generated.digest(), self.repositories);
        let key = Digest::of_json(&("other languages", build, others.digest(), api));
        let fingerprint = |inputs: &Inputs| inputs.fingerprint(tree, &[], &self.placeholders);
        let outcome = self.cache.get_or_make(key, fingerprint, control, || {
            let mut request = repairs(plan);
            request.insert("outputs", plan.modules[..=last].iter().map(|module| module.main.output.clone()).collect());
            self.sessions.with(|session| {
                let tree = without_module_info(tree);
                let outcome = match self.ask(session, &tree, &definition, plan.jdk, &request, control)? {
                    ToolAnswer::Reported(report) => with_classes(plan, *report, session.project())?,
                    ToolAnswer::Failed(failure) => PlanOutcome::Unbuildable(failure),
                };
                // The cause of a failure may lie in any Java source.
                let has_failed = matches!(outcome, PlanOutcome::Unbuildable(_));
                Ok((if has_failed { Inputs::whole_tree() } else { Inputs::default() }, outcome))
            })
        })?;
        Ok(outcome.planned(plan.jdk))
    }
}

/// The plan with those classes that the build tool has not made from Java.
fn with_classes(plan: &Plan, report: BuildReport, folder: &Folder) -> Result<PlanOutcome, PlanError> {
    if let Some(failure) = &report.work.failure {
        return Ok(PlanOutcome::Unbuildable(report.failed_build(&failure.cause, folder)));
    }
    let mut plan = plan.clone();
    for built in &report.work.built {
        let Some(output) = inside(folder, &built.output) else { continue };
        for dir in built.dirs.iter().filter_map(|dir| inside(folder, dir)) {
            for (path, file) in folder.written_below(&dir)?.iter() {
                if path.ends_with(".kotlin_module") || path.ends_with(".class") && is_of_other_language(file) {
                    plan.generated.insert(git::join(&output, path), file.clone());
                }
            }
        }
    }
    Ok(PlanOutcome::Plan { level: plan.jdk, plan: Arc::new(plan) })
}

/// Kotlin gives the facade of several files no source file's name.
fn is_of_other_language(class: &File) -> bool {
    let bytes = class.read().unwrap_or_default();
    cafebabe::parse_class(&bytes).is_ok_and(|class| {
        class.attributes.iter().any(|attribute| match &attribute.data {
            AttributeData::SourceFile(name) => !name.ends_with(".java"),
            AttributeData::RuntimeVisibleAnnotations(all) => {
                all.iter().any(|it| it.type_descriptor.to_string() == "Lkotlin/Metadata;")
            }
            _ => false,
        })
    })
}

/// A checksum of the Java declarations that `others` can use: those of the types that they name, and of the types that
/// these lead to. Of their members, only those count that `others` name or have to implement.
fn usable_api(others: &Tree, java: &[(Arc<str>, File)], parsed: &Sources) -> io::Result<u64> {
    let mut text = IMPLICIT_CALLS.to_owned();
    for (_, file) in others.iter() {
        text.extend([" ", &String::from_utf8_lossy(&file.read()?)]);
    }
    let words: HashSet<_> = text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let properties: HashSet<_> = words.iter().map(|word| property_name(word)).collect();
    let mut unseen = HashMap::<_, Vec<_>>::new();
    java.iter().for_each(|(path, file)| unseen.entry(Name::of(stem(path))).or_default().push((path, file)));

    let mut api = BTreeSet::new();
    let mut names: Vec<_> = words.iter().map(|word| Name::of(word)).collect();
    while let Some(name) = names.pop() {
        for (path, file) in unseen.remove(&name).unwrap_or_default() {
            let source = parsed.get(file)?;
            let usable = usable_declarations(&source, &properties);
            let is_used = |name: &str| usable.iter().any(|it| it.uses.contains(Name::of(java::simple_name(name))));
            let imports: Vec<_> = source.imports.iter().map(|it| &it.path).filter(|path| is_used(path)).collect();
            api.insert(java::checksum((path, imports, Vec::from_iter(usable.iter().map(|it| it.head)))));
            names.extend(usable.iter().flat_map(|it| it.head_uses.iter()));
        }
    }
    Ok(java::checksum(api))
}

fn usable_declarations<'a>(source: &'a JavaSource, properties: &HashSet<String>) -> Vec<&'a Declaration> {
    let mut usable = Vec::new();
    for (_, class) in source.classes() {
        let is_usable = |member: &&Declaration| {
            member.kind == Kind::Constructor
                || member.kind == Kind::Method && class.is_abstract
                || member.names.iter().any(|name| properties.contains(&property_name(name)))
        };
        usable.extend([class].into_iter().chain(class.members.iter().filter(is_usable)));
    }
    usable
}

/// What `size`, `getSize` and `setSize` have in common, as other languages write one for the other.
fn property_name(name: &str) -> String {
    let rest = ["get", "set", "is"].iter().find_map(|prefix| name.strip_prefix(prefix));
    rest.filter(|rest| rest.starts_with(char::is_uppercase)).unwrap_or(name).to_lowercase()
}

fn stem(path: &str) -> &str {
    git::split(path).1.split('.').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kotlin_functions_for_a_java_class_do_not_declare_that_class() {
        let sources = [("Cart.kt", "fun Cart.sum() = 1\ndata class Total(val n: Int)"), ("Setup.groovy", "println 1")];
        let declared = declared_names(&sources.map(|(path, text)| (path, File::of(text))).into_iter().collect());
        assert_eq!(declared.unwrap(), ["CartKt", "Total", "Setup"].map(Name::of).into());
    }

    #[test]
    fn only_java_declarations_that_kotlin_can_use_make_it_stale() {
        let kotlin = Tree::from_iter([("Till.kt", File::of("fun Cart.sum() = first.price * Cart.RATE"))]);
        let java = [
            (
                "Cart.java",
                "class Cart { static final int RATE = 2; Item getFirst() { return Stock.any(); } void add() {} }",
            ),
            ("Item.java", "class Item extends Base {}"),
            ("Base.java", "class Base { int getPrice() { return 1; } }"),
            ("Stock.java", "class Stock { static Item any() { return null; } int getPrice() { return 0; } }"),
        ];
        let after = |old: &str, new: &str| {
            let java = java.map(|(path, text)| (Arc::from(path), File::of(text.replace(old, new))));
            usable_api(&kotlin, &java, &Sources::default()).unwrap()
        };
        let before = after("absent", "");
        for (old, new) in [("return 1", "return 3"), ("void add()", "int add(int n)"), ("class Stock", "enum Stock")] {
            assert_eq!(after(old, new), before, "{new}");
        }
        for (old, new) in [("RATE = 2", "RATE = 3"), ("Base { int", "Base { long"), (" extends Base", "")] {
            assert_ne!(after(old, new), before, "{old}");
        }
    }
}
