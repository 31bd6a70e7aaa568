//! A change between two trees as numbered units, any of which may be applied.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::Range,
};

use super::{file::ChangedFile, rows::Row};
use crate::{
    git::{self, GitError, Tree},
    java::Name,
    jvm::CompileError,
    model::{Granularity, LineChange},
};

/// The numbers of some units.
pub type Units = BTreeSet<usize>;

pub(super) struct Unit {
    pub file: usize,
    /// Within the file.
    pub part: usize,
    /// The numbers, within the file, of its declaration and its hunk. None if it is of the file as a whole.
    place: Option<(usize, usize)>,
    /// The units without which it is never applied.
    pub requires: Vec<usize>,
    /// The units that declare a name which is new to it, and without which it will hardly compile.
    pub needs: Vec<usize>,
    /// What its old and its new rows declare, and who can see that.
    declares: Vec<(Name, Visibility)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Declaration,
    File,
    Project,
}

pub struct SplitDiff {
    base: Tree,
    pub(super) files: Vec<ChangedFile>,
    pub(super) units: Vec<Unit>,
    /// For each file, its units.
    pub(super) spans: Vec<Range<usize>>,
}

impl SplitDiff {
    /// Of the files that `matter`. Unless `is_verbatim`, Java's comments and formatting are no part of it.
    pub fn between(old: &Tree, new: &Tree, matter: impl Fn(&str) -> bool, is_verbatim: bool) -> Result<Self, GitError> {
        let mut change = Self { base: old.clone(), files: Vec::new(), units: Vec::new(), spans: Vec::new() };
        let old = old.filter(&matter);
        let new = new.filter(&matter);
        let renames = git::renames(&old, &new)?;
        let entry = |tree: &Tree, path: &str| Some((path.into(), tree.get(path)?.clone()));
        for path in old.differences(&new).into_iter().filter(|path| renames.values().all(|from| **from != ***path)) {
            let from = renames.get(&**path).map_or(&**path, String::as_str);
            change.add(ChangedFile::new([entry(&old, from), entry(&new, path)], is_verbatim)?);
        }
        change.link();
        Ok(change)
    }

    fn add(&mut self, file: ChangedFile) {
        let first = self.units.len();
        for (number, part) in file.parts.iter().enumerate() {
            // A closing brace says little about where a change belongs.
            let size = |edit: &&usize| file.rows_of(**edit).iter().flatten().map(|row| row.tokens.len()).max();
            let main = part.edits.iter().rev().max_by_key(size).map(|edit| &file.edits[*edit]);
            let declares = part.edits.iter().flat_map(|&edit| {
                let method = file.edits[edit].method.as_ref();
                let rows = file.rows_of(edit).into_iter().enumerate();
                rows.filter_map(|(side, row)| Some((side, row?))).flat_map(move |(side, row)| {
                    let is_heading = method.is_some_and(|lines| lines[side].start == row.lines.start);
                    row.declares.iter().enumerate().map(move |(place, name)| match method {
                        _ if row.is_import => (*name, Visibility::File),
                        Some(_) if place > 0 || !is_heading => (*name, Visibility::Declaration),
                        _ => (*name, Visibility::Project),
                    })
                })
            });
            let names = file.entries.iter().flatten().filter(|_| part.is_of_file);
            let names =
                names.map(|(path, _)| (Name::of(git::split(path).1.trim_end_matches(".java")), Visibility::Project));
            self.units.push(Unit {
                file: self.files.len(),
                part: number,
                place: main.filter(|_| !part.is_of_file).and_then(|edit| Some((edit.declaration, edit.hunk?))),
                requires: part.requires.iter().map(|part| first + part).collect(),
                needs: Vec::new(),
                declares: declares.chain(names).collect(),
            });
        }
        self.spans.push(first..self.units.len());
        self.files.push(file);
    }

    fn link(&mut self) {
        let known: Vec<HashSet<Name>> =
            self.files.iter().map(|file| file.rows[0].iter().flat_map(|row| &row.names).copied().collect()).collect();
        let mut declarers = HashMap::<Name, Vec<_>>::new();
        for (number, unit) in self.units.iter().enumerate() {
            for (name, scope) in unit.declares.iter().filter(|(name, _)| !known[unit.file].contains(name)) {
                declarers.entry(*name).or_default().push((number, *scope));
            }
        }
        let needs = |number: usize| -> Vec<usize> {
            let unit = &self.units[number];
            let is_new =
                |name: &&Name| !known[unit.file].contains(*name) && unit.declares.iter().all(|it| it.0 != **name);
            let rows = self.rows(number).filter_map(|[_, new]| new);
            let found = rows.flat_map(|row| &row.names).filter(is_new).filter_map(|name| {
                let visible = declarers
                    .get(name)?
                    .iter()
                    .filter(|(other, scope)| self.sees(unit.file, unit.declaration(), *other, *scope));
                // Of namesakes, only the compiler can tell which is meant.
                let mut visible = visible.map(|(other, _)| *other);
                visible.next().filter(|_| visible.next().is_none())
            });
            found.collect()
        };
        let all: Vec<_> = (0..self.units.len()).map(needs).collect();
        self.units.iter_mut().zip(all).for_each(|(unit, needs)| unit.needs = needs);
    }

    fn sees(&self, file: usize, declaration: Option<usize>, declarer: usize, scope: Visibility) -> bool {
        let declarer = &self.units[declarer];
        scope == Visibility::Project
            || declarer.file == file && (scope == Visibility::File || declarer.declaration() == declaration)
    }

    pub(super) fn rows(&self, unit: usize) -> impl Iterator<Item = [Option<&Row>; 2]> {
        let file = &self.files[self.units[unit].file];
        file.parts[self.units[unit].part].edits.iter().map(|edit| file.rows_of(*edit))
    }

    pub fn all(&self) -> Units {
        (0..self.units.len()).collect()
    }

    /// The units as single changes of this size, in the order of the files.
    pub fn groups(&self, units: &Units, granularity: Granularity) -> Vec<Units> {
        let mut groups = BTreeMap::<_, Units>::new();
        for &number in units {
            let unit = &self.units[number];
            let key = match granularity {
                Granularity::Files => None,
                // A new file is one hunk, as it is to Git.
                Granularity::Hunks if self.files[unit.file].entries[0].is_none() => None,
                Granularity::Declarations => unit.declaration(),
                Granularity::Hunks => unit.place.map(|(_, hunk)| hunk),
                Granularity::Statements => Some(number),
            };
            groups.entry((unit.file, key)).or_default().insert(number);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort();
        groups
    }

    fn chooses<'a>(&self, file: usize, units: &'a Units) -> impl Fn(usize) -> bool + use<'a> {
        let first = self.spans[file].start;
        move |part| units.contains(&(first + part))
    }

    fn files_of(&self, units: &Units) -> BTreeSet<usize> {
        units.iter().map(|unit| self.units[*unit].file).collect()
    }

    pub fn base(&self) -> &Tree {
        &self.base
    }

    pub fn apply(&self, units: &Units) -> Tree {
        let mut tree = self.base.clone();
        let files = self.files_of(units);
        for (path, _) in files.iter().filter_map(|file| self.files[*file].entries[0].as_ref()) {
            tree.remove(path);
        }
        for (path, file) in files.iter().filter_map(|file| self.files[*file].apply(self.chooses(*file, units)).0) {
            tree.insert(path, file);
        }
        tree
    }

    /// What the units change, with neighbouring lines taken together. Each comes with its units.
    pub fn changes(&self, units: &Units) -> Vec<(LineChange, Units)> {
        let of_file = |file: usize| {
            let changes = self.files[file].changes(self.chooses(file, units)).into_iter();
            changes
                .map(move |(change, parts)| (change, parts.iter().map(|part| self.spans[file].start + part).collect()))
        };
        self.files_of(units).into_iter().flat_map(of_file).collect()
    }

    pub fn lines(&self, units: &Units) -> Vec<LineChange> {
        self.changes(units).into_iter().map(|(change, _)| change).collect()
    }

    /// Each unit by the lines of all its edits.
    pub fn outline(&self) -> Vec<Vec<LineChange>> {
        self.files.iter().flat_map(ChangedFile::outline).collect()
    }

    /// The units among `pool` that may be to blame for the errors with `applied`, by their being there or not.
    pub(super) fn suspects(&self, errors: &[CompileError], applied: &Units, pool: &Units) -> Units {
        let mut origins_by_file = HashMap::new();
        let pool = Vec::from_iter(pool.iter().copied());
        let of_error = |error: &CompileError| {
            let is_there =
                |file: &ChangedFile| file.entries.iter().flatten().any(|(path, _)| error.path.as_deref() == Some(path));
            let file = self.files.iter().position(is_there);
            let edit = file.and_then(|number| {
                let apply = || self.files[number].apply(self.chooses(number, applied)).1;
                let origins = origins_by_file.entry(number).or_insert_with(apply);
                Some((number, (*origins.get(error.line.checked_sub(1)?)?)?))
            });
            self.suspects_of(error, file, edit, &pool)
        };
        errors.iter().flat_map(of_error).collect()
    }

    /// The error is in `file`, on a line that comes from `edit`.
    fn suspects_of(
        &self,
        error: &CompileError,
        file: Option<usize>,
        edit: Option<(usize, usize)>,
        pool: &[usize],
    ) -> Units {
        let declaration = edit.map(|(file, edit)| self.files[file].edits[edit].declaration);
        let words = |text: &str| -> Vec<_> {
            text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).map(Name::of).collect()
        };
        let symbol = error.message.split_once("symbol:").and_then(|(_, rest)| rest.lines().next()?.split('(').next());
        let rows = edit.into_iter().flat_map(|(file, edit)| self.files[file].rows_of(edit)).flatten();
        let on_line: Vec<_> = rows.flat_map(|row| row.names.clone()).collect();
        let declares = |names: Vec<Name>| {
            move |unit: usize| {
                let mut declared = self.units[unit].declares.iter();
                declared.any(|(name, scope)| {
                    names.contains(name) && self.sees(file.unwrap_or(usize::MAX), declaration, unit, *scope)
                })
            }
        };
        let own = edit.and_then(|(file, edit)| Some(self.spans[file].start + self.files[file].part_of[edit]?));
        let is_in_file = |unit: usize| Some(self.units[unit].file) == file;
        let is_import = |unit: usize| self.rows(unit).flatten().flatten().any(|row| row.declares == [Name::of("*")]);
        // From the likeliest cause to the vaguest.
        let rules: [&dyn Fn(usize) -> bool; 7] = [
            &|unit| Some(unit) == own,
            &declares(words(symbol.unwrap_or(&error.message))),
            &|unit| symbol.is_some() && is_in_file(unit) && is_import(unit),
            &declares(on_line),
            &declares(words(&error.message)),
            &|unit| is_in_file(unit) && self.units[unit].declaration() == declaration,
            &is_in_file,
        ];
        let found = rules.iter().map(|rule| pool.iter().copied().filter(|unit| rule(*unit)).collect::<Units>());
        found.into_iter().find(|units| !units.is_empty()).unwrap_or_default()
    }
}

impl Unit {
    fn declaration(&self) -> Option<usize> {
        self.place.map(|(declaration, _)| declaration)
    }
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{git::File, java::JavaSource};

    pub fn change(old: &[(&str, &str)], new: &[(&str, &str)]) -> SplitDiff {
        let tree = |files: &[(&str, &str)]| files.iter().map(|(path, text)| (*path, File::of(*text))).collect();
        SplitDiff::between(&tree(old), &tree(new), |_| true, false).unwrap()
    }

    pub fn text(change: &SplitDiff, units: impl IntoIterator<Item = usize>, path: &str) -> Option<String> {
        let tree = change.apply(&units.into_iter().collect());
        Some(String::from_utf8(tree.get(path)?.read().unwrap()).unwrap())
    }

    fn method(body: &str) -> String {
        format!("class A {{\nvoid f() {{\n{}\n}}\n}}\n", body.replace('|', "\n"))
    }

    #[test]
    fn comments_formatting_line_ends_and_the_order_of_methods_are_no_change() {
        let old = "class A {\nvoid f() {\ng(1, 2); h();\n}\nvoid g() {\n}\n}\n";
        let new =
            "// New.\r\nclass A\r\n{\r\n  void g() { // So.\r\n  }\r\n  void f() {\r\n g(1,\r\n 2);\r\nh();\r\n}\r\n}";
        assert_eq!(change(&[("A.java", old)], &[("A.java", new)]).all().len(), 0);
        let (old, new) = (method("g(\"a b\");"), method("g(\"a  b\");"));
        assert_eq!(change(&[("A.java", &old)], &[("A.java", &new)]).all().len(), 1);
    }

    #[test]
    fn both_ends_of_a_block_are_one_unit_and_each_statement_of_a_hunk_keeps_its_place() {
        let (old, new) = (method("a(1);|b(1);|c();"), method("a(2);|b(2);|if (x) {|c();|d();|}"));
        let change = change(&[("A.java", &old)], &[("A.java", &new)]);
        assert_eq!(text(&change, [0], "A.java").unwrap(), method("a(2);|b(1);|c();"));
        assert_eq!(text(&change, [2], "A.java").unwrap(), method("a(1);|b(1);|if (x) {|c();|}"));
        assert_eq!(change.units[3].requires, [2]);
        let lines: Vec<_> = change.lines(&[1, 2].into()).iter().map(ToString::to_string).collect();
        assert_eq!(lines, ["A.java:4-5", "A.java:8"]);
    }

    #[test]
    fn overloads_that_all_lose_a_parameter_stay_themselves() {
        let class = |first: &str, last: &str| {
            format!(
                "class A {{\nA({first}int a) {{\nthis(a, 1);\n}}\nA({first}int a, int b) {{\nx = a;\ny = b;\n{last}}}\n}}\n"
            )
        };
        let change = change(&[("A.java", &class("Rules rules, ", "check();\n"))], &[("A.java", &class("", ""))]);
        let lines: Vec<_> = change.lines(&change.all()).iter().map(ToString::to_string).collect();
        assert_eq!(lines, ["A.java:2", "A.java:5", "A.java:old:8"]);
    }

    #[test]
    fn a_use_needs_its_import_and_its_method() {
        let new = "import b.B;\nclass A {\nvoid f() {\nB.run(g());\n}\nint g() {\nreturn 1;\n}\n}\n";
        let change = change(&[("A.java", &method(""))], &[("A.java", new)]);
        assert_eq!(change.units[1].needs, [0, 2]);
    }

    #[test]
    fn a_file_is_edited_with_or_without_being_moved_and_is_added_and_deleted() {
        let source =
            |package, value| format!("package {package};\n{}", method(&format!("one();|two();|three({value});")));
        let change = change(
            &[("a/A.java", &source("a", 1)), ("gone.txt", "1\n2\n")],
            &[("b/A.java", &source("b", 2)), ("new.bin", "\0")],
        );
        assert_eq!(text(&change, [0], "b/A.java"), Some(source("b", 1)));
        assert_eq!(text(&change, [1], "a/A.java"), Some(source("a", 2)));
        assert_eq!((text(&change, [0], "a/A.java"), text(&change, [2], "gone.txt")), (None, None));
        let lines: Vec<_> = change.lines(&[2, 3].into()).iter().map(ToString::to_string).collect();
        assert_eq!(lines, ["gone.txt:old:1-2", "new.bin"]);
    }

    fn body() -> impl Strategy<Value = String> {
        let simple =
            prop::sample::select(vec!["a();\n", "b(1,\n2);\n", "/* c\n*/ c();\n", "// d\n", "x = 1; y = 2;\n"]);
        let nested = simple.prop_map(String::from).prop_recursive(3, 16, 4, |inner| {
            let block = || prop::collection::vec(inner.clone(), 0..4).prop_map(|rows| rows.concat());
            prop_oneof![
                ("[pq]", block()).prop_map(|(name, block)| format!("if ({name}) {{\n{block}}}\n")),
                (block(), block()).prop_map(|(one, two)| format!("try {{\n{one}}}\nfinally {{\n{two}}}\n")),
                block().prop_map(|block| format!("run(() -> {{\n{block}}});\n")),
            ]
        });
        prop::collection::vec(nested, 0..4).prop_map(|rows| rows.concat())
    }

    fn class() -> impl Strategy<Value = String> {
        let methods = prop::collection::btree_map("[f-j]", body(), 0..4);
        methods.prop_map(|methods| {
            let methods: String = methods.iter().map(|(name, body)| format!("void {name}() {{\n{body}}}\n")).collect();
            format!("class A {{\n{methods}}}\n")
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn all_units_give_the_new_code_and_any_of_them_leave_brackets_balanced(old in class(), new in class(), mask: u64) {
            let change = change(&[("A.java", &old)], &[("A.java", &new)]);
            let members = |text: &str| -> BTreeSet<_> { JavaSource::parse(text.as_bytes()).declarations().map(|it| it.checksum).collect() };
            prop_assert_eq!(members(&text(&change, change.all(), "A.java").unwrap()), members(&new));
            let some = text(&change, change.all().into_iter().filter(|unit| mask >> (unit % 64) & 1 == 1), "A.java").unwrap();
            prop_assert_eq!(some.matches(['{', '(']).count(), some.matches(['}', ')']).count(), "{}", some);
        }
    }
}
