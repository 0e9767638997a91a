//! The files of `fixtures/make.sh`.

use std::path::Path;

use sedge_feature::Channel;

use crate::{only, peak, read_file};

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/feature/fixtures");
    std::fs::read(folder.join(name)).unwrap()
}

fn position(bytes: &[u8], part: &[u8]) -> usize {
    let mut windows = bytes.windows(part.len());
    windows.position(|window| window == part).unwrap()
}

fn mp4_box(name: &[u8; 4], parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u32 + 8).to_be_bytes(), name, &body[..]].concat()
}

#[test]
fn each_channel_has_its_click_at_the_right_sample() {
    for name in [
        "aac.m4a",
        "index_first.m4a",
        "alac.m4a",
        "clicks.flac",
        "clicks.mp3",
        "clicks.ogg",
        "adts.aac",
    ] {
        for (channel, quarters) in [(1, 1), (2, 3)] {
            let (samples, summary) = read_file(name, &fixture(name), only(channel)).unwrap();
            let rate = summary.sample_rate as usize;
            // ADTS does not state its length, so its last packet stays whole.
            let length = if name == "adts.aac" { 16_384 } else { rate };
            assert_eq!(
                (samples.len(), summary.warnings),
                (length, vec![]),
                "{name}"
            );
            assert_eq!(peak(samples), rate * quarters / 4, "{name}");
        }
        let error = read_file(name, &fixture(name), only(3)).unwrap_err();
        assert!(error.to_string().contains("no channel 3"), "{error}");
    }
}

#[test]
fn aac_that_states_no_delay_loses_the_least_one() {
    for name in ["no_edits.m4a", "fragments.m4a"] {
        let (samples, summary) = read_file(name, &fixture(name), Channel::Mean).unwrap();
        assert_eq!((peak(samples), summary.warnings), (4000, vec![]), "{name}");
    }
}

#[test]
fn apples_tag_gives_the_delay_and_the_length() {
    let text = b" 00000000 00000840 000001C0 0000000000003000";
    let tag = mp4_box(
        b"----",
        &[
            &mp4_box(b"mean", &[&[0; 4], b"com.apple.iTunes"]),
            &mp4_box(b"name", &[&[0; 4], b"iTunSMPB"]),
            &mp4_box(b"data", &[&[0, 0, 0, 1, 0, 0, 0, 0], text]),
        ],
    );
    let tags = mp4_box(
        b"udta",
        &[&mp4_box(b"meta", &[&[0; 4], &mp4_box(b"ilst", &[&tag])])],
    );
    let bytes = fixture("no_edits.m4a");
    let index = position(&bytes, b"moov") + 4..position(&bytes, b"udta") - 4;
    let bytes = [
        &bytes[..index.start - 8],
        &mp4_box(b"moov", &[&bytes[index], &tags]),
    ]
    .concat();
    let (samples, _) = read_file("x.m4a", &bytes, Channel::Mean).unwrap();
    assert_eq!(
        (samples.len(), peak(samples)),
        (0x3000, 4000 + 1024 - 0x840)
    );
}

#[test]
fn a_cut_file_gives_its_front() {
    for name in ["index_first.m4a", "fragments.m4a", "alac.m4a", "adts.aac"] {
        let bytes = fixture(name);
        let (whole, _) = read_file(name, &bytes, Channel::Mean).unwrap();
        let (front, summary) =
            read_file(name, &bytes[..bytes.len() * 7 / 10], Channel::Mean).unwrap();
        assert!(
            front.len() > whole.len() / 8 && whole.starts_with(&front),
            "{name}"
        );
        assert!(
            summary.warnings.concat().contains("could be read"),
            "{name}"
        );
    }
}

#[test]
fn a_damaged_packet_becomes_silence() {
    for (name, packets) in [("index_first.m4a", &b"mdat"[..]), ("adts.aac", b"\xff\xf1")] {
        let mut bytes = fixture(name);
        let start = position(&bytes, packets) + 100;
        bytes[start..start + 200].fill(0x55);
        let (samples, summary) = read_file(name, &bytes, only(2)).unwrap();
        assert!(
            summary.warnings[0].contains("read as silence"),
            "{summary:?}"
        );
        // Without an index, the hole's length is an estimate.
        assert!(peak(samples) == 12_000 || summary.warnings[0].contains("estimate"));
    }
}

#[test]
fn what_cannot_be_decoded_says_what_to_do() {
    let wave64 = [&b"riff"[..], &fixture("adts.aac")].concat();
    for (bytes, advice) in [
        (&fixture("clicks.opus")[..], "ffmpeg -i"),
        (&wave64, "ffmpeg -i"),
        (&fixture("aac.m4a")[..600], "rebuild the index"),
        (&fixture("aac.m4a")[..1900], "rebuild the index"),
    ] {
        let error = read_file("x.m4a", bytes, Channel::Mean).unwrap_err();
        assert!(error.to_string().contains(advice), "{error}");
    }
}

#[test]
fn a_panic_in_symphonia_is_an_error() {
    // It asserts that a fragment's offset is below 2^63.
    let mut bytes = fixture("fragments.m4a");
    let offset = position(&bytes, b"tfhd") + 12;
    bytes[offset] = 0xff;
    let error = read_file("x.m4a", &bytes, Channel::Mean).unwrap_err();
    assert!(error.to_string().contains("the file is damaged"), "{error}");
}
