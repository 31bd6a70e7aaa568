//! The limits of `docs/limits.md` on what users send, at and past their values. A command has little memory and CPU time.

use std::fs;

use crate::support::{Regminer, Run, Served, calculator};

fn capped(regminer: &Regminer, args: &[&str]) -> Run {
    regminer.run_after("ulimit -d 2097152 -t 120", args)
}

/// `args` gives the command for an input of a size. Only one past the limit may be refused with `words`.
#[track_caller]
fn is_limit(regminer: &Regminer, limit: usize, words: &str, code_at_limit: i32, args: impl Fn(usize) -> Vec<String>) {
    let run = |size| capped(regminer, &args(size).iter().map(String::as_str).collect::<Vec<_>>());
    let at = run(limit).exits(code_at_limit);
    assert!(!at.stderr.contains(words), "{}", at.stderr);
    run(limit + 1).exits(2).says(words);
}

fn line(words: &str, last: impl ToString) -> Vec<String> {
    words.split(' ').map(str::to_owned).chain([last.to_string()]).collect()
}

/// A file of this size that starts with `start`, and goes on in one line.
fn padded(regminer: &Regminer, start: &str, size: usize) -> &'static str {
    fs::write(regminer.path("input"), start.to_owned() + &"x".repeat(size - start.len())).unwrap();
    "input"
}

#[test]
fn words_and_numbers() {
    let (regminer, id) = (calculator().copy(), calculator().id("CalcTest"));
    is_limit(&regminer, 4096, "the limit is 4096", 0, |size| line("search", &"ab ".repeat(size)[..size]));
    is_limit(&regminer, 32, "32 levels", 0, |size| {
        line("search", format!("{}a{}", "(".repeat(size), ")".repeat(size)))
    });
    let comment = format!("annotate {id} --author tester --comment");
    is_limit(&regminer, 4000, "4000 characters", 0, |size| line(&comment, "é".repeat(size)));
    // At their limits, these get as far as the next fault.
    is_limit(&regminer, 10_000, "10000", 2, |size| line("run 0000000 --times", size));
    let reproduce = "reproduce --repo absent --report absent --candidates absent --samples";
    is_limit(&regminer, 1000, "1000", 2, |size| line(reproduce, size));
}

#[test]
fn files() {
    let (regminer, id) = (calculator().copy(), calculator().id("CalcTest"));
    let repository = calculator().repository.display();
    fs::create_dir(regminer.path("replies")).unwrap();
    fs::write(regminer.path("replies/1.txt"), "No test.").unwrap();
    let reproduce = format!("reproduce --repo {repository} --candidates replies --report");
    is_limit(&regminer, 1 << 20, "1 MiB", 1, |size| line(&reproduce, padded(&regminer, "Title\n", size)));
    is_limit(&regminer, 64 << 20, "64 MiB", 1, |size| {
        line(&format!("grade {id} --patch"), padded(&regminer, "", size))
    });
    let list = format!("acme/tool {}\n# ", "1a2b3c4d".repeat(5));
    is_limit(&regminer, 256 << 20, "256 MiB", 0, |size| line("import", padded(&regminer, &list, size)));

    fs::write(regminer.path("input"), "{").unwrap();
    fs::File::options().append(true).open(regminer.path("input")).unwrap().set_len((256 << 20) + 1).unwrap();
    for command in [&["import", "input"][..], &["tests", "reduce", "--matrix", "input"]] {
        capped(&regminer, command).exits(2).says("256 MiB");
    }

    // Short rows stand for wide ones.
    let header: String = (0..1 << 15).map(|column| format!(",c{column}")).collect();
    is_limit(&regminer, 1 << 15, "2^30 cells", 0, |size| {
        let rows: String = (0..size).map(|row| format!("t{row},1\n")).collect();
        fs::write(regminer.path("input"), format!("test{}\n{rows}", header.rsplit_once(',').unwrap().0)).unwrap();
        line("tests reduce --algorithm total --matrix", "input")
    });

    fs::create_dir(regminer.path("copy")).unwrap();
    fs::copy(calculator().repository.join("pom.xml"), regminer.path("copy/pom.xml")).unwrap();
    fs::File::create(regminer.path("copy/large")).unwrap().set_len((2 << 30) + 1).unwrap();
    capped(&regminer, &["tests", "select", "--dir", "copy"]).exits(2).says("2 GiB");
}

#[test]
fn requests() {
    let regminer = Regminer::new();
    let server = Served::start(&regminer, &[]);
    let post = |path: &str, body: String| {
        let response = server.post(path, body).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    };
    let spaced = |json: &str, size: usize| json.to_owned() + &" ".repeat(size - json.len());
    let report = format!(r#"{{"commit": "{}", "tests": [], "potential": 0}}"#, "1a2b3c4d".repeat(5));
    for (path, json, limit) in [("/api/v1/reports/lookup", "[]", 2 << 20), ("/api/v1/reports", &report, 32 << 20)] {
        assert_eq!([limit, limit + 1].map(|size| post(path, spaced(json, size)).0), [200, 413], "{path}");
    }
    let add = |size| post("/api/v1/projects", format!(r#"{{"source": "{}"}}"#, &"/a".repeat(size)[..size])).1;
    assert_eq!([2000, 2001].map(|size| add(size).contains("2000 bytes")), [false, true]);
    assert_eq!(
        [1000, 1001].map(|limit| server.get(&format!("/api/v1/regressions?limit={limit}")).status()),
        [200, 400]
    );

    // The length alone refuses an upload, so none has to follow.
    let mut stream = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head = format!("POST /api/v1/imports HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", (1 << 30) + 1);
    let mut status = [0; 12];
    std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
    std::io::Read::read_exact(&mut stream, &mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}
