//! What a process asks of the one that holds the store. Every request may safely be repeated.

use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    search::{Matches, Selection},
    table::{Batch, to_json},
};
use crate::model::ErrorKind;

/// Keys are `table/key`, and values are JSON texts.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Get(Vec<String>),
    Scan {
        prefix: String,
        limit: usize,
    },
    /// With a receipt that the store has seen, the write succeeds and changes nothing.
    Write {
        batch: Batch,
        receipt: Option<String>,
    },
    Search(Selection),
    /// Writes all rows as they are at one moment to this file in the data folder, each as a line `[key, value]`.
    Export {
        name: String,
    },
    /// Makes the index anew.
    Reindex,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Response {
    /// To `Get` and `Scan`. Keys without a value are left out.
    Rows(Vec<(String, String)>),
    /// False if an expectation was not met.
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

/// The outer error is a lost connection; the inner, a message from another version of the program.
pub(super) fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<serde_json::Result<T>> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&line))
}

impl Response {
    pub fn misunderstood() -> Self {
        let message = "another version of regminer holds the store; end it, or use the same version".into();
        Self::Failed { kind: ErrorKind::Environment, message }
    }

    /// The error that this response is, when it is not the expected one.
    pub fn into_error(self) -> super::StoreError {
        match self {
            Self::Failed { kind, message } => super::StoreError::Remote { kind, message },
            _ => Self::misunderstood().into_error(),
        }
    }
}
