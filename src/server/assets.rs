//! The styles and scripts of `web/assets`, embedded in the binary.

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

macro_rules! assets {
    ($($name:literal => $media_type:expr,)*) => {
        &[$(($name, $media_type, include_str!(concat!("../../web/assets/", $name))),)*]
    };
}

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const ASSETS: &[(&str, &str, &str)] = assets! {
    "annotate.js" => SCRIPT,
    "api.js" => SCRIPT,
    "catalogue.js" => SCRIPT,
    "code.css" => STYLE,
    "commits.js" => SCRIPT,
    "connection.js" => SCRIPT,
    "controls.js" => SCRIPT,
    "dataset.js" => SCRIPT,
    "drafts.js" => SCRIPT,
    "explorer.js" => SCRIPT,
    "grade.js" => SCRIPT,
    "icon.svg" => "image/svg+xml",
    "jobs.js" => SCRIPT,
    "live.js" => SCRIPT,
    "memory.js" => SCRIPT,
    "mining.css" => STYLE,
    "mining.js" => SCRIPT,
    "morph.js" => SCRIPT,
    "page.js" => SCRIPT,
    "pages.css" => STYLE,
    "reduce.js" => SCRIPT,
    "regression.js" => SCRIPT,
    "reproduce.js" => SCRIPT,
    "search.js" => SCRIPT,
    "session.js" => SCRIPT,
    "site.js" => SCRIPT,
    "status.js" => SCRIPT,
    "style.css" => STYLE,
    "subject.js" => SCRIPT,
    "timeline.js" => SCRIPT,
    "token.js" => SCRIPT,
};

pub async fn asset(Path(wanted): Path<String>) -> Result<Response, StatusCode> {
    let (_, media_type, content) = ASSETS.iter().find(|(name, ..)| *name == wanted).ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(header::CONTENT_TYPE, *media_type), (header::CACHE_CONTROL, "no-cache")], *content).into_response())
}
