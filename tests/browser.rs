//! Headless Chromium, driven through its DevTools protocol.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::{Project, program};

/// Chromium takes its orders on descriptor 3 and answers on 4, which only a shell can arrange
/// without unsafe code. Its sandbox refuses to run as root.
const LAUNCH: &str = r#"
    [ "$(id -u)" = 0 ] && set -- --no-sandbox "$@"
    exec chromium --headless --disable-gpu --disable-quic --no-first-run --mute-audio \
        --disable-background-networking --disable-component-update --disable-sync \
        --window-size=1400,1100 --remote-debugging-pipe "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

/// What every script may use.
const PRELUDE: &str = "
    const all = (selector) => [...document.querySelectorAll(selector)];
    const count = (selector) => all(selector).length;
    const texts = (selector) => all(selector).map((node) => node.textContent);
    const choose = (id, text) => {
      const control = document.getElementById(id);
      control.value = text;
      for (const kind of ['input', 'change']) control.dispatchEvent(new Event(kind, { bubbles: true }));
    };";

/// It would end the data's script element and add an image, if it were ever taken for markup.
pub const HOSTILE: &str = "</script><!--<script><img src=x>";

/// A browser whose profile and downloads are in a project. An error in a page fails the test.
pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    downloads: PathBuf,
    /// The session of the tab that gets the orders.
    pub tab: Value,
}

impl Browser {
    pub fn start(project: &Project) -> Option<Self> {
        program("chromium")?;
        let profile = format!("--user-data-dir={}", project.path("profile").display());
        let mut process = Command::new("sh")
            .args(["-c", LAUNCH, "sh", &profile])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut browser = Self {
            answers: BufReader::new(process.stdout.take().unwrap()),
            process,
            downloads: project.path(""),
            tab: Value::Null,
        };
        let settings = json!({"behavior": "allow", "downloadPath": browser.downloads});
        browser.call("Browser.setDownloadBehavior", settings);
        Some(browser)
    }

    /// Opens a file in a new tab, and returns the tab that was in use before.
    pub fn open(&mut self, page: &Path) -> Value {
        let earlier = self.tab.take();
        let mut target = self.call("Target.createTarget", json!({"url": "about:blank"}));
        target["flatten"] = true.into();
        self.tab = self.call("Target.attachToTarget", target)["sessionId"].take();
        self.call("Runtime.enable", json!({}));
        let url = format!("file://{}", page.display());
        self.call("Page.navigate", json!({"url": url}));
        self.wait_for("document.readyState === 'complete' && count('main') === 1");
        earlier
    }

    /// The value of the last statement of `script`, awaited if it is a promise.
    pub fn run(&mut self, script: &str) -> Value {
        let expression = format!("{{ {PRELUDE} {script} }}");
        let order = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", order);
        assert!(answer["exceptionDetails"].is_null(), "{script}\n{answer}");
        answer["result"]["value"].take()
    }

    pub fn wait_for(&mut self, condition: &str) {
        wait(condition, || self.run(condition) == true);
    }

    /// Presses keys, named as in JavaScript and separated by spaces. `Space` is the space bar.
    pub fn press(&mut self, keys: &str) {
        for key in keys.split(' ').map(|key| key.replace("Space", " ")) {
            let text = if key.len() == 1 { &key } else { "" };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({"type": kind, "key": key, "text": text});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Clicks the element with this id, and returns the text of the file that it downloads.
    pub fn download(&mut self, id: &str, name: &str) -> String {
        let path = self.downloads.join(name);
        assert!(!path.exists(), "{name} would be taken for the download");
        self.run(&format!("document.getElementById('{id}').click()"));
        wait(name, || path.metadata().is_ok_and(|file| file.len() > 0));
        std::fs::read_to_string(path).unwrap()
    }

    /// Gives a file to the input with this id.
    pub fn upload(&mut self, id: &str, file: &Path) {
        let expression = format!("document.getElementById('{id}')");
        let input = self.call("Runtime.evaluate", json!({"expression": expression}));
        let order = json!({"objectId": input["result"]["objectId"], "files": [file]});
        self.call("DOM.setFileInputFiles", order);
    }

    /// Checks that no name became markup, and that every figure was drawn from real numbers.
    pub fn assert_sound(&mut self) {
        let script = "[
            count('body script'), count('img'), /NaN|undefined/.test(all('main')[0].innerHTML),
            all('meta[http-equiv]')[0].content.startsWith(`default-src 'none'`),
        ]";
        // The two scripts are the data and the page's own.
        assert_eq!(self.run(script), json!([2, 0, false, true]));
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut order = json!({"id": 1, "method": method, "params": params});
        if !self.tab.is_null() {
            order["sessionId"] = self.tab.clone();
        }
        self.send(&order).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium ended during {method}");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            assert_ne!(message["method"], "Runtime.exceptionThrown", "{message}");
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{order}\n{message}");
                return message["result"].take();
            }
        }
    }

    fn send(&mut self, order: &Value) -> std::io::Result<()> {
        let orders = self.process.stdin.as_mut().unwrap();
        orders.write_all(format!("{order}\0").as_bytes())
    }
}

impl Drop for Browser {
    /// Closes it as a user would, so that the profile is saved. It also ends when its input does.
    fn drop(&mut self) {
        let _ = self.send(&json!({"id": 1, "method": "Browser.close"}));
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.process.wait();
    }
}

fn wait(what: &str, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
