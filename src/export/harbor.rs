//! A task in Harbor's layout.

use serde_json::json;

use super::{ExportError, ExportFolder, Task};
use crate::model::spelling;

const SOLVE: &str = "#!/bin/bash\ncd /testbed && git apply --whitespace=nowarn /solution/fix.patch\n";

/// Writes a task's folder, and gives its name.
pub fn write(folder: &ExportFolder, task: &Task) -> Result<String, ExportError> {
    let dir = task.name();
    let fix = task.fix()?;
    let test = format!(
        "#!/bin/bash\n{}mkdir -p /logs/verifier\nif verify; then reward=1; else reward=0; fi\n\
         echo \"$reward\" >/logs/verifier/reward.txt\n",
        task.verifier()?
    );
    folder.write_tree(&format!("{dir}/environment"), &task.environment()?)?;
    folder.write(&format!("{dir}/instruction.md"), &task.statement)?;
    folder.write(&format!("{dir}/task.toml"), settings(task))?;
    folder.write_script(&format!("{dir}/tests/test.sh"), test)?;
    folder.write_script(&format!("{dir}/solution/solve.sh"), SOLVE)?;
    folder.write(&format!("{dir}/solution/fix.patch"), fix)?;
    Ok(dir)
}

/// The agent is not root, so it can change nothing that the verifier uses but `/testbed`.
fn settings(task: &Task) -> String {
    let record = &task.replay.record;
    // JSON's strings and lists are also TOML's.
    let project = json!(record.project);
    let tags = json!(record.tags);
    let marks = json!(record.marks);
    let quality = json!(spelling(&record.quality));
    let jdk = task.buggy.recipe.jdk;
    format!(
        r#"schema_version = "1.4"

[metadata]
category = "debugging"
project = {project}
tags = {tags}
marks = {marks}
quality = {quality}
jdk = {jdk}

[agent]
timeout_sec = 3600.0
user = "agent"

[verifier]
timeout_sec = 3600.0

[environment]
build_timeout_sec = 1200.0
network_mode = "no-network"
workdir = "/testbed"
"#
    )
}
