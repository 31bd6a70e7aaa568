//! The POMs of one Maven build, and which of them some files need.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::pom::Pom;
use crate::{
    build::plan::{PlanError, SMALL_BUILD, assemble::normalise},
    git::{self, File, Tree},
};

/// The hosts of Maven Central, which a POM need not have named.
const CENTRAL: [&str; 3] = ["repo.maven.apache.org", "repo1.maven.org", "central.maven.org"];

pub(in crate::build::plan) struct Reactor {
    /// By their paths in the tree.
    pub(super) poms: BTreeMap<String, Arc<Pom>>,
}

impl Reactor {
    /// Follows the modules and parents of the POM in `root`.
    pub(super) fn read(
        tree: &Tree,
        root: &str,
        parse: impl Fn(&str, &File) -> Result<Arc<Pom>, PlanError>,
    ) -> Result<Self, PlanError> {
        let mut poms = BTreeMap::new();
        let mut pending = vec![git::join(root, "pom.xml")];
        while let Some(path) = pending.pop() {
            let Some(file) = tree.get(&path).filter(|_| !poms.contains_key(&path)) else { continue };
            let pom = parse(&path, file)?;
            pending.extend(pom.modules.iter().chain(&pom.parent).flat_map(|link| linked(&path, link)));
            poms.insert(path, pom);
        }
        Ok(Self { poms })
    }

    /// The remote repositories that the POMs name.
    pub fn repositories(&self) -> BTreeSet<String> {
        let urls = self.poms.values().flat_map(|pom| &pom.repositories);
        urls.filter(|url| !CENTRAL.iter().any(|host| url.contains(host))).cloned().collect()
    }

    /// The properties that stand for a module's version, and that no POM sets. A build extension takes those from Git.
    pub(super) fn unset_versions(&self) -> BTreeSet<&str> {
        let is_set = |name: &str| self.poms.values().any(|pom| pom.properties.iter().any(|set| set == name));
        let names = self.poms.values().filter_map(|pom| pom.coordinates.version.strip_prefix("${")?.strip_suffix('}'));
        names.filter(|name| !name.contains('}') && !name.ends_with("parent.version") && !is_set(name)).collect()
    }

    pub fn is_large(&self) -> bool {
        self.poms.len() > SMALL_BUILD
    }

    /// The POMs that the modules with these paths can do without. Empty if a path belongs to no module.
    pub fn unneeded_by(&self, paths: &[String]) -> Vec<&str> {
        let holders: Option<Vec<_>> = paths.iter().map(|path| self.holder(path)).collect();
        let mut pending = holders.unwrap_or_default();
        let mut needed = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if needed.insert(path) {
                pending.extend(self.poms.keys().map(String::as_str).filter(|other| self.needs(path, other)));
            }
        }
        self.poms.keys().map(String::as_str).filter(|path| !needed.is_empty() && !needed.contains(path)).collect()
    }

    /// The POM of the module in whose folder a path lies.
    fn holder(&self, path: &str) -> Option<&str> {
        let above = self.poms.iter().filter(|(pom, _)| git::relative(git::split(pom).0, path).is_some());
        let (own, pom) = above.max_by_key(|(pom, _)| git::split(pom).0.len())?;
        pom.modules.is_empty().then_some(own)
    }

    /// Whether the POM at `path` inherits from the other, depends on it, or is one of its modules.
    fn needs(&self, path: &str, other: &str) -> bool {
        let pom = &self.poms[path];
        let theirs = &self.poms[other];
        pom.needs.iter().any(|name| may_be_same(name, &theirs.coordinates.name))
            || theirs.modules.iter().any(|link| linked(other, link).any(|module| module == path))
    }
}

/// The paths that a module or a parent may have, given its link in the POM at `from`.
fn linked(from: &str, link: &str) -> impl Iterator<Item = String> + use<> {
    let path = normalise(&git::join(git::split(from).0, link));
    path.into_iter().flat_map(|path| [git::join(&path, "pom.xml"), path])
}

/// Whether two names can be equal once their placeholders have values.
fn may_be_same(one: &str, other: &str) -> bool {
    let fits = |pattern: &str, name: &str| match (pattern.split_once("${"), pattern.rsplit_once('}')) {
        (Some((start, _)), Some((_, end))) => name.contains("${") || name.starts_with(start) && name.ends_with(end),
        _ => pattern == name,
    };
    fits(one, other) || fits(other, one)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reactor() -> Reactor {
        let modules = |names: &str| {
            format!(
                "<modules>{}</modules>",
                names.split(' ').map(|it| format!("<module>{it}</module>")).collect::<String>()
            )
        };
        let uses = |name: &str, rest: &str| {
            format!("<dependencies><dependency><artifactId>{name}</artifactId>{rest}</dependency></dependencies>")
        };
        let managed = |list: String| format!("<dependencyManagement>{list}</dependencyManagement>");
        let parent = "<parent><artifactId>root</artifactId></parent>";
        let poms = [
            ("", "root", modules("core bom more examples") + &managed(uses("xml", ""))),
            ("core", "shop-core", format!("{parent}{}", managed(uses("bom", "<scope>import</scope>")))),
            ("bom", "bom", String::new()),
            ("more", "more", modules("json xml")),
            ("more/json", "json", uses("${prefix}-core", "")),
            ("more/xml", "xml", uses("shop-core", "")),
            ("examples", "examples", uses("json", "")),
        ];
        let pom = |(dir, name, body)| {
            (git::join(dir, "pom.xml"), File::of(format!("<project><artifactId>{name}</artifactId>{body}</project>")))
        };
        read(&poms.into_iter().map(pom).collect())
    }

    fn read(tree: &Tree) -> Reactor {
        Reactor::read(tree, "", |_, file| Ok(Arc::new(Pom::parse(&file.read().unwrap())))).unwrap()
    }

    #[test]
    fn a_version_is_unset_unless_a_pom_has_its_property() {
        for (properties, unset) in [("", &["git.version"][..]), ("<git.version>1</git.version>", &[])] {
            let pom =
                format!("<project><version>${{git.version}}</version><properties>{properties}</properties></project>");
            assert_eq!(Vec::from_iter(read(&Tree::from_iter([("pom.xml", File::of(pom))])).unset_versions()), unset);
        }
    }

    #[test]
    fn a_module_needs_its_parents_aggregators_imports_and_dependencies() {
        let reactor = reactor();
        assert_eq!(reactor.unneeded_by(&["more/json/src/T.java".into()]), ["examples/pom.xml", "more/xml/pom.xml"]);
        assert_eq!(reactor.unneeded_by(&["core/".into()]).len(), 4);
        assert!(reactor.unneeded_by(&["core/".into(), "shared/T.java".into()]).is_empty());
    }
}
