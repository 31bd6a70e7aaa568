//! The span `repository` around a mining run, and the log file that gets its events.

use std::path::PathBuf;

use tracing::{error, info, info_span};

use super::{Service, ServiceError};
use crate::{
    logging::{NOTES, RunLog},
    model::{Control, Event},
};

/// Does `work` in the span of a project. Also gives the log file, unless none could be made.
pub(super) fn with_log<T>(
    service: &Service,
    project: &str,
    control: &Control,
    work: impl FnOnce(&Control) -> Result<T, ServiceError>,
) -> (Result<T, ServiceError>, Option<PathBuf>) {
    let span = info_span!("repository", project);
    let dir = service.data().join("logs");
    let path = match RunLog::create(&dir, project) {
        Ok(log) => {
            let path = log.path().to_owned();
            log.attach(&span);
            Some(path)
        }
        Err(error) => {
            control.note(format!("Mining without a log file, as {} cannot be written: {error}.", dir.display()));
            None
        }
    };
    let _entered = span.enter();
    let listener = control.clone();
    let parent = span.clone();
    let control = control.heard_by(move |event| {
        match &event {
            Event::Note { text } => info!(target: NOTES, parent: &parent, "{text}"),
            Event::Found { id } => info!(target: NOTES, parent: &parent, "Found regression {id}"),
            _ => {}
        }
        listener.emit(event);
    });
    info!(version = env!("CARGO_PKG_VERSION"), "mining started");
    let result = work(&control).inspect_err(|error| error!(target: NOTES, "mining stopped: {error}"));
    (result, path)
}
