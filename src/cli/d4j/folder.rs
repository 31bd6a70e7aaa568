//! The commands of `d4j` that act on a checkout.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::{CliError, Context, steps};
use crate::{
    cli::run::note_ignored_agents,
    package::Destination,
    probe::UserOptions,
    service::d4j::{self, Property, TestChoice},
};

#[derive(Args)]
struct WorkDirArgs {
    /// The checkout
    #[arg(short, value_name = "DIR", default_value = ".")]
    work_dir: PathBuf,
}

#[derive(Args)]
struct TestChoiceArgs {
    /// Run only the test classes that load a modified class
    #[arg(short, conflicts_with_all = ["test", "suite"])]
    relevant: bool,
    /// Only this test, as pkg.Class::method
    #[arg(short, value_name = "TEST")]
    test: Option<String>,
    /// The tests in this tar archive of sources, in place of the project's
    #[arg(short, value_name = "ARCHIVE")]
    suite: Option<PathBuf>,
}

impl TestChoiceArgs {
    /// The Ant targets that compile and run these tests in Defects4J.
    fn targets(&self) -> [&'static str; 2] {
        if self.suite.is_some() { ["compile.gen.tests", "run.gen.tests"] } else { ["compile.tests", "run.dev.tests"] }
    }

    fn tests(&self) -> TestChoice<'_> {
        TestChoice {
            only_relevant: self.relevant,
            single: self.test.as_deref(),
            archive: self.suite.as_deref(),
            options: UserOptions::default(),
        }
    }
}

/// Compile a checkout's sources and tests
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j compile -w bug")]
pub struct CompileArgs {
    #[command(flatten)]
    folder: WorkDirArgs,
}

impl CompileArgs {
    pub fn run(self, context: &Context) -> Result<(), CliError> {
        let compiled = d4j::compile_checkout(&context.service, &self.folder.work_dir, &context.control);
        context.print(&steps::of_ant(context, &["compile", "compile.tests"], compiled)?, String::new)
    }
}

/// Run a checkout's tests, and write failing_tests and all_tests
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j test -w bug -r")]
pub struct TestArgs {
    #[command(flatten)]
    folder: WorkDirArgs,
    #[command(flatten)]
    selection: TestChoiceArgs,
    #[command(flatten)]
    user: UserOptions,
}

impl TestArgs {
    pub fn run(self, context: &Context) -> Result<(), CliError> {
        note_ignored_agents(context);
        let tests = TestChoice { options: self.user, ..self.selection.tests() };
        let results = d4j::test_checkout(&context.service, &self.folder.work_dir, &tests, &context.control);
        let results = steps::of_ant(context, &self.selection.targets(), results)?;
        let lines: String = results.failing.iter().map(|test| format!("  - {test}\n")).collect();
        context.print(&results, || format!("Failing tests: {}\n{lines}", results.failing.len()))
    }
}

/// Measure what a checkout's tests cover, and write coverage.xml and summary.csv
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j coverage -w bug")]
pub struct CoverageArgs {
    #[command(flatten)]
    folder: WorkDirArgs,
    #[command(flatten)]
    selection: TestChoiceArgs,
    /// A file of the classes to measure, one per line [default: those that the fix modifies]
    #[arg(short, value_name = "FILE")]
    instrument: Option<PathBuf>,
}

impl CoverageArgs {
    pub fn run(self, context: &Context) -> Result<(), CliError> {
        let dir = &self.folder.work_dir;
        let classes = self.instrument.as_deref();
        let covered = d4j::cover_checkout(&context.service, dir, &self.selection.tests(), classes, &context.control);
        let [compile, run] = self.selection.targets();
        let targets = ["compile", compile, "coverage.instrument", run, "coverage.report"];
        let (counts, results) = steps::of_ant(context, &targets, covered)?;
        let rows = [
            ("Lines total", counts.lines.to_string()),
            ("Lines covered", counts.lines_covered.to_string()),
            ("Conditions total", counts.conditions.to_string()),
            ("Conditions covered", counts.conditions_covered.to_string()),
            ("Line coverage", format!("{:.1}%", counts.line_rate() * 100.0)),
            ("Condition coverage", format!("{:.1}%", counts.condition_rate() * 100.0)),
        ];
        context.print(&counts, || rows.iter().map(|(name, value)| format!("{name:>18}: {value}\n")).collect())?;
        if !results.failing.is_empty() {
            context.control.note(format!("WARNING: Some tests failed (see {})!", dir.join("failing_tests").display()));
        }
        Ok(())
    }
}

/// Print a property of a checkout
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j export -p cp.test -w bug")]
pub struct PropertyExportArgs {
    #[arg(short)]
    property: Property,
    /// [default: standard output]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    folder: WorkDirArgs,
}

impl PropertyExportArgs {
    pub fn run(self, context: &Context) -> Result<(), CliError> {
        let values = d4j::export(&context.service, &self.folder.work_dir, self.property, &context.control);
        let target = self.property.to_possible_value().map(|name| format!("export.{}", name.get_name()));
        let values = steps::of_ant(context, &[&target.unwrap_or_default()], values)?;
        if context.json && self.output.is_none() {
            return context.print(&values, String::new);
        }
        // Scripts take the output as it is, so the line is ended on stderr.
        context.deliver(self.output.as_deref().map(Destination::new).transpose()?, values.join("\n").as_bytes())?;
        context.control.note("");
        Ok(())
    }
}
