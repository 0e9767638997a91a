//! What one step asks of a GPU.

use anyhow::Result;
use sedge::{
    DeviceChoice, Processor,
    compute::{Traffic, download},
    model::Mode,
};
use sedge_report::Table;

use super::training::DCASE2019;

pub fn run() -> Result<()> {
    let processor = match Processor::open(DeviceChoice::Gpu) {
        Ok(processor) => processor,
        Err(cause) => {
            println!("GPU launches were not counted: {cause}\n");
            return Ok(());
        }
    };
    let mut table = Table::new(
        format!("A batch of 24 clips on {processor}"),
        ["Work", "Launches", "Uploaded", "Read back"],
    );
    let mut add = |name: &str, traffic: Traffic| {
        let [uploaded, downloaded] = [traffic.uploaded, traffic.downloaded]
            .map(|bytes| format!("{:.1} kB", bytes as f64 / 1e3));
        table.rows.push(vec![
            name.into(),
            traffic.launches.values().sum::<usize>().to_string(),
            uploaded,
            downloaded,
        ]);
        if std::env::var_os("SHOW").is_some() {
            eprintln!("{:#?}", traffic.launches);
        }
    };
    for (name, tokens) in [
        ("dcase2019 step", None),
        ("dcase2019-sequential step", Some(vec![1, 3, 2, 4])),
    ] {
        let (mut learner, batch) = DCASE2019.learner(&processor, tokens)?;
        let batch: Vec<_> = batch.iter().collect();
        learner.step(&batch);
        add(name, Traffic::of(|| drop(learner.step(&batch))));
    }
    let (learner, batch) = DCASE2019.learner(&processor, None)?;
    let features = batch
        .into_iter()
        .flat_map(|example| example.features)
        .collect();
    let detect = || {
        download(
            learner
                .model
                .network
                .forward(features, DCASE2019.batch, Mode::Inference)
                .frames,
        )
    };
    add("detection", Traffic::of(|| drop(detect())));
    println!("{table}");
    Ok(())
}
