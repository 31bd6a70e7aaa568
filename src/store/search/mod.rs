//! Search: the query language, and the tantivy index that answers it.

mod clues;
mod collect;
mod compile;
mod document;
mod editing;
mod field;
mod filter;
mod hints;
mod index;
mod kinds;
mod lexer;
mod node;
mod phrase;
mod query;
mod request;
mod snippet;
mod synonyms;
mod trace;
mod words;

pub use editing::Relaxation;
pub(crate) use filter::tag_name;
pub(super) use index::{INDEX_ROWS, Index, stale_mark};
pub use kinds::KIND_TAGS;
pub use query::Query;
pub use request::{FacetCount, Facets, Matches, SearchRequest, Sort};
pub(super) use snippet::snippets;
pub use snippet::{Snippet, SnippetPart};
pub use words::stems;
