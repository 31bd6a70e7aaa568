//! Replies as files: those of a model, kept so that a run can be repeated or resumed, and ready-made ones.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{
    MAX_SAMPLES, Model, ReproduceError,
    candidate::{MAX_REPLY_BYTES, TestCandidate, Unusable},
    model::{Dialect, Reply, TOKEN_LIMITS},
    prompt::Prompt,
};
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

    /// Exactly `count` replies. The model is asked only for those that it has not given before. A reply that is empty,
    /// refuses or is truncated is not kept, so the next run asks for it again.
    pub(super) fn get(&self, prompt: &Prompt, count: usize, control: &Control) -> Result<Vec<String>, ReproduceError> {
        let Model { endpoint, name, api, temperature, max_tokens, timeout: _ } = &self.model;
        let first_limit = max_tokens.unwrap_or(TOKEN_LIMITS[0]);
        let key = Digest::of_json(&(endpoint.as_str(), name, api, temperature, first_limit, prompt));
        let path = |place: usize| self.dir.join(format!("{key:.32}/{:04}.txt", place + 1));
        let kept =
            |place| fs::read_to_string(path(place)).ok().filter(|text| !self.asks_again && attempts_a_test(text));
        let mut replies: Vec<_> = (0..count).map(kept).collect();
        let mut truncated = 0;
        let mut without_test = 0;
        loop {
            let missing: Vec<_> = (0..count).filter(|place| replies[*place].is_none()).collect();
            let done = (count - missing.len()) as u64;
            control.emit(Event::Transfer { what: format!("Asking {name}"), done, total: count as u64 });
            if missing.is_empty() {
                break;
            }
            let answer = self.model.ask(prompt, missing.len(), &mut self.dialect.lock(), control)?;
            for (place, Reply { text, is_truncated }) in missing.into_iter().zip(answer) {
                if is_truncated {
                    truncated += 1;
                } else if attempts_a_test(&text) {
                    write_shared(&path(place), text.as_bytes())?;
                } else {
                    without_test += 1;
                }
                replies[place] = Some(text);
            }
        }
        if truncated > 0 {
            let limit = self.model.token_limit(&self.dialect.lock());
            control.note(format!("{truncated} of {count} replies were cut off at {limit} tokens; see --max-tokens."));
        }
        if without_test > 0 {
            control.note(format!("{without_test} of {count} replies were empty or had no test; a rerun asks again."));
        }
        Ok(replies.into_iter().flatten().collect())
    }
}

fn attempts_a_test(reply: &str) -> bool {
    !matches!(TestCandidate::extract(reply), Err(Unusable::NoTest))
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
