//! How a child process ended.

use std::fmt;

use super::quota::MAX_FOLDER_BYTES;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
    WroteTooMuch,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
            Self::TimedOut => f.write_str("time limit"),
            Self::WroteTooMuch => write!(f, "more than {} GiB of files", MAX_FOLDER_BYTES >> 30),
        }
    }
}
