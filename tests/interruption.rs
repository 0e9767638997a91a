//! A kill or a full disk leaves no damaged output, and the rerun gives the unbroken run's result.

use std::{
    process::{Command, Stdio},
    time::Instant,
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use sedge::model::TensorFile;

use crate::{
    detect::{beep_project, beeps},
    support::{Project, assert_contains, fail, succeed},
};

const KILLS: u32 = 20;

/// Breaks runs into the folder `broken`, and calls `check` on what each leaves.
fn assert_recovers(project: &Project, arguments: &str, check: impl Fn()) {
    let command = |out: &str| project.sedge(&format!("{arguments} --device cpu --out {out}"));
    let started = Instant::now();
    succeed(&mut command("whole"));
    let (time, mut random) = (started.elapsed(), Xoshiro256PlusPlus::seed_from_u64(1));
    let finish = || {
        succeed(&mut command("broken"));
        let [whole, broken] = ["whole", "broken"].map(|folder| project.files(folder));
        assert!(whole == broken, "{:?}", broken.keys());
        std::fs::remove_dir_all(project.path("broken")).unwrap();
    };
    for kill in 1..=KILLS {
        let mut child = command("broken")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // Later kills of a round meet a run that has less left to do.
        std::thread::sleep(time.mul_f64(random.random_range(0.0..0.7)));
        child.kill().unwrap();
        child.wait().unwrap();
        check();
        if kill % 4 == 0 {
            finish();
        }
    }

    // A limit on the size of files fails writes as a full disk does, and needs no privileges.
    for blocks in [0, 1, 4].into_iter().filter(|_| cfg!(unix)) {
        let (sedge, mut limited) = (command("broken"), Command::new("sh"));
        limited.args([
            "-c",
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""),
            "sh",
        ]);
        limited
            .arg(sedge.get_program())
            .args(sedge.get_args())
            .current_dir(project.path(""));
        assert_contains(&fail(&mut limited, 1), "broken");
        check();
        finish();
    }
}

#[test]
fn detection_recovers() {
    let project = beep_project();
    for clip in 0..40 {
        project.write_audio(
            &format!("in/{}/{clip}.wav", clip % 3),
            &beeps(6.0, &[clip as f64 / 10.0], clip),
        );
    }
    assert_recovers(
        &project,
        "detect model in --scores --format raven,jsonl",
        || {
            let whole = project.files("whole");
            for (name, bytes) in project.files("broken") {
                assert!(name.ends_with(".draft") || whole[&name] == bytes, "{name}");
            }
        },
    );
}

#[test]
fn training_recovers() {
    let project = Project::new(20, 2.0);
    let arguments = format!(
        "train --audio audio --strong strong.tsv {} --steps 40 --resume",
        Project::SMALL
    );
    assert_recovers(&project, &arguments, || {
        for name in project
            .files("broken")
            .into_keys()
            .filter(|name| name.ends_with(".safetensors"))
        {
            TensorFile::<serde_json::Value>::read(&project.path("broken").join(name)).unwrap();
        }
    });
}
