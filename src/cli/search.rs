//! `regminer search`

use std::io::{self, IsTerminal, Read};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};

use super::{Answer, CliError, Context, text::printable};
use crate::{
    model::{Quality, Record, spelling},
    service::regressions::{self, LongSearchResults, parse_query},
    store::search::{SearchRequest, Snippet, Sort},
};

const SCREENFUL: usize = 20;
/// Enough for a query to be refused with its limit.
const MAX_INPUT_BYTES: u64 = 2 << 20;
const EMPTY_STORE: &str = "The store is empty. `regminer import --catalogue` loads the catalogue that comes with regminer, and \
    `regminer mine REPOSITORY` finds new regressions.";

/// Find regressions by words and filters
#[derive(Args)]
#[command(after_help = "Examples:
  regminer search input reader
  regminer search 'date:>=2020 NOT mark:flaky' --sort oldest --json
  regminer search - < trace.txt

Filters: quality: doubt: project: tag: kind: exception: verdict: status: mark: flaky: exact: date: since: before:
         introduced: days: jdk: critical: critical-fix: analysed: checked: examined: fetched: id: commit: wc: ric: buggy:
         rfc: similar: snapshot: withdrawn: summary: message: test: method: path: diff: failure: comment:")]
pub struct SearchArgs {
    /// Words, "phrases", AND, OR, NOT, filters, a hash or a stack trace; - reads standard input [default: all regressions]
    query: Vec<String>,
    /// The most hits to print [default: 20 as text on a terminal, else all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// How many hits to skip
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// The order of the hits
    #[arg(long, value_name = "ORDER", default_value = "relevance", value_parser = sorts())]
    sort: Sort,
}

fn sorts() -> impl TypedValueParser<Value = Sort> {
    PossibleValuesParser::new(Sort::ALL.map(Sort::name))
        .map(|name| Sort::ALL.into_iter().find(|sort| sort.name() == name).unwrap_or_default())
}

impl SearchArgs {
    pub fn run(self, context: &Context) -> Result<Answer, CliError> {
        let is_read = !context.json && io::stdout().is_terminal();
        let limit = self.limit.unwrap_or(if is_read { SCREENFUL } else { usize::MAX });
        let query = parse_query(&self.text()?)?;
        let results = regressions::long_search(
            &context.service,
            &SearchRequest { query, sort: self.sort, offset: self.offset, limit },
        )?;
        if context.json {
            context.print(&results, String::new)?;
        } else {
            context.write(|out| {
                results.hits.values().try_for_each(|hit| {
                    let hit = hit.map_err(io::Error::other)?;
                    out.write_all(printable(&describe(&hit, results.snippets.get(&hit.id))).as_bytes())
                })
            })?;
            results.hints.iter().for_each(|hint| context.control.note(hint));
            let is_empty = results.total == 0 && regressions::is_empty(&context.service)?;
            context.control.note(if is_empty { EMPTY_STORE.into() } else { self.summary(&results) });
        }
        Ok(Answer::Yes)
    }

    fn text(&self) -> Result<String, CliError> {
        let word = |word: &String| {
            if word != "-" || self.query.last() != Some(word) || io::stdin().is_terminal() {
                return Ok(word.clone());
            }
            let mut bytes = Vec::new();
            let read = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes);
            read.map(|_| String::from_utf8_lossy(&bytes).into_owned())
                .map_err(|error| CliError::Io("read the query", error))
        };
        Ok(self.query.iter().map(word).collect::<Result<Vec<_>, _>>()?.join(" "))
    }

    fn summary(&self, results: &LongSearchResults) -> String {
        let total = results.total;
        let shown = results.hits.count();
        match total {
            0 if self.query.is_empty() => "All regressions are withdrawn. `withdrawn:yes` lists them.".into(),
            _ if results.relaxed.is_some() => {
                format!(
                    "Few or none have all the words, so {total} with some of them match. AND between words asks for all."
                )
            }
            0 => "No regression matches. Try fewer words, or OR between them.".into(),
            1 if shown == 1 => "1 regression.".into(),
            _ if shown == total => format!("{total} regressions."),
            _ => format!("{shown} of {total} regressions. --limit and --offset give the others."),
        }
    }
}

/// Says why a command's query has selected nothing.
pub fn note_no_match(context: &Context, query: &str) -> Result<(), CliError> {
    let request = SearchRequest { query: parse_query(query)?, sort: Sort::default(), offset: 0, limit: 0 };
    regressions::search(&context.service, &request)?.hints.iter().for_each(|hint| context.control.note(hint));
    context.control.note(if regressions::is_empty(&context.service)? { EMPTY_STORE } else { "No regression matches." });
    Ok(())
}

fn describe(record: &Record, snippet: Option<&Snippet>) -> String {
    let mut labels = Vec::from_iter((record.quality == Quality::Core).then(|| spelling(&record.quality)));
    labels.extend(record.doubts.iter().map(|doubt| format!("doubt:{doubt}")));
    labels.extend(record.tags.iter().cloned().chain(record.marks.iter().map(spelling)));
    let labels = if labels.is_empty() { String::new() } else { format!("  [{}]", labels.join(", ")) };
    let date = record.day_fixed();
    let mut text = format!("{}  {date}  {}  {}{labels}\n", record.id, record.project, record.title());
    if let Some(Snippet { field, parts }) = snippet {
        text += &format!("    {field}: {}\n", parts.iter().map(|part| part.text.as_str()).collect::<String>());
    }
    text
}
