//! What other tools read: tasks for agents, predictions, Defects4J's folder, spectra and SZZ's ground truth.

mod defects4j;
mod localisation;
mod predictions;
mod tasks;

use std::{fs, path::Path};

use crate::support::{CALC, Regminer};

fn read(regminer: &Regminer, path: &str) -> String {
    fs::read_to_string(regminer.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// A patch that gives the calculator's `twice` another expression.
fn twice_as(expression: &str) -> String {
    format!(
        "--- a/{CALC}\n+++ b/{CALC}\n@@ -3,3 +3,3 @@\n public class Calc {{\n-    static int twice(int n) {{ return n * n; }}\n\
         +    static int twice(int n) {{ return {expression}; }}\n     static int size(int n) {{ return n < 0 ? -n : n; }}\n"
    )
}

/// The paths below a folder, and the text of each file.
fn everything_in(dir: impl AsRef<Path>) -> String {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    let text =
        |path: &Path| format!("{}\n{}", path.display(), String::from_utf8_lossy(&fs::read(path).unwrap_or_default()));
    entries.map(|entry| text(entry.path())).collect()
}
