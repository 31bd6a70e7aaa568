//! Which licence does a project declare?

use std::{collections::HashSet, io};

use super::inputs::Inputs;
use crate::git::Tree;

const FILES: [&str; 6] = ["LICENSE", "LICENSE.txt", "LICENSE.md", "LICENCE", "LICENCE.txt", "COPYING"];
/// How much of a licence file is taken for its title.
const TITLE_WORDS: usize = 12;

/// The licence that the project's own build files name. One that is `inherited` from a parent POM outside the project
/// may be only that parent's, so it counts if a licence file at the project's root has it in its title.
pub(super) fn declared(
    own: Option<String>,
    inherited: Option<String>,
    tree: &Tree,
    inputs: &mut Inputs,
) -> io::Result<Option<String>> {
    let mut name = own;
    if let (None, Some(inherited)) = (&name, inherited) {
        inputs.reads.extend(FILES.map(String::from));
        for file in FILES.iter().filter_map(|path| tree.get(path)) {
            if is_titled(&String::from_utf8_lossy(&file.read()?), &inherited) {
                name = Some(inherited.clone());
            }
        }
    }
    Ok(name.map(|name| name.split_whitespace().collect::<Vec<_>>().join(" ")))
}

fn is_titled(text: &str, name: &str) -> bool {
    let title: HashSet<_> = words(text).take(TITLE_WORDS).collect();
    let name: HashSet<_> = words(name).collect();
    !name.is_empty() && name.is_subset(&title)
}

/// The words that tell one licence from another, in lower case.
fn words(text: &str) -> impl Iterator<Item = String> {
    let words =
        text.split(|c: char| !c.is_alphanumeric() && c != '.').map(|word| word.trim_matches('.').to_lowercase());
    words.filter(|word| !["", "the", "software", "license", "licence", "version", "v"].contains(&word.as_str()))
}
