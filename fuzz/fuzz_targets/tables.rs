//! The input is read as each kind of table that holds no labels. After a byte 0x1e, it goes on
//! with the file `b.tsv` beside the first.
#![no_main]

use sedge_fuzz::{file, scratch, split, written};
use sedge_labels::{Durations, ScoreSet, VoteTable, read_filenames, read_pairs};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (first, second) = split(input, 0x1e);
    let path = file("tables/a.tsv", first);
    file(
        "tables/b.tsv",
        if second.is_empty() { first } else { second },
    );

    if let Ok(table) = Durations::read(&path) {
        let again = Durations::read(file("written.tsv", &written(|out| table.write(out))));
        assert_eq!(again.unwrap(), table);
    }
    if let Ok(table) = VoteTable::read(&path) {
        let again = VoteTable::read(file("written.tsv", &written(|out| table.write(out))));
        assert_eq!(again.unwrap(), table);
    }
    if let Ok(table) = read_filenames(&path) {
        assert!(table.recordings().iter().all(|it| !it.filename.is_empty()));
    }
    if let Ok(set) = ScoreSet::read(scratch().join("tables")) {
        for scores in set.recordings.recordings().iter().map(|it| &it.labels) {
            assert!(scores.edges().is_sorted() && scores.end().is_finite());
            let mut values = (0..set.classes.len()).flat_map(|class| scores.class(class));
            assert!(values.all(|value| !value.is_nan()));
        }
    }
    // A pair list names files to open, and without a slash they stay in the scratch folder.
    if !first.contains(&b'/')
        && let Ok((reference, detections)) = read_pairs(&path)
    {
        assert_eq!(reference.len(), detections.len());
    }
});
