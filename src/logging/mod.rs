//! Where do `tracing` events go? To stderr on request, and to a file for each mining run. Secrets are masked in both.

mod run_log;
mod secrets;

use std::io;

pub use run_log::RunLog;
pub use secrets::{add_secret, mask_secrets};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

/// The target of events that repeat what the user is told anyway. They are for log files only.
pub const NOTES: &str = "regminer::note";
const OURS: &str = "regminer";

#[derive(Debug, thiserror::Error)]
#[error("REGMINER_LOG is not valid ({0}); write a level such as debug, or a list such as info,regminer::sandbox=trace")]
pub struct FilterError(String);

/// Chooses the events that go to stderr.
pub struct StderrFilter(Targets);

impl StderrFilter {
    /// `verbosity` counts `-v`. `variable` is the value of `REGMINER_LOG`, whose targets take precedence.
    pub fn new(verbosity: u8, variable: &str) -> Result<Self, FilterError> {
        let mut targets = match verbosity {
            0 => Targets::new(),
            1 => Targets::new().with_target(OURS, LevelFilter::DEBUG),
            _ => Targets::new().with_target(OURS, LevelFilter::TRACE),
        };
        for directive in variable.split(',').map(str::trim).filter(|directive| !directive.is_empty()) {
            // The parser takes any word for a target, so a mistyped level would silently log nothing.
            if !directive.contains('=') && !directive.starts_with(OURS) && directive.parse::<LevelFilter>().is_err() {
                return Err(FilterError(format!("{directive:?} is not a level")));
            }
            let parsed = directive.parse::<Targets>().map_err(|error| FilterError(error.to_string()))?;
            targets.extend(parsed.default_level().map(|level| (OURS, level)));
            targets.extend(parsed);
        }
        Ok(Self(targets.with_target(NOTES, LevelFilter::OFF)))
    }
}

/// Installs the subscriber of this process. `print` shows one event on stderr.
pub fn install(filter: StderrFilter, print: impl Fn(&str) + Clone + Send + Sync + 'static) {
    secrets::add_from_environment();
    let stderr = fmt::layer().with_ansi(false).with_writer(move || Masked(print.clone())).with_filter(filter.0);
    let files = run_log::layer().with_filter(Targets::new().with_target(OURS, LevelFilter::DEBUG));
    tracing_subscriber::registry().with(stderr).with(files).init();
}

/// Passes text on without its secrets. An event is written in one piece, so no secret is split.
struct Masked<F>(F);

impl<F: Fn(&str)> io::Write for Masked<F> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0(&mask_secrets(&String::from_utf8_lossy(event)));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn the_flag_and_the_variable_choose_what_goes_to_stderr() {
        let shows = |verbosity, variable, target, level| {
            StderrFilter::new(verbosity, variable).unwrap().0.would_enable(target, &level)
        };
        assert!(!shows(0, "", "regminer::mine", Level::ERROR));
        assert!(shows(1, "", "regminer::mine", Level::DEBUG) && !shows(1, "", "regminer::mine", Level::TRACE));
        assert!(shows(0, "INFO", "regminer::mine", Level::INFO) && !shows(0, "info", "regminer::mine", Level::DEBUG));
        assert!(shows(0, "warn, regminer::sandbox=trace", "regminer::sandbox::process", Level::TRACE));
        assert!(!shows(1, "regminer::server=off", "regminer::server", Level::INFO));
        assert!(!shows(2, "trace", "hyper", Level::INFO) && shows(0, "hyper=info", "hyper", Level::INFO));
        assert!(["verbose", "regminer=loud"].iter().all(|variable| StderrFilter::new(0, variable).is_err()));
    }
}
