//! Fitting a recipe to its data. Each choice starts from the settings before it, whether those were
//! fitted or given.

mod survey;

use sedge_feature::{Compression, SAMPLE_RATES};
use sedge_recipes::{Fitted, Recipe};

use crate::sources::Source;
use crate::{Error, Job, Progress, teacher};
use survey::{Band, Survey, is_all_timed};

/// Resampling keeps this share of the band below half the new rate.
const PASS_BAND: f64 = 0.94;
/// Finer frames place edges better, but hear faint calls worse and take longer to learn.
const FRAMES_PER_BRIEF_EVENT: f64 = 2.5;
/// Well within the 200 ms that the event metric allows.
const USUAL_FRAME_SECONDS: f64 = 0.05;
/// Even the briefest class needs no more frames than this.
const MOST_FRAMES_PER_BRIEF_EVENT: f64 = 16.0;
const WINDOW_FRAMES: std::ops::RangeInclusive<f64> = 128.0..=512.0;
const MOST_UNTIMED_FRAMES: f64 = 1024.0;
const MOST_OF_A_WINDOW: f64 = 0.75;
/// PCEN's running mean spans so many feature frames, or this share of a long event if that is more.
const PCEN_FRAMES: f64 = 40.0;
const PCEN_SHARE_OF_AN_EVENT: f64 = 0.2;
const STEPS_PER_ROOT_OF_LABELS: f64 = 64.0;
const STEPS: std::ops::RangeInclusive<f64> = 500.0..=20_000.0;

/// The job's recipe with nothing left to fit.
pub fn fit(job: &Job, sources: &[Source], report: &dyn Fn(Progress)) -> Result<Recipe, Error> {
    let mut fitter = Fitter {
        recipe: job.recipe.clone(),
        report,
    };
    if fitter.recipe.fit.iter().any(|it| it.shapes_the_input()) {
        let survey = Survey::take(sources, job.channel)?;
        fitter.fit_band(&survey);
        fitter.fit_frames(&survey);
        fitter.fit_window(&survey);
        fitter.fit_background(&survey);
    }
    fitter.fit_teacher(sources);
    fitter.fit_schedule(job, sources);
    fitter.recipe.fit.clear();
    Ok(fitter.recipe)
}

struct Fitter<'a> {
    recipe: Recipe,
    report: &'a dyn Fn(Progress),
}

impl Fitter<'_> {
    fn fits(&self, setting: Fitted) -> bool {
        self.recipe.fit.contains(&setting)
    }

    fn explain(&self, settings: &[Fitted], text: String) {
        if settings.iter().any(|&setting| self.fits(setting)) {
            (self.report)(Progress::Chose(text));
        }
    }

    fn frame_seconds(&self) -> f64 {
        let Recipe {
            features, network, ..
        } = &self.recipe;
        (features.hop as f64 * network.time_pool() as f64) / f64::from(features.sample_rate)
    }

    fn fit_band(&mut self, survey: &Survey) {
        let native = f64::from(survey.sample_rate);
        let (mut low, mut high, reason) = match survey.band {
            Band::Boxed([low, high]) => (
                low / 1.5,
                high * 1.25,
                "the selections' frequency bounds, with a margin",
            ),
            Band::Heard([low, high]) => (
                low / 2.0,
                high * 1.5,
                "where the events stand out from the rest, with a margin",
            ),
            Band::Unknown => (0.0, native / 2.0, "all that the audio holds"),
        };
        high = if self.fits(Fitted::MaxFrequency) {
            high.ceil().min(native / 2.0)
        } else {
            self.recipe.features.max_frequency
        };
        if self.fits(Fitted::SampleRate) {
            // Only rates with a short common period are quick to resample.
            let divisors = (2..=survey.sample_rate / SAMPLE_RATES.start())
                .filter(|&by| survey.sample_rate.is_multiple_of(by));
            let mut lower = divisors.map(|by| survey.sample_rate / by);
            let is_enough = |rate: &u32| PASS_BAND * f64::from(*rate) / 2.0 >= high;
            let needed = survey.sample_rate.max((2.0 * high).ceil() as u32);
            self.recipe.features.sample_rate = lower.rfind(is_enough).unwrap_or(needed);
        }
        if self.fits(Fitted::MaxFrequency) {
            high = high.min(f64::from(self.recipe.features.sample_rate) / 2.0);
            self.recipe.features.max_frequency = high;
        }
        low = if self.fits(Fitted::MinFrequency) {
            low.min(high / 2.0).floor()
        } else {
            self.recipe.features.min_frequency
        };
        self.recipe.features.min_frequency = low;
        self.explain(
            &[Fitted::MinFrequency, Fitted::MaxFrequency],
            format!("a band from {low} to {high} Hz: {reason}"),
        );
        let rate = self.recipe.features.sample_rate;
        self.explain(
            &[Fitted::SampleRate],
            format!(
                "a rate of {rate} Hz: the lowest whole fraction of the audio's {native} Hz that holds this band"
            ),
        );
    }

    fn fit_frames(&mut self, survey: &Survey) {
        let rate = f64::from(self.recipe.features.sample_rate);
        let (seconds, reason) = match &survey.briefest {
            Some((class, length)) => (
                (length / FRAMES_PER_BRIEF_EVENT)
                    .min(USUAL_FRAME_SECONDS.max(length / MOST_FRAMES_PER_BRIEF_EVENT)),
                format!(
                    "the briefest class, {class}, has a median of {:.0} ms",
                    length * 1e3
                ),
            ),
            // Ultrasound comes in briefer calls.
            None => (
                USUAL_FRAME_SECONDS * (48e3 / rate).min(1.0),
                "no event has a length to go by".into(),
            ),
        };
        if self.fits(Fitted::Hop) {
            let hop = seconds * rate / self.recipe.network.time_pool() as f64;
            let most = if self.fits(Fitted::FftSize) {
                32_768
            } else {
                self.recipe.features.fft_size
            };
            self.recipe.features.hop = (hop.round() as usize).max(16).min(most);
        }
        if self.fits(Fitted::FftSize) {
            let features = &mut self.recipe.features;
            // A narrow band needs a longer transform to fill its mel bands, as far as events allow.
            let filling =
                features.bands as f64 * rate / (features.max_frequency - features.min_frequency);
            let longest = survey
                .briefest
                .as_ref()
                .map_or(f64::INFINITY, |(_, length)| length * rate / 2.0);
            let least = features
                .hop
                .saturating_mul(2)
                .max(filling.min(longest) as usize);
            features.fft_size = least.clamp(16, 65_536).next_power_of_two();
        }
        self.explain(
            &[Fitted::Hop],
            format!(
                "output frames of {:.1} ms: {reason}",
                self.frame_seconds() * 1e3
            ),
        );
    }

    fn fit_window(&mut self, survey: &Survey) {
        if !self.fits(Fitted::WindowFrames) {
            return;
        }
        let frame = self.frame_seconds();
        let mut frames =
            (2.0 * survey.long_event / frame).clamp(*WINDOW_FRAMES.start(), *WINDOW_FRAMES.end());
        let mut reason = format!(
            "room for two long events of {:.2} s, within limits",
            survey.long_event
        );
        let (clip, untimed) = (survey.longest_clip / frame, survey.longest_untimed / frame);
        if clip <= 1.5 * frames {
            (frames, reason) = (clip, "no recording is much longer".into());
        } else if untimed > frames {
            (frames, reason) = (
                untimed.min(MOST_UNTIMED_FRAMES),
                "a clip whose labels have no times cannot be cut".into(),
            );
        }
        let frames = (frames - 1e-6).ceil().max(1.0);
        self.recipe.network.window_frames =
            (frames as usize).saturating_mul(self.recipe.network.time_pool());
        self.explain(
            &[Fitted::WindowFrames],
            format!("a window of {:.2} s: {reason}", frames * frame),
        );
    }

    /// A sound that fills a window would be taken for its background.
    fn fit_background(&mut self, survey: &Survey) {
        if !self.fits(Fitted::Compression) {
            return;
        }
        let hop = self.recipe.features.hop as f64 / f64::from(self.recipe.features.sample_rate);
        let window = self.recipe.network.window_frames as f64 * hop;
        let span = PCEN_FRAMES.max(PCEN_SHARE_OF_AN_EVENT * survey.long_event / hop);
        let pcen = Compression::Pcen {
            min_magnitude: 1e-5,
            smoothing: span.round().recip(),
            bias: 1.5,
        };
        let (is_safe, text) = if !survey.is_all_timed {
            (
                false,
                "to leave the background in: a class without times may fill its clips",
            )
        } else if survey.long_event > MOST_OF_A_WINDOW * window {
            (
                false,
                "to leave the background in: long events nearly fill a window",
            )
        } else {
            (
                true,
                "PCEN, which takes the background out: events leave enough of it to measure",
            )
        };
        match &mut self.recipe.features.compression {
            compression if is_safe => *compression = pcen,
            Compression::Decibels { background, .. } => *background = None,
            _ => return,
        }
        self.explain(&[Fitted::Compression], text.into());
    }

    /// A teacher can tell when a class sounds only after it has been shown that.
    fn fit_teacher(&mut self, sources: &[Source]) {
        let knows_times = self.recipe.loss.strong > 0.0 && is_all_timed(sources);
        if self.fits(Fitted::LabelsAfter) && !knows_times {
            self.recipe.teacher.labels_after = 1.0;
        }
        if !teacher::is_needed(&self.recipe, sources) {
            return;
        }
        let text = if self.recipe.teacher.gives_labels() {
            "a teacher that labels the weak and unlabelled clips: every class has times to learn from"
        } else {
            "a teacher for the student to match: not every class has times to learn from"
        };
        self.explain(&[Fitted::LabelsAfter], text.into());
        if self.fits(Fitted::Batch) {
            let batch = self.recipe.training.batch.saturating_mul(2);
            self.recipe.training.batch = batch;
            self.explain(
                &[Fitted::Batch],
                format!("batches of {batch}: the teacher's clips take half or more"),
            );
        }
    }

    fn fit_schedule(&mut self, job: &Job, sources: &[Source]) {
        if !self.fits(Fitted::MinSteps) {
            return;
        }
        let count = |source: &Source| source.known_events().count().max(source.classes().len());
        let labels: usize = sources.iter().map(count).sum();
        let steps =
            (STEPS_PER_ROOT_OF_LABELS * (labels as f64).sqrt()).clamp(*STEPS.start(), *STEPS.end());
        let (share, start) = if job.from.is_some() {
            (0.5, ", and a trained model to start from")
        } else {
            (1.0, "")
        };
        let steps = ((share * steps) as usize).next_multiple_of(50);
        self.recipe.training.min_steps = steps;
        if job.steps.is_none() {
            self.explain(
                &[Fitted::MinSteps],
                format!("{steps} steps: there are {labels} events and tags{start}"),
            );
        }
    }
}
