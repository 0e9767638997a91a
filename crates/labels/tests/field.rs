//! Raven tables, Audacity labels and review decisions, and the options for reading them.

mod support;

use std::path::Path;

use sedge_labels::{
    AudacityWriter, Editor, Event, EventWriter, Labels, RavenRecording, RavenWriter, ReadOptions,
    ReviewTable, SequentialTable, StrongTable, WeakTable, read_pairs,
};
use support::Folder;

const RAVEN: &str =
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)";
const DECISIONS: &str = "filename\tonset\toffset\tevent_label\tdecision\n";

/// A selection table with these further columns, and a selection from 1 s to 2 s for each row.
fn raven(columns: &str, rows: &[&str]) -> String {
    let rows = rows
        .iter()
        .zip(1..)
        .map(|(cells, number)| format!("{number}\tSpectrogram 1\t1\t1\t2\t100\t900\t{cells}\n"));
    format!("{RAVEN}\t{columns}\n{}", rows.collect::<String>())
}

/// The table on one line, and the notes; or the error.
fn summary(path: &Path, options: &ReadOptions) -> (String, String) {
    let (table, notes) = match StrongTable::read_with(path, options) {
        Ok(read) => read,
        Err(error) => return (error.to_string(), String::new()),
    };
    let recordings = table.recordings().iter().map(|recording| {
        let events = recording
            .labels
            .iter()
            .map(|it| format!(" {} {}-{}", it.class, it.onset, it.offset));
        format!("{}:{}", recording.filename, events.collect::<String>())
    });
    (recordings.collect::<Vec<_>>().join("; "), notes.join("\n"))
}

fn read_with(text: &str, options: &ReadOptions) -> (String, String) {
    summary(&Folder::new().file("x.txt", text), options)
}

fn read(text: &str) -> String {
    read_with(text, &ReadOptions::default()).0
}

fn read_folder(folder: &Folder) -> (String, String) {
    summary(folder.0.path(), &ReadOptions::default())
}

fn column(name: &str) -> ReadOptions {
    ReadOptions {
        label_column: Some(name.into()),
        ..ReadOptions::default()
    }
}

fn renaming(pairs: &[(&str, &str)]) -> ReadOptions {
    let rename = pairs.iter().map(|&(old, new)| (old.into(), new.into()));
    ReadOptions {
        rename: rename.collect(),
        ..ReadOptions::default()
    }
}

#[track_caller]
fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "{text}");
}

#[test]
fn a_selection_in_two_views_is_one_event() {
    let rows = "1\tWaveform 1\t1\t1\t2\t100\t900\tOwl\n1\tSpectrogram 1\t1\t1\t2\t100\t900\tOwl\n";
    let text = format!("{RAVEN}\tSpecies\n{rows}");
    let table = StrongTable::read(Folder::new().file("x.Table.1.selections.txt", &text)).unwrap();
    let owl = Event {
        band: Some([100.0, 900.0]),
        ..Event::new(1.0, 2.0, "Owl")
    };
    assert_eq!(table, [("x", vec![owl])].into_iter().collect());
    assert_eq!(table.recordings()[0].line, None);
    assert_eq!(read(&text.replacen("\tOwl", "", 1)), "x: Owl 1-2");
    assert_eq!(
        read(&raven("Species", &["Owl", "Owl"])),
        "x: Owl 1-2 Owl 1-2"
    );
    assert_eq!(read(&raven("Species", &[])), "x:");
}

#[test]
fn the_label_column_is_found_or_asked_for() {
    for (columns, cells) in [
        ("Annotation\tSpecies", "\tOwl"),
        ("Species\tdistance\ttype", "Owl"),
        (
            "Peak Freq (Hz)\tBegin Clock Time\tVogel",
            "431.2\t05:00:01\tOwl",
        ),
        ("Species Code\tCommon Name\tConfidence", "tawowl1\tOwl\t0.9"),
    ] {
        assert_eq!(read(&raven(columns, &[cells])), "x: Owl 1-2");
    }
    let unclear = raven("Species\tAnnotation", &["Owl\thoot"]);
    assert_has(
        &read(&unclear),
        "[\"Species\", \"Annotation\"], pick the one with the labels by --label-column",
    );
    assert_eq!(read_with(&unclear, &column("annotation")).0, "x: hoot 1-2");
    assert_has(
        &read_with(&unclear, &column("Speceis")).0,
        "no column is named \"Speceis\"",
    );
    assert_has(&read(&raven("Notes", &["faint"])), "--label-column");
    assert_eq!(
        read_with("file,start,end,bird\ny.wav,1,2,Owl", &column("bird")).0,
        "y.wav: Owl 1-2"
    );
    let weak = Folder::new();
    let (weak, _) =
        WeakTable::read_with(weak.file("w.csv", "file,bird\ny.wav,Owl"), &column("bird")).unwrap();
    assert_eq!(weak.classes(), ["Owl"]);
}

#[test]
fn a_table_over_several_files_takes_its_times_from_the_offsets() {
    let rows = "1\tSpectrogram 1\t1\t1\t2\t0\t9\ta.wav\tOwl\t1\n2\tSpectrogram 1\t1\t60.1\t60.3\t0\t9\tb.wav\tOwl\t0.1\n";
    let text = format!("{RAVEN}\tBegin File\tSpecies\tFile Offset (s)\n{rows}");
    assert_eq!(read(&text), "a.wav: Owl 1-2; b.wav: Owl 0.1-0.3");
    assert_has(
        &read(&text.replace("File Offset", "Delta Time")),
        "need the column \"File Offset (s)\"",
    );
    assert_has(
        &read(&text.replace("Begin File", "End File")),
        "line 3: the selection lies in a later file",
    );
    assert_has(
        &read(&text.replace("60.3", "59")),
        "line 3: the offset 59 is before",
    );
}

#[test]
fn audacity_labels_may_have_frequencies_no_text_or_no_length() {
    let text = "1\t2\t\n\\\t100\t900\n3\t3\tOwl\n\\\t-1\t-1\n";
    let (events, notes) = read_with(text, &ReadOptions::default());
    assert_eq!(events, "x: event 1-2 Owl 3-3");
    assert_has(&notes, "get the class \"event\"");
    let table = StrongTable::read(Folder::new().file("x_labels.txt", text)).unwrap();
    let bands: Vec<_> = table.get("x").unwrap().iter().map(|it| it.band).collect();
    assert_eq!(bands, [Some([100.0, 900.0]), None]);
}

#[test]
fn a_folder_names_recordings_after_their_tables() {
    let folder = Folder::new();
    let with_file = |class| raven("Begin File\tSpecies", &[&format!("x.wav\t{class}")]);
    folder.file("a/x.Table.1.selections.txt", with_file("Owl"));
    folder.file("a/x.Table.2.selections.txt", raven("Species", &["Fox"]));
    folder.file("b/x.BirdNET.selection.table.txt", with_file("Jay"));
    folder.file("c/x.audacity.txt", "");
    folder.file("y.Table.1.selections.txt", raven("Species", &["Owl"]));
    folder.file(
        "y.Table.2.selections.txt",
        raven("Begin Path\tSpecies", &["D:\\c\\y.wav\tFox"]),
    );
    let expected = "a/x: Owl 1-2 Fox 1-2; b/x: Jay 1-2; c/x:; D:\\c\\y.wav: Owl 1-2 Fox 1-2";
    assert_eq!(read_folder(&folder), (expected.into(), String::new()));
    folder.file("a/x.txt", "1\t2\tOwl\n");
    assert_has(&read_folder(&folder).0, "a recording of the same name");
}

#[test]
fn a_recorders_own_files_are_skipped_and_broken_labels_are_not() {
    let folder = Folder::new();
    folder.file("CONFIG.TXT", "Device ID : 24E1\nGain : Medium, low range\n");
    folder.file("Summary.txt", b"DATE,TIME,TEMP(\xb0C)\n");
    folder.file("notes.txt", "");
    folder.file("Data/x_labels.WAV", "");
    folder.file("Data/x_labels.txt", "1\t2\tOwl\n");
    let (table, notes) = read_folder(&folder);
    assert_eq!(table, "Data/x_labels: Owl 1-2");
    assert_eq!(notes.matches("skipped").count(), 3, "{notes}");
    folder.file("Data/x_labels.txt", "one to two: owl\n");
    assert_has(
        &read_folder(&folder).0,
        "x_labels.txt, line 1: expected rows",
    );
}

#[test]
fn the_writers_output_reads_back() {
    let owl = Event {
        confidence: Some(0.5),
        band: Some([100.0, 900.0]),
        ..Event::new(0.1, 0.3, "=Owl")
    };
    let events = [owl];
    let mut raven = RavenWriter::new(Vec::new()).unwrap();
    let mut audacity = AudacityWriter::new(Vec::new());
    let mut plain = EventWriter::new(Vec::new(), &["site"]).unwrap();
    for (name, events) in [
        ("a/x.wav", &events[..]),
        ("quiet.wav", &[]),
        ("b/x.wav", &events),
    ] {
        let recording = RavenRecording {
            name,
            path: None,
            seconds: Some(3600.0),
            channel: 1,
            band: [0.0, 8000.0],
        };
        raven.push(&recording, events).unwrap();
        audacity.push(3600.0, events).unwrap();
        plain.push(name, events, |_| vec!["@home".into()]).unwrap();
    }
    let [raven, audacity, plain] = [
        raven.into_inner(),
        audacity.into_inner(),
        plain.into_inner(),
    ]
    .map(|it| String::from_utf8(it).unwrap());
    assert_has(
        &raven,
        "\n2\tSpectrogram 1\t1\t7200.1\t7200.3\t100\t900\t'=Owl\t0.5\tx.wav\tb/x.wav\t0.1\n",
    );
    let table = StrongTable::read(Folder::new().file("all.txt", raven)).unwrap();
    assert_eq!(
        table,
        ["a/x.wav", "b/x.wav"]
            .map(|it| (it, events.to_vec()))
            .into_iter()
            .collect()
    );
    assert_eq!(read(&audacity), "x: =Owl 0.1-0.3 =Owl 7200.1-7200.3");
    assert_has(&plain, "\t'=Owl\t0.5\t'@home\nquiet.wav\t\t\t\t\t\n");
}

#[test]
fn files_per_recording_stay_in_their_folder() {
    let names = [
        r"C:\data\a\x.wav",
        r"C:\data\b\x.wav",
        "../../y.wav",
        "y.flac",
    ];
    let table: StrongTable = names.map(|name| (name, Vec::new())).into_iter().collect();
    let folder = Folder::new();
    Editor::Audacity
        .write_each(folder.0.path(), table.recordings())
        .unwrap();
    assert_eq!(read_folder(&folder).0, "a/x:; b/x:; y.flac:; y.wav:");
}

#[test]
fn decisions_round_trip_and_are_never_events() {
    let folder = Folder::new();
    let text =
        format!("{DECISIONS}x.wav\t1.0\t2.0\tOwl\trejected\nx.wav\t1.0\t2.0\tFox\taccepted\n");
    let path = folder.file("review/1.tsv", text.replace("rejected", "Rejected"));
    let mut written = Vec::new();
    ReviewTable::read(&path)
        .unwrap()
        .write(&mut written)
        .unwrap();
    assert_eq!(written, text.as_bytes());
    assert_has(&read(&text), "review decisions");
    assert_has(
        &read(&raven("Species\tDecision", &["Owl\trejected"])),
        "review decisions",
    );
    assert_has(
        &read(&text.replace("accepted", "maybe")),
        "line 3: the decision \"maybe\"",
    );
    assert!(WeakTable::read(&path).is_err() && SequentialTable::read(&path).is_err());
    assert!(read_pairs(folder.file("pairs.txt", "review/1.tsv\treview/1.tsv")).is_err());
    folder.file(
        "review/2.tsv",
        format!("{DECISIONS}x.wav\t5\t6\tOwl\taccepted\n"),
    );
    let both = ReviewTable::read(path.parent().unwrap()).unwrap();
    assert_eq!(both.get("x").unwrap().len(), 3);
}

#[test]
fn a_merged_class_is_rejected_only_where_all_its_members_are() {
    let folder = Folder::new();
    let rows = "x\t1\t2\tOwl\trejected\nx\t3\t4\tOwl\trejected\nx\t3\t4\tJay\trejected\nx\t5\t6\tFox\trejected\n";
    let review = folder.file("review.tsv", format!("{DECISIONS}{rows}"));
    let options = renaming(&[
        ("Owl", "Bird"),
        ("Jay", "Bird"),
        ("Fox", "Dog"),
        ("Cta", "Cat"),
    ]);
    let onsets = |table: &ReviewTable| -> Vec<_> {
        table
            .get("x")
            .unwrap()
            .iter()
            .map(|it| it.event.onset)
            .collect()
    };
    let (table, notes) = ReviewTable::read_with(&review, &options).unwrap();
    assert_eq!(onsets(&table), [3.0, 3.0, 5.0]);
    assert_has(&notes[0], "may be present: 1");
    // Another table shows that Dog was a class before.
    let (tables, notes) =
        Labels::read_all([&review, &folder.file("y.txt", "1\t2\tDog\n")], &options).unwrap();
    assert_eq!(
        onsets(&tables[0].clone().require_reviewed(&review).unwrap()),
        [3.0, 3.0]
    );
    assert_eq!(
        notes[1..],
        ["--rename names \"Cta\", but there is no such class"]
    );
}

#[test]
fn merged_sequences_still_alternate() {
    let text = "filename\tevent_sequence\nx\tonset:A,onset:C,onset:B,offset:A,offset:B,offset:C\n";
    let options = ReadOptions {
        ignore: vec!["C".into()],
        ..renaming(&[("A", "B")])
    };
    let (table, _) =
        SequentialTable::read_with(Folder::new().file("s.tsv", text), &options).unwrap();
    let sequence: Vec<_> = table
        .get("x")
        .unwrap()
        .iter()
        .map(|it| it.to_string())
        .collect();
    assert_eq!(sequence, ["onset:B", "offset:B"]);
}

#[test]
fn sizes_past_the_limits_are_refused() {
    let folder = Folder::new();
    let sparse = folder.file("huge.tsv", "");
    std::fs::File::create(&sparse)
        .unwrap()
        .set_len(3 << 30)
        .unwrap();
    let refusal = |path: &Path| Labels::read(path).unwrap_err().to_string();
    assert_has(&refusal(&sparse), "limit of 2048 MiB");
    assert_has(
        &read(&"\t".repeat(17 << 20)),
        "line 1: the line is past the limit",
    );
    assert_has(
        &read(&format!("1\t2\t{}", "a".repeat(5000))),
        "limit of 4096 bytes",
    );
    if cfg!(unix) {
        assert_has(&refusal(Path::new("/dev/zero")), "limit of 256 MiB");
    }
}
