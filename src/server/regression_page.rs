//! The page of one regression.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::Html,
};

use super::{
    App, Problem,
    diff::Diff,
    problem::render,
    search_page::{filter_link, lifetime},
};
use crate::{
    model::{MaybeUnknown, Record, Verdict, Version, spelling},
    service::ServiceError,
};

/// How much of each diff the page shows.
const DIFF_BYTES: u64 = 512 * 1024;
const RELATED: usize = 5;

#[derive(Template)]
#[template(path = "regression.html")]
struct RegressionPage {
    record: Record,
    withdrawal: Option<String>,
    /// Why the diffs are not shown.
    no_diffs: Option<String>,
    inducing: Diff,
    fixing: Diff,
    migration: Diff,
    same_ric: Vec<Record>,
    similar: Vec<Record>,
}

impl RegressionPage {
    fn role(version: &Version) -> &'static str {
        match version {
            Version::Wc => "Last working",
            Version::Ric => "Breaks it",
            Version::Buggy => "Before the fix",
            Version::Rfc => "Fixes it",
        }
    }

    fn failures(&self) -> Vec<(&'static str, &Verdict)> {
        let (ric, buggy) = (&self.record.verdicts.ric, &self.record.verdicts.buggy);
        if ric == buggy { vec![("At ric and buggy", ric)] } else { vec![("At ric", ric), ("At buggy", buggy)] }
    }

    /// Only a web address becomes a link: a record may come from anyone.
    fn repository(&self) -> Option<String> {
        let address = url::Url::parse(self.record.repository.as_ref()?).ok()?;
        matches!(address.scheme(), "https" | "http").then(|| address.into())
    }

    fn commands(&self) -> [String; 3] {
        let id = self.record.id;
        [
            format!("regminer run {id}"),
            format!("regminer checkout {id} --at buggy -w bug"),
            format!("regminer pack {id} -o bug.tar.zst"),
        ]
    }
}

pub async fn page(State(app): State<App>, Path(id): Path<String>) -> Result<Html<String>, Problem> {
    app.call(move |app| Ok(render(&gather(app, &id)?))).await?
}

fn gather(App { service, .. }: &App, id: &str) -> Result<RegressionPage, ServiceError> {
    let stored = service.regression(id)?;
    let Record { id, ric, .. } = stored.record;
    let related = |query: String| {
        Ok::<_, ServiceError>(service.matching(&query, RELATED)?.into_iter().map(|found| found.record).collect())
    };
    let (diffs, no_diffs) = match service.diffs(&stored, DIFF_BYTES) {
        Ok(Some(diffs)) => ([diffs.inducing, diffs.fixing, diffs.migration].map(|diff| Diff::parse(&diff)), None),
        Ok(None) => {
            (Default::default(), Some("The diff appears after the first run, which clones the project.".into()))
        }
        Err(error) => (Default::default(), Some(format!("The diff cannot be shown: {error}."))),
    };
    let [inducing, fixing, migration] = diffs;
    Ok(RegressionPage {
        same_ric: related(format!("ric:{ric} -id:{id}"))?,
        similar: related(format!("similar:{id} -ric:{ric}"))?,
        withdrawal: stored.curation.withdrawal().map(str::to_owned),
        record: stored.record,
        no_diffs,
        inducing,
        fixing,
        migration,
    })
}
