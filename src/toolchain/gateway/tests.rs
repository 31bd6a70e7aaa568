use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener},
    os::unix::{fs::PermissionsExt, net::UnixStream},
    sync::Mutex,
    thread,
    time::SystemTime,
};

use tempfile::TempDir;

use super::*;
use crate::model::{ErrorKind, Event};

const JAR: &str = "org/acme/lib/1.0/lib-1.0.jar";
const SNAPSHOT: &str = "org/acme/lib/1.0-SNAPSHOT/lib-1.0-SNAPSHOT.jar";
const METADATA: &str = "org/acme/lib/maven-metadata.xml";
const VERSIONS: &str = "<metadata><versioning><versions><version>1.0</version></versions></versioning></metadata>";
const SHA1_OF_ABC: &str = "a9993e364706816aba3e25717850c26c9cd0d89d";

type MockReply = (u16, &'static str);

/// A gateway whose only upstream is a mock on the loopback interface.
struct MockRepository {
    dir: TempDir,
    gateway: Gateway,
    /// Each request uses up a reply of its path, but for the last. Status 0 drops the connection,
    /// and status 1 does so within the body.
    replies: Arc<Mutex<HashMap<String, Vec<MockReply>>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl MockRepository {
    fn new() -> Self {
        Self::with(|address| {
            format!(
                "<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url>http://{address}/</url></mirror></mirrors>
                 <servers><server><id>m</id><username>u</username><password>p</password></server></servers>"
            )
        })
    }

    /// `xml` gives the content of the settings for the mock's address.
    fn with(xml: impl Fn(SocketAddr) -> String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let dir = tempfile::tempdir().unwrap();
        let settings = dir.path().join("settings.xml");
        fs::write(&settings, format!("<settings>{}</settings>", xml(listener.local_addr().unwrap()))).unwrap();
        let gateway = Gateway::with_settings(dir.path(), Some(&settings)).unwrap();
        let mock = Self { dir, gateway, replies: Arc::default(), requests: Arc::default() };
        let replies = mock.replies.clone();
        let requests = mock.requests.clone();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let (status, body) = match replies.lock().unwrap().get_mut(&head.split(' ').nth(1).unwrap()[1..]) {
                    Some(queue) if queue.len() > 1 => queue.remove(0),
                    Some(queue) => queue[0],
                    None => (404, ""),
                };
                requests.lock().unwrap().push(head);
                if status != 0 {
                    let (status, length) = if status == 1 { (200, body.len() + 1) } else { (status, body.len()) };
                    write!(
                        stream,
                        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                    )
                    .unwrap();
                }
            }
        });
        mock
    }

    /// The mock stands in for Maven Central under `central/`, and for the plugin portal under `portal/`.
    fn with_portal() -> Self {
        let mut mock = Self::with(|address| {
            let url = format!("http://{address}/central");
            format!("<mirrors><mirror><id>m</id><mirrorOf>central</mirrorOf><url>{url}</url></mirror></mirrors>")
        });
        let mut settings = MavenSettings::load(Some(&mock.dir.path().join("settings.xml"))).unwrap();
        settings.repositories[1].url = settings.repositories[0].url.join("/portal/").unwrap();
        mock.gateway = Gateway::of(mock.dir.path(), settings).unwrap();
        mock
    }

    fn reply(&self, path: &str, replies: &[MockReply]) {
        self.replies.lock().unwrap().insert(path.to_owned(), replies.to_vec());
    }

    fn requests(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    fn requests_to_portal(&self) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request.contains("/portal/")).count()
    }

    fn fetch(&self, path: &str) -> Result<Option<String>, GatewayError> {
        Ok(self.gateway.fetch(path, &Control::silent())?.map(|fetched| fs::read_to_string(fetched.file).unwrap()))
    }

    fn let_a_day_pass(&self) {
        for entry in walkdir::WalkDir::new(self.dir.path()) {
            File::open(entry.unwrap().path()).unwrap().set_modified(SystemTime::now() - DAY).unwrap();
        }
    }
}

/// The status and the body.
fn request(socket: &Path, method: &str, target: &str) -> (u16, String) {
    let mut stream = UnixStream::connect(socket).unwrap();
    write!(stream, "{method} {target} HTTP/1.1\r\nhost: gateway\r\nconnection: close\r\n\r\n").unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

#[test]
fn a_release_is_downloaded_once_with_the_users_credentials() {
    let mock = MockRepository::new();
    mock.reply(JAR, &[(200, "abc")]);
    mock.reply(&format!("{JAR}.sha1"), &[(200, "A9993E364706816ABA3E25717850C26C9CD0D89D  lib-1.0.jar\n")]);
    assert_eq!(mock.fetch(JAR).unwrap().unwrap(), "abc");
    mock.let_a_day_pass();
    assert_eq!(mock.fetch(JAR).unwrap().unwrap(), "abc");
    assert_eq!(mock.requests(), 2);
    assert!(mock.requests.lock().unwrap()[0].contains("Basic dTpw"));
}

#[test]
fn a_corrupt_download_is_never_cached() {
    let mock = MockRepository::new();
    mock.reply(JAR, &[(200, "abd")]);
    mock.reply(&format!("{JAR}.sha1"), &[(200, SHA1_OF_ABC)]);
    assert!(mock.fetch(JAR).unwrap_err().to_string().contains("SHA-1"));
    assert_eq!(fs::read_dir(mock.dir.path().join("maven/org/acme/lib/1.0")).unwrap().count(), 0);
}

#[test]
fn passing_failures_are_retried() {
    let mock = MockRepository::new();
    mock.reply(JAR, &[(429, ""), (503, ""), (0, ""), (200, "abc")]);
    assert_eq!(mock.fetch(JAR).unwrap().unwrap(), "abc");
}

#[test]
fn a_rate_limit_is_waited_out_told_and_counted_until_patience_ends_or_the_user_stops() {
    let mock = MockRepository::new();
    let throttled = mock.gateway.throttled_time();
    mock.reply(JAR, &[vec![(429, ""); 8], vec![(200, "abc")]].concat());
    let (sender, events) = std::sync::mpsc::channel();
    let control = Control::new(move |event| sender.send(event).unwrap());
    assert!(mock.gateway.fetch(JAR, &control).unwrap().is_some());
    assert!(matches!(events.try_iter().last(), Some(Event::Note { text }) if text.ends_with("waiting 120 s.")));
    assert!(!throttled().is_zero() && mock.gateway.throttled_time()().is_zero());

    mock.reply(METADATA, &[(429, "")]);
    assert!(mock.fetch(METADATA).unwrap_err().to_string().contains("429 after 15 minutes"));
    let user = Control::silent();
    let stopping = user.clone();
    let stopped = mock.gateway.fetch(METADATA, &user.heard_by(move |_| stopping.cancel()));
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_refusal_means_a_miss_only_while_the_repository_accepts_the_credentials() {
    let mock = MockRepository::new();
    mock.reply(JAR, &[(200, "abc")]);
    mock.fetch(JAR).unwrap();
    let [lacked, other] = ["a/b/1/b-1.pom", "a/c/1/c-1.pom"];
    [lacked, other].iter().for_each(|path| mock.reply(path, &[(401, "")]));
    assert_eq!(mock.fetch(lacked).unwrap(), None);
    mock.reply(JAR, &[(401, "")]);
    assert!(mock.fetch(other).unwrap_err().to_string().contains("401"));
}

#[test]
fn a_refusal_without_credentials_means_a_miss_if_another_repository_answers() {
    let mock = MockRepository::with(|address| {
        let mirror =
            |id| format!("<mirror><id>{id}</id><mirrorOf>*</mirrorOf><url>http://{address}/{id}</url></mirror>");
        format!("<mirrors>{}{}</mirrors>", mirror("a"), mirror("b"))
    });
    for path in [format!("a/{JAR}"), format!("a/{METADATA}"), format!("b/{METADATA}")] {
        mock.reply(&path, &[(401, "")]);
    }
    assert_eq!(mock.fetch(JAR).unwrap(), None);
    assert!(mock.fetch(METADATA).unwrap_err().to_string().contains("401"));
}

#[test]
fn a_failure_is_not_remembered_as_a_miss() {
    for status in [0, 1, 401, 500] {
        let mock = MockRepository::new();
        mock.reply(JAR, &[(status, "ab")]);
        assert_eq!(mock.fetch(JAR).unwrap_err().kind(), ErrorKind::Environment);
        mock.reply(JAR, &[(200, "abc")]);
        assert_eq!(mock.fetch(JAR).unwrap().unwrap(), "abc");
    }
}

#[test]
fn a_miss_is_remembered_for_a_day() {
    let mock = MockRepository::new();
    assert_eq!(mock.fetch(JAR).unwrap(), None);
    mock.reply(JAR, &[(200, "abc")]);
    assert_eq!(mock.fetch(JAR).unwrap(), None);
    mock.let_a_day_pass();
    assert_eq!(mock.fetch(JAR).unwrap().unwrap(), "abc");
}

#[test]
fn metadata_is_refreshed_daily_and_kept_when_offline() {
    let mock = MockRepository::new();
    mock.reply(METADATA, &[(200, "monday"), (200, "tuesday"), (0, "")]);
    for expected in ["monday", "tuesday", "tuesday"] {
        assert_eq!(mock.fetch(METADATA).unwrap().unwrap(), expected);
        assert_eq!(mock.fetch(METADATA).unwrap().unwrap(), expected);
        mock.let_a_day_pass();
    }
}

#[test]
fn only_snapshots_are_replaced_and_every_fetch_says_so() {
    let mock = MockRepository::new();
    mock.reply(METADATA, &[(200, VERSIONS)]);
    mock.reply(JAR, &[(200, "abc")]);
    let replaced =
        Repair::NearestRelease { artifact: "org.acme:lib".into(), wanted: "1.0-SNAPSHOT".into(), used: "1.0".into() };
    let expected = Fetched { file: mock.dir.path().join("maven").join(JAR), replaced: Some(replaced) };
    for _ in 0..2 {
        assert_eq!(mock.gateway.fetch(SNAPSHOT, &Control::silent()).unwrap().unwrap(), expected);
    }
    assert_eq!(mock.fetch("org/acme/lib/0.9/lib-0.9.jar").unwrap(), None);
    assert_eq!(mock.gateway.nearest_release("org.acme", "lib", "0.9", &Control::silent()).unwrap().unwrap(), "1.0");
}

#[test]
fn the_socket_serves_files_and_their_checksums_until_the_guard_drops() {
    let mock = MockRepository::new();
    mock.reply(METADATA, &[(200, VERSIONS)]);
    mock.reply(JAR, &[(200, "abc")]);
    mock.reply("a/down/1/down-1.pom", &[(503, "")]);
    let socket = mock.dir.path().join("socket");
    let server = mock.gateway.serve(&socket, &Control::silent()).unwrap();
    assert_eq!(fs::metadata(&socket).unwrap().permissions().mode() & 0o777, 0o666);
    assert_eq!(request(&socket, "GET", &format!("/{SNAPSHOT}")), (200, "abc".into()));
    assert_eq!(request(&socket, "GET", &format!("/{SNAPSHOT}.sha1")), (200, SHA1_OF_ABC.into()));
    assert_eq!(request(&socket, "HEAD", &format!("/{JAR}")), (200, String::new()));
    assert_eq!(request(&socket, "GET", "/a/gone/1/gone-1.pom").0, 404);
    assert_eq!(server.network_failure(), None);
    assert_eq!(request(&socket, "GET", "/a/down/1/down-1.pom").0, 502);
    assert!(server.network_failure().unwrap().contains("503"));
    drop(server);
    assert!(!socket.exists());
}

#[test]
fn the_portal_serves_jars_to_plugins_alone_and_its_outage_is_an_error() {
    let mock = MockRepository::with_portal();
    mock.reply(&format!("portal/{JAR}"), &[(200, "abc")]);
    mock.reply("portal/a/down/1/down-1.jar", &[(503, "")]);
    let socket = mock.dir.path().join("socket");
    let server = mock.gateway.serve(&socket, &Control::silent()).unwrap();
    assert_eq!(request(&socket, "GET", &format!("/{JAR}")).0, 404);
    assert_eq!(mock.requests_to_portal(), 0, "the name of a library is not told to the portal");
    assert_eq!(request(&socket, "GET", &format!("/.plugins/{JAR}")), (200, "abc".into()));
    assert_eq!(request(&socket, "GET", &format!("/.plugins/{JAR}.sha1")), (200, SHA1_OF_ABC.into()));
    assert_eq!(request(&socket, "GET", "/.plugins/a/gone/1/gone-1.jar").0, 404);
    assert_eq!(server.network_failure(), None);
    assert_eq!(request(&socket, "GET", "/.plugins/a/down/1/down-1.jar").0, 502);
}

#[test]
fn a_portal_that_has_never_answered_is_asked_once_and_done_without() {
    let mock = MockRepository::with_portal();
    mock.reply(&format!("portal/{JAR}"), &[(0, "")]);
    for path in [JAR, METADATA] {
        assert_eq!(mock.gateway.fetch_for_plugin(path, &Control::silent()).unwrap(), None);
    }
    assert_eq!(mock.requests_to_portal(), 2, "for the jar and its checksum");
}

#[test]
fn the_socket_refuses_what_is_no_repository_path() {
    let mock = MockRepository::new();
    let socket = mock.dir.path().join("socket");
    let _guard = mock.gateway.serve(&socket, &Control::silent()).unwrap();
    for target in ["/", "/../settings.xml", "/%2e%2e/a/1/a-1.jar", "//g/a/1/a-1.jar", "/g/a/1/", "/g/a/1/a-1.jar%3Fx"] {
        assert_eq!(request(&socket, "GET", target).0, 404, "{target}");
    }
    assert_eq!(request(&socket, "PUT", &format!("/{JAR}")).0, 405);
    assert_eq!(mock.requests(), 0);
}

#[test]
fn a_socket_may_lie_in_a_deep_folder() {
    let mock = MockRepository::new();
    let deep = mock.dir.path().join("d".repeat(120));
    fs::create_dir(&deep).unwrap();
    let _guard = mock.gateway.serve(&deep.join("socket"), &Control::silent()).unwrap();
    std::os::unix::fs::symlink(&deep, mock.dir.path().join("short")).unwrap();
    assert_eq!(request(&mock.dir.path().join("short/socket"), "GET", "/").0, 404);
}

#[test]
fn broken_settings_are_named() {
    let dir = tempfile::tempdir().unwrap();
    let settings = dir.path().join("settings.xml");
    fs::write(&settings, "<settings><mirrors></settings>").unwrap();
    let error = Gateway::with_settings(dir.path(), Some(&settings)).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::BadInput);
    assert!(error.to_string().contains(settings.to_str().unwrap()));
}

#[tokio::test]
async fn a_used_gateway_can_be_dropped_in_an_async_runtime() {
    let mock = MockRepository::new();
    mock.reply(JAR, &[(200, "abc")]);
    let mock = tokio::task::spawn_blocking(move || mock.fetch(JAR).map(|_| mock)).await.unwrap().unwrap();
    assert_eq!(mock.requests(), 2);
}
