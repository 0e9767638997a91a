//! `sedge review`: its page in headless Chromium, and training on what the page exports.

use std::path::PathBuf;

use sedge::feature::Channel;
use sedge::labels::{Event, ReviewTable, StrongTable, text_cell};
use sedge_review::{Recording, Review};
use serde_json::json;

use crate::browser::{Browser, HOSTILE};
use crate::support::{Project, assert_contains, succeed};

const HEADER: &str = "filename\tonset\toffset\tevent_label\tdecision\n";

/// The file name, onset, offset and class of an event.
type Identity = (String, f64, f64, String);

fn row((name, onset, offset, _): &Identity, class: &str, decision: &str) -> String {
    let (name, class) = (text_cell(name), text_cell(class));
    format!("{name}\t{onset}\t{offset}\t{class}\t{decision}\n")
}

fn queue(browser: &mut Browser) -> Vec<Identity> {
    serde_json::from_value(browser.run("list.events.map(identity)")).unwrap()
}

/// Waits until the list's first rows show these decisions.
fn expect_verdicts(browser: &mut Browser, verdicts: &[&str]) {
    let shown = format!("texts('.row .verdict').slice(0, {})", verdicts.len());
    browser.wait_for(&format!("`${{{shown}}}` === `${{{}}}`", json!(verdicts)));
}

fn relabel(browser: &mut Browser, class: &str) {
    browser.press("l");
    browser.type_text(class);
    browser.press("Enter");
}

fn assert_drawn_and_audible(browser: &mut Browser) {
    browser.wait_for("count('.stage canvas') === 1 && all('audio')[0].duration > 0.5");
    let shades = "
        const [picture] = all('.stage canvas');
        const { data } = picture.getContext('2d').getImageData(0, 0, picture.width, picture.height);
        new Set(new Uint32Array(data.buffer)).size";
    assert!(browser.run(shades).as_u64().unwrap() > 30);
    assert_eq!(browser.run("count('.stage .extent')"), 1);
    let peak = "
        const bytes = Uint8Array.from(atob(all('audio')[0].src.split(',')[1]), (it) => it.charCodeAt(0));
        new OfflineAudioContext(1, 1, 44100).decodeAudioData(bytes.buffer)
          .then((sound) => sound.getChannelData(0).reduce((most, it) => Math.max(most, Math.abs(it)), 0))";
    assert!((0.5..0.9).contains(&browser.run(peak).as_f64().unwrap()));
    let cursor = "all('.cursor')[0].x1.baseVal.value";
    let at_rest = browser.run(cursor);
    browser.press("Space");
    browser.wait_for(&format!("{cursor} > {at_rest}"));
}

#[test]
fn detections_are_reviewed_exported_and_trained_on() {
    let project = Project::new(16, 4.0);
    let Some(mut browser) = Browser::start(&project) else {
        return;
    };
    succeed(&mut project.train("--strong strong.tsv --steps 30 --out run"));
    succeed(&mut project.sedge("detect run audio --out found --threshold 0.1"));
    succeed(&mut project.sedge("review found"));
    let page = project.path("found/review/index.html");
    browser.open(&page);

    let found = StrongTable::read(project.path("found/events.tsv")).unwrap();
    let mut detected = Vec::new();
    for recording in found.recordings() {
        detected.extend(recording.labels.iter().map(|it| (&recording.filename, it)));
    }
    let events = queue(&mut browser);
    assert!(events.len() == detected.len() && events.len() >= 5);
    for (name, onset, offset, class) in &events {
        let is_it = |&(filename, it): &(&String, &Event)| {
            let error = (it.onset - onset).abs().max((it.offset - offset).abs());
            filename == name && it.class == *class && error < 1e-6
        };
        assert!(detected.iter().any(is_it), "{name} {onset} {class}");
    }
    assert_drawn_and_audible(&mut browser);

    browser.press("a a u r");
    relabel(&mut browser, "night heron");
    browser.press("r ArrowLeft c");
    let verdicts = ["accepted", "rejected", "→ night heron", "", ""];
    expect_verdicts(&mut browser, &verdicts);

    browser.run("choose('verdict', 'rejected')");
    assert_eq!(queue(&mut browser), events[1..2]);
    let caption = browser.run("texts('#matching')[0]");
    assert!(caption.as_str().unwrap().starts_with("1 event "));
    let class = &events[0].3;
    browser.run(&format!(
        "choose('verdict', 'any'); choose('class', '{class}')"
    ));
    let of_class = events.iter().filter(|it| it.3 == *class).cloned();
    assert_eq!(queue(&mut browser), Vec::from_iter(of_class));
    browser.run("choose('least', '1.5')");
    assert_eq!(queue(&mut browser), []);
    browser.press("a r l Space ArrowRight");
    browser.assert_sound();

    drop(browser);
    succeed(&mut project.sedge("review found"));
    let mut browser = Browser::start(&project).unwrap();
    browser.open(&page);
    expect_verdicts(&mut browser, &verdicts);
    let table = browser.download("export", "decisions.tsv");
    let mut rows: Vec<_> = table.split_inclusive('\n').collect();
    let mut expected = [
        row(&events[0], &events[0].3, "accepted"),
        row(&events[1], &events[1].3, "rejected"),
        row(&events[2], &events[2].3, "rejected"),
        row(&events[2], "night heron", "accepted"),
    ];
    assert_eq!(rows.remove(0), HEADER);
    rows.sort();
    expected.sort();
    assert_eq!(rows, expected);

    succeed(&mut project.train("--reviewed decisions.tsv --steps 2 --out again"));
    let model = project.read("again/model.safetensors");
    assert_contains(&String::from_utf8_lossy(&model), "night heron");
}

/// Writes a page with one event for each pair of a file name and a class, in that order.
fn write_page(project: &Project, folder: &str, names: &[[&str; 2]]) -> PathBuf {
    let path = project.path("audio").join(&project.clips()[0]);
    let recording = |&[name, class]: &[&str; 2]| Recording {
        name: name.into(),
        path: path.clone(),
        seconds: 2.0,
        start: None,
        events: vec![Event::new(0.5, 1.25, class)],
    };
    let review = Review {
        title: HOSTILE.into(),
        classes: vec![],
        band: [0.0, 8000.0],
        channel: Channel::Mean,
        limit: 10,
        recordings: names.iter().map(recording).collect(),
    };
    review.write(&project.path(folder), &|_| ()).unwrap().page
}

#[test]
fn hostile_names_stay_text_in_the_page_and_through_the_table() {
    let project = Project::new(1, 2.0);
    let Some(mut browser) = Browser::start(&project) else {
        return;
    };
    let names = [
        ["'=1+1.wav", "@SUM(A1)"],
        ["-a_1.wav", "-a"],
        ["../../up.wav", "__proto__"],
        [HOSTILE, HOSTILE],
        ["a\t\"b\".wav", "Grünspecht, \"♂\""],
    ];
    browser.open(&write_page(&project, "first", &names));
    assert_eq!(browser.run("texts('.row b')"), json!(names.map(|it| it[1])));
    assert_drawn_and_audible(&mut browser);
    browser.press("a a a a");
    relabel(&mut browser, "=<img src=x>");
    browser.assert_sound();
    let table = browser.download("export", "decisions.tsv");
    let events = queue(&mut browser);
    let mut expected = String::from(HEADER);
    expected.extend(events[..4].iter().map(|it| row(it, &it.3, "accepted")));
    expected += &row(&events[4], &events[4].3, "rejected");
    expected += &row(&events[4], "=<img src=x>", "accepted");
    assert_eq!(table, expected);
    let read = ReviewTable::read(project.path("decisions.tsv")).unwrap();
    let filenames = read.recordings().iter().map(|it| &it.filename);
    assert_eq!(Vec::from_iter(filenames), names.map(|it| it[0]));

    // Another folder is another review, until it is given the table.
    browser.open(&write_page(&project, "second", &names));
    expect_verdicts(&mut browser, &[""; 5]);
    browser.upload("table", &project.path("strong.tsv"));
    browser.wait_for("texts('#message')[0].startsWith('Nothing was imported')");
    browser.upload("table", &project.path("decisions.tsv"));
    let mut verdicts = ["accepted"; 5];
    verdicts[4] = "→ =<img src=x>";
    expect_verdicts(&mut browser, &verdicts);
    browser.press("u");
    expect_verdicts(&mut browser, &[""; 5]);
}

#[test]
fn no_decision_is_lost_to_another_tab_a_rebuild_or_a_full_storage() {
    let project = Project::new(1, 2.0);
    let Some(mut browser) = Browser::start(&project) else {
        return;
    };
    let [a, b, c] = [["a.wav", "owl"], ["b.wav", "owl"], ["c.wav", "owl"]];
    let page = write_page(&project, "review", &[a, b]);
    browser.open(&page);
    let first_tab = browser.open(&page);
    browser.press("ArrowRight r");
    browser.tab = first_tab;
    browser.call("Page.bringToFront", json!({}));
    browser.press("a");
    expect_verdicts(&mut browser, &["accepted", "rejected"]);

    browser.open(&write_page(&project, "review", &[b, c]));
    expect_verdicts(&mut browser, &["rejected", ""]);
    assert_eq!(
        browser.download("export-earlier", "earlier-decisions.tsv"),
        format!("{HEADER}a.wav\t0.5\t1.25\towl\taccepted\n")
    );

    assert_eq!(browser.run("count('[role=alert]')"), 0);
    browser.run("Storage.prototype.setItem = () => { throw new Error('full'); }; 0");
    browser.press("a");
    assert_eq!(browser.run("count('[role=alert]')"), 1);
    assert_eq!(
        browser.download("export", "decisions.tsv"),
        format!("{HEADER}b.wav\t0.5\t1.25\towl\trejected\nc.wav\t0.5\t1.25\towl\taccepted\n")
    );
}
