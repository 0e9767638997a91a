//! The data of a study: a public data set, rendered scenes, or generated audio.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use sedge::{
    datasets::{Dataset, Split},
    feature::AudioReader,
    labels::{AtomicFile, Durations, Event, StrongTable},
    synth::{Settings, generate},
};

/// The parts of a scenes folder, under the names that DESED has for them.
const SCENE_PARTS: [(&str, &str); 4] = [
    ("strong", "synthetic"),
    ("weak", "weak"),
    ("unlabelled", "unlabelled"),
    ("test", "public"),
];
const CLIPS_PER_LONG_FILE: usize = 20;

pub struct Data {
    /// What its figures are titled with.
    pub name: String,
    /// The public data set, unless this stands in for it.
    pub dataset: Option<Dataset>,
    /// For its runs, and for what is made from it.
    pub out: PathBuf,
    splits: Vec<Split>,
}

impl Data {
    pub fn read(folder: &Path, dataset: &str, out: &Path) -> Result<Self> {
        if folder.join("strong/strong.tsv").is_file() {
            return Ok(Self::scenes("rendered scenes", folder, out.join("scenes")));
        }
        let out = out.join(dataset);
        let dataset = Dataset::load(dataset)?;
        let splits = dataset.prepare(folder)?;
        ensure!(
            !splits.is_empty(),
            "{} holds neither {} nor strong/strong.tsv",
            folder.display(),
            dataset.title
        );
        for split in splits.iter().filter(|split| split.missing > 0) {
            eprintln!(
                "warning: {} recordings of {} are missing, and are left out",
                split.missing, split.name
            );
        }
        Ok(Self {
            name: dataset.title.clone(),
            dataset: Some(dataset),
            out,
            splits,
        })
    }

    pub fn generate(out: &Path) -> Result<Self> {
        let (out, counts) = (out.join("generated"), [600, 300, 600, 160]);
        let folder = out.join("clips");
        for (seed, ((part, _), count)) in (1..).zip(SCENE_PARTS.into_iter().zip(counts)) {
            let labels = generate(
                &folder.join(part),
                &Settings {
                    count,
                    seconds: 4.0,
                    sample_rate: 22_050,
                    seed,
                },
            )?;
            AtomicFile::write_with(folder.join(part).join("weak.tsv"), |file| {
                labels.to_weak().write(file)
            })?;
        }
        Ok(Self::scenes("generated audio", &folder, out))
    }

    fn scenes(name: &str, folder: &Path, out: PathBuf) -> Self {
        let present = SCENE_PARTS
            .into_iter()
            .filter(|(part, _)| folder.join(part).is_dir());
        let splits = present.map(|(part, name)| split_in(&folder.join(part), name));
        Self {
            name: name.into(),
            dataset: None,
            splits: splits.collect(),
            out,
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.split(name).is_ok()
    }

    pub fn split(&self, name: &str) -> Result<&Split> {
        let found = self.splits.iter().find(|split| split.name == name);
        found.with_context(|| format!("the {name} part of {} has no audio", self.name))
    }

    /// A part's clips joined end to end into long files, with their labels.
    pub fn joined(&self, name: &str) -> Result<Split> {
        let (split, folder) = (self.split(name)?, self.out.join("joined").join(name));
        let (mut labels, mut durations) = (StrongTable::new(), Durations::new());
        fs::create_dir_all(folder.join("audio"))?;
        for (index, clips) in strong_labels(split)?
            .recordings()
            .chunks(CLIPS_PER_LONG_FILE)
            .enumerate()
        {
            let (file, mut samples, mut rate) = (format!("{name}_{index:03}.wav"), Vec::new(), 0);
            for clip in clips {
                let mut reader = AudioReader::open(&split.audio.join(&clip.filename))?;
                ensure!(
                    rate == 0 || rate == reader.summary().sample_rate,
                    "{} has another sample rate",
                    clip.filename
                );
                rate = reader.summary().sample_rate;
                let start = samples.len() as f64 / f64::from(rate);
                let moved = clip.labels.iter().map(|event| {
                    Event::new(start + event.onset, start + event.offset, &event.class)
                });
                labels.entry(&file).extend(moved);
                while reader.read(&mut samples)? {}
            }
            durations.insert(&file, samples.len() as f64 / f64::from(rate));
            sedge::synth::write_wav(&folder.join("audio").join(file), &samples, rate)?;
        }
        AtomicFile::write_with(folder.join("strong.tsv"), |file| labels.write(file))?;
        AtomicFile::write_with(folder.join("durations.tsv"), |file| durations.write(file))?;
        Ok(split_in(&folder, name))
    }
}

fn split_in(folder: &Path, name: &str) -> Split {
    let table = |file: &str| Some(folder.join(file)).filter(|path| path.is_file());
    Split {
        name: name.into(),
        audio: folder.join("audio"),
        strong: table("strong.tsv"),
        weak: table("weak.tsv"),
        soft: None,
        recordings: 0,
        missing: 0,
    }
}

pub fn strong_labels(split: &Split) -> Result<StrongTable> {
    Ok(StrongTable::read(split.strong.as_ref().with_context(
        || format!("the {} part has no strong labels", split.name),
    )?)?)
}
