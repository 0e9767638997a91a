//! The sound and the picture of one event.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use sedge_feature::{AudioReader, wav_bytes};
use sedge_labels::Event;
use serde::Serialize;

use crate::Failure;
use crate::excerpts::Excerpts;
use crate::picture::Picture;
use crate::sound::{self, Playback};

/// Seconds of listening before and after an event.
const CONTEXT: f64 = 1.0;
/// Seconds of listening in the longest clip.
const LONGEST: f64 = 20.0;
/// Seconds of listening in the shortest frame of a spectrogram, which resolves a quick trill.
const FRAME: f64 = 0.011;
/// Low bands get longer frames than that, to have this many frequency bins.
const LEAST_DETAIL: usize = 64;
/// Bounds the memory where slow sounds were recorded at a high rate.
const MOST_SAMPLES: f64 = 10e6;

/// What `assets/viewer.js` shows and plays.
#[derive(Serialize)]
pub(crate) struct Clip {
    /// Its start and end in the recording, in seconds.
    span: [f64; 2],
    /// Whether the event was too long for it.
    capped: bool,
    speed: f64,
    gain: f32,
    wav: String,
    band: [f64; 2],
    rows: usize,
    shades: String,
}

/// Cuts the clips of one recording, in order of onset.
pub(crate) struct Cutter<'a> {
    excerpts: Excerpts<'a>,
    path: &'a Path,
    rate: f64,
    band: [f64; 2],
    playback: Playback,
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(reader: AudioReader<'a>, path: &'a Path, [low, high]: [f64; 2]) -> Self {
        let rate = f64::from(reader.summary().sample_rate);
        let high = high.min(rate / 2.0);
        // A recording that has nothing in the band is shown whole.
        let band = if low < high && high >= 1.0 {
            [low, high]
        } else {
            [0.0, rate / 2.0]
        };
        Self {
            excerpts: Excerpts::new(reader),
            path,
            rate,
            band,
            playback: Playback::new(rate, band[1]),
        }
    }

    pub(crate) fn cut(&mut self, event: &Event) -> Result<Clip, Failure> {
        let Playback { speed, stride } = self.playback;
        let longest = (LONGEST * speed).min(MOST_SAMPLES / self.rate);
        let context = longest * CONTEXT / LONGEST;
        let from = (event.onset - context).max(0.0);
        let to = (event.offset + context).min(from + longest);
        let position = |seconds: f64| (seconds * self.rate).round() as u64;
        let (first, onset) = (position(from), position(event.onset));
        let samples = self.excerpts.take(first..position(to))?;
        let end = first + samples.len() as u64;
        if samples.is_empty() || end < onset {
            return Err(Failure::Short {
                path: self.path.into(),
                seconds: self.excerpts.reader.summary().seconds(),
                onset: event.onset,
            });
        }
        let (samples, rate) = (self.playback.thin(samples), self.rate / stride as f64);
        let gain = sound::gain(&samples);
        let detail = ((FRAME * speed * self.band[1]) as usize).max(LEAST_DETAIL);
        let picture = Picture::new(&samples, rate, self.band, detail)?;
        Ok(Clip {
            span: [first, end].map(|position| position as f64 / self.rate),
            capped: to < event.offset,
            speed,
            gain,
            wav: BASE64_STANDARD.encode(wav_bytes(&samples, gain, (rate * speed).round() as u32)),
            band: picture.band,
            rows: picture.rows,
            shades: BASE64_STANDARD.encode(picture.shades),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(seconds: f64, rate: u32, band: [f64; 2], [onset, offset]: [f64; 2]) -> Option<Clip> {
        let length = (seconds * f64::from(rate)) as usize;
        let samples: Vec<_> = (0..length).map(|at| 0.01 * (at as f32).sin()).collect();
        let reader = AudioReader::from_samples(&samples, rate).unwrap();
        let event = Event::new(onset, offset, "call");
        Cutter::new(reader, Path::new(""), band).cut(&event).ok()
    }

    #[test]
    fn a_quiet_bat_is_slowed_and_raised() {
        let clip = cut(1.0, 384_000, [15e3, 192e3], [0.5, 0.6]).unwrap();
        assert_eq!((clip.span, clip.capped), ([0.4, 0.7], false));
        let bytes = BASE64_STANDARD.decode(clip.wav).unwrap();
        let mut wav = hound::WavReader::new(&bytes[..]).unwrap();
        assert_eq!([wav.spec().sample_rate, wav.len()], [38_400, 3 * 38_400]);
        let peak = wav.samples::<i16>().map(Result::unwrap).max().unwrap();
        assert!((22_000..24_000).contains(&peak), "{peak}");
    }

    #[test]
    fn a_clip_ends_with_the_cap_or_the_recording() {
        let extent = |times| cut(30.0, 8000, [0.0, 4e3], times).map(|it| (it.span, it.capped));
        assert_eq!(extent([0.5, 29.0]), Some(([0.0, 20.0], true)));
        assert_eq!(extent([29.0, 30.0]), Some(([28.0, 30.0], false)));
        assert_eq!(extent([30.5, 31.0]), None);
        assert_eq!(extent([1e300, 1e301]), None);
    }

    #[test]
    fn any_band_gives_a_picture_even_of_one_sample() {
        for band in [
            [f64::NAN; 2],
            [2e4, 9e4],
            [0.0, 1.0],
            [3999.0, 4e3],
            [-9.0, -1.0],
        ] {
            for seconds in [1.5 / 8000.0, 1.0] {
                let clip = cut(seconds, 8000, band, [0.0, 0.0]).unwrap();
                assert!(clip.rows >= 16 && clip.band[0] < clip.band[1], "{band:?}");
            }
        }
    }
}
