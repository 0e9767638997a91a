//! Start times in the chunks of a WAV file.

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::tz::Offset;

use super::StartTime;

/// Parts of the originator's name in the `bext` chunks that hold the time of an export.
const EDITORS: &[&str] = &[
    "adobe",
    "ardour",
    "audacity",
    "audition",
    "cubase",
    "izotope",
    "lavf",
    "libsndfile",
    "logic",
    "nuendo",
    "pro tools",
    "reaper",
    "resolve",
    "sound forge",
    "soundminer",
    "wavelab",
];
/// A time reference further than this from the origination time is no time of day.
const MAX_TIMECODE_DRIFT: SignedDuration = SignedDuration::from_mins(10);

/// What the chunks of a file say about its start.
#[derive(Default)]
pub(crate) struct Stamps {
    guano: Option<StartTime>,
    audiomoth: Option<StartTime>,
    /// The origination time, and the time reference in samples since midnight.
    bext: Option<(DateTime, u64)>,
}

impl Stamps {
    pub(crate) fn note(&mut self, tag: &[u8; 4], body: &[u8]) {
        let text = || String::from_utf8_lossy(body);
        match tag {
            b"guan" => self.guano = self.guano.or_else(|| guano(&text())),
            b"LIST" => self.audiomoth = self.audiomoth.or_else(|| audiomoth(&text())),
            b"bext" => self.bext = self.bext.or_else(|| bext(body)),
            _ => {}
        }
    }

    pub(super) fn best(&self, sample_rate: u32) -> Option<StartTime> {
        self.guano.or(self.audiomoth).or_else(|| {
            let (origination, reference) = self.bext?;
            let clock = timecode(origination, reference, sample_rate).unwrap_or(origination);
            Some(StartTime::new(clock, None))
        })
    }
}

fn guano(text: &str) -> Option<StartTime> {
    text.split(['\n', '\0'])
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.trim() == "Timestamp")
        .and_then(|(_, value)| {
            let mut value = value.trim().to_owned();
            // Some recorders write the offset's hour with one digit.
            if let [.., b'+' | b'-', b'0'..=b'9', b':', b'0'..=b'9', b'0'..=b'9'] = value.as_bytes()
            {
                value.insert(value.len() - 4, '0');
            }
            value.parse().ok()
        })
}

/// Reads `Recorded at 05:30:00 01/05/2024 (UTC-3:30) by AudioMoth`.
fn audiomoth(text: &str) -> Option<StartTime> {
    let (clock, rest) = text.split_once("Recorded at ")?.1.split_once(" (UTC")?;
    let clock = DateTime::strptime("%H:%M:%S%.f %d/%m/%Y", clock).ok()?;
    let zone = rest.split_once(')')?.0;
    let (hours, minutes) = zone.split_once(':').unwrap_or((zone, "0"));
    let hours = match hours {
        "" => 0,
        hours => hours.parse::<i8>().ok()?,
    };
    let minutes = i32::from(hours).abs() * 60 + i32::from(minutes.trim().parse::<u8>().ok()?);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    let offset = Offset::from_seconds(sign * minutes * 60).ok()?;
    Some(StartTime::new(clock, Some(offset)))
}

fn bext(body: &[u8]) -> Option<(DateTime, u64)> {
    let originator = String::from_utf8_lossy(body.get(256..288)?).to_lowercase();
    if EDITORS.iter().any(|editor| originator.contains(editor)) {
        return None;
    }
    // `yyyy-mm-ddhh-mm-ss`, in which any character may stand for a hyphen.
    let mut clock = body.get(320..338)?.to_vec();
    for separator in [4, 7, 12, 15] {
        clock[separator] = b'-';
    }
    let clock = DateTime::strptime("%Y-%m-%d%H-%M-%S", clock).ok()?;
    Some((clock, u64::from_le_bytes(*body[338..].first_chunk()?)))
}

/// The time reference on the origination's day, or just across midnight from it.
fn timecode(origination: DateTime, reference: u64, sample_rate: u32) -> Option<DateTime> {
    // Recorders that keep no timecode write zero.
    let millis = reference.checked_mul(1000).filter(|&it| it > 0)? / u64::from(sample_rate);
    let since_midnight = SignedDuration::from_millis(millis.try_into().ok()?);
    let midnight = origination.date().to_datetime(Time::midnight());
    [0, -24, 24]
        .into_iter()
        .map(|hours| midnight.saturating_add(since_midnight + SignedDuration::from_hours(hours)))
        .find(|clock| clock.duration_since(origination).abs() <= MAX_TIMECODE_DRIFT)
}
