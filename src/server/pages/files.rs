//! Any file or folder of a regression, at any version.

use std::collections::BTreeMap;

use askama::Template;
use axum::{
    extract::{Path, Query, State},
    response::Html,
};
use serde::Deserialize;
use url::form_urlencoded::byte_serialize;

use super::{
    code::{self, HighlightedCode},
    unfetched::UnfetchedPage,
};
use crate::{
    git,
    model::{Record, RegressionId, Version},
    server::{App, Problem, problem::render},
    service::{Service, ServiceError, browsing, regressions},
};

/// A larger file is only offered for download.
const MAX_BYTES: usize = 2 << 20;

#[derive(Deserialize)]
pub struct FilesPageQuery {
    at: Option<Version>,
    #[serde(default)]
    path: String,
}

pub fn file_link(id: RegressionId, version: Version, path: &str) -> String {
    format!("/regressions/{id}/files?at={version}&path={}", encoded(path))
}

fn encoded(path: &str) -> String {
    byte_serialize(path.as_bytes()).collect::<String>().replace("%2F", "/")
}

#[derive(Template)]
#[template(path = "files.html")]
struct FilesPage {
    record: Record,
    at: Version,
    path: String,
    shown: PathContent,
}

enum PathContent {
    /// Folders first. Each has its name, and whether the tests ran any of it.
    Folder(Vec<(String, bool)>),
    Text(HighlightedCode),
    /// A binary or very large file, of this size.
    Opaque(usize),
    Missing,
}

impl FilesPage {
    fn link(&self, version: &Version, path: &str) -> String {
        file_link(self.record.id, *version, path)
    }

    fn child(&self, name: &str) -> String {
        self.link(&self.at, git::join(&self.path, name).trim_end_matches('/'))
    }

    /// Each folder on the way, with its address.
    fn crumbs(&self) -> Vec<(&str, String)> {
        let ends = self.path.match_indices('/').map(|(end, _)| &self.path[..end]);
        ends.map(|dir| (git::split(dir).1, self.link(&self.at, dir))).collect()
    }

    fn download(&self) -> String {
        format!("/api/v1/regressions/{}/versions/{}/file?path={}", self.record.id, self.at, encoded(&self.path))
    }
}

pub async fn page(
    State(app): State<App>,
    Path(id): Path<String>,
    Query(address): Query<FilesPageQuery>,
) -> Result<Html<String>, Problem> {
    let page = app.call_on(id, move |service, id| match regressions::get(service, id)? {
        stored if stored.has_files() => Ok(render(&gather(service, id, address)?)),
        stored => Ok(render(&UnfetchedPage { stored, tab: "files" })),
    });
    page.await?
}

fn gather(service: &Service, id: RegressionId, address: FilesPageQuery) -> Result<FilesPage, ServiceError> {
    let at = address.at.unwrap_or(Version::Buggy);
    let path = address.path.trim_matches('/').to_owned();
    let files = browsing::files(service, id, at)?;
    let shown = match files.iter().find(|file| file.path == path) {
        Some(file) => match browsing::file(service, id, at, &path)? {
            bytes if bytes.len() > MAX_BYTES || bytes.contains(&0) => PathContent::Opaque(bytes.len()),
            bytes => {
                PathContent::Text(HighlightedCode { lines: code::colour(&path, &bytes), ran: file.lines_run.clone() })
            }
        },
        None => {
            let mut entries = BTreeMap::<_, bool>::new();
            for (below, file) in files.iter().filter_map(|file| Some((git::relative(&path, &file.path)?, file))) {
                let name = below.split_inclusive('/').next().unwrap_or(below);
                *entries.entry((!name.ends_with('/'), name.to_owned())).or_default() |= !file.lines_run.is_empty();
            }
            let entries: Vec<_> = entries.into_iter().map(|((_, name), ran)| (name, ran)).collect();
            if entries.is_empty() { PathContent::Missing } else { PathContent::Folder(entries) }
        }
    };
    Ok(FilesPage { record: regressions::get(service, id)?.record, at, path, shown })
}
