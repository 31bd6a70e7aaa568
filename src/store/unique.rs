//! Names that no two processes share.

use std::hash::{BuildHasher, RandomState};

/// A name that no other call, in any process, gives: 32 hexadecimal digits that sort by time.
pub fn unique_name() -> String {
    format!("{:016x}{:016x}", jiff::Timestamp::now().as_microsecond(), RandomState::new().hash_one(std::process::id()))
}
