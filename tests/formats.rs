//! What earlier releases stored, which must open for good. Each folder in `formats` is a run of a
//! tiny network with a teacher, on the audio below, after 30 steps in that format version.

use sedge::compute::check::relative_error;

use crate::support::{Project, assert_contains, fail, repository, succeed};

#[test]
fn a_run_of_version_1_detects_as_it_did_and_resumes() {
    assert_opens("v1");
}

/// Its recipe is `default`, with bounding boxes. `progress` holds the records of its detections.
#[test]
fn a_run_of_version_2_and_its_detection_folder_open() {
    let project = assert_opens("v2");
    std::fs::create_dir(project.path("then")).unwrap();
    std::fs::rename(project.path("run/progress"), project.path("then/.progress")).unwrap();
    assert_contains(
        &succeed(&mut project.sedge("merge then --out now")),
        "in 3 recordings",
    );
    assert_eq!(
        project.text("now/events.tsv"),
        project.text("run/events.tsv")
    );
}

/// Its recipe is `default`, with PCEN and a teacher that gives labels.
#[test]
fn a_run_of_version_3_detects_as_it_did_and_resumes() {
    assert_opens("v3");
}

fn assert_opens(version: &str) -> Project {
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
    let stored = repository().join("tests/formats").join(version);
    for (name, bytes) in project.files(stored.to_str().unwrap()) {
        project.write(&format!("run/{name}"), bytes);
    }

    succeed(&mut project.sedge("detect run audio --scores --device cpu --out found"));
    let [then, now] = ["run/scores.tsv", "found/scores/3.tsv"].map(|file| project.numbers(file));
    assert!(relative_error(&now, &then) < 1e-3, "{now:?}");
    let resume = "train --audio audio --strong labels.tsv --unlabelled audio --steps 32 --device cpu --resume --out run";
    assert_contains(
        &fail(&mut project.sedge(resume), 0),
        "resuming after step 30",
    );
    project
}
