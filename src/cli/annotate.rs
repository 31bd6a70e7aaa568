//! `regminer annotate`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::{Answer, CliError, Context};
use crate::{
    model::{Annotation, Doubt, Effect, LineChange, Lines, OnChange, Remark, Side, SummaryBy},
    service::{
        annotations::{self, CheckRequest},
        regressions,
    },
};

/// Correct a regression's summary, critical changes, tags or doubts, comment on it, or withdraw it; with no option, list annotations
///
/// LINES is FILE:12 or FILE:12-15 for lines that the change adds, FILE:old:12-15 for lines that it removes, or FILE for
/// all of them. The end of a path is enough.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  regminer annotate 3fa9 --reject Parser.java:88 --add Lexer.java:12-15 --check\n  \
    regminer annotate 3fa9 --tag encoding --comment 'Only with a byte-order mark'\n  \
    regminer annotate 3fa9 --withdraw 'the test depends on the date'\n  \
    regminer annotate --summaries summaries.csv --summary-by model"
)]
pub struct AnnotateArgs {
    /// The regression's id, or a unique prefix of it
    #[arg(required_unless_present = "summaries")]
    id: Option<String>,
    /// Which change the lines belong to
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    of: Side,
    /// Confirm that these lines are critical
    #[arg(long, value_name = "LINES", value_parser = lines)]
    confirm: Vec<LineChange>,
    /// These lines are not critical
    #[arg(long, value_name = "LINES", value_parser = lines)]
    reject: Vec<LineChange>,
    /// These lines are critical too
    #[arg(long, value_name = "LINES", value_parser = lines)]
    add: Vec<LineChange>,
    /// Run the test with the edited changes; exits with 1 unless they have the same effect as the whole change
    #[arg(long)]
    check: bool,
    /// Add a tag
    #[arg(long, value_name = "TAG")]
    tag: Vec<String>,
    /// Remove a tag, whatever the evidence for it
    #[arg(long, value_name = "TAG")]
    dispute: Vec<String>,
    /// Raise a doubt, whatever the checks found
    #[arg(long, value_enum, ignore_case = true, value_name = "DOUBT")]
    doubt: Vec<Doubt>,
    /// Dismiss a doubt, whatever the checks found
    #[arg(long, value_enum, ignore_case = true, value_name = "DOUBT")]
    dismiss: Vec<Doubt>,
    /// Add a searchable comment
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    /// Replace its summary, which is its title, with this sentence
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// Replace many summaries, from a table with the columns id and summary, or from JSON Lines with those fields
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "id", "confirm", "reject", "add", "check", "tag", "dispute", "doubt", "dismiss", "comment", "summary", "withdraw",
        "reinstate",
    ])]
    summaries: Option<PathBuf>,
    /// Who wrote the summaries
    #[arg(long, value_enum, ignore_case = true, default_value = "person", value_name = "WHO")]
    summary_by: SummaryBy,
    /// Exclude it from search, dump, pack and d4j, even if it is mined again
    #[arg(long, value_name = "REASON", allow_hyphen_values = true)]
    withdraw: Option<String>,
    /// Undo a withdrawal
    #[arg(long, conflicts_with = "withdraw")]
    reinstate: bool,
    /// The author of the annotation [default: $USER]
    #[arg(long, env = "REGMINER_AUTHOR", value_name = "NAME")]
    author: Option<String>,
}

impl AnnotateArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let Context { service, control, .. } = context;
        let of = self.of;
        let on = |changes: Vec<LineChange>| changes.into_iter().map(|change| OnChange { of, change, commit: None });
        let mut remarks: Vec<_> = on(self.confirm).map(Remark::ConfirmChange).collect();
        remarks.extend(on(self.reject).map(Remark::RejectChange));
        remarks.extend(on(self.add).map(Remark::AddChange));
        remarks.extend(self.dispute.into_iter().map(|tag| Remark::DisputeTag { tag }));
        remarks.extend(self.tag.into_iter().map(|tag| Remark::AddTag { tag }));
        remarks.extend(self.dismiss.into_iter().map(|doubt| Remark::DismissDoubt { doubt }));
        remarks.extend(self.doubt.into_iter().map(|doubt| Remark::AddDoubt { doubt }));
        remarks.extend(self.comment.map(|text| Remark::Comment { text }));
        remarks.extend(self.summary.map(|text| Remark::Summary { text, by: self.summary_by }));
        remarks.extend(self.withdraw.map(|reason| Remark::Withdraw { reason }));
        remarks.extend(self.reinstate.then_some(Remark::Reinstate));
        let author =
            self.author.or(std::env::var("USER").ok().filter(|user| !user.is_empty())).unwrap_or("local".into());
        if let Some(file) = &self.summaries {
            let updated = annotations::summarise(service, file, &author, self.summary_by)?;
            context.print(&json!({ "updated": updated }), || format!("Summaries changed: {}.", updated.len()))?;
            return Ok(Answer::Yes);
        }
        let id = regressions::resolve(service, &self.id.unwrap_or_default())?;
        if !remarks.is_empty() {
            annotations::annotate(service, id, &author, remarks, control)?;
        }
        let request = CheckRequest { regression: id, of, author };
        let checked = self.check.then(|| annotations::check_edited(service, &request, control)).transpose()?;

        let entry = regressions::get(service, id)?.entry();
        let line = |Annotation { time, author, remark }: &Annotation| {
            format!("{}  {author} {remark}\n", time.strftime("%F %R"))
        };
        context.print(&entry, || match entry.annotations.len() {
            0 => format!("{} has no annotations.", entry.record.id),
            _ => entry.annotations.iter().map(line).collect(),
        })?;
        checked.iter().for_each(|checked| control.note(format!("With the edited change of {of}: {}", checked.outcome)));
        checked.iter().flat_map(|checked| &checked.errors).for_each(|error| control.note(error));
        Ok(checked.is_none_or(|checked| checked.effect == Effect::Reproduces).into())
    }
}

fn lines(text: &str) -> Result<LineChange, &'static str> {
    let text = text.trim();
    let none = Lines::default();
    let Some((file, numbers)) = text.rsplit_once(':') else {
        return Ok(LineChange { path: text.to_owned(), old: none, new: none });
    };
    let (first, last) = numbers.split_once(['-', '–']).unwrap_or((numbers, numbers));
    let numbers = first.trim().parse::<u32>().ok().zip(last.trim().parse::<u32>().ok());
    let (first, last) = numbers
        .filter(|(first, last)| (1..=*last).contains(first))
        .ok_or("write it as FILE:12, FILE:12-15 or FILE:old:12-15")?;
    let lines = Lines::of(first - 1..last);
    Ok(match file.strip_suffix(":old") {
        Some(path) => LineChange { path: path.to_owned(), old: lines, new: none },
        None => LineChange { path: file.to_owned(), old: none, new: lines },
    })
}
