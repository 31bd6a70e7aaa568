//! What a process asks of the one that holds the store. Every request may safely be repeated.

use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    changes::ChangeSet,
    error::StoreError,
    search::{Matches, SearchRequest},
    table::to_json,
};
use crate::model::ErrorKind;

/// A request to the holder. Keys are `table/key`, and values are JSON texts.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum StoreRequest {
    Get(Vec<String>),
    /// The first rows with this prefix, from the key `start` on.
    Page {
        prefix: String,
        start: String,
        limit: usize,
    },
    /// Writes a transaction. With a receipt that the store has seen, it succeeds and changes nothing.
    Write {
        changes: ChangeSet,
        receipt: Option<String>,
    },
    /// Writes the transaction in the draft journal of this name, which is also its receipt.
    WriteJournal {
        name: String,
    },
    Search(SearchRequest),
    /// Writes all rows as they are at one moment to this file in the data folder, each as a line `[key, value]`.
    Export {
        name: String,
    },
    /// Rebuilds the index.
    Reindex,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum StoreResponse {
    /// The answer to `Get` and `Page`. Keys without a value are left out.
    Rows(Vec<(String, String)>),
    /// Whether a transaction was written. It is not if a row that it read has changed.
    Written(bool),
    Matches(Matches),
    /// The number of rows.
    Exported(usize),
    Failed {
        kind: ErrorKind,
        message: String,
    },
}

pub(super) fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((to_json(message) + "\n").as_bytes())
}

/// Reads one message. `None` if it cannot be understood, since it is from another version of the program.
pub(super) fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<Option<T>> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&line).ok())
}

impl StoreResponse {
    pub fn misunderstood() -> Self {
        let message = "another version of regminer holds the store; end it, or use the same version".into();
        Self::Failed { kind: ErrorKind::Environment, message }
    }

    /// The error that this response is, when it is not the expected one.
    pub fn into_error(self) -> StoreError {
        match self {
            Self::Failed { kind, message } => StoreError::Remote { kind, message },
            _ => Self::misunderstood().into_error(),
        }
    }
}
