use sedge_feature::{AudioReader, Channel, StartTime};

use crate::read_file;
use crate::wav::{chunk, wav};

/// The start of an 8 kHz file, or an empty text. The chunks may precede or follow the audio.
fn start(name: &str, chunks: &[u8]) -> String {
    let bytes = wav(1, 1, 8, &[128; 3]);
    let (head, data) = (&bytes[8..36], &bytes[36..]);
    let [before, after] = [[head, chunks, data, &[0]], [head, data, &[0], chunks]].map(|parts| {
        let bytes = chunk(b"RIFF", &parts.concat());
        read_file(name, &bytes, Channel::Mean).unwrap().1.start
    });
    assert_eq!(before, after);
    before.map(String::from).unwrap_or_default()
}

fn guano(time: &str) -> Vec<u8> {
    chunk(
        b"guan",
        format!(
            "{:80}",
            format!("GUANO|Version: 1.0\n Timestamp :  {time}\r\n")
        )
        .as_bytes(),
    )
}

fn audiomoth(zone: &str) -> Vec<u8> {
    let comment =
        format!("Recorded at 05:30:00 01/05/2024 (UTC{zone}) by AudioMoth 243B1F026488F56E");
    let comment = chunk(b"ICMT", format!("{comment:\0<100}").as_bytes());
    chunk(b"LIST", &[b"INFO", &comment[..]].concat())
}

fn bext(originator: &str, time: &str, seconds: f64) -> Vec<u8> {
    let text = format!("{:256}{originator:\0<64}{time}", "");
    let reference = ((seconds * 8000.0) as u64).to_le_bytes();
    chunk(b"bext", &[text.as_bytes(), &reference, &[0; 256]].concat())
}

#[test]
fn names_give_their_time() {
    for (name, rest) in [
        ("20240501_053000.WAV", ".000"),
        ("243B1F026488F56E_20240501_053000T.WAV", ".000"),
        ("SMA20230101_20240501_053000_001.wav", ".000"),
        ("S4A01234_0+1_20240501$053000.wav", ".000"),
        ("20240501_053000-0001.wav", ".000"),
        ("20240501_053000-20240501_063000.wav", ".000"),
        ("pond 2024-05-01 at 05.30.00.wav", ".000"),
        ("rec_20240501053000.wav", ".000"),
        ("2024-05-01_05-30-00Zoom.wav", ".000"),
        ("S12_20240501_053000Z.wav", ".000+00:00"),
        ("SwiftOne_20240501_053000(-0500).wav", ".000-05:00"),
        ("20240501T053000+0930_REC.wav", ".000+09:30"),
        ("2024-05-01T05-30-00.250999Z.wav", ".250+00:00"),
    ] {
        assert_eq!(
            start(name, &[]),
            format!("2024-05-01T05:30:00{rest}"),
            "{name}"
        );
    }
}

#[test]
fn serial_numbers_and_clip_names_give_none() {
    for name in [
        "Y00pbt6aJV8_350.000_360.000.wav",
        "Y20240501_05_30.000_40.000.wav",
        "5E92B380.WAV",
        "12345678_123456.wav",
        "SN20240501053000.wav",
        "20240501053000A1.wav",
        "120240501_053000.wav",
        "20240501_0530001.wav",
        "20240501_0001.wav",
        "240501_053000.wav",
        "20240231_053000.wav",
        "20240501_256000.wav",
    ] {
        assert_eq!(start(name, &[]), "", "{name}");
    }
}

#[test]
fn headers_give_their_time() {
    let recorder = |time, seconds| bext("Sound Dev: 702T", time, seconds);
    for (chunks, expected) in [
        (
            guano("2024-05-01T05:30:00.123456+04:00"),
            "2024-05-01T05:30:00.123+04:00",
        ),
        (
            guano("2024-05-01 05:30:00-0230"),
            "2024-05-01T05:30:00.000-02:30",
        ),
        (
            guano("2024-05-01 05:30:00-4:00"),
            "2024-05-01T05:30:00.000-04:00",
        ),
        (guano("2024-05-01T05:30:00"), "2024-05-01T05:30:00.000"),
        (guano("2024-05-01"), ""),
        (audiomoth(""), "2024-05-01T05:30:00.000+00:00"),
        (audiomoth("+10"), "2024-05-01T05:30:00.000+10:00"),
        (audiomoth("-0:30"), "2024-05-01T05:30:00.000-00:30"),
        (
            recorder("2024-05-0105:30:00", 19_801.5),
            "2024-05-01T05:30:01.500",
        ),
        (
            recorder("2024/05/0105.30.00", 3600.0),
            "2024-05-01T05:30:00.000",
        ),
        (
            recorder("2024:05:0100:00:02", 86_399.0),
            "2024-04-30T23:59:59.000",
        ),
        (
            recorder("2024-05-0100:03:00", 0.0),
            "2024-05-01T00:03:00.000",
        ),
        (recorder("0000-00-0000:00:00", 5.0), ""),
        (bext("Pro Tools", "2024-05-0105:30:00", 19_800.0), ""),
        (
            [recorder("2025-01-0100:00:00", 0.0), audiomoth("")].concat(),
            "2024-05-01T05:30:00.000+00:00",
        ),
    ] {
        assert_eq!(start("x.wav", &chunks), expected);
    }
}

#[test]
fn the_header_refines_a_name_and_never_overrules_it() {
    let header = guano("2024-05-01T05:30:00.750+02:00");
    assert_eq!(
        start("20240501_053000.wav", &header),
        "2024-05-01T05:30:00.750+02:00"
    );
    assert_eq!(
        start("20240501_053100.wav", &header),
        "2024-05-01T05:31:00.000"
    );
}

#[test]
fn a_pipe_has_the_time_of_its_header() {
    let bytes = wav(1, 1, 8, &[128; 4]);
    let stream = [&bytes[..36], &audiomoth("+2"), &bytes[36..]].concat();
    let reader = AudioReader::from_pipe(&stream[..], None, Channel::Mean).unwrap();
    assert_eq!(
        reader.summary().start,
        Some("2024-05-01T05:30+02".parse().unwrap())
    );
}

#[test]
fn later_times_are_rounded_and_survive_being_stored() {
    let start: StartTime = "2024-02-28T23:59:59.5-03:30".parse().unwrap();
    let later = start.after(36_000.499_6);
    let stored = toml::Value::try_from(later).unwrap();
    assert_eq!(stored.as_str(), Some("2024-02-29T10:00:00.000-03:30"));
    assert_eq!(stored.try_into::<StartTime>().unwrap(), later);
    assert_eq!(
        start.after(f64::INFINITY).to_string(),
        "9999-12-31T23:59:59.999-03:30"
    );
}
