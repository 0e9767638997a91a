//! What one step asks of a GPU.

use anyhow::Result;
use sedge::{
    DeviceChoice, Processor,
    compute::{Traffic, download, upload},
    model::Mode,
};
use sedge_report::Table;

use super::case::Case;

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
    let (case, sequence) = (Case::dcase2019()?, Some(vec![1, 3, 2, 4]));
    let teacher = Case {
        labels: "teacher",
        ..Case::new("dcase2019-sequential", 10.0, &[])?
    };
    for (name, case, tokens) in [
        ("dcase2019 step", &case, None),
        ("dcase2019-sequential step", &case, sequence.clone()),
        ("the same with its teacher", &teacher, sequence),
    ] {
        case.with_step(&processor, tokens, |_, step| {
            add(name, Traffic::of(|| drop(step())));
            Ok(())
        })?;
    }
    case.with_step(&processor, None, |model, _| {
        let features = vec![
            0.0;
            case.recipe.training.batch
                * model.description.network.window_frames
                * case.recipe.features.bands
        ];
        let scores = || {
            model.network.forward(
                upload(features, processor.device()),
                case.recipe.training.batch,
                Mode::Inference,
            )
        };
        add("detection", Traffic::of(|| drop(download(scores().frames))));
        Ok(())
    })?;
    println!("{table}");
    Ok(())
}
