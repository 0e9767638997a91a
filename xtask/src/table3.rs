//! Table 3 of the sequential-label paper (arXiv 2007.05191): the `dcase2019` network on each
//! combination of strong, weak and sequential labels, all derived from the strong ones.

use std::{
    fs,
    num::NonZero,
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
};

use anyhow::{Result, bail, ensure};
use sedge::{
    Detector, DeviceChoice, Model, Processor, Recipe,
    detect::Batch,
    eval::{Collars, Compat, Decisions, Setup},
    labels::{AtomicFile, StrongTable},
    synth::{Settings, generate},
    train::{Job, Progress, train},
};
use sedge_report::Table;

const KINDS: [&str; 3] = ["strong", "weak", "sequential"];

/// The labels of each row, and the paper's event F and segment F in percent.
const ROWS: [(&[&str], [f64; 2]); 7] = [
    (&["strong"], [15.24, 41.62]),
    (&["weak"], [7.63, 33.80]),
    (&["sequential"], [17.27, 38.24]),
    (&["strong", "weak"], [12.54, 38.86]),
    (&["strong", "sequential"], [17.71, 44.19]),
    (&["weak", "sequential"], [13.72, 43.14]),
    (&["strong", "weak", "sequential"], [17.54, 48.62]),
];

const QUICK_STEPS: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// DESED 2019 (with metadata/ and audio/), or scenes (with strong/ and test/)
    #[arg(long, value_name = "DIR", required_unless_present = "quick")]
    data: Option<PathBuf>,
    /// Use a small generated set
    #[arg(long, conflicts_with = "data")]
    quick: bool,
    /// The length of each run, in place of the recipe's
    #[arg(long, value_name = "N")]
    steps: Option<NonZero<usize>>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// auto, cpu, gpu or ndarray
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Where the runs are kept [default: table3 in cargo's build folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// Recordings and their strong labels.
struct Part {
    audio: PathBuf,
    labels: StrongTable,
}

impl Part {
    /// Leaves out the recordings that are missing, as the baseline does: DESED's come from
    /// videos, which vanish.
    fn read(audio: PathBuf, table: &Path) -> Result<Self> {
        let listed = StrongTable::read(table)?;
        let present = listed
            .recordings()
            .iter()
            .filter(|recording| audio.join(&recording.filename).is_file());
        let labels: StrongTable = present
            .map(|recording| (&recording.filename, recording.labels.clone()))
            .collect();
        ensure!(
            !labels.is_empty(),
            "no recording of {} is in {}",
            table.display(),
            audio.display()
        );
        if let missing @ 1.. = listed.len() - labels.len() {
            eprintln!(
                "warning: {missing} recordings of {} are missing, and are left out",
                table.display()
            );
        }
        Ok(Self { audio, labels })
    }
}

/// The name of the data, and its training and test parts.
fn read_data(folder: &Path) -> Result<(&'static str, Part, Part)> {
    let desed = |part: &str| {
        Part::read(
            folder.join("audio").join(part),
            &folder.join(format!("metadata/{part}.tsv")),
        )
    };
    let scenes = |part: &str| {
        Part::read(
            folder.join(part).join("audio"),
            &folder.join(part).join("strong.tsv"),
        )
    };
    if folder.join("metadata/train/synthetic.tsv").is_file() {
        Ok((
            "DESED 2019",
            desed("train/synthetic")?,
            desed("eval/public")?,
        ))
    } else if folder.join("strong/strong.tsv").is_file() {
        Ok(("rendered scenes", scenes("strong")?, scenes("test")?))
    } else {
        bail!(
            "{} has neither metadata/train/synthetic.tsv nor strong/strong.tsv",
            folder.display()
        )
    }
}

fn generate_data(folder: &Path) -> Result<(&'static str, Part, Part)> {
    let part = |name: &str, count, seed| -> Result<Part> {
        let settings = Settings {
            count,
            seconds: 4.0,
            sample_rate: 22_050,
            seed,
        };
        Ok(Part {
            labels: generate(&folder.join(name), &settings)?,
            audio: folder.join(name).join("audio"),
        })
    };
    Ok((
        "generated audio",
        part("strong", 600, 1)?,
        part("test", 150, 2)?,
    ))
}

pub fn run(args: Args) -> Result<()> {
    let out = args.out.map_or_else(
        || crate::build_folder().map(|build| build.join("table3")),
        Ok,
    )?;
    let (name, training, test) = match &args.data {
        Some(folder) => read_data(folder)?,
        None => generate_data(&out.join("generated-audio"))?,
    };
    let steps = args
        .steps
        .map(NonZero::get)
        .or(args.quick.then_some(QUICK_STEPS));
    let schedule = steps.map_or_else(|| "recipe".into(), |steps| format!("{steps}-steps"));
    let out = out
        .join(name.replace(' ', "-"))
        .join(format!("{schedule}-seed-{}", args.seed));
    fs::create_dir_all(&out)?;
    let strong = out.join("training.tsv");
    AtomicFile::write_with(&strong, |file| training.labels.write(file))?;
    let processor = Processor::open(args.device)?;
    eprintln!("device: {processor}; runs: {}", out.display());

    let mut rows = Vec::new();
    let mut steps_done = 0;
    for (kinds, paper) in ROWS {
        let unused = KINDS.iter().filter(|kind| !kinds.contains(kind));
        let mut settings: Vec<_> = unused.map(|kind| format!("loss.{kind}=0")).collect();
        settings.push("loss.derive=['weak', 'sequential']".into());
        let job = Job {
            recipe: Recipe::load("dcase2019-sequential", &settings)?,
            audio: vec![training.audio.clone()],
            strong: Some(strong.clone()),
            weak: None,
            sequential: None,
            steps,
            seed: args.seed,
            resume: true,
            cache: None,
            out: out.join(kinds.join("-")),
        };
        let row = kinds.join(" + ");
        let outcome = train(&job, &processor, &AtomicBool::new(false), &|progress| {
            show(&row, progress)
        })?;
        let ours = score(&outcome.model, &test, &job.out, &processor)?;
        let figures = [ours[0], paper[0], ours[1], paper[1]].map(|percent| format!("{percent:.2}"));
        rows.push([row].into_iter().chain(figures).collect());
        steps_done = outcome.steps;
    }
    let title = format!(
        "Macro F in percent on {name}: {} labelled clips, {} test clips, {steps_done} steps, seed {}\n\
         The paper's figures are on DESED 2019. Both are scored as sed_eval does.",
        training.labels.len(),
        test.labels.len(),
        args.seed
    );
    print!(
        "{}",
        Table {
            rows,
            ..Table::new(title, ["Labels", "Event F", "Paper", "Segment F", "Paper"])
        }
    );
    Ok(())
}

fn show(row: &str, progress: Progress) {
    match progress {
        Progress::Warning(warning) => eprintln!("warning: {warning}"),
        Progress::Started { step, steps, .. } if step == steps => {
            eprintln!("{row}: finished earlier")
        }
        Progress::Started { step, steps, .. } => eprintln!("{row}: steps {} to {steps}", step + 1),
        Progress::Stepped { step, loss } if step.is_multiple_of(250) => {
            eprintln!("{row}: step {step}, loss {loss:.4}")
        }
        _ => {}
    }
}

/// Event F and segment F in percent. NaN is sed_eval's answer if nothing was detected.
fn score(model: &Path, test: &Part, out: &Path, processor: &Processor) -> Result<[f64; 2]> {
    let detector = Detector::new(Model::load(model, processor.device())?, processor)?;
    let totals = Batch::list(std::slice::from_ref(&test.audio))?.detect(
        &detector,
        out,
        false,
        |_, result| {
            if let Err(cause) = result {
                eprintln!("error: {cause}");
            }
        },
    )?;
    ensure!(
        totals.failed == 0,
        "{} test recordings failed",
        totals.failed
    );
    let setup = Setup {
        compat: Compat::SedEval,
        ..Setup::default()
    };
    let decisions = Decisions::new(
        &test.labels,
        &StrongTable::read(out.join("events.tsv"))?,
        &setup,
    );
    let summaries = [
        decisions.event(&Collars::default())?,
        decisions.segment(1.0)?,
    ];
    Ok(summaries.map(|summary| 100.0 * summary.macro_f().unwrap_or(f64::NAN)))
}
