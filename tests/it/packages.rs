//! Packages out and in: `pack`, the download, and what `import` refuses.

use std::{fs, io::Write, path::Path, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use regminer::{
    model::{Annotation, Digest, Remark},
    package::{MAX_BYTES, MAX_ENTRIES},
    store::Store,
};
use reqwest::Method;
use serde_json::json;
use tar::EntryType::{self, Regular, Symlink};

use crate::support::{Archive, Elsewhere, Member, Regminer, Run, Served, header, sample};

const TEST: &str = "DurationsTest";
const POM: &str = "versions/wc/project/pom.xml";

/// An empty installation, with a sound package as `good.tar.zst`.
fn with_package() -> Regminer {
    sample().packed(TEST, "good.tar.zst")
}

/// Nothing may come of the sound package that is named first.
#[track_caller]
fn assert_refused(regminer: &Regminer, cause: &str) {
    regminer.run(&["import", "good.tar.zst", "bad.tar.zst"]).exits(2).says("bad.tar.zst").says(cause);
    assert!(!regminer.data().exists(), "a refused import made a store");
}

#[test]
fn packing_gives_the_same_bytes_and_annotations_leave_the_payload_alone() {
    let (regminer, id) = (sample().copy(), sample().record(TEST).id);
    let first = regminer.json(&["pack", &id.to_string(), "-o", "a.tar.zst"]);
    Run::of(regminer.command(&["pack", &id.to_string(), "-o", "new/b"]).env("TZ", "Asia/Tokyo")).exits(0);
    let bytes = fs::read(regminer.path("a.tar.zst")).unwrap();
    assert!(bytes == fs::read(regminer.path("new/b")).unwrap());
    assert_eq!((&first["sha256"], &first["bytes"]), (&json!(Digest::of(&bytes)), &json!(bytes.len())));

    let mut archive = Archive::open(regminer.path("a.tar.zst"));
    assert_eq!(archive.clone().seal().manifest["payload"], first["payload"]);
    let holds = [
        ("licenses/LICENSE", "Apache License"),
        ("README.md", "./run.sh"),
        ("inducing.diff", "Durations.java"),
        ("fixing.diff", "Durations.java"),
        ("timeline.json", "confirm"),
        ("versions/wc/migration.diff", "DurationsTest.java"),
    ];
    for (path, words) in holds {
        assert!(String::from_utf8_lossy(&archive.member(path).bytes).contains(words), "{path} lacks {words}");
    }

    let remark = Remark::Withdraw { reason: "It was meant so".into() };
    let annotation = Annotation { time: "2026-01-01T00:00:00Z".parse().unwrap(), author: "a test".into(), remark };
    let store = Store::open(regminer.data()).unwrap();
    store.update_regression(id, |stored| _ = stored.curation.annotations.insert(annotation.clone())).unwrap();
    let second = regminer.json(&["pack", &id.to_string(), "-o", "a.tar.zst"]);
    assert_eq!(second["payload"], first["payload"]);
    assert_ne!(second["sha256"], first["sha256"]);
    let other = Regminer::new();
    other.run(&["import", &regminer.path("a.tar.zst")]).exits(0);
    assert_eq!(other.json(&["pack", &id.to_string()])["sha256"], second["sha256"]);
}

#[test]
fn a_query_gives_a_folder_that_another_store_imports_once() {
    let (regminer, other) = (sample().copy(), Regminer::new());
    let one = regminer.json(&["pack", "durations", "-o", "some"]);
    assert!(Path::new(&regminer.path(&format!("some/regminer-{}.tar.zst", sample().id(TEST)))).is_file(), "{one}");
    let all = regminer.json(&["pack", "", "-o", &other.path("all")]);
    let files: Vec<_> =
        all["packages"].as_array().unwrap().iter().map(|saved| saved["path"].as_str().unwrap()).collect();
    assert!(one["packages"].as_array().unwrap().len() < files.len());

    let import = [&["import", files[0]], &files[..]].concat();
    let mut ids: Vec<_> = sample().records.iter().map(|record| record.id).collect();
    ids.sort();
    assert_eq!(other.json(&import)["added"], json!(ids));
    assert_eq!(other.json(&import)["kept"], json!(ids));
    assert_eq!(regminer.json(&import)["kept"], json!(ids));
    assert_eq!(other.total("status:packaged"), ids.len() as u64);
    let timeline = |regminer: &Regminer| regminer.json(&["show", &sample().id(TEST), "--timeline"]);
    assert_eq!(timeline(&other), timeline(&regminer));

    regminer.run(&["pack", "zebra", "-o", "none"]).exits(2).says("no regression matches");
    regminer.run(&["pack", "0123456789abcdef", "-o", "none"]).exits(2).says("no regression has the id");
    regminer.run(&["pack", "tag:io", "-o", "none.tar.zst"]).exits(2).says("name a folder with -o");
    assert!(!Path::new(&regminer.path("none")).exists());
}

#[test]
fn a_download_is_the_package_with_its_checksum_and_resumes() {
    let (regminer, id) = (sample().copy(), sample().id(TEST));
    regminer.run(&["pack", &id, "-o", "bug.tar.zst"]).exits(0);
    let bytes = fs::read(regminer.path("bug.tar.zst")).unwrap();
    let (size, digest) = (bytes.len(), Digest::of(&bytes));
    let etag = format!("\"{digest}\"");
    let server = Served::start(&regminer, &[]);
    let get = |headers: &[(&str, &str)]| {
        let request = server.request(Method::GET, &format!("/api/v1/regressions/{id}/package"));
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().unwrap()
    };

    let whole = get(&[]);
    assert_eq!(whole.headers()["etag"], etag);
    assert_eq!(whole.headers()["repr-digest"], format!("sha-256=:{}:", BASE64_STANDARD.encode(digest.0)));
    assert_eq!(whole.content_length(), Some(size as u64));
    assert!(whole.bytes().unwrap() == bytes);

    let rest = get(&[("range", "bytes=1000-"), ("if-range", &etag)]);
    assert_eq!(rest.status(), 206);
    assert_eq!(rest.headers()["content-range"], format!("bytes 1000-{}/{size}", size - 1));
    assert!(rest.bytes().unwrap() == bytes[1000..]);
    assert_eq!(get(&[("range", "bytes=1000-"), ("if-range", "\"older\"")]).status(), 200);
    assert_eq!(get(&[("if-none-match", &etag)]).status(), 304);
    let past = get(&[("range", &format!("bytes={size}-"))]);
    assert_eq!(past.status(), 416);
    assert_eq!(past.headers()["content-range"], format!("bytes */{size}"));
    assert_eq!(server.get("/api/v1/regressions/0123456789abcdef/package").status(), 404);
}

#[test]
fn a_package_that_was_unpacked_and_packed_by_hand_is_the_same_package() {
    let regminer = with_package();
    let unpacked = Elsewhere::unpack(Path::new(&regminer.path("good.tar.zst")));
    let mut tar = Command::new("tar");
    tar.args(["--zstd", "-cf", &regminer.path("renamed.bin"), "."]).current_dir(unpacked.package.parent().unwrap());
    Run::of(&mut tar).exits(0);
    regminer.run(&["import", "renamed.bin"]).exits(0);
    assert_eq!(regminer.json(&["import", "good.tar.zst"])["kept"], json!([sample().id(TEST)]));
}

#[test]
fn damaged_files_are_refused_with_their_cause() {
    let regminer = with_package();
    let good = fs::read(regminer.path("good.tar.zst")).unwrap();
    let mut flipped = good.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let cases: [(&[u8], _); 4] = [
        (&good[..good.len() / 2], "is truncated"),
        (&good[..good.len() - 1], "is truncated"),
        (&flipped, "is damaged"),
        (&zstd::encode_all(&[0; 1024][..], 1).unwrap(), "has no manifest.json"),
    ];
    for (bytes, cause) in cases {
        fs::write(regminer.path("bad.tar.zst"), bytes).unwrap();
        assert_refused(&regminer, cause);
    }
    fs::write(regminer.path("page.html"), "<html>Not found</html>").unwrap();
    regminer.run(&["verify", "page.html"]).exits(2).says("is not a package");
    regminer.run(&["verify", "absent.tar.zst"]).exits(2).says("cannot read absent.tar.zst");
}

#[test]
fn altered_and_unsafe_packages_are_refused_with_their_cause() {
    let regminer = with_package();
    let good = Archive::open(regminer.path("good.tar.zst"));
    let refuses = |cause: &str, spoil: &dyn Fn(&mut Archive)| {
        let mut bad = good.clone();
        spoil(&mut bad);
        bad.save(&regminer.path("bad.tar.zst"));
        assert_refused(&regminer, cause);
    };
    let unlisted = |path: &str, kind| Member { path: path.into(), kind, bytes: b"x".into() };
    refuses("does not match its SHA-256", &|bad| bad.member(POM).bytes.push(b' '));
    refuses("does not match its SHA-256", &|bad| bad.member("run.sh").bytes.push(b' '));
    refuses("is missing", &|bad| bad.members.retain(|member| member.path != POM));
    refuses("is not in the manifest", &|bad| bad.members.push(unlisted("extra", Regular)));
    refuses("is in it twice", &|bad| bad.members.push(unlisted(POM, Regular)));
    refuses("payload digest", &|bad| bad.manifest["environments"]["wc"]["launch"]["jvm_args"] = json!([]));
    refuses("upgrade regminer", &|bad| bad.manifest = json!({ "format": 2, "record": "elsewhere" }));
    refuses("is not that of its rfc and ric", &|bad| bad.manifest["record"]["id"] = json!("0123456789abcdef"));
    refuses("runs_needed", &|bad| bad.manifest["record"]["runs_needed"] = json!(u32::MAX));

    refuses("leaves its folder", &|bad| bad.members.push(unlisted("../outside", Regular)));
    refuses("leaves its folder", &|bad| bad.members.push(unlisted(&regminer.path("outside"), Regular)));
    refuses("leaves its folder", &|bad| _ = bad.put("versions/wc/project/../../../../outside", Regular, "x"));
    refuses("is not a file, a folder or a symbolic link", &|bad| bad.members.push(unlisted("hard", EntryType::Link)));
    refuses("is a link that leaves", &|bad| _ = bad.put("versions/wc/project/up", Symlink, ".."));
    refuses("is a link that leaves", &|bad| _ = bad.put("versions/wc/project/far", Symlink, regminer.path("outside")));
    refuses(".git folder", &|bad| _ = bad.put("versions/wc/project/.git/config", Regular, "x"));
    refuses("lies below a link", &|bad| {
        bad.put("versions/wc/project/here", Symlink, ".").put("versions/wc/migrated/here/up", Symlink, "..");
    });
    let places = [
        "/launch/working_dir",
        "/test_files/0",
        "/tests/output",
        "/tests/sources/0/dir",
        "/tests/classpath/0/output",
        "/prerequisites/0/output",
    ];
    for place in places {
        refuses("leaves its folder", &|bad| {
            *bad.manifest["environments"]["rfc"].pointer_mut(place).expect(place) = json!("../outside");
            bad.seal();
        });
    }
    assert!(!Path::new(&regminer.path("outside")).exists());
}

#[test]
fn fields_of_a_later_release_do_not_stop_an_import() {
    let regminer = with_package();
    let mut later = Archive::open(regminer.path("good.tar.zst"));
    later.manifest["signature"] = json!("new");
    later.manifest["environments"]["wc"]["hint"] = json!("new");
    later.put("runner/core/Once.java", Regular, "// Other sources.").save(&regminer.path("later.tar.zst"));
    assert_eq!(regminer.json(&["import", "later.tar.zst"])["added"], json!([sample().id(TEST)]));
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let regminer = with_package();
    let write = |header: tar::Header, copies: usize, zeros: usize| {
        let mut out = zstd::Encoder::new(fs::File::create(regminer.path("bad.tar.zst")).unwrap(), 1).unwrap();
        (0..copies).for_each(|_| out.write_all(header.as_bytes()).unwrap());
        out.write_all(&vec![0; zeros]).unwrap();
        out.finish().unwrap();
    };
    // No content follows, so only the header can have told.
    write(header("bug/large", Regular, MAX_BYTES + 1), 1, 0);
    assert_refused(&regminer, "4 GiB");
    write(header("bug/manifest.json", Regular, 1 << 30), 1, 0);
    assert_refused(&regminer, "128 MiB");
    write(header("name", EntryType::GNULongName, 1 << 40), 1, 1 << 20);
    assert_refused(&regminer, "64 KiB");
    write(header("bug", EntryType::Directory, 0), MAX_ENTRIES + 1, 0);
    assert_refused(&regminer, "500000 entries");
}
