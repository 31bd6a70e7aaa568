//! Candidate patches, as SWE-bench and the agents that are written for it store them.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{DatasetError, Document, text::content_lines};
use crate::model::{Record, RegressionId};

/// One row of a file of predictions.
#[derive(Debug)]
pub struct Prediction {
    /// Empty if the row names none.
    pub instance_id: String,
    pub model: Option<String>,
    /// The regression and the patch for it, or why the row cannot be used.
    pub content: Result<(RegressionId, String), DatasetError>,
}

/// The fields are parsed one by one, so that a fault in one does not hide whose row it is.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// A regression's name in SWE-bench's style: `owner__name-id`.
pub fn instance_id(record: &Record) -> String {
    format!("{}-{}", record.project.replace('/', "__"), record.id)
}

/// Reads JSON lines, a JSON list, or a JSON object that has each row under its instance's id.
pub fn read(path: &Path) -> Result<Vec<Prediction>, DatasetError> {
    parse(&Document::read(path)?)
}

fn parse(document: &Document) -> Result<Vec<Prediction>, DatasetError> {
    let text = document.text.trim();
    let of_value = |key, row: &RawValue| {
        let line = 1 + document.text[..row.get().as_ptr().addr() - document.text.as_ptr().addr()].matches('\n').count();
        prediction(row.get(), key, |cause| document.fault_at(line, cause))
    };
    let predictions: Vec<_> = match serde_json::from_str::<&RawValue>(text) {
        Ok(_) if let Ok(rows) = serde_json::from_str::<Vec<&RawValue>>(text) => {
            rows.into_iter().map(|row| of_value(None, row)).collect()
        }
        Ok(_)
            if let Ok(rows) = serde_json::from_str::<Fields>(text)
                && !rows.contains_key("instance_id")
                && !rows.contains_key("model_patch") =>
        {
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|(_, row)| row.get().as_ptr());
            rows.into_iter().map(|(key, row)| of_value(Some(key), row)).collect()
        }
        Ok(row) => vec![of_value(None, row)],
        Err(error) => {
            let lines = content_lines(document.text.as_bytes()).flatten();
            let rows = lines.map(|(line, row)| prediction(&row, None, |cause| document.fault_at(line, cause)));
            let rows = Vec::from_iter(rows);
            if !text.is_empty() && (text.starts_with('[') || rows.iter().all(|row| row.instance_id.is_empty())) {
                return Err(document.fault(format!("is neither JSON nor JSON lines of predictions: {error}")));
            }
            rows
        }
    };
    if predictions.is_empty() { Err(document.fault("holds no predictions")) } else { Ok(predictions) }
}

fn prediction(row: &str, key: Option<String>, fault: impl Fn(String) -> DatasetError) -> Prediction {
    let fields = serde_json::from_str::<Fields>(row);
    let field = |name: &str| {
        let fields = fields.as_ref().map_err(|error| format!("the row is not a JSON object ({error})"))?;
        let value = fields.get(name).ok_or(format!("the row has no `{name}`"))?;
        Option::<String>::deserialize(*value).map_err(|error| format!("`{name}` is not text ({error})"))
    };
    let instance_id = field("instance_id").or_else(|cause| key.map(Some).ok_or(cause)).map(Option::unwrap_or_default);
    let content = instance_id.clone().and_then(|name| {
        let id = name.trim().rsplit('-').next().and_then(|id| id.parse().ok());
        let id = id.ok_or(format!("{name:.100?} does not end in a regression's id, as those of `regminer dump` do"))?;
        // An agent that gave up has a null.
        Ok((id, field("model_patch")?.unwrap_or_default()))
    });
    Prediction {
        instance_id: instance_id.unwrap_or_default(),
        model: field("model_name_or_path").ok().flatten(),
        content: content.map_err(fault),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROW: &str =
        r#"{"instance_id": "a__b-c-0123456789abcdef", "model_name_or_path": "m", "model_patch": "x\r\n"}"#;

    fn rows(text: &str) -> Vec<Result<String, String>> {
        let rows = parse(&Document::new("preds", text)).unwrap().into_iter();
        rows.map(|row| row.content.map(|(id, patch)| format!("{id} {patch}")).map_err(|it| it.to_string())).collect()
    }

    #[test]
    fn every_form_of_the_file_gives_the_same_row() {
        for text in [
            format!("{ROW}\n"),
            format!("\u{feff}[\r\n{ROW}\r\n]"),
            format!("{{\"a__b-c-0123456789abcdef\": {ROW}}}"),
            r#"{"0123456789abcdef": {"model_patch": "x\r\n"}}"#.into(),
        ] {
            assert_eq!(rows(&text), [Ok("0123456789abcdef x\r\n".into())], "{text}");
        }
        assert_eq!(rows(&ROW.replace(r#""x\r\n""#, "null")), [Ok("0123456789abcdef ".into())]);
    }

    #[test]
    fn rows_under_their_ids_keep_the_order_of_the_file() {
        let text = r#"{"ffffffffffffffff": {"model_patch": "a"}, "0123456789abcdef": {"model_patch": "b"}}"#;
        assert_eq!(rows(text), [Ok("ffffffffffffffff a".into()), Ok("0123456789abcdef b".into())]);
    }

    #[test]
    fn a_bad_row_names_its_line_and_costs_no_other() {
        let bad = [
            (ROW.replace("a__b-c-0123456789abcdef", "django__django-11099"), "does not end in a regression's id"),
            (ROW.replace("model_patch", "patch"), "has no `model_patch`"),
            (ROW.replace(r"x\r", r"\udc80"), "`model_patch` is not text"),
            ("7".into(), "is not a JSON object"),
        ];
        for (row, cause) in bad {
            for text in [format!("{ROW}\n{row}\n\n{ROW}"), format!("[{ROW},\n{row},\n{ROW}]")] {
                let [Ok(_), Err(error), Ok(_)] = &rows(&text)[..] else { panic!("{text}") };
                assert!(error.starts_with("preds, line 2: ") && error.contains(cause), "{error}");
            }
        }
        assert!(matches!(rows(&format!("{ROW}\n{}", &ROW[..40]))[..], [Ok(_), Err(_)]));
    }

    #[test]
    fn a_file_of_anything_else_is_refused() {
        let cut_short = format!("[\n{ROW},\n{ROW}");
        for (text, cause) in
            [("", "holds no"), ("[]", "holds no"), ("--- a\n+++ b", "neither"), (&cut_short, "neither")]
        {
            assert!(parse(&Document::new("preds", text)).unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
