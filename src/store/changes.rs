//! A transaction as the holder of the store receives it.

use serde::{Deserialize, Serialize};

/// What the keys of receipts start with. A receipt is a row that says that a transaction was written.
pub(super) const RECEIPTS: &str = "receipts/";

/// Keys are `table/key`. Values are JSON texts, or `None` for a row that does not exist.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct ChangeSet {
    /// The rows that were read, which must still be the same.
    pub expected: Vec<(String, Option<String>)>,
    pub writes: Vec<(String, Option<String>)>,
}
