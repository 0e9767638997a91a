//! What earlier releases stored. `formats/v1` is a run of a tiny network with a teacher, on the
//! audio below, after 30 steps of format version 1. It must open for good.

use sedge::compute::check::relative_error;

use crate::support::{Project, assert_contains, fail, succeed};

const FILES: [(&str, &[u8]); 4] = [
    (
        "model.safetensors",
        include_bytes!("formats/v1/model.safetensors"),
    ),
    (
        "checkpoint.safetensors",
        include_bytes!("formats/v1/checkpoint.safetensors"),
    ),
    ("recipe.toml", include_bytes!("formats/v1/recipe.toml")),
    ("scores.tsv", include_bytes!("formats/v1/scores.tsv")),
];

#[test]
fn a_run_of_version_1_detects_as_it_did_and_resumes() {
    let project = Project::empty();
    for clip in 1..=3 {
        let sweep = (0..44_100)
            .map(|at| (1e-6 * f64::from(clip) * f64::from(at).powi(2)).sin() as f32 / 4.0);
        project.write_audio(&format!("audio/{clip}.wav"), &sweep.collect::<Vec<_>>());
    }
    project.write(
        "labels.tsv",
        "filename\tonset\toffset\tevent_label\n1.wav\t0.1\t0.5\tlow\n2.wav\t0.5\t0.9\thigh\n",
    );
    for (name, bytes) in FILES {
        project.write(&format!("run/{name}"), bytes);
    }

    succeed(&mut project.sedge("detect run audio --scores --device cpu --out found"));
    let [then, now] = ["run/scores.tsv", "found/scores/3.tsv"].map(|file| project.numbers(file));
    assert!(relative_error(&now, &then) < 1e-3, "{now:?}");
    let resume = "train --audio audio --strong labels.tsv --unlabelled audio --recipe run/recipe.toml --steps 32 --device cpu --resume --out run";
    assert_contains(
        &fail(&mut project.sedge(resume), 0),
        "resuming after step 30",
    );
}
