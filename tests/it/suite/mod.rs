//! `tests`: selection, reduction and ordering.

mod commands;
mod evaluation;
mod safety;
