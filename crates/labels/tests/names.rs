//! One recording under several names.

use sedge_labels::{Durations, Names};

#[test]
fn the_closest_names_are_found() {
    let names = Names::new([
        "a/x.wav",
        "b/x.wav",
        "y.wav",
        "y.flac",
        "z",
        "deep/a/z.wav",
        "w.1.wav",
    ]);
    for (name, expected) in [
        ("a/x.wav", &[0][..]),
        ("./b/x", &[1]),
        (r"C:\data\a\x.WAV", &[0]),
        ("x", &[0, 1]),
        ("c/x.wav", &[]),
        ("y", &[2, 3]),
        ("/data/y.flac", &[3]),
        ("z.wav", &[4]),
        ("a/z", &[5]),
        ("b/z", &[4]),
        ("w.1", &[6]),
        ("w", &[]),
        ("", &[]),
    ] {
        assert_eq!(names.find(name), expected, "{name}");
    }
}

#[test]
fn many_names_may_share_a_stem() {
    let names = Names::new((0..100_000).map(|site| format!("{site}/x.wav")));
    for site in 0..100_000 {
        assert_eq!(names.find(&format!("card/{site}/x")), [site]);
    }
}

#[test]
fn tables_are_joined_only_where_both_sides_agree() {
    let table = |names: &[&str]| -> Durations { names.iter().map(|name| (name, 1.0)).collect() };
    assert_eq!(
        table(&["a/x.wav", "y.wav"]).named_as(&table(&["x", "a/x"])),
        Ok(table(&["a/x", "y.wav"]))
    );
    assert_eq!(
        table(&["a/x", "b/x"]).named_as(&table(&["x", "a/x", "b/x"])),
        Ok(table(&["a/x", "b/x"]))
    );
    assert_eq!(
        table(&["x"])
            .named_as(&table(&["a/x", "b/x"]))
            .unwrap_err()
            .name,
        "x"
    );
    assert_eq!(
        table(&["a/x", "b/x"])
            .named_as(&table(&["x"]))
            .unwrap_err()
            .name,
        "x"
    );
}
