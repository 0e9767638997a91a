//! The studies on small folders that are laid out as the real data sets.

use std::{fs, path::Path, process::Command};

use sedge::{compute::check::noise, datasets::Dataset, synth::write_wav};
use tempfile::TempDir;

const HEADER: &str = "filename\tonset\toffset\tevent_label\n";

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join("data").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn write_audio(&self, name: &str, seconds: usize) {
        self.write(name, "");
        let samples = noise(16_000 * seconds, 0.1, name.bytes().map(u64::from).sum());
        write_wav(&self.0.path().join("data").join(name), &samples, 16_000).unwrap();
    }

    /// The standard output and error of a task with a schedule of two steps.
    fn run(&self, task: &str, options: &[&str]) -> [String; 2] {
        let xtask = Path::new(env!("CARGO_BIN_EXE_xtask"));
        let mut command = Command::new(xtask);
        let built = Some(xtask.with_file_name("sedge")).filter(|sedge| sedge.is_file());
        command
            .current_dir(self.0.path())
            .envs(built.map(|sedge| ("SEDGE_BINARY", sedge)));
        let output = command
            .args([
                task,
                "--data=data",
                "--out=out",
                "--steps=2",
                "--device=cpu",
            ])
            .args(options)
            .output()
            .unwrap();
        let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{}", texts[1]);
        texts
    }
}

fn assert_rows(table: &str, data: &str, rows: usize) {
    assert!(table.lines().next().unwrap().contains(data), "{table}");
    assert_eq!(
        table.lines().filter(|line| line.ends_with(" 2")).count(),
        rows,
        "{table}"
    );
}

#[test]
fn desed_gives_tables_1_3_and_4_from_shared_runs() {
    let folder = Folder::new();
    for part in [
        "train/synthetic",
        "eval/public",
        "train/weak",
        "train/unlabel_in_domain",
    ] {
        let (header, labels) = match part {
            "train/weak" => ("filename\tevent_labels\n", "\tCat,Dog"),
            "train/unlabel_in_domain" => ("filename\n", ""),
            _ => (HEADER, "\t0.2\t0.9\tDog"),
        };
        let names = (0..6).map(|clip| format!("Y{}{clip}_0.000_10.000.wav", part.len()));
        let rows: String = names
            .clone()
            .map(|name| format!("{name}{labels}\n"))
            .collect();
        folder.write(&format!("metadata/{part}.tsv"), &format!("{header}{rows}"));
        names
            .skip(1)
            .for_each(|name| folder.write_audio(&format!("audio/{part}/{name}"), 2));
    }
    let [table, notes] = folder.run("reproduce-table3", &["--seeds=2"]);
    assert_rows(&table, "DESED", 7);
    assert!(
        table.contains('±') && notes.contains("1 recordings of public are missing"),
        "{table}{notes}"
    );
    let [table, notes] = folder.run("reproduce-table1", &[]);
    assert_rows(&table, "DESED", 5);
    assert_eq!(notes.matches("finished earlier").count(), 3);
    assert_rows(&folder.run("reproduce-table4", &[])[0], "DESED", 3);
    assert_rows(&folder.run("noisy-timestamps", &[])[0], "DESED", 4);
}

#[test]
fn tut_gives_table_2() {
    let folder = Folder::new();
    for part in ["development", "evaluation"] {
        let top = format!("TUT-sound-events-2016-{part}");
        for number in 1..=4 {
            let name = format!("home/a{}{number}", part.len());
            folder.write_audio(&format!("{top}/audio/{name}.wav"), 23);
            folder.write(&format!("{top}/meta/{name}.ann"), "9,5\t11,25\tcutlery\n");
            let row = format!("audio/{name}.wav\thome\t9.5\t11.25\tcutlery\n");
            folder.write(
                &format!("{top}/evaluation_setup/home_fold{number}_evaluate.txt"),
                &row,
            );
            folder.write(
                &format!("{top}/evaluation_setup/residential_area_fold{number}_evaluate.txt"),
                &row,
            );
        }
    }
    assert_rows(&folder.run("reproduce-table2", &[])[0], "TUT", 2);
}

#[test]
fn maestro_gives_a_ranking_over_its_five_folds() {
    let folder = Folder::new();
    let dataset = Dataset::load("maestro-real").unwrap();
    let rows: String = dataset
        .classes
        .iter()
        .map(|class| format!("0\t1\t{class}\t0.75\n"))
        .collect();
    for name in dataset.parts[0].folds.iter().flat_map(|fold| &fold.test) {
        let scene = name.rsplit_once('_').unwrap().0;
        folder.write_audio(&format!("development_audio/{scene}/{name}.wav"), 2);
        folder.write(
            &format!("development_annotation/soft_labels_{scene}/{name}.txt"),
            &rows,
        );
    }
    let [ranking, notes] = folder.run("reproduce-soft-labels", &[]);
    assert!(
        ["MAESTRO", "baseline", "log-mel", "Spearman"]
            .iter()
            .all(|word| ranking.contains(word)),
        "{ranking}"
    );
    assert_eq!(notes.matches("steps 1 to 2").count(), 25);
}
