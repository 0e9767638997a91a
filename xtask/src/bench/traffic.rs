//! What one step asks of a GPU.

use anyhow::Result;
use sedge::{
    DeviceChoice, Processor,
    compute::{Traffic, download, upload},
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
    };
    for (name, tokens) in [
        ("dcase2019 step", None),
        ("dcase2019-sequential step", Some(vec![1, 3, 2, 4])),
    ] {
        DCASE2019.with_step(&processor, tokens, |_, step| {
            add(name, Traffic::of(|| drop(step())));
            Ok(())
        })?;
    }
    DCASE2019.with_step(&processor, None, |model, _| {
        let features =
            vec![0.0; DCASE2019.batch * model.description.network.window_frames * DCASE2019.bands];
        let scores = || {
            model.network.forward(
                upload(features, processor.device()),
                DCASE2019.batch,
                Mode::Inference,
            )
        };
        add("detection", Traffic::of(|| drop(download(scores().frames))));
        Ok(())
    })?;
    println!("{table}");
    Ok(())
}
