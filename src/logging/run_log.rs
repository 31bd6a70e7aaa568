//! The log file of one mining run. It gets the events under one span, and old files make room for new ones.

use std::{
    cmp::Reverse,
    fmt,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use jiff::Timestamp;
use parking_lot::Mutex;
use regex::Regex;
use tracing::{Event, Span, Subscriber};
use tracing_subscriber::{
    Layer, Registry,
    fmt::{FmtContext, FormatEvent, FormatFields, format},
    registry::LookupSpan,
};

use super::secrets::mask_secrets;

/// A file that reaches this size becomes `NAME.log.1`, so a run keeps at most twice as much.
const MAX_FILE_BYTES: usize = 8 << 20;
const MAX_FOLDER_BYTES: u64 = 256 << 20;
const MAX_FILES: usize = 2000;

/// The names of our files. Nothing else in the folder is ever deleted.
static NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[0-9]{8}T[0-9]{6}Z-[A-Za-z0-9-]*-[0-9a-f]{8}\.log(\.1)?$").expect("the pattern is fixed")
});

/// An open log file.
pub struct RunLog {
    path: PathBuf,
    file: File,
    size: usize,
}

impl RunLog {
    /// Starts a file in `dir`, named after the time and the project.
    pub fn create(dir: &Path, project: &str) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        delete_oldest(dir, MAX_FILES - 1, MAX_FOLDER_BYTES)?;
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
        let project = project.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let path = dir.join(format!("{time}-{project:.80}-{:08x}.log", fastrand::u32(..)));
        Ok(Self { file: File::create_new(&path)?, path, size: 0 })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Sends the events under `span` to this file, until the span closes.
    pub fn attach(self, span: &Span) {
        span.with_subscriber(|(id, subscriber)| {
            if let Some(span) = subscriber.downcast_ref::<Registry>().and_then(|registry| registry.span(id)) {
                span.extensions_mut().insert(Mutex::new(self));
            }
        });
    }

    fn append(&mut self, text: &str) -> io::Result<()> {
        let text = &text[..text.floor_char_boundary(MAX_FILE_BYTES)];
        if self.size + text.len() > MAX_FILE_BYTES {
            fs::rename(&self.path, self.path.with_extension("log.1"))?;
            self.file = File::create(&self.path)?;
            self.size = 0;
        }
        self.size += text.len();
        self.file.write_all(text.as_bytes())
    }
}

/// Keeps as many of the newest logs as fit both limits.
fn delete_oldest(dir: &Path, max_files: usize, max_bytes: u64) -> io::Result<()> {
    let ours = fs::read_dir(dir)?.flatten().filter(|entry| NAME.is_match(&entry.file_name().to_string_lossy()));
    let mut logs: Vec<_> = ours.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
    logs.sort_by_key(|(path, metadata)| Reverse((metadata.modified().ok(), path.clone())));
    let mut bytes = 0;
    for (newer, (path, metadata)) in logs.iter().enumerate() {
        bytes += metadata.len();
        if newer >= max_files || bytes > max_bytes {
            // Another process may have been faster.
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

/// The layer that writes each event to the file of the nearest span that has one.
pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    tracing_subscriber::fmt::layer().with_ansi(false).with_writer(io::sink).event_format(ToRunLog)
}

/// A format and not a writer, as only a format is told the spans of an event.
struct ToRunLog;

impl<S, N> FormatEvent<S, N> for ToRunLog
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<S, N>, _: format::Writer, event: &Event) -> fmt::Result {
        let mut spans = context.event_scope().into_iter().flatten();
        let Some(run) = spans.find(|span| span.extensions().get::<Mutex<RunLog>>().is_some()) else { return Ok(()) };
        let mut line = String::new();
        format::Format::default().format_event(context, format::Writer::new(&mut line), event)?;
        let line = mask_secrets(&line);
        if let Some(log) = run.extensions().get::<Mutex<RunLog>>() {
            // A log that cannot be written is no reason to stop mining.
            log.lock().append(&line).ok();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tracing::{info, info_span};
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;

    #[test]
    fn a_file_gets_the_events_of_its_own_span_only() {
        let dir = tempfile::tempdir().unwrap();
        let _default = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer()));
        let runs = ["first", "second"].map(|project| {
            let log = RunLog::create(dir.path(), project).unwrap();
            let path = log.path().to_owned();
            let span = info_span!("repository", project);
            log.attach(&span);
            (span, path)
        });
        info!("outside");
        runs[0].0.in_scope(|| info_span!("candidate").in_scope(|| info!("one, at https://me:pass@host.test")));
        runs[0].0.in_scope(|| info!(parent: &runs[1].0, "two"));
        let [first, second] = runs.map(|(_, path)| fs::read_to_string(path).unwrap());
        assert_eq!([first.lines().count(), second.lines().count()], [1, 1]);
        assert!(first.contains(r#"repository{project="first"}:candidate"#), "{first}");
        assert!(first.ends_with("one, at https://***@host.test\n") && second.ends_with("two\n"), "{first}{second}");
    }

    #[test]
    fn a_long_run_keeps_its_end_and_old_runs_make_room() {
        let dir = tempfile::tempdir().unwrap();
        let mut log = RunLog::create(dir.path(), "owner/name").unwrap();
        for letter in ["a", "b", "c"] {
            log.append(&letter.repeat(MAX_FILE_BYTES)).unwrap();
        }
        let files = [log.path().with_extension("log.1"), log.path().to_owned()];
        for (path, letter) in files.iter().zip(["b", "c"]) {
            assert!(fs::read_to_string(path).unwrap() == letter.repeat(MAX_FILE_BYTES));
        }

        File::open(&files[0]).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        fs::write(dir.path().join("mine.log"), "mine").unwrap();
        delete_oldest(dir.path(), 2, MAX_FILE_BYTES as u64).unwrap();
        assert_eq!(files.each_ref().map(|path| path.exists()), [false, true]);
        delete_oldest(dir.path(), 0, u64::MAX).unwrap();
        assert!(!files[1].exists() && dir.path().join("mine.log").exists());
    }
}
