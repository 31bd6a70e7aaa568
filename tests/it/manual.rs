//! What the README and the pages under `docs/` show has to work.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::{Regminer, Run, cache, calculator};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["README.md", "docs", "dataset"].iter().flat_map(|it| walkdir::WalkDir::new(Path::new(ROOT).join(it)));
    let files =
        files.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    files.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The commands of a page's `sh` blocks.
pub fn commands(page: &str) -> Vec<String> {
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().replace("\\\n", " "));
    blocks.flat_map(|block| Vec::from_iter(block.lines().filter(|line| !line.is_empty()).map(str::to_owned))).collect()
}

/// A fixture stands in for the reader's project and regression. Cargo's commands are those that CI itself runs.
#[test]
fn the_commands_of_the_readme_and_the_guides_run() {
    let (mined, mut count) = (calculator(), 0);
    let (record, project) = (mined.record("doubles"), mined.repository.to_str().unwrap());
    for (path, page) in pages()
        .iter()
        .filter(|(path, _)| *path == Path::new(ROOT).join("README.md") || path.parent().unwrap().ends_with("guides"))
    {
        // That guide needs a race, and `races.rs` runs it.
        if path.ends_with("races.md") {
            continue;
        }
        let regminer = mined.copy();
        let (home, bin) = (regminer.path(""), regminer.path(".local/bin"));
        fs::create_dir_all(&bin).unwrap();
        std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_regminer"), format!("{bin}/regminer")).unwrap();
        for line in commands(page).iter().filter(|line| !line.starts_with("cargo ")) {
            let line = line.replace("3fa9", &record.id.to_string()).replace("1a2b3c4", &record.rfc.short());
            let line = line.replace("../my-project", project).replace("uniVocity/univocity-parsers", project);
            let mut shell = Command::new("bash");
            shell.args(["-o", "pipefail", "-c", &line]).current_dir(&home).env("HOME", &home);
            shell.env("PATH", format!("{bin}:{}", env::var("PATH").unwrap())).env("REGMINER_NO_CHECK", "1");
            shell.env("REGMINER_MIRROR", mined.repository.parent().unwrap());
            let run = Run::of(shell.env("REGMINER_DATA", regminer.data()).env("REGMINER_CACHE", cache()));
            assert_eq!(run.code, Some(line.contains("exits with 1").into()), "{}: {line}\n{run:#?}", path.display());
            count += 1;
        }
    }
    assert!(count > 30, "{count}");
}

#[test]
fn every_command_is_listed_and_every_option_that_a_page_shows_exists() {
    let (regminer, mut count) = (Regminer::new(), 0);
    let (help, list) =
        (regminer.run(&["--help"]).stdout, fs::read_to_string(format!("{ROOT}/docs/commands.md")).unwrap());
    let rows = help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.starts_with("  help"));
    for name in rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next()).filter(|name| !name.is_empty()) {
        assert!(list.contains(&format!("`{name}`")), "docs/commands.md lacks {name}");
    }
    for (path, page) in pages() {
        for words in
            commands(&page).iter().filter(|line| line.starts_with("regminer ")).map(|line| shlex::split(line).unwrap())
        {
            let words =
                words[1..].iter().map(String::as_str).take_while(|word| !["|", ">", "&", "&&", "--"].contains(word));
            let run = regminer.run(&Vec::from_iter(words.chain(["--help"])));
            assert_eq!(run.code, Some(0), "{}: {}", path.display(), run.stderr);
            count += 1;
        }
    }
    assert!(count > 60, "{count}");
    let script = regminer.run(&["completions", "bash"]).exits(0).stdout;
    let completed = format!(
        "{script}\nCOMP_WORDS=(regminer tests pri); COMP_CWORD=2; _regminer regminer pri tests; echo $COMPREPLY"
    );
    fs::write(regminer.path("complete.sh"), completed).unwrap();
    assert_eq!(Run::of(Command::new("bash").arg(regminer.path("complete.sh"))).stdout, "prioritize\n");
}

#[test]
fn every_link_leads_to_a_file_and_to_a_heading() {
    for (path, page) in pages() {
        for link in
            page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            let slug = |heading: &str| {
                let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().any(|it| it.starts_with('#') && slug(it) == anchor);
            assert!(anchor.is_empty() || has_heading(), "{}: {link}", path.display());
        }
    }
}
