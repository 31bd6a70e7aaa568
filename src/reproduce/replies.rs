//! Replies as files: those of a model, kept so that a run can be repeated or resumed, and ready-made ones.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{MAX_SAMPLES, Model, ReproduceError, candidate::MAX_REPLY_BYTES, model::Dialect, prompt::Prompt};
use crate::{
    jvm::write_shared,
    model::{Control, Digest, Event},
};

/// A model whose replies are cached on disk.
#[derive(Debug)]
pub struct Replies {
    model: Model,
    dir: PathBuf,
    /// Whether the model is asked again for replies that it has given before. The new ones replace those.
    pub asks_again: bool,
    /// Held while the model is asked: threads that wait for a slow one must not run into their timeouts.
    dialect: Mutex<Dialect>,
}

impl Replies {
    pub fn name(&self) -> &str {
        &self.model.name
    }

    pub fn new(model: Model, cache: &Path) -> Self {
        Self { model, dir: cache.join("replies"), asks_again: false, dialect: Mutex::default() }
    }

    /// Exactly `count` replies. The model is asked only for those that it has not given before.
    pub(super) fn get(&self, prompt: &Prompt, count: usize, control: &Control) -> Result<Vec<String>, ReproduceError> {
        let Model { endpoint, name, api, temperature, max_tokens, timeout: _ } = &self.model;
        let key = Digest::of_json(&(endpoint.as_str(), name, api, temperature, max_tokens, prompt));
        let path = |number: usize| self.dir.join(format!("{key:.32}/{:04}.txt", number + 1));
        let reusable = if self.asks_again { 0 } else { count };
        let mut replies: Vec<_> = (0..reusable).map_while(|number| fs::read_to_string(path(number)).ok()).collect();
        let progress = |done: usize| {
            control.emit(Event::Transfer { what: format!("Asking {name}"), done: done as u64, total: count as u64 });
        };
        while replies.len() < count {
            progress(replies.len());
            let mut dialect = self.dialect.lock();
            for reply in self.model.ask(prompt, count - replies.len(), &mut dialect, control)? {
                write_shared(&path(replies.len()), reply.as_bytes())?;
                replies.push(reply);
            }
        }
        progress(count);
        Ok(replies)
    }
}

/// Reads a folder of replies, one in each file. Hidden files and folders are ignored.
pub fn ready_made(dir: &Path) -> Result<Vec<String>, ReproduceError> {
    let unreadable = |path: &Path| {
        let path = path.to_owned();
        move |source| ReproduceError::Read { path, source }
    };
    let refused = |path: &Path, cause: String| Err(ReproduceError::Candidates { path: path.to_owned(), cause });
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(unreadable(dir))?;
    let shown = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<_> = shown.map(fs::DirEntry::path).filter(|path| path.is_file()).collect();
    if !(1..=MAX_SAMPLES as usize).contains(&paths.len()) {
        return refused(dir, format!("holds {} files; put 1 to {MAX_SAMPLES} there, each with one test", paths.len()));
    }
    paths.sort();
    let mut replies = Vec::new();
    for path in &paths {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(MAX_REPLY_BYTES as u64 + 1).read_to_end(&mut bytes));
        if read.map_err(unreadable(path))? > MAX_REPLY_BYTES {
            return refused(path, "is larger than the limit of 64 KiB for a candidate".into());
        }
        if bytes.contains(&0) {
            return refused(path, "is not UTF-8 text; save it as UTF-8, or take it out of the folder".into());
        }
        replies.push(String::from_utf8_lossy(&bytes).into_owned());
    }
    Ok(replies)
}
