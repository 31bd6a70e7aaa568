//! `schema/` is generated from the types. `UPDATE_SCHEMA=1 cargo test --test it schema` rewrites it.

use std::{env, fs, path::Path};

use regminer::model::{Entry, Funnel, Record, Timeline};
use schemars::schema_for;
use serde_json::Value;

#[test]
fn the_committed_schemas_are_those_of_the_types() {
    let schemas = [
        ("entry.schema.json", schema_for!(Entry).to_value()),
        ("funnel.schema.json", schema_for!(Funnel).to_value()),
        ("manifest.schema.json", schema_for!(regminer::package::Manifest).to_value()),
        ("openapi.json", regminer::server::specification()),
        ("record.schema.json", schema_for!(Record).to_value()),
        ("tests.schema.json", schema_for!(regminer::suite::Dependencies).to_value()),
        ("timeline.schema.json", schema_for!(Timeline).to_value()),
    ];
    for (name, mut schema) in schemas {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("schema").join(name);
        schema.sort_all_objects();
        let text = format!("{schema:#}\n");
        if env::var_os("UPDATE_SCHEMA").is_some() {
            fs::write(&path, &text).unwrap();
        }
        let is_current = fs::read_to_string(&path).is_ok_and(|committed| committed == text);
        assert!(is_current, "schema/{name} has drifted; run `UPDATE_SCHEMA=1 cargo test --test it schema`");
    }
}

#[test]
fn every_reference_in_the_specification_resolves() {
    let specification = regminer::server::specification();
    let (mut pending, mut references) = (vec![&specification], 0);
    while let Some(value) = pending.pop() {
        if let Some(Value::String(target)) = value.get("$ref") {
            assert!(specification.pointer(&target[1..]).is_some(), "{target} is not defined");
            references += 1;
        }
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
    }
    assert!(references > 0);
}
