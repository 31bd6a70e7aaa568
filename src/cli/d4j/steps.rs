//! What Defects4J prints on stderr as it works. No Ant runs here, but scripts look for its words.

use crate::{
    cli::{CliError, Context},
    service::{ServiceError, error::D4jError},
};

/// Prints a step that ended well, or did not.
pub fn print(context: &Context, name: &str, is_done: bool) {
    context.control.note(format!("{name:.<75} {}", if is_done { "OK" } else { "FAIL" }));
}

/// Prints the Ant targets up to the one at which `outcome` failed, and then that failure as Ant would.
pub fn of_ant<T>(context: &Context, targets: &[&str], outcome: Result<T, ServiceError>) -> Result<T, CliError> {
    let first = |is_wanted: fn(&str) -> bool| targets.iter().position(|target| is_wanted(target)).unwrap_or(0);
    let done = match &outcome {
        Ok(_) => targets.len(),
        Err(ServiceError::D4j(D4jError::NotRun { .. })) => first(|target| target.starts_with("run.")),
        Err(ServiceError::D4j(D4jError::Compilation { is_in_tests: true, .. })) => first(|it| it.ends_with(".tests")),
        Err(_) => 0,
    };
    for (at, target) in targets.iter().enumerate().take(done + 1) {
        print(context, &format!("Running ant ({target})"), at < done);
    }
    if let Err(error) = &outcome {
        context.control.note(failure(targets[done], error));
    }
    Ok(outcome?)
}

/// Scripts take a build for good unless they read `BUILD FAILED`, so every error says that.
fn failure(target: &str, error: &ServiceError) -> String {
    let ServiceError::D4j(D4jError::Compilation { errors, .. }) = error else { return "BUILD FAILED".into() };
    let count = format!("{} error{}", errors.len(), if errors.len() == 1 { "" } else { "s" });
    let lines = errors.iter().chain([&count]).flat_map(|error| error.lines());
    let lines: String = lines.map(|line| format!("    [javac] {line}\n")).collect();
    // Some scripts skip two lines before they look for javac's.
    format!(
        "Executed command: javac\n\n{target}:\n{lines}\nBUILD FAILED\nCompile failed; see the compiler's output above."
    )
}
