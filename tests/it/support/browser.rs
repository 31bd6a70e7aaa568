//! Headless Chromium, driven over WebDriver. It needs `chromium` and `chromedriver`.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
};

use reqwest::blocking::Client;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{json_of, loopback_client};

/// How long to wait for an element, in milliseconds. One may take a whole run of Java tests to appear.
const PATIENCE: u32 = 180_000;

pub struct Browser {
    driver: Child,
    client: Client,
    session: String,
    scratch: TempDir,
}

impl Browser {
    pub const ENTER: &str = "\u{e007}";
    pub const TAB: &str = "\u{e004}";
    pub const RIGHT: &str = "\u{e014}";

    pub fn start() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("TMPDIR", scratch.path()).stdout(Stdio::piped()).process_group(0);
        let mut driver = command.spawn().expect("install chromium and chromium-driver");
        let mut output = BufReader::new(driver.stdout.take().unwrap());
        let started = |line: String| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned());
        let port = (&mut output).lines().map_while(Result::ok).find_map(started).expect("chromedriver names its port");
        thread::spawn(move || io::copy(&mut output, &mut io::sink()));

        let session = format!("http://127.0.0.1:{port}/session");
        let mut browser = Self { driver, client: loopback_client(), session, scratch };
        let mut args = vec![
            "--headless",
            "--no-proxy-server",
            "--window-size=1280,900",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium's own sandbox refuses root, as in containers.
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({
            "goog:chromeOptions": { "args": args, "prefs": { "download.default_directory": browser.scratch.path() } },
            "goog:loggingPrefs": { "browser": "SEVERE" },
            // The tests' own TLS proxy has a certificate that nobody has signed.
            "acceptInsecureCerts": true,
            "timeouts": { "implicit": PATIENCE },
        });
        let created = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.try_post(path, body).unwrap()
    }

    fn try_post(&self, path: &str, body: Value) -> Result<Value, String> {
        let response = self.client.post(format!("{}{path}", self.session)).body(body.to_string()).send().unwrap();
        let (status, mut answer) = (response.status(), json_of(response));
        if status.is_success() {
            Ok(answer["value"].take())
        } else {
            Err(format!("{path} with {body}: {}", answer["value"]["message"]))
        }
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    /// Waits until an element matches `xpath`, and gives its path in the session.
    #[track_caller]
    pub fn wait_for(&self, xpath: &str) -> String {
        let found = self.post("/element", json!({ "using": "xpath", "value": xpath }));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    #[track_caller]
    pub fn click(&self, xpath: &str) {
        // A live page may swap the element between finding and clicking it.
        let click = || self.try_post(&format!("{}/click", self.wait_for(xpath)), json!({}));
        click().or_else(|_| click()).or_else(|_| click()).unwrap();
    }

    #[track_caller]
    pub fn press(&self, xpath: &str, keys: &str) {
        self.post(&format!("{}/value", self.wait_for(xpath)), json!({ "text": keys }));
    }

    pub fn press_focused(&self, key: &str) {
        let actions = ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        self.post("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": actions }] }));
    }

    /// Replaces the text of a field by typing.
    #[track_caller]
    pub fn retype(&self, xpath: &str, keys: &str) {
        self.press(xpath, &format!("\u{e009}a\u{e000}\u{e003}{keys}"));
    }

    /// Clicks twice at one place. `between` waits for what the first click does, as a slow hand would let it happen.
    /// Gives the text of what the second click lands on.
    #[track_caller]
    pub fn double_click(&self, xpath: &str, between: impl FnOnce()) -> Value {
        let [x, y] = self.point_at(xpath);
        let click = |count: u32| {
            for kind in ["mousePressed", "mouseReleased"] {
                self.mouse(json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": count }));
            }
        };
        click(1);
        between();
        let hit = self.on("//body", &format!("document.elementFromPoint({x}, {y}).textContent"));
        click(2);
        hit
    }

    /// Moves the pointer to an element, and gives its place in the window.
    #[track_caller]
    pub fn point_at(&self, xpath: &str) -> [f64; 2] {
        self.on(xpath, "found.scrollIntoView({ block: 'center' })");
        let [x, y] = self.place(xpath);
        self.mouse(json!({ "type": "mouseMoved", "x": x, "y": y }));
        [x, y]
    }

    /// Where the middle of an element is in the window.
    #[track_caller]
    pub fn place(&self, xpath: &str) -> [f64; 2] {
        let middle = "(({ x, y, width, height }) => [x + width / 2, y + height / 2])(found.getBoundingClientRect())";
        serde_json::from_value(self.on(xpath, middle)).unwrap()
    }

    fn mouse(&self, event: Value) {
        self.post("/goog/cdp/execute", json!({ "cmd": "Input.dispatchMouseEvent", "params": event }));
    }

    /// Waits for an element, and gives the value of a script's expression, in which it is `found`.
    #[track_caller]
    pub fn on(&self, xpath: &str, expression: &str) -> Value {
        self.wait_for(xpath);
        let script =
            format!("const found = document.evaluate(arguments[0], document).iterateNext(); return {expression}");
        self.post("/execute/sync", json!({ "script": script, "args": [xpath] }))
    }

    /// What a field holds.
    #[track_caller]
    pub fn value(&self, xpath: &str) -> Value {
        self.on(xpath, "found.value")
    }

    pub fn reload(&self) {
        self.post("/refresh", json!({}));
    }

    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    pub fn resize(&self, width: u32) {
        self.post("/window/rect", json!({ "width": width, "height": 900 }));
    }

    /// Clicks, and gives the file that is then saved under `name`.
    #[track_caller]
    pub fn download(&self, xpath: &str, name: &str) -> Vec<u8> {
        self.click(xpath);
        super::eventually(|| fs::read(self.scratch.path().join(name)).ok().filter(|bytes| !bytes.is_empty()))
    }

    /// The text of each element that matches a CSS selector now.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map((found) => found.textContent.trim())";
        serde_json::from_value(self.post("/execute/sync", json!({ "script": script, "args": [selector] }))).unwrap()
    }

    /// Script errors, failed loads and breaches of the content policy since the last call.
    pub fn errors(&self) -> Vec<Value> {
        serde_json::from_value(self.post("/se/log", json!({ "type": "browser" }))).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.client.delete(&self.session).send().ok();
        kill_process_group(Pid::from_child(&self.driver), Signal::KILL).ok();
        self.driver.wait().ok();
    }
}
