//! The settings of a recipe, and their limits. `docs/recipes.md` describes them for users.

use std::{fmt::Display, ops::RangeInclusive};

use sedge_feature::FeatureConfig;
use sedge_labels::FrameGrid;
use serde::{Deserialize, Serialize};

use crate::{
    Block, Derived, Fitted, FrameLoss, Head, Initialisation, Kept, OffsetRounding, Scaling,
    Selection, TeacherStart,
};

/// Everything that decides how a detector is built and trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The settings that training has yet to fit to the data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fit: Vec<Fitted>,
    pub features: FeatureConfig,
    pub network: Network,
    pub loss: Loss,
    pub training: Training,
    #[serde(default)]
    pub augment: Augment,
    pub teacher: Teacher,
    pub decoding: Decoding,
}

/// The shape of the CRNN.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Network {
    /// Feature frames that the network sees at once.
    pub window_frames: usize,
    /// What fills a short clip, after compression and before standardising.
    pub padding_value: f64,
    pub scaling: Scaling,
    pub block: Block,
    /// Per block.
    pub channels: Vec<usize>,
    /// Per block: frames and bands in a pooling window.
    pub pools: Vec<[usize; 2]>,
    pub norm_epsilon: f64,
    /// The weight of the newest batch in the running statistics.
    pub norm_momentum: f64,
    pub gru_layers: usize,
    /// Per direction.
    pub gru_units: usize,
    pub dropout: f64,
    /// The width of a linear layer between the GRU and the heads, or 0 for none.
    pub hidden_units: usize,
    pub head: Head,
    pub init: Initialisation,
}

/// What training minimises.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Loss {
    pub frame: FrameLoss,
    /// The weight of the frame loss. At 0, here and below, those labels choose no checkpoint either.
    pub strong: f64,
    /// The weight of the clip BCE.
    pub weak: f64,
    /// The weight of CTL, or of CTC if the network has that head.
    pub sequential: f64,
    /// The most boundaries that CTL lets one position emit.
    pub concurrency: usize,
    /// The labels that a clip gets from its strong labels where no table gives them.
    pub derive: Vec<Derived>,
    pub offset_rounding: OffsetRounding,
}

/// The schedule and the optimiser, which is Adam with PyTorch's constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Training {
    pub epochs: usize,
    /// The shortest schedule, for data sets whose epochs are only a few steps.
    pub min_steps: usize,
    pub batch: usize,
    pub learning_rate: f64,
    /// A longer gradient is scaled down to this length.
    pub max_gradient_norm: f64,
    /// The share of recordings held out to choose the best checkpoint.
    pub validation_share: f64,
    pub select: Selection,
    /// The share of the schedule over which the rate ramps up.
    pub warm_up: f64,
    /// Whether the rate follows half a cosine down to 0.
    #[serde(default)]
    pub cosine_decay: bool,
    /// The rate falls to a tenth after this share of the schedule without a better model or a fall.
    pub cut_rate_after: f64,
    /// The run ends after this share of the schedule without a better model.
    pub stop_after: f64,
    /// The share of steps whose clips are mixed in pairs.
    pub mixup: f64,
    /// Both parameters of the beta distribution of the mixing weight.
    pub mixup_alpha: f64,
    /// Whether long recordings give extra windows around rare classes, and at most an equal share of
    /// each batch to their windows with no events.
    #[serde(default = "yes")]
    pub balance: bool,
    /// Whether each class's scores start at its share of the frames, and not at a half.
    #[serde(default)]
    pub start_at_priors: bool,
    /// Whether each class's decoding is chosen on the validation clips after training.
    #[serde(default)]
    pub tune_decoding: bool,
}

fn yes() -> bool {
    true
}

fn never() -> f64 {
    1.0
}

/// Random changes to the training clips. At 0, each is off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Augment {
    /// The share of clips with frame targets to which another clip's sound and events are added.
    pub paste: f64,
    /// How many more times each clip gets that chance.
    pub paste_repeats: usize,
    /// Those clips are rolled in time, and their speed changes by a factor of up to 1 plus this.
    pub stretch: f64,
    /// The spectrum moves up or down by up to so many bands.
    pub shift_bands: f64,
}

/// The mean teacher, which runs when there is unlabelled audio, or weak labels to give times to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Teacher {
    /// The weight of the consistency terms once it has ramped up.
    pub weight: f64,
    /// The share of the schedule over which it does.
    pub ramp: f64,
    /// The most of its own weights that the teacher keeps in a step.
    pub decay: f64,
    /// The deviation of the noise whose magnitude is added to the teacher's linear features.
    pub noise: f64,
    pub start: TeacherStart,
    pub keep: Kept,
    /// Whether the first half of the schedule has CTL against the teacher's sequence in place of the
    /// MSE of the frames.
    pub sequential_phase: bool,
    /// Whether that half also goes without the supervised frame loss.
    pub pause_strong: bool,
    /// The median filter that the teacher's frames pass before they become a sequence.
    pub median_frames: usize,
    /// If under 1, there are no consistency terms. After this share of the schedule the teacher gives
    /// frame targets to the weak and unlabelled clips.
    #[serde(default = "never")]
    pub labels_after: f64,
}

impl Teacher {
    pub fn gives_labels(&self) -> bool {
        self.labels_after < 1.0
    }
}

/// How frame scores become events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Decoding {
    /// A frame is active from this score up.
    pub threshold: f64,
    /// The length of the median filter, in output frames.
    pub median_frames: usize,
    /// If given, change points set each event's extent, and the threshold only chooses among events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub boxes: Option<Boxes>,
}

/// Change-point sound event bounding boxes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Boxes {
    /// A change is measured between so many frames before a boundary and so many after it.
    pub step_frames: usize,
    /// A gap is bridged if the peaks on both sides stay under its lowest score times this ratio,
    /// plus the difference.
    pub merge_ratio: f64,
    pub merge_difference: f64,
    /// A box is settled after so many frames, which bounds the delay on live audio.
    pub longest_frames: usize,
}

impl Recipe {
    /// Names the first setting that is outside its limits.
    pub fn validate(&self) -> Result<(), String> {
        self.network.validate(&self.features)?;
        self.decoding.validate()?;
        let Self {
            loss,
            training,
            augment,
            teacher,
            ..
        } = self;
        within("loss.strong", loss.strong, 0.0..=1e6)?;
        within("loss.weak", loss.weak, 0.0..=1e6)?;
        within("loss.sequential", loss.sequential, 0.0..=1e6)?;
        within("loss.concurrency", loss.concurrency, 1..=1_000_000)?;
        within("training.epochs", training.epochs, 1..=1_000_000)?;
        within("training.min_steps", training.min_steps, 0..=1_000_000_000)?;
        within("training.batch", training.batch, 1..=4096)?;
        within(
            "training.learning_rate",
            training.learning_rate,
            0.0..=f64::INFINITY,
        )?;
        within(
            "training.max_gradient_norm",
            training.max_gradient_norm,
            1e-6..=f64::INFINITY,
        )?;
        within(
            "training.validation_share",
            training.validation_share,
            0.0..=0.9,
        )?;
        for (key, share) in [
            ("training.warm_up", training.warm_up),
            ("training.cut_rate_after", training.cut_rate_after),
            ("training.stop_after", training.stop_after),
            ("training.mixup", training.mixup),
            ("augment.paste", augment.paste),
            ("augment.stretch", augment.stretch),
            ("teacher.ramp", teacher.ramp),
            ("teacher.decay", teacher.decay),
            ("teacher.labels_after", teacher.labels_after),
        ] {
            within(key, share, 0.0..=1.0)?;
        }
        within("training.mixup_alpha", training.mixup_alpha, 1e-3..=1e3)?;
        within("augment.paste_repeats", augment.paste_repeats, 0..=16)?;
        within("augment.shift_bands", augment.shift_bands, 0.0..=64.0)?;
        within("teacher.weight", teacher.weight, 0.0..=1e6)?;
        within("teacher.noise", teacher.noise, 0.0..=1e6)?;
        median_length("teacher.median_frames", teacher.median_frames)?;
        if teacher.gives_labels() && loss.strong == 0.0 {
            return Err("teacher.labels_after must be 1 while loss.strong is 0".into());
        }
        self.validate_head()
    }

    fn validate_head(&self) -> Result<(), String> {
        let loss = &self.loss;
        let needs_probabilities = loss.frame != FrameLoss::Mse
            || loss.weak > 0.0
            || loss.sequential > 0.0
            || self.teacher.sequential_phase;
        let fault = match self.network.head {
            Head::Linear if needs_probabilities => {
                "a linear network.head gives no probabilities: it needs loss.frame = \"mse\", \
                 weights of 0 for loss.weak and loss.sequential, and no teacher.sequential_phase"
            }
            Head::Ctc if loss.strong > 0.0 || loss.weak > 0.0 => {
                "a ctc network.head needs weights of 0 for loss.strong and loss.weak; \
                 attention_and_ctc takes them"
            }
            _ => return Ok(()),
        };
        Err(fault.into())
    }
}

impl Network {
    /// Names the first setting, of the network or of its features, that is outside its limits.
    pub fn validate(&self, features: &FeatureConfig) -> Result<(), String> {
        features.validate().map_err(|cause| cause.to_string())?;
        self.validate_layers(features.bands)?;
        within("network.window_frames", self.window_frames, 1..=100_000)?;
        if !self.window_frames.is_multiple_of(self.time_pool()) {
            let pool = self.time_pool();
            return Err(format!(
                "network.window_frames must be a multiple of {pool}, the pooling in time"
            ));
        }
        Ok(())
    }

    /// The same for the settings that are never fitted to data.
    pub(crate) fn validate_layers(&self, all_bands: usize) -> Result<(), String> {
        within("features.bands", all_bands, 1..=1024)?;
        within(
            "the length of network.channels",
            self.channels.len(),
            1..=12,
        )?;
        if self.pools.len() != self.channels.len() {
            return Err("network.pools must have as many entries as network.channels".into());
        }
        let mut bands = all_bands;
        for (&channels, &[window_frames, window_bands]) in self.channels.iter().zip(&self.pools) {
            within("an entry of network.channels", channels, 1..=512)?;
            within(
                "the frames of an entry of network.pools",
                window_frames,
                1..=8,
            )?;
            within(
                "the bands of an entry of network.pools",
                window_bands,
                1..=16,
            )?;
            bands /= window_bands;
        }
        if bands == 0 {
            return Err(format!("network.pools leave none of the {all_bands} bands"));
        }
        let outputs = bands * self.channels[self.channels.len() - 1];
        within(
            "channels times bands after the last block",
            outputs,
            1..=16_384,
        )?;
        within("network.padding_value", self.padding_value, -1e6..=1e6)?;
        within("network.norm_epsilon", self.norm_epsilon, 1e-12..=1.0)?;
        within("network.norm_momentum", self.norm_momentum, 1e-6..=1.0)?;
        within("network.gru_layers", self.gru_layers, 1..=8)?;
        within("network.gru_units", self.gru_units, 1..=512)?;
        within("network.hidden_units", self.hidden_units, 0..=4096)?;
        within("network.dropout", self.dropout, 0.0..=0.95)
    }

    /// Feature frames per output frame.
    pub fn time_pool(&self) -> usize {
        self.pools.iter().map(|[frames, _]| frames).product()
    }

    /// The output frames in time.
    pub fn output_grid(&self, features: &FeatureConfig) -> FrameGrid {
        FrameGrid {
            samples_per_frame: features.hop * self.time_pool(),
            sample_rate: features.sample_rate,
        }
    }
}

impl Decoding {
    /// Names the first setting that is outside its limits.
    pub fn validate(&self) -> Result<(), String> {
        within("decoding.threshold", self.threshold, 0.0..=1.0)?;
        if let Some(boxes) = self.boxes {
            within("decoding.boxes.step_frames", boxes.step_frames, 1..=1000)?;
            within("decoding.boxes.merge_ratio", boxes.merge_ratio, 1.0..=1e6)?;
            within(
                "decoding.boxes.merge_difference",
                boxes.merge_difference,
                0.0..=1.0,
            )?;
            within(
                "decoding.boxes.longest_frames",
                boxes.longest_frames,
                1..=100_000,
            )?;
        }
        median_length("decoding.median_frames", self.median_frames)
    }
}

fn median_length(key: &str, frames: usize) -> Result<(), String> {
    within(key, frames, 1..=1001)?;
    if frames.is_multiple_of(2) {
        return Err(format!("{key} must be odd"));
    }
    Ok(())
}

fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    limits: RangeInclusive<T>,
) -> Result<(), String> {
    if limits.contains(&value) {
        return Ok(());
    }
    Err(format!(
        "{key} is {value}, but must be from {} to {}",
        limits.start(),
        limits.end()
    ))
}
