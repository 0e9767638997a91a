//! The commands on each device.

use sedge::compute::{adapters, check::skip_test};
use serde_json::Value;

use crate::support::{Project, assert_contains, fail, sedge, succeed};

pub fn has_gpu() -> bool {
    let found = !adapters().is_empty();
    if !found {
        skip_test(&"no GPU, and no software adapter such as lavapipe");
    }
    found
}

fn devices() -> impl Iterator<Item = &'static str> {
    ["cpu", "ndarray"]
        .into_iter()
        .chain(has_gpu().then_some("gpu"))
}

#[test]
fn doctor_passes() {
    for (device, simd) in devices()
        .map(|device| (device, ""))
        .chain([("cpu", "avx2")])
    {
        for (recipe, blocks) in [
            ("default", 3),
            ("dcase2019", 3),
            ("dcase2023", 7),
            ("dcase2023-4b", 3),
        ] {
            let report = succeed(
                sedge()
                    .args(["doctor", "--json", "--device", device, "--recipe", recipe])
                    .env("SEDGE_SIMD", simd),
            );
            let report: Value = serde_json::from_str(&report).unwrap();
            assert!(report["device"].as_str().unwrap().starts_with(device));
            assert_eq!(report["checks"].as_array().unwrap().len(), blocks + 12);
        }
    }
}

#[test]
fn training_and_scores_agree_between_devices() {
    let project = Project::new(10, 3.0);
    let mut results = Vec::new();
    for device in devices() {
        let labels = "--audio audio --strong strong.tsv --weak strong.tsv --sequential strong.tsv";
        // CTL's gradient magnifies rounding on the flat scores of a new network.
        let rest = "--set loss.sequential=0.001 --steps 3";
        succeed(&mut project.sedge(&format!(
            "train {labels} {rest} --device {device} --out {device}"
        )));
        if device == "cpu" {
            succeed(&mut project.sedge(
                "train --audio audio --strong strong.tsv --recipe dcase2019 --steps 60 --device cpu --out run",
            ));
        }
        succeed(&mut project.sedge(&format!(
            "detect run audio --scores --device {device} --out {device}"
        )));
        let clips = project.clips().into_iter();
        let scores: Vec<_> = clips
            .flat_map(|clip| {
                project.numbers(&format!("{device}/scores/{}", clip.replace(".wav", ".tsv")))
            })
            .collect();
        results.push((project.numbers(&format!("{device}/log.tsv")), scores));
    }
    let (cpu_log, cpu_scores) = &results[0];
    for (log, scores) in &results[1..] {
        assert_eq!((log.len(), scores.len()), (cpu_log.len(), 10 * 33 * 7));
        assert!(
            log.iter()
                .zip(cpu_log)
                .all(|(a, b)| (a - b).abs() <= 0.02 * b),
            "{log:?} {cpu_log:?}"
        );
        assert!(
            scores
                .iter()
                .zip(cpu_scores)
                .all(|(a, b)| (a - b).abs() < 1e-3)
        );
    }
}

#[test]
fn a_full_batch_of_the_sequential_recipe_fits_the_gpu() {
    if has_gpu() {
        let project = Project::new(24, 10.0);
        let arguments = "train --audio audio --strong strong.tsv --recipe dcase2019-sequential --set training.validation_share=0";
        succeed(&mut project.sedge(&format!("{arguments} --steps 2 --device gpu --out gpu")));
        succeed(&mut project.sedge(&format!("{arguments} --steps 2 --device cpu --out cpu")));
        let [gpu, cpu] = ["gpu/log.tsv", "cpu/log.tsv"].map(|log| {
            let rows = project.text(log);
            rows.lines()
                .skip(1)
                .map(|row| row.split('\t').nth(1).unwrap().parse().unwrap())
                .collect::<Vec<f64>>()
        });
        assert!(
            (gpu[0] - cpu[0]).abs() < 1e-3 && (gpu[1] - cpu[1]).abs() < 0.05,
            "{gpu:?} {cpu:?}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_gpu_auto_takes_the_cpu_and_gpu_fails() {
    let project = Project::new(3, 2.0);
    let without_drivers = |arguments: &str, status| {
        fail(
            project.sedge(arguments).env("VK_DRIVER_FILES", "none.json"),
            status,
        )
    };
    let train = "train --audio audio --strong strong.tsv --steps 1 --out run";
    assert_contains(
        &without_drivers(&format!("{train} --device gpu"), 1),
        "no usable GPU",
    );
    assert_contains(&without_drivers("doctor --device gpu", 1), "no usable GPU");
    assert_contains(&without_drivers(train, 0), "device: cpu");
}
