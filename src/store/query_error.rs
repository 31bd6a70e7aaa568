//! Why a query is refused.

pub(super) const MAX_BYTES: usize = 4096;
pub(super) const MAX_TRACE_BYTES: usize = 1 << 20;
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum QueryError {
    #[error("the query is {0} bytes long and the limit is {MAX_BYTES}, or 1 MiB for a stack trace")]
    TooLong(usize),
    #[error("the query nests more than {MAX_DEPTH} levels deep; remove some brackets or NOTs")]
    TooDeep,
    #[error("the filter {name}: takes {expected}, not {value:?}")]
    BadValue { name: String, value: String, expected: String },
}
