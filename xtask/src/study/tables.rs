//! The tables of the sequential-label paper (arXiv 2007.05191).

use anyhow::Result;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::StandardNormal;
use sedge::{
    datasets::Split,
    eval::{Collars, Compat, Decisions, Setup},
    labels::{AtomicFile, Event, StrongTable},
    train::Job,
};
use sedge_report::Table;

use super::{Study, System, data::strong_labels};

/// A system, and the paper's event F and segment F for it in percent.
type Row = (System, Option<[f64; 2]>);

/// The supervised network on some kinds of label, all derived from the strong ones.
fn labelled(name: &str) -> System {
    let mut system = System::new(
        name,
        "dcase2019-sequential",
        &[
            "loss.derive=['weak', 'sequential']",
            "training.balance=false",
        ],
    );
    let unused = ["strong", "weak", "sequential"]
        .into_iter()
        .filter(|kind| !name.contains(kind));
    system
        .settings
        .extend(unused.map(|kind| format!("loss.{kind}=0")));
    system
}

fn strong_only(split: &Split) -> impl Fn(&mut Job) {
    |job| {
        job.audio.push(split.audio.clone());
        job.strong.clone_from(&split.strong);
    }
}

pub fn table1(study: &Study) -> Result<()> {
    let beside_strong = [
        "network.head=attention_and_ctc",
        "loss.strong=1",
        "decoding.median_frames=5",
    ];
    let rows = [
        (System::new("CTC", "dcase2019-ctc", &[]), [1.34, 9.15]),
        (labelled("sequential"), [17.27, 38.24]),
        (labelled("strong"), [15.24, 41.62]),
        (
            System::new("strong + CTC", "dcase2019-ctc", &beside_strong),
            [14.21, 42.55],
        ),
        (labelled("strong + sequential"), [17.71, 44.19]),
    ];
    on_clips(
        study,
        "Table 1, where sequential means CTL",
        rows.map(|(system, paper)| (system, Some(paper))).into(),
    )
}

/// The paper does not say how it cuts TUT's long files. These are cut into the recipe's windows.
pub fn table2(study: &Study) -> Result<()> {
    let data = &study.data;
    let (training, test) = match data.dataset {
        Some(_) => (
            data.split("development")?.clone(),
            data.split("evaluation")?.clone(),
        ),
        None => (data.joined("synthetic")?, data.joined("public")?),
    };
    let rows = [
        (labelled("strong"), Some([6.17, 17.87])),
        (labelled("strong + sequential"), Some([7.86, 23.38])),
    ];
    let title = "Table 2, from long files in windows of 10 s";
    print(
        study,
        title,
        "TUT Sound Events 2016",
        figures(study, "long", &rows, strong_only(&training), &test)?,
    )
}

pub fn table3(study: &Study) -> Result<()> {
    let rows = [
        ("strong", [15.24, 41.62]),
        ("weak", [7.63, 33.80]),
        ("sequential", [17.27, 38.24]),
        ("strong + weak", [12.54, 38.86]),
        ("strong + sequential", [17.71, 44.19]),
        ("weak + sequential", [13.72, 43.14]),
        ("strong + weak + sequential", [17.54, 48.62]),
    ];
    on_clips(
        study,
        "Table 3",
        rows.map(|(name, paper)| (labelled(name), Some(paper)))
            .into(),
    )
}

pub fn table4(study: &Study) -> Result<()> {
    let teacher = |name, settings: &[&str]| {
        System::new(
            name,
            "dcase2019-sequential",
            &[&["loss.weak=1"], settings].concat(),
        )
    };
    let rows = [
        (
            teacher(
                "conventional teacher",
                &["loss.derive=[]", "teacher.sequential_phase=false"],
            ),
            Some([29.00, 58.54]),
        ),
        (
            teacher("sequential teacher", &["loss.derive=[]"]),
            Some([28.16, 61.23]),
        ),
        (
            teacher("sequential teacher and labels", &[]),
            Some([28.97, 65.99]),
        ),
    ];
    let data = &study.data;
    let (strong, weak, unlabelled) = (
        data.split("synthetic")?,
        data.split("weak")?,
        data.split("unlabelled")?,
    );
    let add_data = |job: &mut Job| {
        strong_only(strong)(job);
        job.audio.push(weak.audio.clone());
        job.weak.clone_from(&weak.weak);
        job.unlabelled.push(unlabelled.audio.clone());
    };
    print(
        study,
        "Table 4",
        "DESED 2019",
        figures(study, "teachers", &rows, add_data, data.split("public")?)?,
    )
}

/// The paper's motive, which it does not test. The noisy labels are the scenes' own if they have
/// them, and else each boundary is moved by N(0, 0.25 s).
pub fn noisy_timestamps(study: &Study) -> Result<()> {
    let (clean, test) = (study.data.split("synthetic")?, study.data.split("public")?);
    let mut path = clean.audio.with_file_name("strong_noisy.tsv");
    if !path.is_file() {
        path = study.data.out.join("strong_noisy.tsv");
        std::fs::create_dir_all(&study.data.out)?;
        AtomicFile::write_with(&path, |file| {
            jittered(&strong_labels(clean).map_err(std::io::Error::other)?).write(file)
        })?;
    }
    let noisy = Split {
        strong: Some(path),
        ..clean.clone()
    };
    let rows = ["strong", "strong + sequential"].map(|name| (labelled(name), None));
    let mut all = Vec::new();
    for (times, group, training) in [("exact", "clips", clean), ("noisy", "noisy", &noisy)] {
        for mut cells in figures(study, group, &rows, strong_only(training), test)? {
            cells[0] = format!("{times} times, {}", cells[0]);
            all.push(cells);
        }
    }
    print(study, "Noisy timestamps", "", all)
}

fn jittered(labels: &StrongTable) -> StrongTable {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut moved = |time: f64| (time + 0.25 * random.sample::<f64, _>(StandardNormal)).max(0.0);
    labels.map(|recording| {
        let events = recording
            .labels
            .iter()
            .map(|event| (moved(event.onset), moved(event.offset), &event.class));
        events
            .map(|(a, b, class)| Event::new(a.min(b), a.max(b), class))
            .collect()
    })
}

fn on_clips(study: &Study, title: &str, rows: Vec<Row>) -> Result<()> {
    let (training, test) = (study.data.split("synthetic")?, study.data.split("public")?);
    print(
        study,
        title,
        "DESED 2019",
        figures(study, "clips", &rows, strong_only(training), test)?,
    )
}

/// Trains and scores each row with each seed, and returns the cells of the table.
fn figures(
    study: &Study,
    group: &str,
    rows: &[Row],
    add_data: impl Fn(&mut Job),
    test: &Split,
) -> Result<Vec<Vec<String>>> {
    let (reference, setup) = (
        strong_labels(test)?,
        Setup {
            compat: Compat::SedEval,
            ..Setup::default()
        },
    );
    let mut cells = Vec::new();
    for (system, paper) in rows {
        let (mut scores, mut steps) = ([Vec::new(), Vec::new()], 0);
        for seed in 0..study.seeds {
            let folder = study.folder(group, system, seed);
            let outcome = study.train(system, seed, folder.clone(), &add_data)?;
            study.detect(&outcome.model, &test.audio, &folder, false)?;
            let decisions = Decisions::new(
                &reference,
                &StrongTable::read(folder.join("events.tsv"))?,
                &setup,
            );
            for (scores, summary) in scores.iter_mut().zip([
                decisions.event(&Collars::default())?,
                decisions.segment(1.0)?,
            ]) {
                // sed_eval has no segment F for a system that detects nothing.
                scores.push(100.0 * summary.macro_f().unwrap_or(0.0));
            }
            steps = outcome.steps;
        }
        let [event, segment] = scores.map(|scores| mean_and_spread(&scores));
        let [paper_event, paper_segment] = paper.map_or_else(Default::default, |figures| {
            figures.map(|f| format!("{f:.2}"))
        });
        cells.push(vec![
            system.name.clone(),
            event,
            paper_event,
            segment,
            paper_segment,
            steps.to_string(),
        ]);
    }
    Ok(cells)
}

fn mean_and_spread(scores: &[f64]) -> String {
    let mean = scores.iter().sum::<f64>() / scores.len() as f64;
    let squares: f64 = scores.iter().map(|score| (score - mean).powi(2)).sum();
    match scores.len() {
        1 => format!("{mean:.2}"),
        count => format!("{mean:.2} ± {:.2}", (squares / (count - 1) as f64).sqrt()),
    }
}

fn print(study: &Study, title: &str, papers_data: &str, rows: Vec<Vec<String>>) -> Result<()> {
    let mut title = format!(
        "{title}, on {}: macro F in percent, scored as sed_eval does",
        study.data.name
    );
    if study.seeds > 1 {
        title += &format!(
            "\nThe mean and standard deviation of {} seeds.",
            study.seeds
        );
    }
    if !papers_data.is_empty() {
        title += &format!("\nThe paper's figures are on {papers_data}.");
    }
    print!(
        "{}",
        Table {
            rows,
            ..Table::new(
                title,
                ["System", "Event F", "Paper", "Segment F", "Paper", "Steps"]
            )
        }
    );
    Ok(())
}
