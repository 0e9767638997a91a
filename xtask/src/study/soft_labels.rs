//! The soft-label paper's analysis, on variants of its baseline in place of the challenge's
//! entries, which are not public.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use sedge::{
    crowd::{Poll, SimulatedCrowd},
    datasets::{Dataset, Split},
    labels::{AtomicFile, Durations, SoftLabel, SoftTable},
    train::Job,
};

use super::{Study, System, data::strong_labels};

const HARD_LABELS: &str = "hard-labels";
const VOTERS: u32 = 30;

fn variants() -> [System; 5] {
    let decibels = "features.compression={kind='decibels', min_magnitude=1e-5}";
    let variants: [(&str, &[&str]); 5] = [
        ("baseline", &[]),
        (HARD_LABELS, &[]),
        ("sigmoid-bce", &["network.head=attention", "loss.frame=bce"]),
        ("mixup", &["training.mixup=0.5"]),
        ("log-mel", &[decibels]),
    ];
    variants.map(|(name, settings)| System::new(name, "dcase2023-4b", settings))
}

/// One training, and the audio that its model is tested on.
struct Fold {
    audio: Vec<PathBuf>,
    labels: SoftTable,
    hold_out: Option<PathBuf>,
    test_audio: PathBuf,
}

pub fn run(study: &Study) -> Result<()> {
    let data = &study.data;
    let (folds, reference) = match &data.dataset {
        Some(dataset) => (
            real_folds(study, dataset)?,
            soft_table(data.split("development")?)?.to_owned(),
        ),
        None => {
            let (training, test) = (data.joined("synthetic")?, data.joined("public")?);
            let (reference, labels) = (
                test.audio.with_file_name("soft.tsv"),
                simulate_crowd(&test, 2)?,
            );
            AtomicFile::write_with(&reference, |file| labels.write(file))?;
            let labels = simulate_crowd(&training, 1)?;
            (
                vec![Fold {
                    audio: vec![training.audio],
                    labels,
                    hold_out: None,
                    test_audio: test.audio,
                }],
                reference,
            )
        }
    };

    let mut systems = Vec::new();
    for (system, seed) in variants()
        .iter()
        .flat_map(|system| (0..study.seeds).map(move |seed| (system, seed)))
    {
        let folder = study.folder("soft", system, seed);
        fs::create_dir_all(&folder)?;
        for (number, fold) in (1..).zip(&folds) {
            let table = folder.join(format!("fold{number}.tsv"));
            let labels = if system.name == HARD_LABELS {
                hardened(&fold.labels)
            } else {
                fold.labels.clone()
            };
            AtomicFile::write_with(&table, |file| labels.write(file))?;
            let add_data = |job: &mut Job| {
                (job.audio, job.hold_out, job.soft) = (
                    fold.audio.clone(),
                    fold.hold_out.clone(),
                    Some(table.clone()),
                );
            };
            let run = folder.join(format!("fold{number}"));
            let outcome = study.train(system, seed, run.clone(), add_data)?;
            study.detect(&outcome.model, &fold.test_audio, &run, true)?;
            // The folds' test files make up the data set, so their scores gather in one folder.
            copy_tree(&run.join("scores"), &folder.join("scores"))?;
        }
        let mut named = OsString::from(if study.seeds > 1 {
            format!("{}-{seed}=", system.name)
        } else {
            format!("{}=", system.name)
        });
        named.push(folder.join("scores"));
        systems.push(named);
    }

    let report = data.out.join("soft").join("report.html");
    let mut compare = Command::new(crate::cargo::build_sedge()?);
    compare
        .arg("compare")
        .arg("--reference")
        .arg(reference)
        .arg("--report")
        .arg(&report)
        .args(systems);
    if let Some(dataset) = &data.dataset {
        let scored = dataset
            .classes
            .iter()
            .filter(|class| !dataset.unscored_classes.contains(class));
        compare
            .arg("--classes")
            .arg(scored.cloned().collect::<Vec<_>>().join(","));
    }
    let labels = if data.dataset.is_some() {
        ""
    } else {
        ", joined into long files, with soft labels from simulated voters"
    };
    println!("Variants of dcase2023-4b on {}{labels}\n", data.name);
    ensure!(compare.status()?.success(), "sedge compare failed");
    eprintln!("report: {}", report.display());
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> std::io::Result<()> {
    if from.is_file() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        copy_tree(&from.join(&name), &to.join(name))
    })
}

fn soft_table(split: &Split) -> Result<&Path> {
    split
        .soft
        .as_deref()
        .with_context(|| format!("the {} part has no soft labels", split.name))
}

fn real_folds(study: &Study, dataset: &Dataset) -> Result<Vec<Fold>> {
    let numbers = (1..).take_while(|number| study.data.has(&format!("fold{number}-test")));
    let fold = |number: usize| {
        let part = |name: &str| study.data.split(&format!("fold{number}-{name}"));
        let (training, validation) = (part("train")?, part("validation")?);
        let mut labels = SoftTable::read(soft_table(training)?)?;
        for recording in SoftTable::read(soft_table(validation)?)?.recordings() {
            labels.insert(&recording.filename, recording.labels.clone());
        }
        // A fold may lack a rare class, and its model must score that class all the same.
        let first = labels
            .recordings()
            .first()
            .context("a fold has no labels")?
            .filename
            .clone();
        let absent = |class: &String| SoftLabel {
            onset: 0.0,
            offset: 1.0,
            class: class.clone(),
            value: 0.0,
        };
        labels
            .entry(&first)
            .extend(dataset.classes.iter().map(absent));
        Ok(Fold {
            audio: vec![training.audio.clone(), validation.audio.clone()],
            labels,
            hold_out: Some(soft_table(validation)?.into()),
            test_audio: part("test")?.audio.clone(),
        })
    };
    numbers.map(fold).collect()
}

fn hardened(labels: &SoftTable) -> SoftTable {
    let harden = |label: &SoftLabel| SoftLabel {
        value: f64::from(label.value > 0.5),
        ..label.clone()
    };
    labels.map(|recording| recording.labels.iter().map(harden).collect())
}

/// What `sedge aggregate` makes of voters whose competences run from 0.3 to 0.95. They tag windows
/// of 3 s: these events are brief, and MAESTRO's 10 s would blur them into one another.
fn simulate_crowd(split: &Split, seed: u64) -> Result<SoftTable> {
    let competences =
        (0..VOTERS).map(|voter| 0.3 + 0.65 * f64::from(voter) / f64::from(VOTERS - 1));
    let crowd = SimulatedCrowd {
        window_seconds: 3.0,
        ..SimulatedCrowd::new(competences.collect(), seed)
    };
    let durations = Durations::read(split.audio.with_file_name("durations.tsv"))?;
    let poll = Poll::new(&crowd.vote(&strong_labels(split)?, &durations)?)?;
    Ok(poll.consensus(&poll.competences(seed)).soft)
}
