//! The commands of `d4j` that name a project.

use std::{
    collections::{BTreeMap, HashMap},
    io::{BufWriter, Seek, Write},
    path::PathBuf,
};

use clap::{Args, ValueEnum, builder::FalseyValueParser};

use super::{Answer, CliError, Context, steps};
use crate::{
    cli::text::printable,
    dataset::{DatasetError, SortedFileWriter, scratch_file, table},
    model::Version,
    package::Destination,
    service::{
        d4j::{self, BugScope, BugVersion, D4jProject, Field, NumberedBug},
        regressions,
    },
};

#[derive(Args)]
struct BugFilterArgs {
    /// The project, as `pids` lists it
    #[arg(short, value_name = "PROJECT")]
    project: String,
    /// Only deprecated bugs, which are the withdrawn ones
    #[arg(short = 'D', conflicts_with = "all")]
    deprecated: bool,
    /// Active and deprecated bugs
    #[arg(short = 'A')]
    all: bool,
}

impl BugFilterArgs {
    fn of<'a>(&self, project: &'a D4jProject) -> impl Iterator<Item = (u32, &'a NumberedBug)> {
        let wanted = project.bugs.iter().filter(|(_, bug)| self.all || bug.withdrawal.is_some() == self.deprecated);
        wanted.map(|(number, bug)| (*number, bug))
    }
}

/// List a project's bug numbers
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j bids -p Larder")]
pub struct BidsArgs {
    #[command(flatten)]
    bugs: BugFilterArgs,
}

impl BidsArgs {
    pub fn run(self, context: &Context, scope: BugScope) -> Result<(), CliError> {
        let project = d4j::project(&context.service, &self.bugs.project, scope)?;
        let numbers: Vec<_> = self.bugs.of(&project).map(|(number, _)| number).collect();
        context.print(&numbers, || numbers.iter().map(|number| format!("{number}\n")).collect())
    }
}

/// Print facts about a project's bugs, as CSV
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j query -p Larder -q revision.id.fixed,tests.trigger")]
pub struct BugQueryArgs {
    #[command(flatten)]
    bugs: BugFilterArgs,
    /// The fields that follow the bug's number, separated by commas
    #[arg(short = 'q', value_name = "FIELDS", value_delimiter = ',')]
    fields: Vec<Field>,
    /// [default: standard output]
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the fields
    #[arg(short = 'H')]
    list_fields: bool,
}

fn name(field: &Field) -> String {
    field.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}

impl BugQueryArgs {
    pub fn run(self, context: &Context, scope: BugScope) -> Result<Answer, CliError> {
        if self.list_fields {
            let names: Vec<_> = Field::value_variants().iter().map(name).collect();
            context.print(&names, || format!("Available fields: {}", names.join(", ")))?;
            // Defects4J takes this for a usage message.
            return Ok(Answer::No);
        }
        let file = self.output.as_deref().map(Destination::new).transpose()?;
        let project = d4j::project(&context.service, &self.bugs.project, scope)?;
        let numbers: HashMap<_, _> = self.bugs.of(&project).map(|(number, bug)| (bug.id, number)).collect();
        let ids: Vec<_> = self.bugs.of(&project).map(|(_, bug)| bug.id).collect();
        let cache = &context.service.settings().cache;
        let mut rows = SortedFileWriter::new(cache);
        let mut text = BufWriter::new(scratch_file(cache));
        for stored in regressions::load_in_order(&context.service, &ids)?.values() {
            let stored = stored?;
            let number = numbers[&stored.record.id];
            let mut row = BTreeMap::new();
            let mut cells = Vec::new();
            for field in [Field::BugId].iter().chain(self.fields.iter().filter(|field| **field != Field::BugId)) {
                let values = d4j::bug_field(&context.service, &project, number, &stored, *field, &context.control)?;
                let cell = table::inert(values.join(";").replace('\n', " "));
                cells.push(match cell {
                    _ if field.is_list() || cell.contains([',', '"']) => format!("\"{}\"", cell.replace('"', "\"\"")),
                    _ if values.is_empty() => "NA".into(),
                    _ => cell,
                });
                row.insert(name(field), values);
            }
            writeln!(text, "{}", printable(&cells.join(","))).map_err(DatasetError::Scratch)?;
            rows.push((), &row)?;
        }
        if context.json && file.is_none() {
            context.print(&rows.finish()?, String::new)?;
        } else {
            let mut text = text.into_inner().map_err(|error| DatasetError::Scratch(error.into()))?;
            text.rewind().map_err(DatasetError::Scratch)?;
            context.deliver_from(file, text)?;
        }
        Ok(Answer::Yes)
    }
}

/// Describe a project, or one of its bugs
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j info -p Larder -b 10001")]
pub struct InfoArgs {
    /// The project, as `pids` lists it
    #[arg(short, value_name = "PROJECT")]
    project: String,
    /// The bug's number
    #[arg(short, value_name = "NUMBER")]
    bug: Option<u32>,
}

impl InfoArgs {
    pub fn run(self, context: &Context, scope: BugScope) -> Result<(), CliError> {
        let project = d4j::project(&context.service, &self.project, scope)?;
        let bug = self.bug.map(|number| project.bug(number).map(|bug| (number, bug))).transpose()?;
        let Some((number, shown)) = bug.or(project.bugs.iter().next().map(|(number, bug)| (*number, bug))) else {
            return Ok(());
        };
        let shown = regressions::get(&context.service, shown.id)?;
        let field = |field| d4j::bug_field(&context.service, &project, number, &shown, field, &context.control);
        let rule = "-".repeat(80);
        let id = &project.id;
        let active = project.bugs.values().filter(|bug| bug.withdrawal.is_none()).count();
        let mut text = format!("Summary of configuration for Project: {id}\n{rule}\n");
        for group in [
            &[("Base dir", context.service.data().display().to_string())][..],
            &[("Project ID", id.clone()), ("Program", field(Field::ProjectName)?.concat())],
            &[
                ("Vcs", field(Field::Vcs)?.concat()),
                ("Repository", field(Field::Repository)?.concat()),
                ("Number of bugs", active.to_string()),
            ],
        ] {
            text.extend(
                group.iter().map(|(name, value)| format!("{name:>14}: {value}\n")).chain([format!("{rule}\n")]),
            );
        }
        if bug.is_some() {
            text += &format!("\nSummary for Bug: {id}-{number}\n{rule}\n");
            for (heading, of) in [
                ("Revision ID (fixed version)", Field::Fixed),
                ("Revision date (fixed version)", Field::FixedDate),
                ("Bug report id", Field::ReportId),
                ("Bug report url", Field::ReportUrl),
                ("Root cause in triggering tests", Field::Causes),
                ("List of modified sources", Field::ModifiedClasses),
            ] {
                let bullet = if of.is_list() { " - " } else { "" };
                let line = |value: &String| format!("{bullet}{}\n", value.replacen(" --> ", "\n   --> ", 1));
                text += &format!("{heading}:\n{}{rule}\n", field(of)?.iter().map(line).collect::<String>());
            }
        }
        let json = serde_json::json!({ "project": id, "bugs": active, "record": bug.map(|_| shown.entry()) });
        context.print(&json, || text)
    }
}

/// Put a version of a bug in a folder
#[derive(Args)]
#[command(after_help = "Example:\n  regminer d4j checkout -p Larder -v 10001b -w bug")]
pub struct BugCheckoutArgs {
    /// The project, as `pids` lists it
    #[arg(short, value_name = "PROJECT")]
    project: String,
    /// The bug's number, then b (buggy), f (fixed), i (inducing) or w (working)
    #[arg(short, value_name = "VERSION", value_parser = version)]
    version: BugVersion,
    /// A new or empty folder, or an earlier checkout, all of whose files are replaced
    #[arg(short, value_name = "DIR")]
    work_dir: PathBuf,
    /// Also tag the versions before and after the fix, as Defects4J does. The folder then holds the fix
    #[arg(long, env = "REGMINER_D4J_TAGS", value_parser = FalseyValueParser::new())]
    tags: bool,
}

fn version(text: &str) -> Result<BugVersion, &'static str> {
    let (number, letter) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
    let version = match letter {
        "w" | "wc" => Some(Version::Wc),
        "i" | "ric" => Some(Version::Ric),
        "b" | "buggy" => Some(Version::Buggy),
        "f" | "rfc" => Some(Version::Rfc),
        _ => None,
    };
    let bug = number.parse().ok().zip(version).map(|(number, version)| BugVersion { number, version });
    bug.ok_or("write a bug's number and then b, f, i or w, as in 1b")
}

impl BugCheckoutArgs {
    pub fn run(self, context: &Context, scope: BugScope) -> Result<(), CliError> {
        let project = d4j::project(&context.service, &self.project, scope)?;
        let done =
            d4j::checkout_bug(&context.service, &project, self.version, &self.work_dir, self.tags, &context.control);
        steps::print(
            context,
            &format!("Check out program version: {}-{}", project.id, self.version.id()),
            done.is_ok(),
        );
        context.print(&done?, String::new)
    }
}
