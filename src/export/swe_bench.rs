//! A task as an instance of SWE-bench.

use serde::Serialize;
use serde_json::json;

use super::{ExportError, Task};
use crate::{
    dataset::{catalogue, predictions::instance_id},
    git,
    model::{CommitId, Entry, RegressionId},
};

/// One instance. As in the published dataset, every field is a string, and lists are JSON within one.
#[derive(Serialize)]
struct Instance<'a> {
    instance_id: String,
    repo: &'a str,
    base_commit: CommitId,
    environment_setup_commit: CommitId,
    patch: String,
    test_patch: String,
    problem_statement: &'a str,
    hints_text: &'a str,
    created_at: String,
    version: String,
    #[serde(rename = "FAIL_TO_PASS")]
    fail_to_pass: String,
    #[serde(rename = "PASS_TO_PASS")]
    pass_to_pass: String,
    image: &'a str,
    /// The image again, under the name that mini-swe-agent reads.
    image_name: &'a str,
    eval_script: String,
    log_parser: &'a str,
    eval_type: &'a str,
    regminer_id: RegressionId,
    ric: CommitId,
    marks: String,
    /// Its line of a catalogue, so that `import` takes the file.
    regminer_record: String,
}

/// The instance as one line of JSON.
pub fn instance(task: &Task) -> Result<String, ExportError> {
    let record = &task.replay.record;
    let [buggy, with_tests] = task.projects();
    let text = |diff| {
        String::from_utf8(diff)
            .map_err(|_| ExportError::Unsuitable("its diffs are not UTF-8, so JSON cannot hold them"))
    };
    // The harness pulls an image that it lacks, and under this host it cannot get a stranger's.
    let image = &format!("localhost/regminer/{}:latest", task.name());
    let instance = Instance {
        instance_id: instance_id(record),
        repo: &record.project,
        base_commit: record.buggy,
        environment_setup_commit: record.buggy,
        patch: text(task.fix()?)?,
        test_patch: text(git::diff(&buggy, &with_tests)?)?,
        problem_statement: &task.statement,
        hints_text: "",
        created_at: record.dates.rfc.to_string(),
        version: format!("jdk{}", task.buggy.recipe.jdk),
        fail_to_pass: json!(task.fail_to_pass()).to_string(),
        pass_to_pass: json!(task.pass_to_pass()).to_string(),
        image,
        image_name: image,
        eval_script: format!(
            "#!/bin/bash\nset -uxo pipefail\nset +x\n{}echo '>>>>> Start Test Output'\nverify\necho '>>>>> End Test Output'\n",
            task.verifier()?
        ),
        log_parser: "parse_log_ant",
        eval_type: "pass_and_fail",
        regminer_id: record.id,
        ric: record.ric,
        marks: json!(record.marks).to_string(),
        regminer_record: json!(catalogue::facts(Entry {
            record: record.clone(),
            number: None,
            annotations: [].into()
        }))
        .to_string(),
    };
    Ok(escape_line_breaks(&serde_json::to_string(&instance).map_err(std::io::Error::from)?))
}

/// The harness splits its file with Python's `splitlines`, which also breaks at characters that JSON need not escape.
fn escape_line_breaks(json: &str) -> String {
    json.replace('\u{85}', r"\u0085").replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029")
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_character_that_python_breaks_lines_at_is_left() {
        let text = "\n\r\u{b}\u{c}\u{1c}\u{1d}\u{1e}\u{85}\u{2028}\u{2029}";
        let json = super::escape_line_breaks(&serde_json::json!(text).to_string());
        assert!(!json.contains(|c| text.contains(c)), "{json}");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
