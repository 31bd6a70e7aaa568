//! Ranks tests by how well their words match those of a change, with BM25.

use std::collections::{BTreeSet, HashMap};

use tantivy::{
    Index, TantivyDocument, Term,
    collector::TopDocs,
    directory::RamDirectory,
    query::BooleanQuery,
    schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use super::{CompiledModule, SuiteError};
use crate::{
    java::{Name, Sources},
    model::TestId,
    store::search::stems,
};

const INDEX_MEMORY: usize = 50 << 20;

pub(super) fn rank(
    mut tests: Vec<(usize, TestId)>,
    change: &str,
    parts: &[CompiledModule],
    sources: &Sources,
) -> Result<Vec<(usize, TestId)>, SuiteError> {
    tests.sort();
    let indexing =
        TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
    let mut schema = Schema::builder();
    let field = schema.add_text_field("words", TextOptions::default().set_indexing_options(indexing));
    // In one segment, documents keep the numbers of their tests.
    let index = Index::builder().schema(schema.build());
    let mut writer = index.single_segment_index_writer::<TantivyDocument>(RamDirectory::create(), INDEX_MEMORY)?;
    for of_class in tests.chunk_by(|a, b| (a.0, a.1.class()) == (b.0, b.1.class())) {
        let texts = texts(&parts[of_class[0].0], of_class[0].1.class(), sources)?;
        for (_, test) in of_class {
            let text = format!("{test} {}", texts.get(test.method()).map_or("", String::as_str));
            writer.add_document(tantivy::doc!(field => stems(&text).join(" ")))?;
        }
    }
    let terms =
        BTreeSet::from_iter(stems(&changed_text(change))).into_iter().map(|it| Term::from_field_text(field, &it));
    let query = BooleanQuery::new_multiterms_query(terms.collect());
    let mut scores = vec![0.0; tests.len()];
    let all = TopDocs::with_limit(tests.len().max(1)).order_by_score();
    for (score, found) in writer.finalize()?.reader()?.searcher().search(&query, &all)? {
        scores[found.doc_id as usize] = score;
    }
    let mut scored: Vec<_> = scores.into_iter().zip(tests).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(scored.into_iter().map(|(_, test)| test).collect())
}

/// The source of each test that a class declares or inherits.
fn texts(part: &CompiledModule, class: &str, sources: &Sources) -> std::io::Result<HashMap<String, String>> {
    let mut texts = HashMap::new();
    for class in part.lineage(Name::of(class)).iter().rev().map(|name| &part.classes[name]) {
        let Some(file) = class.source.as_ref().and_then(|path| part.layout().get(path)) else { continue };
        let source = sources.get(file)?;
        let bytes = file.read()?;
        let declared = source.classes().into_iter().filter(|(name, _)| *name == class.info.name);
        for test in declared.flat_map(|(_, class)| class.tests()) {
            texts.insert(test.name().to_owned(), String::from_utf8_lossy(&bytes[test.range.clone()]).into_owned());
        }
    }
    Ok(texts)
}

/// Of a patch, the names of its files and the lines that come and go. Any other text counts whole.
fn changed_text(change: &str) -> String {
    if !change.lines().any(|line| line.starts_with("@@ -")) {
        return change.to_owned();
    }
    let changed = change.lines().filter(|line| line.starts_with(['+', '-'])).map(|line| {
        let is_path = line.starts_with("+++ ") || line.starts_with("--- ");
        if is_path { line.rsplit('/').next().unwrap_or(line).trim_end_matches(".java") } else { line }
    });
    Vec::from_iter(changed).join("\n")
}
