//! The formats that symphonia decodes, kept on their time line when packets are lost.

use std::io::{ErrorKind, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use symphonia::core::audio::GenericAudioBufferRef;
use symphonia::core::codecs::audio::well_known::{CODEC_ID_AAC, CODEC_ID_MP3};
use symphonia::core::codecs::audio::{AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::well_known::{FORMAT_ID_ADTS, FORMAT_ID_ISOMP4, FORMAT_ID_MP3};
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, TimeBase};

use super::mp4::{self, Edit};
use super::tracker::FrameTracker;
use super::{BLOCK, Channel, Source};
use crate::Cause;

/// A longer jump in the timestamps is no hole in a recording.
const MAX_HOLE_SECONDS: u64 = 3600;
/// Later holes are only counted.
const MAX_HOLE_WARNINGS: usize = 5;
/// With its checksum.
const ADTS_HEADER_BYTES: u64 = 9;
/// For AAC that states no delay: the least that an encoder can have, and that of FFmpeg's.
const LEAST_AAC_DELAY: u64 = 1024;

pub(super) fn forward_only(bytes: impl Read + Send + Sync + 'static) -> Box<dyn MediaSource> {
    Box::new(ReadOnlySource::new(bytes))
}

/// `path` names the file behind `bytes`, if they are the whole of it.
pub(super) fn open(
    bytes: Box<dyn MediaSource>,
    path: Option<&Path>,
    channel: Channel,
    warnings: &mut Vec<String>,
) -> Result<Box<dyn Source>, Cause> {
    let packets = guarded(|| Packets::new(bytes, path, channel)).map_err(cause)??;
    if packets.track.origin > 0 {
        let missing = packets.time(packets.track.origin.unsigned_abs());
        warnings.push(format!(
            "the first {missing} are missing; times count from there"
        ));
    }
    Ok(Box::new(packets))
}

/// symphonia panics on some damaged input, and one file must not end a night's work.
fn guarded<T>(call: impl FnOnce() -> T) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|_| Error::DecodeError("the decoder fails on it"))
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
    time_base: Option<TimeBase>,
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
            // A decoder may know better than the container.
            sample_rate: decoder.codec_params().sample_rate.unwrap_or(0),
            decoder,
            time_base: track.time_base,
            origin: track.start_ts.get().max(0) - position as i64,
            end: track
                .num_frames
                .map(|length| length.saturating_add(position)),
            encoder_padding: track.padding.unwrap_or(0).into(),
        })
    }
}

/// How a format shows that samples are missing.
enum Holes {
    Timestamps,
    /// MP3 and ADTS have no timestamps.
    SkippedBytes(FrameTracker),
    /// Those of M4A may follow another clock than the samples, but its index lists every packet.
    /// This is the length of the packets that have failed since the last good one.
    FailedPackets(u64),
}

struct Packets {
    format: Box<dyn FormatReader>,
    track: Track,
    finder: Holes,
    /// The part of the encoder's delay that is still to be dropped, and the recording's length,
    /// where symphonia does not see to them.
    edit: Edit,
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
    fn new(
        bytes: Box<dyn MediaSource>,
        path: Option<&Path>,
        channel: Channel,
    ) -> Result<Self, Cause> {
        let stream = MediaSourceStream::new(bytes, Default::default());
        let mut format = symphonia::default::get_probe()
            .probe(&Hint::new(), stream, Default::default(), Default::default())
            .map_err(cause)?;
        let mut track = Track::select(&*format, 0)?;
        let codec = track.decoder.codec_params();
        if let Some(channels) = &codec.channels {
            channel.index(channels.count())?;
        }
        let mut edit = Edit {
            delay: if codec.codec == CODEC_ID_AAC {
                LEAST_AAC_DELAY
            } else {
                0
            },
            length: None,
        };
        let finder = match (format.format_info().format, path) {
            (FORMAT_ID_MP3, Some(path)) => Holes::SkippedBytes(FrameTracker::open(path, 0)?),
            (FORMAT_ID_ADTS, Some(path)) => {
                Holes::SkippedBytes(FrameTracker::open(path, ADTS_HEADER_BYTES)?)
            }
            (FORMAT_ID_ISOMP4, Some(path)) => {
                edit = mp4::edit(path, &mut *format, track.sample_rate)?.unwrap_or(edit);
                track.end = None;
                Holes::FailedPackets(0)
            }
            _ => Holes::Timestamps,
        };
        Ok(Self {
            format,
            track,
            finder,
            edit,
            channel,
            position: 0,
            holes: 0,
            silence: 0,
            decoded: Vec::new(),
            planes: Vec::new(),
        })
    }

    /// Takes in one packet, or returns `false` at the end of what can be read.
    fn advance(&mut self, warnings: &mut Vec<String>) -> Result<bool, Cause> {
        if self
            .edit
            .length
            .is_some_and(|length| self.position >= length)
        {
            return Ok(false);
        }
        let is_adts = self.format.format_info().format == FORMAT_ID_ADTS;
        let trouble = match guarded(|| self.format.next_packet()).flatten() {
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
            Err(Error::ResetRequired) => {
                match guarded(|| Track::select(&*self.format, self.position)) {
                    Ok(Ok(track)) if track.sample_rate == self.track.sample_rate => {
                        self.track = track;
                        return Ok(true);
                    }
                    _ => "the sample rate or the codec changes".into(),
                }
            }
            Ok(None) if matches!(self.finder, Holes::FailedPackets(1..)) => {
                "the rest is damaged".into()
            }
            Ok(None) => match self.track.end.filter(|&end| end > self.position) {
                Some(end) => format!("the header gives a length of {}", self.time(end)),
                None => return Ok(false),
            },
            Err(Error::IoError(error)) if error.kind() != ErrorKind::UnexpectedEof => {
                return Err(error.into());
            }
            Err(Error::IoError(_)) => "the file is cut short".into(),
            // A false header in a damaged stretch. The next call searches on from it.
            Err(_) if is_adts => return Ok(true),
            Err(error) => error.to_string(),
        };
        if self.position == 0 {
            return Err(Cause::Damaged("none of its audio can be decoded"));
        }
        warnings.push(format!(
            "only {} could be read: {trouble}",
            self.time(self.position)
        ));
        Ok(false)
    }

    /// Decodes into `self.decoded`, and returns how many samples are missing before those.
    fn decode(&mut self, mut packet: Packet) -> Result<u64, Cause> {
        let is_mp3 = self.track.decoder.codec_params().codec == CODEC_ID_MP3;
        if is_mp3 && packet.trim_end.get() > self.track.encoder_padding {
            // The header's length covers only the first of several joined files.
            packet.trim_end = Duration::ZERO;
        }
        // A packet that fails shows up as a hole before the next good one.
        let decoder = &mut self.track.decoder;
        let Ok(Ok(audio)) = guarded(|| decoder.decode(&packet)) else {
            if let (Holes::FailedPackets(lost), Some(unit)) =
                (&mut self.finder, self.track.time_base)
            {
                let length = mp4::samples(packet.dur.get(), unit, self.track.sample_rate);
                *lost = lost.saturating_add(length);
            }
            return Ok(0);
        };
        mix(&audio, self.channel, &mut self.planes, &mut self.decoded)?;
        let hole = match &mut self.finder {
            Holes::SkippedBytes(tracker) => {
                tracker.frames_lost_before(&packet.data)? * packet.dur.get()
            }
            _ if self.decoded.is_empty() => 0,
            Holes::FailedPackets(lost) => std::mem::take(lost),
            Holes::Timestamps => {
                let start = packet
                    .pts
                    .get()
                    .saturating_add_unsigned(packet.trim_start.get());
                let start = u64::try_from(start.saturating_sub(self.track.origin)).unwrap_or(0);
                start.saturating_sub(self.position)
            }
        };
        let hole = self.trim(hole);
        self.position += self.decoded.len() as u64;
        Ok(hole)
    }

    /// Drops what lies outside the edit, from `self.decoded` and from the hole before it.
    fn trim(&mut self, hole: u64) -> u64 {
        let Edit { delay, length } = &mut self.edit;
        let early = (*delay).min(hole.saturating_add(self.decoded.len() as u64));
        *delay -= early;
        self.decoded.drain(..early.saturating_sub(hole) as usize);
        let hole = hole.saturating_sub(early);
        if let Some(length) = length {
            // One sample stays, because a hole is only ever read before a sample.
            let room = length
                .saturating_sub(self.position.saturating_add(hole))
                .max(1);
            self.decoded.truncate(room.try_into().unwrap_or(usize::MAX));
        }
        hole
    }

    fn fill(&mut self, hole: u64, warnings: &mut Vec<String>) {
        self.holes += 1;
        if self.holes <= MAX_HOLE_WARNINGS {
            let start = self.time(self.position - self.decoded.len() as u64);
            let length = self.time(hole);
            let doubt = if matches!(self.finder, Holes::SkippedBytes(_)) {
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
