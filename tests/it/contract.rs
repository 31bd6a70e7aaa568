//! The specification, as other people's tools take it. They are in `.ci/requirements.txt`.

use std::{fs, process::Command};

use regminer::model::Digest;

use crate::support::{Regminer, Run, Served, sample};

fn tool(name: &str, regminer: &Regminer) -> Command {
    let mut command = Command::new(name);
    command.current_dir(regminer.path(".")).env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1");
    command
}

#[test]
fn schemathesis_finds_no_fault_and_no_mismatch() {
    let (regminer, id) = (sample().copy(), sample().id("DurationsTest"));
    regminer.json(&["critical", &id]);
    // A public server that allows no host can be made to clone nothing.
    let server = Served::start(&regminer, &["--public"]);
    let secret = regminer.json(&["token", "create", "fuzz"])["token"].as_str().unwrap().to_owned();
    // Random ids find nothing, so the routes that only read get a real one. The others would start hours of jobs.
    let settings = format!(
        "[[operations]]\ninclude-method = \"GET\"\ninclude-path-regex = \"^/api/v1/regressions/\"\nparameters = {{ id = \"{id}\" }}\n"
    );
    fs::write(regminer.path("schemathesis.toml"), settings).unwrap();
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,\
                  response_schema_conformance";
    let examples = std::env::var("REGMINER_FUZZ_EXAMPLES").unwrap_or("5".into());
    let mut run = tool("schemathesis", &regminer);
    run.args([
        "run",
        &format!("{}/api/v1/openapi.json", server.url),
        "--checks",
        checks,
        "--seed",
        "1",
        "-n",
        &examples,
    ]);
    run.args(["--phases", "coverage,fuzzing", "-H", &format!("Authorization: Bearer {secret}")]);
    assert!(Run::of(&mut run).exits(0).stdout.contains(" passed"));
}

#[test]
fn a_generated_client_searches_reruns_and_downloads() {
    let (regminer, id) = (sample().copy(), sample().id("DurationsTest"));
    let server = Served::start(&regminer, &[]);
    fs::write(regminer.path("openapi.json"), server.text("/api/v1/openapi.json")).unwrap();
    let binary = ["application/zstd", "application/jsonl", "application/vnd.apache.parquet"];
    let overrides: String = binary.iter().map(|name| format!("  {name}: application/octet-stream\n")).collect();
    fs::write(regminer.path("client.yaml"), format!("post_hooks: []\ncontent_type_overrides:\n{overrides}")).unwrap();
    let generate =
        "generate --path openapi.json --config client.yaml --meta none --output-path client --fail-on-warning";
    Run::of(tool("openapi-python-client", &regminer).args(generate.split(' '))).exits(0);

    let used = Run::of(tool("python3", &regminer).args(["-c", include_str!("client.py"), &server.url])).exits(0);
    assert_eq!(used.stdout, format!("{id} done pass fail fail pass\n"));
    let downloaded = Digest::of(fs::read(regminer.path("bug.tar.zst")).unwrap());
    assert_eq!(regminer.json(&["pack", &id])["sha256"], downloaded.to_string());
}
