//! From examples to the network's input on its device.

use std::borrow::Cow;

use burn::tensor::{Int, Tensor};
use rayon::prelude::*;
use sedge_compute::{Flat, Processor, Scratch, upload, upload_scratch};
use sedge_feature::FrontEnd;
use sedge_model::Model;

use crate::{Error, Example, augment::rearrange::donors};

/// The most of a GPU's memory that features may take.
const MOST_RESIDENT_BYTES: u64 = 1 << 30;
/// Row numbers travel as `f32`, which holds whole numbers up to here.
const MOST_RESIDENT_ROWS: usize = 1 << f32::MANTISSA_DIGITS;

type Recolour<'a> = &'a (dyn Fn(usize, &mut [f32]) + Sync);

/// Some examples, and their features as the network takes them.
pub struct Batch<'a> {
    pub examples: Vec<Cow<'a, Example>>,
    pub input: Flat,
    /// Output frames of each clip, padding included.
    pub frames: usize,
}

impl Batch<'_> {
    /// Output frames of each clip before its padding.
    pub fn lengths(&self) -> Vec<usize> {
        self.examples.iter().map(|example| example.frames).collect()
    }
}

/// Makes batches from a set of examples.
pub struct Feed<'a> {
    examples: &'a [Example],
    pub(crate) donors: Vec<&'a Example>,
    front_end: &'a FrontEnd,
    /// Only its input's settings and its device are used, which training does not change.
    model: Model,
    resident: Option<Resident>,
}

/// All examples' input on a GPU, so that a step uploads only where its rows are.
struct Resident {
    /// One row per output frame. Row 0 is padding.
    rows: Tensor<2>,
    first_rows: Vec<usize>,
}

impl<'a> Feed<'a> {
    pub fn new(
        examples: &'a [Example],
        front_end: &'a FrontEnd,
        model: &Model,
        processor: &Processor,
    ) -> Result<Self, Error> {
        let mut feed = Self {
            examples,
            donors: donors(examples),
            front_end,
            model: model.clone(),
            resident: None,
        };
        let rows = 1 + examples.iter().map(|example| example.frames).sum::<usize>();
        let bytes = (rows * feed.row_len() * size_of::<f32>()) as u64;
        let room = processor
            .adapter()
            .map_or(0, |adapter| adapter.buffer_limit.min(MOST_RESIDENT_BYTES));
        if bytes <= room && rows <= MOST_RESIDENT_ROWS {
            let mut values = vec![0.0; rows * feed.row_len()];
            model.write_input(&[], &mut values[..feed.row_len()]);
            let (mut first_rows, mut next) = (Vec::new(), 1);
            for example in examples {
                feed.write(
                    example,
                    &mut values[next * feed.row_len()..][..example.frames * feed.row_len()],
                    |_| (),
                )?;
                first_rows.push(next);
                next += example.frames;
            }
            let rows = upload(values, processor.device()).reshape([rows, feed.row_len()]);
            feed.resident = Some(Resident { rows, first_rows });
        }
        Ok(feed)
    }

    pub fn examples(&self) -> &'a [Example] {
        self.examples
    }

    /// The examples at `indices`, padded to the longest or to `least_frames` output frames.
    /// `change` may first replace some of them, and `recolour` is as in [`input`](Self::input).
    pub(crate) fn batch(
        &self,
        indices: &[usize],
        least_frames: usize,
        change: impl FnOnce(&mut [Cow<'a, Example>]) -> Result<(), Error>,
        recolour: Option<Recolour>,
    ) -> Result<Batch<'a>, Error> {
        let mut examples: Vec<_> = indices
            .iter()
            .map(|&index| Cow::Borrowed(&self.examples[index]))
            .collect();
        change(&mut examples)?;
        let frames = examples
            .iter()
            .map(|example| example.frames)
            .fold(least_frames, usize::max);
        let is_unchanged = recolour.is_none()
            && examples
                .iter()
                .all(|example| matches!(example, Cow::Borrowed(_)));
        let input = match &self.resident {
            Some(Resident { rows, first_rows }) if is_unchanged => {
                let row = |index: usize, frame| {
                    if frame < self.examples[index].frames {
                        first_rows[index] + frame
                    } else {
                        0
                    }
                };
                let picked = indices
                    .iter()
                    .flat_map(|&index| (0..frames).map(move |frame| row(index, frame) as f32));
                let picked: Tensor<1, Int> = upload(picked.collect(), &rows.device()).int();
                rows.clone().select(0, picked).reshape([-1])
            }
            _ => self.input(&examples, frames, recolour.unwrap_or(&|_, _| ()))?,
        };
        Ok(Batch {
            examples,
            input,
            frames,
        })
    }

    /// Uploads clips of `frames` output frames. `recolour` gets each one's place and linear features.
    pub(crate) fn input(
        &self,
        examples: &[Cow<Example>],
        frames: usize,
        recolour: Recolour,
    ) -> Result<Flat, Error> {
        let mut values = Scratch::stale(examples.len() * frames * self.row_len());
        let clips = values
            .par_chunks_mut(frames * self.row_len())
            .zip(examples)
            .enumerate();
        clips.try_for_each(|(clip, (values, example))| {
            self.write(example, values, |features| recolour(clip, features))
        })?;
        Ok(upload_scratch(values, &self.model.network.device()))
    }

    fn row_len(&self) -> usize {
        let description = &self.model.description;
        description.network.time_pool() * description.features.bands
    }

    fn write(
        &self,
        example: &Example,
        input: &mut [f32],
        change: impl FnOnce(&mut [f32]),
    ) -> Result<(), Error> {
        let mut features = example.features.linear()?;
        change(&mut features);
        self.front_end.compress(&mut features);
        self.model.write_input(&features, input);
        Ok(())
    }
}
