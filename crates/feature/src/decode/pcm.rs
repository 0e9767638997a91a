//! Uncompressed samples, from a file or a pipe.

use std::fmt;
use std::io::{ErrorKind, Read};
use std::str::FromStr;

use super::{BLOCK, Channel, Source};
use crate::{Cause, ParseError};

const MAX_READ_BYTES: usize = 1 << 18;

/// How one sample is stored. Its text is FFmpeg's name for it, such as `s16le`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    U8,
    S16Le,
    S24Le,
    S32Le,
    F32Le,
    F64Le,
}

impl Encoding {
    pub const ALL: [Self; 6] = [
        Self::U8,
        Self::S16Le,
        Self::S24Le,
        Self::S32Le,
        Self::F32Le,
        Self::F64Le,
    ];

    fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::S16Le => 2,
            Self::S24Le => 3,
            Self::S32Le | Self::F32Le => 4,
            Self::F64Le => 8,
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_ascii_lowercase())
    }
}

impl FromStr for Encoding {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::ALL
            .into_iter()
            .find(|encoding| encoding.to_string().eq_ignore_ascii_case(text))
            .ok_or_else(|| ParseError::new(text, "u8, s16le, s24le, s32le, f32le or f64le"))
    }
}

/// The layout of interleaved samples that have no header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawPcm {
    pub encoding: Encoding,
    pub sample_rate: u32,
    pub channels: u16,
}

impl RawPcm {
    /// The size of one sample of every channel.
    pub(super) fn frame_bytes(self) -> usize {
        usize::from(self.channels) * self.encoding.bytes()
    }
}

pub(super) struct Pcm<R> {
    data: R,
    layout: RawPcm,
    only: Option<usize>,
    bytes: Vec<u8>,
    /// The bytes of an incomplete frame, at the start of `bytes`.
    held: usize,
}

impl<R> Pcm<R> {
    pub(super) fn new(data: R, layout: RawPcm, channel: Channel) -> Result<Self, Cause> {
        let only = channel.index(layout.channels.into())?;
        let frame = layout.frame_bytes();
        Ok(Self {
            data,
            layout,
            only,
            bytes: vec![0; frame * (MAX_READ_BYTES / frame).min(BLOCK)],
            held: 0,
        })
    }

    /// Appends the mono samples of the first `end` bytes.
    fn convert(&self, end: usize, samples: &mut Vec<f32>) {
        let from_32_bits = |bytes| i32::from_le_bytes(bytes) as f32 / 2_147_483_648.0;
        // Integers are aligned to the top of their bytes, so fewer valid bits need no shift.
        match self.layout.encoding {
            Encoding::U8 => self.mix(end, samples, |[x]| (f32::from(x) - 128.0) / 128.0),
            Encoding::S16Le => {
                self.mix(end, samples, |x| f32::from(i16::from_le_bytes(x)) / 32768.0)
            }
            Encoding::S24Le => self.mix(end, samples, |[x, y, z]| from_32_bits([0, x, y, z])),
            Encoding::S32Le => self.mix(end, samples, from_32_bits),
            Encoding::F32Le => self.mix(end, samples, f32::from_le_bytes),
            Encoding::F64Le => self.mix(end, samples, |x| f64::from_le_bytes(x) as f32),
        }
    }

    fn mix<const WIDTH: usize>(
        &self,
        end: usize,
        samples: &mut Vec<f32>,
        value: impl Fn([u8; WIDTH]) -> f32,
    ) {
        let (values, _) = self.bytes[..end].as_chunks::<WIDTH>();
        let channels = usize::from(self.layout.channels);
        let frames = values.chunks_exact(channels);
        // A channel count that the compiler knows lets it vectorise the usual cases.
        match (channels, self.only) {
            (1, _) => samples.extend(values.iter().map(|&only| value(only))),
            (_, Some(index)) => samples.extend(frames.map(|frame| value(frame[index]))),
            (2, None) => {
                let (pairs, _) = values.as_chunks();
                samples.extend(pairs.iter().map(|&[a, b]| (value(a) + value(b)) / 2.0));
            }
            (_, None) => samples.extend(
                frames.map(|frame| frame.iter().map(|&x| value(x)).sum::<f32>() / channels as f32),
            ),
        }
    }
}

impl<R: Read + Send> Source for Pcm<R> {
    fn sample_rate(&self) -> u32 {
        self.layout.sample_rate
    }

    /// Never waits for more than one frame, so that live audio is not held back.
    fn read(&mut self, samples: &mut Vec<f32>, warnings: &mut Vec<String>) -> Result<bool, Cause> {
        let frame = self.layout.frame_bytes();
        while self.held < frame {
            match self.data.read(&mut self.bytes[self.held..]) {
                Ok(0) => {
                    if self.held > 0 {
                        let warning = "the audio ends in the middle of a sample, which is left out";
                        warnings.push(warning.into());
                    }
                    return Ok(false);
                }
                Ok(count) => self.held += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
        let whole = self.held - self.held % frame;
        self.convert(whole, samples);
        self.bytes.copy_within(whole..self.held, 0);
        self.held -= whole;
        Ok(true)
    }
}
