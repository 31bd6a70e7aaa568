//! The API explorer: a form for each operation of the specification.

use std::collections::BTreeMap;

use askama::Template;
use axum::{extract::State, response::Html};
use serde_json::Value;

use crate::{
    server::{App, Problem, problem::render, specification},
    service::regressions,
};

#[derive(Template)]
#[template(path = "explorer.html")]
struct ExplorerPage {
    /// The operations by tag.
    groups: Vec<(String, Vec<ApiOperation>)>,
}

struct ApiOperation {
    id: String,
    method: String,
    path: String,
    summary: String,
    description: String,
    parameters: Vec<Parameter>,
    /// An example of the JSON body, and its fields.
    body: Option<(String, Vec<Parameter>)>,
    takes_file: bool,
}

struct Parameter {
    name: String,
    is_in_path: bool,
    is_required: bool,
    description: String,
    choices: Vec<String>,
    value: String,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('`', "")
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// What a schema refers to, also where it allows null beside that.
fn resolve<'a>(document: &'a Value, schema: &'a Value) -> &'a Value {
    let target = [schema].into_iter().chain(items(&schema["oneOf"])).find_map(|it| it["$ref"].as_str());
    target.and_then(|target| document.pointer(target.strip_prefix('#')?)).unwrap_or(schema)
}

/// `example` is the id of some regression.
fn operation(document: &Value, (path, method): (&str, &str), about: &Value, example: &str) -> ApiOperation {
    let parameter = |name: &str, about: &Value, schema: &Value| Parameter {
        name: name.to_owned(),
        is_in_path: about["in"] == "path",
        is_required: about["required"] == true,
        description: text(&about["description"]),
        choices: items(&resolve(document, schema)["enum"]).map(text).collect(),
        value: if name == "id" && path.contains("/regressions/") { example.to_owned() } else { String::new() },
    };
    let content = &about["requestBody"]["content"];
    let body = content.get("application/json").map(|body| {
        let fields = resolve(document, &body["schema"])["properties"].as_object().into_iter().flatten();
        (format!("{:#}", body["example"]), fields.map(|(name, schema)| parameter(name, schema, schema)).collect())
    });
    ApiOperation {
        id: text(&about["operationId"]),
        method: method.to_uppercase(),
        path: path.to_owned(),
        summary: text(&about["summary"]),
        description: text(&about["description"]),
        parameters: items(&about["parameters"]).map(|it| parameter(&text(&it["name"]), it, &it["schema"])).collect(),
        takes_file: content.is_object() && body.is_none(),
        body,
    }
}

pub async fn page(State(app): State<App>) -> Result<Html<String>, Problem> {
    let example = app
        .call(|app| regressions::matching(&app.service, "", 1))
        .await?
        .first()
        .map(|stored| stored.record.id.to_string());
    let document = specification();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (path, operations) in document["paths"].as_object().into_iter().flatten() {
        for (method, about) in operations.as_object().into_iter().flatten() {
            let operation = operation(&document, (path, method), about, example.as_deref().unwrap_or_default());
            groups.entry(text(&about["tags"][0])).or_default().push(operation);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(tag, _)| tag != "regressions");
    render(&ExplorerPage { groups })
}
