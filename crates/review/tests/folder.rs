//! What `Review::write` leaves in a folder.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use sedge_feature::Channel;
use sedge_labels::Event;
use sedge_review::{Error, Progress, Recording, Review};
use tempfile::TempDir;

/// Of recordings that are all one file of 4 s, but for `missing`. Each has events at its onsets.
fn review(folder: &Path, recordings: &[(&str, &[f64])]) -> Review {
    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: 8000,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut writer = hound::WavWriter::create(folder.join("audio"), spec).unwrap();
    (0..32_000).for_each(|at: i32| writer.write_sample(at * at % 999).unwrap());
    writer.finalize().unwrap();
    let recording = |&(name, onsets): &(&str, &[f64])| Recording {
        name: name.into(),
        path: folder.join(if name == "missing" { name } else { "audio" }),
        seconds: 4.0,
        start: None,
        events: (onsets.iter().map(|&at| Event::new(at, at + 0.5, "../owl"))).collect(),
    };
    Review {
        title: "Marsh".into(),
        classes: vec![],
        band: [0.0, 4000.0],
        channel: Channel::Mean,
        limit: 10,
        recordings: recordings.iter().map(recording).collect(),
    }
}

fn packs(out: &Path) -> Vec<String> {
    let entries = fs::read_dir(out.join("clips")).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".clips.js")).collect()
}

#[test]
fn failed_recordings_are_reported_and_the_rest_go_on() {
    let folder = TempDir::new().unwrap();
    let recordings: [(_, &[_]); 4] = [
        ("missing", &[1.0]),
        ("short", &[9.0, 1.0]),
        ("whole", &[0.0, 2.0]),
        ("quiet", &[]),
    ];
    let heard = Mutex::new(Vec::new());
    let written = review(folder.path(), &recordings)
        .write(folder.path(), &|it| heard.lock().unwrap().push(it))
        .unwrap();
    assert_eq!([written.events, written.shown, written.failed], [5, 3, 2]);
    let heard = heard.into_inner().unwrap();
    assert_eq!(heard[0], Progress::Started { recordings: 3 });
    assert_eq!(heard.len(), 4);
    assert!(heard.contains(&Progress::Done));
    let page = fs::read_to_string(written.page).unwrap();
    assert!(page.contains("it ends at 4.000 s, before the event at 9.000 s"));
}

#[test]
fn a_rerun_replaces_its_own_files_and_no_others() {
    let folder = TempDir::new().unwrap();
    let write = |onset, out: &Path| {
        let written = review(folder.path(), &[("a", &[onset])]).write(out, &|_| ());
        fs::read(written.unwrap().page).unwrap()
    };
    let (out, moved) = (folder.path().join("out"), folder.path().join("moved"));
    let (first_page, first_packs) = (write(1.0, &out), packs(&out));
    let theirs = ["decisions.tsv", "clips/notes.js"].map(|name| out.join(name));
    theirs.iter().for_each(|it| fs::write(it, "mine").unwrap());
    write(2.0, &out);
    assert_eq!(packs(&out).len(), 1);
    assert_ne!(packs(&out), first_packs);
    assert!(theirs.iter().all(|it| fs::read(it).unwrap() == b"mine"));

    // The pages differ in nothing but the id under which decisions are stored.
    fs::rename(&out, &moved).unwrap();
    assert!(write(1.0, &moved) == first_page);
    assert!(write(1.0, &out) == first_page);
    assert!(write(1.0, &folder.path().join("other")) != first_page);
}

#[test]
fn a_foreign_page_and_impossible_times_are_refused() {
    let folder = TempDir::new().unwrap();
    let page = folder.path().join("index.html");
    fs::write(&page, "mine").unwrap();
    let write = |onset| review(folder.path(), &[("a", &[onset])]).write(folder.path(), &|_| ());
    assert!(matches!(write(1.0), Err(Error::Occupied(_))));
    assert!(matches!(write(f64::NAN), Err(Error::Times { .. })));
    assert_eq!(fs::read(page).unwrap(), b"mine");
}
