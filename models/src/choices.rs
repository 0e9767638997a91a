//! The settings that are a choice between words.

use sedge_labels::Rounding;
use serde::{Deserialize, Serialize};

/// How features become the network's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scaling {
    /// By the mean and deviation of each band over the training clips.
    Standard,
    /// Each window by itself, to the range from 0 to 1.
    MinMax,
}

/// What follows the convolution and batch norm of each block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    /// A gate, dropout and average pooling.
    Gated,
    /// ReLU, max pooling and dropout.
    Relu,
}

/// The outputs of the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Head {
    /// Frame probabilities, and clip probabilities by attention.
    Attention,
    /// Frame scores with no activation, and no dropout before them.
    Linear,
    /// A softmax over the blank, onsets and offsets, which detection decodes.
    Ctc,
    /// Both. Detection uses the frame probabilities.
    AttentionAndCtc,
}

impl Head {
    pub fn has_attention(self) -> bool {
        matches!(self, Self::Attention | Self::AttentionAndCtc)
    }

    /// If so, sequences train with CTC and not with CTL.
    pub fn has_ctc(self) -> bool {
        matches!(self, Self::Ctc | Self::AttentionAndCtc)
    }
}

/// The distributions of the initial weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Initialisation {
    Dcase2019,
    /// The defaults of its layers.
    Pytorch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameLoss {
    Bce,
    Mse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Derived {
    Weak,
    Sequential,
}

/// Which frames an event marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OffsetRounding {
    /// From the frame in which it starts, without the one in which it ends.
    Floor,
    /// With that one too.
    Ceil,
    /// Between the frame edges nearest to its own, and at least one.
    Nearest,
}

impl From<OffsetRounding> for Rounding {
    fn from(rounding: OffsetRounding) -> Self {
        match rounding {
            OffsetRounding::Floor => Self::Floor,
            OffsetRounding::Ceil => Self::Ceil,
            OffsetRounding::Nearest => Self::Nearest,
        }
    }
}

/// A setting that training can fit to the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fitted {
    #[serde(rename = "features.sample_rate")]
    SampleRate,
    #[serde(rename = "features.min_frequency")]
    MinFrequency,
    #[serde(rename = "features.max_frequency")]
    MaxFrequency,
    #[serde(rename = "features.hop")]
    Hop,
    #[serde(rename = "features.fft_size")]
    FftSize,
    #[serde(rename = "features.compression")]
    Compression,
    #[serde(rename = "network.window_frames")]
    WindowFrames,
    #[serde(rename = "training.batch")]
    Batch,
    #[serde(rename = "training.min_steps")]
    MinSteps,
    #[serde(rename = "teacher.labels_after")]
    LabelsAfter,
}

impl Fitted {
    /// Whether it is fitted to the audio, and is part of a model.
    pub fn shapes_the_input(self) -> bool {
        !matches!(self, Self::Batch | Self::MinSteps | Self::LabelsAfter)
    }
}

/// What chooses the best checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    /// Macro event F plus macro tagging F.
    EventF,
    /// Macro intersection-based F plus macro tagging F.
    IntersectionF,
    Loss,
}

/// The first weights of a teacher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TeacherStart {
    Random,
    /// The student's.
    Copy,
}

/// Which network is validated and saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Student,
    Teacher,
}
