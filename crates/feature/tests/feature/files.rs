use std::fs;
use std::path::Path;

use sedge_feature::list_audio;

fn names(folder: &Path) -> Vec<String> {
    list_audio(folder)
        .unwrap()
        .into_iter()
        .map(|file| file.name)
        .collect()
}

#[test]
fn audio_is_found_at_any_depth_and_hidden_files_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let audio = ["A.WAV", "a/x.wav", "b/c.flac/y.Mp3", "b/x.wav"];
    for name in audio
        .iter()
        .rev()
        .chain(&["._x.wav", ".trash/x.wav", "notes.txt"])
    {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, "").unwrap();
    }
    assert_eq!(names(folder.path()), audio);
    assert_eq!(names(&folder.path().join("a/x.wav")), ["x.wav"]);
    let error = list_audio(&folder.path().join("absent")).unwrap_err();
    assert!(error.to_string().contains("absent"), "{error}");
}

#[cfg(unix)]
#[test]
fn broken_links_and_loops_do_not_stop_the_listing() {
    let folder = tempfile::tempdir().unwrap();
    for (target, name) in [
        ("gone", "x.wav"),
        ("gone", ".y.wav"),
        ("gone", "z"),
        (".", "loop"),
    ] {
        std::os::unix::fs::symlink(target, folder.path().join(name)).unwrap();
    }
    assert_eq!(names(folder.path()), ["x.wav"]);
}
