//! Tables as people save them, and as sedge writes them.

mod support;

use std::fs;
use std::io::Write;

use sedge_labels::{
    AtomicFile, Durations, Event, Labels, ScoreSet, ScoreWriter, SequentialTable, SoftTable,
    StrongTable, WeakTable, clip_id, read_pairs,
};
use support::Folder;

const HEADER: &str = "filename\tonset\toffset\tevent_label\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Labels, String> {
    Labels::read(Folder::new().file("table.tsv", bytes)).map_err(|error| error.to_string())
}

fn assert_refused(text: &str, expected: &str) {
    let message = read(text).unwrap_err();
    assert!(
        message.contains(&format!("table.tsv, {expected}")),
        "{message}"
    );
}

fn yard() -> StrongTable {
    let events = vec![
        Event::new(0.5, 2.0, "Dog"),
        Event::new(1.0, 3.25, "door opens/closes"),
    ];
    [("a.wav", events), ("b.wav", vec![])].into_iter().collect()
}

#[test]
fn every_way_of_saving_gives_the_same_table() {
    let clean = format!("{HEADER}a.wav\t0.5\t2\tDog\na.wav\t1\t3.25\tdoor opens/closes\nb.wav\n");
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(clean.encode_utf16())
        .flat_map(u16::to_le_bytes);
    assert_eq!(read(utf16.collect::<Vec<_>>()), Ok(Labels::Strong(yard())));
    for text in [
        clean.clone(),
        clean.replace('\t', ","),
        clean.replace('\t', " , "),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\r\n\t\t\t\r\n\r\n"),
        clean.replace('\t', ";").replace(".5", ",5").replace(".25", ",25"),
        clean.replace("b.wav", "b.wav\tNA\tNA\tNA"),
        clean.replace("b.wav", &format!("{HEADER}b.wav")),
        clean.replace(HEADER, "File Name\tOnset (s)\tOFFSET\tEvent Label\n"),
        clean.replace(HEADER, ""),
        clean.replace(HEADER, "").replace("wav\t", "wav\thome\t").replace('\t', ";"),
        format!("\u{feff}Yard, second try\n\n{clean}"),
        ",event_label,onset,offset,filename\n0,Dog,.5,2,a.wav\n1,\"door opens/closes\",1,3.25,a.wav\n2,,,,b.wav".into(),
    ] {
        assert_eq!(read(&text), Ok(Labels::Strong(yard())), "{text}");
    }
}

#[test]
fn a_bad_row_is_named_by_line_and_cause() {
    for (row, cause) in [
        ("a.wav\t2\t1\tDog", "the offset 1 is before the onset 2"),
        ("a.wav\t-1\t1\tDog", "the onset -1 is negative"),
        ("a.wav\tNaN\t1\tDog", "the onset \"NaN\" is not a number"),
        ("a.wav\t0\tinf\tDog", "the offset is infinite"),
        ("a.wav\t0\t1e12\tDog", "the offset 1e12 is past the limit"),
        (
            "a.wav\t0\t1,234\tDog",
            "the offset \"1,234\" has another decimal mark",
        ),
        ("a.wav\t0\t1", "the event label is missing"),
        ("a.wav\t\t\tDog", "the onset is missing"),
        ("\t0\t1\tDog", "the file name is missing"),
        ("a.wav\t0\t1\tDog\tCat", "the row has 5 cells"),
        (
            "a.wav 0 1 Dog",
            "\"a.wav 0 1 Dog\" is not the name of a recording",
        ),
        ("Checked on Monday", "\"Checked on Monday\" is not the name"),
        (
            "a.wav\t0\t1\t\"Dog\nb.wav\t0\t1\tCat",
            "a name runs over several lines",
        ),
    ] {
        let text = format!("{HEADER}a.wav\t0.5\t1\tDog\n\n{row}\n");
        assert_refused(&text, &format!("line 4: {cause}"));
        assert_refused(&text.replace('\n', "\r\n"), &format!("line 4: {cause}"));
    }
}

#[test]
fn an_unclear_header_is_refused() {
    assert_refused(
        "take\tonset\toffset\tlabel\n",
        "line 1: no column is named filename",
    );
    assert_refused(
        "filename\tonset\toffset\tbird\n",
        "line 1: no column is named event_label",
    );
    assert_refused(
        "filename\tonset\tuntil\tlabel\n",
        "line 1: expected a header",
    );
    assert_refused(
        "file\tonset\toffset\tlabel\tlabel\n",
        "line 1: two columns are named",
    );
    assert!(read("").unwrap_err().contains("the file is empty"));
    assert!(
        read(b"filename\tlabels\na.wav\tM\xf6we\n")
            .unwrap_err()
            .contains("line 2: this is not UTF-8")
    );
}

#[test]
fn recordings_remember_their_first_line() {
    let text = format!("{HEADER}a.wav\t0\t1\tDog\nb.wav\na.wav\t2\t3\tDog\n");
    let table = StrongTable::read(Folder::new().file("t.tsv", text)).unwrap();
    let lines: Vec<_> = table
        .recordings()
        .iter()
        .map(|recording| recording.line)
        .collect();
    assert_eq!(lines, [Some(2), Some(3)]);
}

#[test]
fn recordings_are_found_by_clip_id_unless_that_is_shared() {
    assert_eq!(clip_id("Y1_30.000_40.000.WAV"), "Y1_30.000_40.000");
    assert_eq!(clip_id("Y1_30.000_40.000"), "Y1_30.000_40.000");
    let table: Durations = [("a.wav", 1.0), ("a.flac", 2.0), ("b", 3.0)]
        .into_iter()
        .collect();
    assert_eq!(
        [table.get("a.flac"), table.get("a"), table.get("b.ogg")],
        [Some(&2.0), None, Some(&3.0)]
    );
}

#[test]
fn awkward_names_stay_text_and_round_trip() {
    let names = [
        "=1+1",
        "'=x",
        "'tis",
        "@a",
        "-1",
        "Male speech, man speaking",
        "a\\,\"b\"",
        "x:y\tz",
    ];
    let events = |name| {
        vec![Event {
            confidence: Some(0.25),
            ..Event::new(0.1, 0.7, name)
        }]
    };
    let mut strong: StrongTable = names.into_iter().map(|name| (name, events(name))).collect();
    strong.entry("-0SdAVK79lg_30.wav");
    let (weak, sequential) = (strong.to_weak(), strong.to_sequential(None));
    let mut texts = [Vec::new(), Vec::new(), Vec::new()];
    strong.write(&mut texts[0]).unwrap();
    weak.write(&mut texts[1]).unwrap();
    sequential.write(&mut texts[2]).unwrap();
    let tables = [
        Labels::Strong(strong),
        Labels::Weak(weak),
        Labels::Sequential(sequential),
    ];
    for (text, table) in texts.into_iter().zip(tables) {
        let text = String::from_utf8(text).unwrap();
        assert!(
            !text
                .split(['\t', '\n'])
                .any(|cell| cell.starts_with(['=', '@']) || cell == "-1"),
            "{text}"
        );
        assert!(text.contains("\n-0SdAVK79lg_30.wav\t"));
        assert_eq!(read(text), Ok(table));
    }
}

#[test]
fn a_sequence_must_open_and_close_each_event() {
    for (sequence, cause) in [
        ("Dog", "\"Dog\" is neither"),
        ("offset:Dog", "\"Dog\" ends before it starts"),
        ("onset:Dog,onset:Dog", "\"Dog\" starts again"),
        ("onset:Dog", "\"Dog\" never ends"),
    ] {
        assert_refused(
            &format!("filename\tevent_sequence\na.wav\t{sequence}"),
            &format!("line 2: {cause}"),
        );
    }
    assert_refused(
        "filename\tevent_sequence\na.wav\na.wav",
        "line 3: a.wav already has a sequence",
    );
}

#[test]
fn poorer_labels_are_derived_and_richer_ones_refused() {
    let folder = Folder::new();
    let strong = folder.file("strong.tsv", format!("{HEADER}a.wav\t0\t1\tDog\n"));
    assert_eq!(
        WeakTable::read(&strong).unwrap().get("a").unwrap(),
        &["Dog"]
    );
    assert_eq!(
        SequentialTable::read(&strong)
            .unwrap()
            .get("a")
            .unwrap()
            .len(),
        2
    );
    let weak = folder.file("weak.tsv", "filename\tevent_labels\na.wav\tDog, Cat\n");
    assert_eq!(WeakTable::read(&weak).unwrap().classes(), ["Cat", "Dog"]);
    assert!(
        StrongTable::read(&weak)
            .unwrap_err()
            .to_string()
            .contains("holds weak labels")
    );
}

#[test]
fn a_folder_of_soft_lists_is_one_table() {
    let folder = Folder::new();
    folder.file(
        "cafe/cafe_01.txt",
        "0\t1\tpeople talking\t1.02\n1\t2\tpeople talking\t0.6\n2\t3\tcar\t0.5\n",
    );
    folder.file("cafe/._cafe_01.txt", [0, 5, 22]);
    folder.file("city/city_01.txt", "");
    let soft = SoftTable::read(folder.0.path()).unwrap();
    assert_eq!(soft.get("cafe_01.wav").unwrap()[0].value, 1.0);
    let talk = vec![Event::new(0.0, 2.0, "people talking")];
    assert_eq!(
        soft.to_strong(),
        [("cafe_01", talk), ("city_01", vec![])]
            .into_iter()
            .collect()
    );
    folder.file("city/cafe_01.txt", "");
    let soft = SoftTable::read(folder.0.path()).unwrap();
    assert_eq!(soft.get("cafe/cafe_01").unwrap().len(), 3);
    assert_eq!(soft.get("city/cafe_01").unwrap().len(), 0);
}

#[test]
fn a_pair_list_joins_references_and_estimates() {
    let folder = Folder::new();
    folder.file("a.ann", "0\t1\tDog\n");
    folder.file("out/a.txt", "0.5,1\n");
    let (reference, detections) =
        read_pairs(folder.file("pairs.txt", "a.ann\tout/a.txt\n")).unwrap();
    assert_eq!(
        reference.get("a.ann").unwrap(),
        &[Event::new(0.0, 1.0, "Dog")]
    );
    assert_eq!(
        detections.get("a.ann").unwrap(),
        &[Event::new(0.5, 1.0, "event")]
    );
}

#[test]
fn durations_round_trip_and_may_not_conflict() {
    let (folder, mut text) = (Folder::new(), Vec::new());
    let durations: Durations = [("a.wav", 9.984)].into_iter().collect();
    durations.write(&mut text).unwrap();
    assert_eq!(
        Durations::read(folder.file("d.tsv", &text)).unwrap(),
        durations
    );
    text.extend(b"a.wav\t3\n");
    let message = Durations::read(folder.file("d.tsv", text))
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("line 3: a.wav already has the duration 9.984"),
        "{message}"
    );
}

#[test]
fn scores_round_trip_whatever_the_column_order() {
    let folder = Folder::new();
    let mut writer = ScoreWriter::new(Vec::new(), &["Cat".into(), "=Dog".into()]).unwrap();
    writer.push(0.0, 0.064, &[0.1, 1e-9]).unwrap();
    writer
        .push(0.064, 0.128, &[1.0, f32::NEG_INFINITY])
        .unwrap();
    folder.file("a/x.1.tsv", writer.into_inner());
    folder.file("b/x.1.tsv", "onset\toffset\t=Dog\tCat\n0\t1\t0.2\t0.3\n");
    let scores = ScoreSet::read(folder.0.path()).unwrap();
    assert_eq!(scores.classes, ["Cat", "=Dog"]);
    let first = scores.recordings.get("a/x.1.wav").unwrap();
    assert_eq!(first.edges(), [0.0, 0.064, 0.128]);
    assert_eq!(
        [first.class(0), first.class(1)],
        [[0.1, 1.0], [1e-9, f64::NEG_INFINITY]]
    );
    assert_eq!(scores.recordings.get("b/x.1").unwrap().class(0), [0.3]);
}

#[test]
fn a_bad_frame_is_named_by_line_and_cause() {
    for (row, cause) in [
        ("1\t2\tnan", "the score \"nan\" is not a number"),
        ("1\t2", "the score is missing"),
        ("1.5\t2\t0.1", "a gap between frames"),
        ("0.5\t2\t0.1", "an overlap between frames"),
        ("1\t1\t0.1", "the offset 1 is not after"),
    ] {
        let folder = Folder::new();
        folder.file("a.tsv", format!("onset\toffset\tDog\n0\t1\t0.5\n{row}\n"));
        let message = ScoreSet::read(folder.0.path()).unwrap_err().to_string();
        assert!(
            message.contains(&format!("a.tsv, line 3: {cause}")),
            "{message}"
        );
    }
}

#[test]
fn an_atomic_file_replaces_its_target_only_on_commit() {
    let folder = Folder::new();
    let path = folder.file("out.tsv", "old");
    let permissions = fs::metadata(&path).unwrap().permissions();
    let mut abandoned = AtomicFile::create(&path).unwrap();
    abandoned.write_all(b"half").unwrap();
    abandoned.flush().unwrap();
    drop(abandoned);
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    AtomicFile::write_with(&path, |file| file.write_all(b"new")).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "new");
    assert_eq!(fs::metadata(&path).unwrap().permissions(), permissions);
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 1);
    let nowhere = folder.0.path().join("missing/out.tsv");
    assert!(
        AtomicFile::create(nowhere)
            .unwrap_err()
            .to_string()
            .contains("out.tsv")
    );
    assert!(AtomicFile::create(folder.0.path()).is_err());
}
