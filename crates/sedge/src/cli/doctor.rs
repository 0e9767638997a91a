//! `sedge doctor`

use anyhow::{Result, ensure};
use sedge::{
    Processor, Recipe,
    compute::{
        adapters,
        check::{Check, TOLERANCE},
    },
};
use sedge_report::Table;
use serde_json::{Value, json};

use super::{
    console::{note, print_json, print_tables},
    device::DeviceArg,
};

#[derive(clap::Args)]
pub struct Args {
    /// The recipe whose shapes are checked, beside some awkward ones
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    recipe: String,
    #[command(flatten)]
    device: DeviceArg,
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let recipe = Recipe::load(&args.recipe, &[] as &[&str])?;
    let mut devices = vec![Processor::cpu().to_string(), "ndarray".into()];
    let gpus = adapters().into_iter();
    devices.extend(gpus.map(|adapter| {
        format!(
            "gpu ({adapter}), buffers up to {} MiB",
            adapter.buffer_limit >> 20
        )
    }));
    if !json {
        let rows = devices.iter().map(|device| format!("  {device}\n"));
        std::io::Write::write_all(
            &mut std::io::stdout(),
            format!("Devices\n{}\n", rows.collect::<String>()).as_bytes(),
        )?;
    }

    let processor = Processor::open(args.device.device)?;
    note(format_args!("device: {processor}"));
    let device = processor.device();
    let mut checks = sedge::model::oracle::checks(&recipe.network, recipe.features.bands, device);
    checks.extend(sedge::loss::oracle::checks(device));
    if json {
        let row = |check: &Check| json!({"name": check.name, "forward": check.forward, "backward": check.backward, "passed": check.passed()});
        print_json(
            &json!({"devices": devices, "device": processor.to_string(), "checks": checks.iter().map(row).collect::<Value>()}),
        )?;
    } else {
        let row = |check: &Check| {
            let verdict = if check.passed() { "ok" } else { "FAILED" };
            vec![
                check.name.clone(),
                format!("{:.1e}", check.forward),
                format!("{:.1e}", check.backward),
                verdict.into(),
            ]
        };
        print_tables(&[Table {
            title: format!(
                "Errors against the oracles, which may be {TOLERANCE:.0e} of a tensor's largest value"
            ),
            columns: ["kernel", "forward", "backward", "result"]
                .map(String::from)
                .into(),
            rows: checks.iter().map(row).collect(),
        }])?;
    }
    let failed = checks.iter().filter(|check| !check.passed()).count();
    ensure!(
        failed == 0,
        "{failed} of {} checks failed on {processor}",
        checks.len()
    );
    Ok(())
}
