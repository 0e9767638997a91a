//! The input is a label table. After a byte 0x1e, it goes on with a second table in its folder.
#![no_main]

use sedge_fuzz::{file, scratch, split, written};
use sedge_labels::{AudacityWriter, Event, Labels, RavenRecording, RavenWriter, StrongTable};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (first, second) = split(input, 0x1e);
    let mut path = file("tables/a.Table.1.selections.txt", first);
    if !second.is_empty() {
        file("tables/b.txt", second);
        path = scratch().join("tables");
    }
    let Ok(labels) = Labels::read(path) else {
        return;
    };
    let text = write(&labels);
    let again = read(&text);
    assert_eq!(String::from_utf8(write(&again)), String::from_utf8(text));
    assert_eq!(again.classes(), labels.classes());
    if let Labels::Strong(table) = &labels {
        check_exports(table);
    }
    assert!(labels.into_weak().classes().len() <= again.classes().len());
});

fn write(labels: &Labels) -> Vec<u8> {
    written(|out| match labels {
        Labels::Strong(table) => table.write(out),
        Labels::Soft(table) => table.write(out),
        Labels::Sequential(table) => table.write(out),
        Labels::Weak(table) => table.write(out),
        Labels::Reviewed(table) => table.write(out),
    })
}

fn read(text: &[u8]) -> Labels {
    Labels::read(file("written.txt", text))
        .unwrap_or_else(|error| panic!("{error} in {:?}", String::from_utf8_lossy(text)))
}

/// Raven's and Audacity's files round times, but keep every event and its class.
fn check_exports(table: &StrongTable) {
    let Some(recording) = table.recordings().iter().find(|it| !it.labels.is_empty()) else {
        return;
    };
    let events = &recording.labels;
    let about = RavenRecording {
        name: &recording.filename,
        path: None,
        seconds: None,
        channel: 1,
        band: [0.0, 8000.0],
    };
    let classes = |events: &[Event]| events.iter().map(|it| it.class.clone()).collect::<Vec<_>>();
    for text in [
        written(|out| RavenWriter::new(out)?.push(&about, events)),
        written(|out| AudacityWriter::new(out).push(0.0, events)),
    ] {
        let again = read(&text).require_strong("written.txt".as_ref()).unwrap();
        assert_eq!(classes(&again.recordings()[0].labels), classes(events));
    }
}
