//! Puts a candidate into the test class that is most like it.

use std::{collections::HashSet, io};

use super::{TestCandidate, host::HostClass, hosts::HostClasses};
use crate::{
    git::File,
    java::{self, Edit},
    model::TestId,
};

/// A test class with one more test.
#[derive(Debug, Clone)]
pub struct Injected {
    pub test: TestId,
    pub path: String,
    pub file: File,
    /// What was added, without the imports.
    pub source: String,
    pub(super) module: usize,
}

pub(super) fn inject(candidate: &TestCandidate, hosts: &HostClasses) -> io::Result<Injected> {
    let words = java::words(candidate.code().as_bytes());
    let host = hosts.likeliest(&words.iter().map(|word| &*word.text).collect());
    let class = host.class();
    let bytes = host.file.read()?;
    let taken: HashSet<_> = class.members.iter().flat_map(|member| &member.names).collect();
    let mut name = candidate.name.clone();
    if !host.is_annotated() && !name.starts_with("test") {
        name = format!("test_{name}");
    }
    let numbered = (2..).map(|number| format!("{name}{number}"));
    let name = [name.clone()].into_iter().chain(numbered).find(|name| !taken.contains(name)).unwrap_or_default();

    let indent = indentation(host, &bytes);
    let indented = |text: &str| {
        text.lines()
            .map(|line| if line.is_empty() { "\n".into() } else { format!("{indent}{line}\n") })
            .collect::<String>()
    };
    let annotation = if host.is_annotated() { "@Test\n" } else { "" };
    let thrown = if candidate.throws_throwable { "Throwable" } else { "Exception" };
    let mut source = format!("{annotation}public void {name}() throws {thrown} {{\n{}}}", indented(&candidate.body));
    // The host's own member of that name is as a rule what the model has copied from the prompt.
    for helper in candidate.helpers.iter().filter(|helper| !helper.names.iter().any(|name| taken.contains(name))) {
        source += &format!("\n\n{}", helper.text);
    }

    let imports = hosts.known.missing(&format!("class $Host {{\n{source}\n}}"), candidate, host);
    let imports: String = imports.iter().map(|import| format!("\nimport {import};")).collect();
    let after_imports = host.source.imports.last().map_or(host.source.types[0].range.start, |import| import.range.end);
    // Before the brace that ends the class, and before its line if it is alone there.
    let brace = class.range.end - 1;
    let before = &bytes[..brace];
    let line = before.iter().rposition(|byte| !matches!(byte, b' ' | b'\t')).filter(|at| before[*at] == b'\n');
    let (end, parting) = line.map_or((brace, "\n\n"), |at| (at + 1, "\n"));
    let is_crlf = bytes.windows(2).any(|pair| pair == b"\r\n");
    let edit = |at: usize, text: String| {
        let text = if is_crlf { text.replace('\n', "\r\n") } else { text };
        Edit { range: at..at, text: if host.is_utf8 { text } else { escaped(&text) } }
    };
    let edits = vec![edit(after_imports, imports), edit(end, format!("{parting}{}", indented(&source)))];
    Ok(Injected {
        test: TestId::new(&java::qualify(&host.source.package, class.name()), &name),
        path: host.path.to_string(),
        file: {
            let mut file = File::of(java::apply(&bytes, edits));
            file.mode = host.file.mode;
            file
        },
        source,
        module: host.module,
    })
}

/// The indentation of the host's first test.
fn indentation(host: &HostClass, bytes: &[u8]) -> String {
    let first = host.class().tests().next().map_or(0, |test| test.lines.start() - 1);
    let line = bytes.split(|byte| *byte == b'\n').nth(first).unwrap_or_default();
    line.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).map(|byte| char::from(*byte)).collect()
}

/// The text in ASCII with Unicode escapes, which means the same in any encoding that sources have.
fn escaped(text: &str) -> String {
    let unit = |unit: u16| if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    text.encode_utf16().map(unit).collect()
}
