//! `sedge dataset`, against a server on loopback.

mod miniature;
mod server;

use std::fs;

use sedge_labels::{Event, SoftTable, StrongTable};
use serde_json::Value;
use tar::EntryType;

use crate::support::{assert_contains, fail, sedge, succeed};
use miniature::{Miniature, file, tar_gz, tar_header, zip};
use server::Mishap;

const TUT_AUDIO: &str = "TUT-sound-events-2016-development.audio.zip";

fn names(miniature: &Miniature, folder: &str) -> Vec<String> {
    let files = sedge_feature::list_audio(&miniature.project.path(folder)).unwrap();
    files.into_iter().map(|file| file.name).collect()
}

/// Runs an action that must succeed, and returns its standard error.
fn notes(miniature: &Miniature, action: &str) -> String {
    fail(&mut miniature.run(action), 0)
}

#[test]
fn the_list_gives_terms_and_the_parts_without_archives() {
    let text = succeed(sedge().args(["dataset", "list"]));
    assert_eq!(text.matches("Licence: ").count(), 3);
    assert_eq!(text.matches("no archive").count(), 3);
    let listed: Value =
        serde_json::from_str(&succeed(sedge().args(["dataset", "list", "--json"]))).unwrap();
    assert_eq!(listed["tut2016"]["parts"][0]["recordings"], 22);
    assert_contains(
        &fail(sedge().args(["dataset", "check", "tut"]), 1),
        "desed2019, tut2016, maestro-real",
    );
}

#[test]
fn a_fetched_fold_trains_and_scores_as_it_is() {
    let tut = Miniature::tut();
    succeed(&mut tut.run("fetch"));
    succeed(&mut tut.run("check"));
    let (train, test) = (
        "data/small/splits/fold2-train",
        "data/small/splits/fold2-test",
    );
    assert_eq!(names(&tut, &format!("{train}/audio")).len(), 6);
    assert_eq!(
        names(&tut, &format!("{test}/audio")),
        ["home/a002.wav", "residential_area/b002.wav"]
    );
    let reference = StrongTable::read(tut.project.path(&format!("{test}/strong.tsv"))).unwrap();
    assert_eq!(
        reference.get("home/a002.wav").unwrap(),
        &[Event::new(0.25, 0.75, "cutlery")]
    );

    let small = crate::support::Project::SMALL;
    for command in [
        format!(
            "train --audio {train}/audio --strong {train}/strong.tsv --steps 2 --device cpu {small} --out run"
        ),
        format!("detect run {test}/audio --device cpu --out found"),
    ] {
        succeed(&mut tut.project.sedge(&command));
    }
    let evaluate = format!("evaluate --reference {test}/strong.tsv --events found/events.tsv");
    assert_contains(&succeed(&mut tut.project.sedge(&evaluate)), "cutlery");
}

#[test]
fn maestro_gets_soft_labels_and_a_hard_reference_for_each_fold() {
    let maestro = Miniature::maestro();
    let splits: Value = serde_json::from_str(&succeed(&mut maestro.run("fetch --json"))).unwrap();
    succeed(&mut maestro.run("check"));
    let splits = splits.as_array().unwrap();
    assert_eq!(splits.len(), 2 + 5 * 3);
    for (split, (name, count)) in splits[1..].iter().zip([
        ("fold1-train", 26),
        ("fold1-validation", 12),
        ("fold1-test", 11),
    ]) {
        assert_eq!(split["name"], name);
        let path = |key: &str| maestro.project.path(split[key].as_str().unwrap());
        let (soft, strong) = (
            SoftTable::read(path("soft")).unwrap(),
            StrongTable::read(path("strong")).unwrap(),
        );
        let audio = names(&maestro, split["audio"].as_str().unwrap());
        assert_eq!([audio.len(), soft.len(), strong.len()], [count; 3]);
        let values: Vec<_> = soft
            .get(&audio[0])
            .unwrap()
            .iter()
            .map(|it| it.value)
            .collect();
        assert_eq!(values, [0.8, 0.25, 1.0]);
        assert_eq!(strong.classes(), ["car"]);
    }
}

#[test]
fn desed_says_what_has_no_archive_and_takes_the_clips_that_arrive() {
    let desed = Miniature::desed();
    let said = notes(&desed, "fetch");
    for part in ["weak", "unlabelled", "validation"] {
        assert_contains(&said, &format!("The part {part} has no archive"));
    }
    succeed(&mut desed.run("check --part synthetic,public"));
    assert_contains(
        &fail(&mut desed.run("check"), 1),
        "incomplete: weak, unlabelled, validation",
    );
    assert_contains(
        &fail(&mut desed.run("check --part test"), 2),
        "the parts are synthetic",
    );

    desed.project.write(
        "data/small/audio/train/weak/Ya_0.000_10.000.wav",
        &desed.wav,
    );
    desed.project.write(
        "data/small/audio/train/unlabel_in_domain/Yc_0.000_10.000.wav",
        &desed.wav,
    );
    assert_contains(
        &notes(&desed, "prepare"),
        "weak leave out recordings that have no audio: 1",
    );
    assert_eq!(
        desed.project.text("data/small/splits/weak/weak.tsv"),
        "filename\tevent_labels\nYa_0.000_10.000.wav\tCat,Dog\n"
    );
    succeed(&mut desed.run("check --part unlabelled"));
}

#[test]
fn check_names_what_is_wrong_and_fetch_repairs_it_offline() {
    let tut = Miniature::tut();
    succeed(&mut tut.run("fetch"));
    let path = |name: &str| {
        tut.project.path(&format!(
            "data/small/TUT-sound-events-2016-development/{name}"
        ))
    };
    fs::remove_file(path("audio/home/a001.wav")).unwrap();
    fs::write(path("audio/home/a002.wav"), "not audio").unwrap();
    fs::write(path("audio/home/a003.wav"), &tut.wav[..5000]).unwrap();
    fs::write(path("meta/home/a004.ann"), "0\t1\tunicorn\n").unwrap();
    fs::remove_file(path("meta/residential_area/b001.ann")).unwrap();
    fs::remove_file(path("evaluation_setup/home_fold3_evaluate.txt")).unwrap();
    let output = tut.run("check").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let text = String::from_utf8(output.stdout).unwrap();
    for expected in [
        "a001.wav: missing",
        "a002.wav",
        "a003.wav",
        "\"unicorn\"",
        "b001.wav: it has no entry",
        "home_fold3",
    ] {
        assert_contains(&text, expected);
    }

    tut.server.state().files.clear();
    succeed(&mut tut.run("fetch"));
    succeed(&mut tut.run("check"));
}

#[test]
fn cut_connections_resume_where_they_broke() {
    let tut = Miniature::tut();
    let mishaps = [
        Mishap::Cut(100),
        Mishap::Status(503),
        Mishap::Redirect,
        Mishap::Cut(250),
    ];
    tut.server.state().mishaps.extend(mishaps);
    assert_contains(&notes(&tut, "fetch"), "trying again");
    assert_eq!(tut.server.state().starts[..6], [0, 100, 100, 100, 350, 0]);
    succeed(&mut tut.run("check"));
}

#[test]
fn a_later_fetch_continues_the_download() {
    let tut = Miniature::tut();
    tut.server
        .state()
        .mishaps
        .extend([300, 0, 0, 0, 0].map(Mishap::Cut));
    let errors = fail(&mut tut.run("fetch"), 1);
    assert_contains(&errors, "fetch again to continue from byte 300");
    assert_contains(&errors, "1 of 6 archives");
    tut.server.state().starts.clear();
    succeed(&mut tut.run("fetch"));
    assert_eq!(tut.server.state().starts, [300]);
}

#[test]
fn a_partial_file_survives_a_server_without_ranges_and_being_complete() {
    let tut = Miniature::tut();
    let whole = tut.server.state().files[TUT_AUDIO].clone();
    let archive = format!("data/small/archives/{TUT_AUDIO}");
    for (held, mishap) in [(200, Some(Mishap::IgnoreRange)), (whole.len(), None)] {
        tut.project
            .write(&format!("{archive}.part"), &whole[..held]);
        tut.server.state().mishaps.extend(mishap);
        succeed(&mut tut.run("fetch"));
        assert_eq!(tut.project.read(&archive), whole);
        fs::remove_file(tut.project.path(&archive)).unwrap();
    }
}

#[test]
fn a_wrong_download_is_never_unpacked() {
    let tut = Miniature::tut();
    let mut wrong = tut.server.state().files[TUT_AUDIO].clone();
    wrong[10] ^= 1;
    for (served, cause) in [
        (Some(&wrong[..]), "MD5 checksum"),
        (Some(&wrong[1..]), "the server offers"),
        (None, "404"),
    ] {
        tut.server.state().files.remove(TUT_AUDIO);
        tut.server
            .state()
            .files
            .extend(served.map(|bytes| file(TUT_AUDIO, bytes)));
        assert_contains(&fail(&mut tut.run("fetch"), 1), cause);
        assert!(
            !tut.project
                .path(&format!("data/small/archives/{TUT_AUDIO}"))
                .exists()
        );
    }
    tut.project
        .write(&format!("data/small/archives/{TUT_AUDIO}"), &wrong);
    assert_contains(&fail(&mut tut.run("fetch"), 1), "delete it and fetch again");
    assert!(
        !tut.project
            .path("data/small/TUT-sound-events-2016-development/audio")
            .exists()
    );
}

#[test]
fn unsafe_and_damaged_archives_are_refused() {
    let desed = Miniature::desed();
    let tar = |name: &str, kind, size| tar_gz([(tar_header(name, kind, size), &[][..])]);
    let outside = desed.project.path("escaped");
    // The writer of zip files mends such a name, so it is put in afterwards.
    let mut climbing = zip(&vec![file("xx/xx/escaped", "x")]);
    while let Some(at) = climbing.windows(3).position(|it| it == b"xx/") {
        climbing[at..at + 2].copy_from_slice(b"..");
    }
    let mut flipped = zip(&vec![file("a.wav", &desed.wav[..])]);
    flipped[200] ^= 1;
    let mut bad_trailer = tar("empty", EntryType::Regular, 0);
    *bad_trailer.iter_mut().nth_back(5).unwrap() ^= 1;
    let (as_tar, as_zip) = ("audioset_metadata.tar.gz", "Synthetic_dataset.zip");
    for (name, bytes, cause) in [
        (
            as_tar,
            tar("../../escaped", EntryType::Regular, 0),
            "outside",
        ),
        (
            as_tar,
            tar(outside.to_str().unwrap(), EntryType::Regular, 0),
            "outside",
        ),
        (
            as_tar,
            tar("audio", EntryType::Symlink, 0),
            "not a plain file",
        ),
        (as_tar, tar("audio", EntryType::Link, 0), "not a plain file"),
        (
            as_tar,
            tar("huge", EntryType::Regular, 1 << 32),
            "100 times its size",
        ),
        (as_tar, tar("short", EntryType::Regular, 5000), "damaged"),
        (as_tar, bad_trailer, "damaged"),
        (as_zip, climbing, "outside"),
        (as_zip, flipped, "damaged"),
        (as_zip, b"<html>".to_vec(), "damaged"),
    ] {
        let archive = format!("data/small/archives/{name}");
        desed.project.write(&archive, bytes);
        assert_contains(&fail(&mut desed.run("fetch"), 1), cause);
        assert!(!outside.exists());
        fs::remove_file(desed.project.path(&archive)).unwrap();
    }
}
