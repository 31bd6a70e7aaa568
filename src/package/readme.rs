//! The README of a package.

use crate::model::{Record, Version};

pub(super) fn text(record: &Record, has_license_files: bool) -> String {
    let tests: String = record.tests.iter().map(|test| format!("    {test}\n")).collect();
    let tests = record.marks.iter().fold(tests, |text, mark| format!("{text}\n{}\n", mark.describe()));
    let row = |version: Version| {
        let commit = record.commit(version);
        let jdk = record.jdk[version];
        let verdict = record.verdicts[version].name();
        format!("| {version} | {commit} | {jdk} | {verdict} |\n")
    };
    let declared = match &record.license {
        Some(name) => format!("Its build declares this licence: {}.", name.replace(char::is_control, " ")),
        None => "Its build declares no licence.".to_owned(),
    };
    let texts =
        if has_license_files { "Its licence files are in `licenses/`." } else { "Its root has no licence file." };
    format!(
        include_str!("readme.md"),
        id = record.id,
        project = record.project.replace(char::is_control, " "),
        tests = tests,
        rows = Version::ALL.map(row).concat(),
        license = format!("{declared} {texts}"),
    )
}
