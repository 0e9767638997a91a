//! `sedge detect MODEL -`

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    sync::mpsc,
    time::Duration,
};

use serde_json::Value;

use crate::{
    detect::{BEEP, beep_project, beeps},
    support::{assert_contains, fail, succeed},
};

const ONSETS: [f64; 5] = [0.3, 3.1, 7.4, 9.9, 14.0];

#[test]
fn a_piped_wav_gives_the_events_of_its_file() {
    let project = beep_project();
    project.write_audio("clip.wav", &beeps(14.8, &ONSETS, 3));
    succeed(&mut project.sedge("detect model clip.wav --format jsonl --out out --device cpu"));
    let from_file = project
        .text("out/events.jsonl")
        .replace("\"filename\":\"clip.wav\",", "");
    let wav = std::fs::File::open(project.path("clip.wav")).unwrap();
    assert_eq!(
        succeed(project.sedge("detect model - --device cpu").stdin(wav)),
        from_file
    );
    assert_eq!(from_file.lines().count(), ONSETS.len());
}

#[test]
fn each_event_comes_within_the_stated_delay() {
    let project = beep_project();
    let samples = beeps(20.0, &ONSETS, 3);
    for (option, most) in [("", 5.5), ("--delay 1.5", 1.5)] {
        let mut command = project.sedge(&format!(
            "detect model - --raw f32le --rate 44100 --device cpu {option}"
        ));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
        let stated = notes.find_map(|line| {
            line.unwrap()
                .split_once("within ")?
                .1
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        });
        let delay = stated.filter(|&delay| delay <= most).unwrap();
        let (sender, events) = mpsc::channel();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || lines.for_each(|line| sender.send(line.unwrap()).unwrap()));

        // The audio stops where each event is due, and goes on only when that has come.
        let (mut input, mut sent) = (child.stdin.take().unwrap(), 0);
        for onset in ONSETS {
            let due = ((onset + BEEP + 0.2 + delay) * 44_100.0) as usize;
            let due = due.min(samples.len());
            let bytes: Vec<_> = samples[sent..due]
                .iter()
                .flat_map(|sample| sample.to_le_bytes())
                .collect();
            input.write_all(&bytes).unwrap();
            sent = due;
            let event: Value =
                serde_json::from_str(&events.recv_timeout(Duration::from_secs(120)).unwrap())
                    .unwrap();
            assert!(
                (event["onset"].as_f64().unwrap() - onset).abs() < 0.2,
                "{event}"
            );
        }
        drop(input);
        assert!(child.wait().unwrap().success());
        assert_eq!(events.iter().count(), 0);
    }
}

#[test]
fn what_a_pipe_cannot_do_is_refused() {
    let project = beep_project();
    for (options, status, expected) in [
        ("- --out out", 2, "live audio"),
        ("- audio", 2, "live audio"),
        ("audio", 2, "--out"),
        ("- --raw s16le", 2, "--rate"),
        (
            "- --raw s16le --rate 44100 --delay 0.1",
            1,
            "needs a delay of at least",
        ),
        ("-", 1, "header"),
    ] {
        assert_contains(
            &fail(
                &mut project.sedge(&format!("detect model --device cpu {options}")),
                status,
            ),
            expected,
        );
    }
}
