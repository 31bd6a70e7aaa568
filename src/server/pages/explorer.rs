//! The API explorer: a form for each operation of the specification.

use std::collections::BTreeMap;

use askama::Template;
use axum::{extract::State, response::Html};
use serde_json::Value;

use super::explorer_examples::Examples;
use crate::server::{App, Problem, problem::render, prose::prose, specification};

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
    /// Why it cannot succeed on this server.
    obstacle: Option<&'static str>,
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

fn operation(document: &Value, (path, method): (&str, &str), about: &Value, examples: &Examples) -> ApiOperation {
    let route = path.trim_start_matches("/api/v1");
    let parameter = |name: &str, about: &Value, schema: &Value| Parameter {
        name: name.to_owned(),
        is_in_path: about["in"] == "path",
        is_required: about["required"] == true,
        description: text(&about["description"]),
        choices: items(&resolve(document, schema)["enum"]).map(text).collect(),
        value: examples.value(method, route, name).unwrap_or_default(),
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
        obstacle: examples.obstacle(method, route),
        body,
    }
}

pub async fn page(State(app): State<App>) -> Result<Html<String>, Problem> {
    let examples = app.call(Examples::find).await?;
    let document = specification();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (path, operations) in document["paths"].as_object().into_iter().flatten() {
        for (method, about) in operations.as_object().into_iter().flatten() {
            let operation = operation(&document, (path, method), about, &examples);
            groups.entry(text(&about["tags"][0])).or_default().push(operation);
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(tag, _)| tag != "regressions");
    render(&ExplorerPage { groups })
}
