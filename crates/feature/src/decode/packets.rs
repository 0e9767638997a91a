//! The formats that symphonia decodes, kept on their time line when packets are lost.

use std::io::{ErrorKind, Read};
use std::path::Path;

use symphonia::core::audio::GenericAudioBufferRef;
use symphonia::core::codecs::audio::well_known::CODEC_ID_MP3;
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;
use symphonia::core::units::Duration;

use super::mp3::FrameTracker;
use super::{BLOCK, Channel, Source};
use crate::Cause;

/// A longer jump in the timestamps is no hole in a recording.
const MAX_HOLE_SECONDS: u64 = 3600;
/// Later holes are only counted.
const MAX_HOLE_WARNINGS: usize = 5;

pub(super) fn forward_only(bytes: impl Read + Send + Sync + 'static) -> Box<dyn MediaSource> {
    Box::new(ReadOnlySource::new(bytes))
}

/// `path` names the file behind `bytes`, if that may be an MP3 file.
pub(super) fn open(
    bytes: Box<dyn MediaSource>,
    path: Option<&Path>,
    channel: Channel,
    warnings: &mut Vec<String>,
) -> Result<Box<dyn Source>, Cause> {
    let stream = MediaSourceStream::new(bytes, Default::default());
    let format = symphonia::default::get_probe()
        .probe(&Hint::new(), stream, Default::default(), Default::default())
        .map_err(cause)?;
    let track = Track::select(&*format, 0)?;
    if track.origin > 0 {
        let seconds = track.origin as f64 / f64::from(track.sample_rate);
        warnings.push(format!(
            "the first {seconds:.3} s are missing; times count from there"
        ));
    }
    let is_mp3 = track.decoder.codec_params().codec == CODEC_ID_MP3;
    let mp3 = path
        .filter(|_| is_mp3)
        .map(FrameTracker::open)
        .transpose()?;
    Ok(Box::new(Packets {
        format,
        track,
        mp3,
        channel,
        position: 0,
        holes: 0,
        silence: 0,
        decoded: Vec::new(),
        planes: Vec::new(),
    }))
}

fn cause(error: Error) -> Cause {
    match error {
        Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => Cause::CutHeader,
        Error::IoError(error) => Cause::Io(error),
        Error::DecodeError(reason) | Error::LimitError(reason) => Cause::Damaged(reason),
        Error::Unsupported(_) => Cause::Unsupported,
        _ => Cause::Damaged("its streams cannot be followed"),
    }
}

struct Track {
    id: u32,
    decoder: Box<dyn AudioDecoder>,
    sample_rate: u32,
    /// The timestamp of the recording's first sample.
    origin: i64,
    /// Where the header says that the track ends, in samples of the recording.
    end: Option<u64>,
    encoder_padding: u64,
}

impl Track {
    /// The audio track of a stream that starts `position` samples into the recording.
    fn select(format: &dyn FormatReader, position: u64) -> Result<Self, Cause> {
        let track = format
            .default_track(TrackType::Audio)
            .ok_or(Cause::Unsupported)?;
        let codec = track
            .codec_params
            .as_ref()
            .and_then(|c| c.audio())
            .ok_or(Cause::Unsupported)?;
        let decoder = symphonia::default::get_codecs()
            .make_audio_decoder(codec, &AudioDecoderOptions::default().gapless(true))
            .map_err(cause)?;
        Ok(Self {
            id: track.id,
            decoder,
            sample_rate: codec.sample_rate.unwrap_or(0),
            origin: track.start_ts.get().max(0) - position as i64,
            end: track
                .num_frames
                .map(|length| length.saturating_add(position)),
            encoder_padding: track.padding.unwrap_or(0).into(),
        })
    }
}

struct Packets {
    format: Box<dyn FormatReader>,
    track: Track,
    mp3: Option<FrameTracker>,
    channel: Channel,
    /// Samples so far, with those that wait in `silence` and `decoded`.
    position: u64,
    holes: usize,
    /// The rest of the hole before `decoded`.
    silence: u64,
    decoded: Vec<f32>,
    planes: Vec<Vec<f32>>,
}

impl Source for Packets {
    fn sample_rate(&self) -> u32 {
        self.track.sample_rate
    }

    fn read(&mut self, samples: &mut Vec<f32>, warnings: &mut Vec<String>) -> Result<bool, Cause> {
        while self.decoded.is_empty() {
            if !self.advance(warnings)? {
                if self.holes > MAX_HOLE_WARNINGS {
                    warnings.push(format!(
                        "the file is damaged in {} places in all",
                        self.holes
                    ));
                }
                return Ok(false);
            }
        }
        let silence = self.silence.min(BLOCK as u64);
        self.silence -= silence;
        samples.resize(samples.len() + silence as usize, 0.0);
        if self.silence == 0 {
            samples.append(&mut self.decoded);
        }
        Ok(true)
    }
}

impl Packets {
    /// Takes in one packet, or returns `false` at the end of what can be read.
    fn advance(&mut self, warnings: &mut Vec<String>) -> Result<bool, Cause> {
        let trouble = match self.format.next_packet() {
            Ok(Some(packet)) if packet.track_id != self.track.id => return Ok(true),
            Ok(Some(packet)) => match self.decode(packet)? {
                0 => return Ok(true),
                hole if hole <= MAX_HOLE_SECONDS * u64::from(self.track.sample_rate) => {
                    self.fill(hole, warnings);
                    return Ok(true);
                }
                _ => "the timestamps jump by more than an hour".into(),
            },
            // Ogg streams can be chained, each with headers of its own.
            Err(Error::ResetRequired) => match Track::select(&*self.format, self.position) {
                Ok(track) if track.sample_rate == self.track.sample_rate => {
                    self.track = track;
                    return Ok(true);
                }
                _ => "the sample rate or the codec changes".into(),
            },
            Ok(None) => match self.track.end.filter(|&end| end > self.position) {
                Some(end) => format!("the header gives a length of {}", self.time(end)),
                None => return Ok(false),
            },
            Err(Error::IoError(error)) if error.kind() != ErrorKind::UnexpectedEof => {
                return Err(error.into());
            }
            Err(Error::IoError(_)) => "the file is cut short".into(),
            Err(error) => error.to_string(),
        };
        warnings.push(format!(
            "only {} could be read: {trouble}",
            self.time(self.position)
        ));
        Ok(false)
    }

    /// Decodes into `self.decoded`, and returns how many samples are missing before those.
    fn decode(&mut self, mut packet: Packet) -> Result<u64, Cause> {
        if self.mp3.is_some() && packet.trim_end.get() > self.track.encoder_padding {
            // The header's length covers only the first of several joined files.
            packet.trim_end = Duration::ZERO;
        }
        // A packet that fails shows up as a hole before the next good one.
        let Ok(audio) = self.track.decoder.decode(&packet) else {
            return Ok(0);
        };
        mix(&audio, self.channel, &mut self.planes, &mut self.decoded)?;
        let hole = match &mut self.mp3 {
            Some(tracker) => tracker.frames_lost_before(&packet.data)? * packet.dur.get(),
            None if self.decoded.is_empty() => 0,
            None => {
                let start = packet
                    .pts
                    .get()
                    .saturating_add_unsigned(packet.trim_start.get());
                let start = u64::try_from(start.saturating_sub(self.track.origin)).unwrap_or(0);
                start.saturating_sub(self.position)
            }
        };
        self.position += self.decoded.len() as u64;
        Ok(hole)
    }

    fn fill(&mut self, hole: u64, warnings: &mut Vec<String>) {
        self.holes += 1;
        if self.holes <= MAX_HOLE_WARNINGS {
            let start = self.time(self.position - self.decoded.len() as u64);
            let length = self.time(hole);
            let doubt = if self.mp3.is_some() {
                "; later times rest on this estimate"
            } else {
                ""
            };
            warnings.push(format!(
                "{length} are damaged near {start}, and read as silence{doubt}"
            ));
        }
        self.silence += hole;
        self.position += hole;
    }

    fn time(&self, samples: u64) -> String {
        format!(
            "{:.3} s",
            samples as f64 / f64::from(self.track.sample_rate)
        )
    }
}

fn mix(
    audio: &GenericAudioBufferRef,
    channel: Channel,
    planes: &mut Vec<Vec<f32>>,
    mono: &mut Vec<f32>,
) -> Result<(), Cause> {
    audio.copy_to_vecs_planar(planes);
    let planes = match channel.index(planes.len())? {
        Some(index) => &planes[index..=index],
        None => planes,
    };
    mono.resize(audio.frames(), 0.0);
    let share = 1.0 / planes.len() as f32;
    for plane in planes {
        for (sum, sample) in mono.iter_mut().zip(plane) {
            *sum += share * *sample;
        }
    }
    Ok(())
}
