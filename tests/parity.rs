//! The network and its losses against the PyTorch version in `benches/`.

use safetensors::SafeTensors;
use sedge::{
    Recipe,
    compute::{check::test_processors, download, upload},
    loss::{Ctl, Sequence, Targets},
    model::{Crnn, Mode, NamedTensors, Values},
};

use crate::support::{python, succeed};

fn from_pytorch(
    recipe: &Recipe,
    classes: usize,
    clips: usize,
    frames: usize,
) -> Option<NamedTensors> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("parity.safetensors");
    succeed(python()?.arg("parity.py").arg(&path).args([
        clips.to_string(),
        frames.to_string(),
        classes.to_string(),
        serde_json::to_string(recipe).unwrap(),
    ]));
    let bytes = std::fs::read(path).unwrap();
    let tensors = SafeTensors::deserialize(&bytes)
        .unwrap()
        .tensors()
        .into_iter()
        .map(|(name, view)| {
            let values = view
                .data()
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes));
            (
                name,
                Values {
                    shape: view.shape().into(),
                    values: values.collect(),
                },
            )
        });
    Some(tensors.collect())
}

fn compare(name: &str, settings: &[&str], classes: usize, clips: usize, frames: usize) {
    let recipe = Recipe::load(name, settings).unwrap();
    let Some(peer) = from_pytorch(&recipe, classes, clips, frames) else {
        return;
    };
    let group = |prefix: &str| -> NamedTensors {
        let named = peer
            .iter()
            .filter(|(name, _)| !name.ends_with("num_batches_tracked"));
        named
            .filter_map(|(name, values)| Some((name.strip_prefix(prefix)?.into(), values.clone())))
            .collect()
    };
    let values = |name: &str| peer[name].values.clone();
    let output_frames = frames / recipe.network.time_pool();
    let lengths: Vec<_> = (0..clips).map(|clip| output_frames - clip).collect();
    let (mut activity, mut tags) = (Targets::default(), Targets::default());
    for (clip, frames) in values("activity")
        .chunks(output_frames * classes)
        .zip(&lengths)
    {
        activity.push(&clip[..frames * classes], clip.len());
    }
    tags.push(&values("tags"), clips * classes);
    let tokens: Vec<_> = values("tokens").iter().map(|&token| token as u32).collect();
    let sequences: Vec<_> = tokens
        .chunks(4)
        .zip(&lengths)
        .map(|(tokens, &frames)| Some(Sequence { frames, tokens }))
        .collect();

    for processor in test_processors() {
        let assert_agrees = |name: &str, actual: &[f32]| {
            let expected = &peer[name].values;
            assert_eq!(actual.len(), expected.len(), "{name}");
            let allowed = 1e-4
                * expected
                    .iter()
                    .fold(0.0, |largest, value| value.abs().max(largest))
                + 1e-6;
            for (actual, expected) in actual.iter().zip(expected) {
                assert!(
                    (actual - expected).abs() <= allowed,
                    "{processor}: {name}: {actual} is not {expected}"
                );
            }
        };
        let device = processor.device();
        let mut network = Crnn::new(
            &recipe.network,
            recipe.features.bands,
            classes,
            &group("weights."),
            device,
        )
        .unwrap();
        let tracked = network.tracked();
        let output = tracked.forward(
            upload(values("features"), device),
            clips,
            Mode::Training { seed: 0 },
        );
        let clip_scores = tracked.clip_scores(&output, &lengths);
        let loss = match clip_scores {
            Some(clip_scores) => {
                assert_agrees("clip_scores", &download(clip_scores.clone()));
                activity.bce(output.frames.clone()) + tags.bce(clip_scores)
            }
            None => activity.mse(output.frames.clone()),
        };
        let gradients = tracked
            .gradients(&loss.backward())
            .into_iter()
            .zip(network.slots());
        let gradients: Vec<_> = gradients
            .map(|(gradient, slot)| gradient.unwrap_or_else(|| slot.zeros_like()))
            .collect();
        let gradients = network.name(&gradients);
        assert_agrees("scores", &download(output.frames.clone()));
        assert_agrees("loss", &download(loss));
        for name in group("gradients.").keys() {
            assert_agrees(&format!("gradients.{name}"), &gradients[name].values);
        }

        network.track_statistics(&output);
        let updated = network.name(network.slots());
        for name in group("running.").keys() {
            assert_agrees(&format!("running.{name}"), &updated[name].values);
        }
        assert_agrees(
            "inference",
            &download(
                network
                    .forward(upload(values("features"), device), clips, Mode::Inference)
                    .frames,
            ),
        );

        let scores = upload(values("ctl_scores"), device)
            .autodiff()
            .require_grad();
        let ctl =
            Ctl::new(&sequences, 1).loss(scores.clone().reshape([clips, output_frames, classes]));
        assert_agrees(
            "ctl_gradient",
            &download(scores.grad(&ctl.backward()).unwrap()),
        );
        assert_agrees("ctl", &download(ctl));
    }
}

#[test]
fn dcase2019_agrees_with_pytorch() {
    compare("dcase2019", &["network.dropout=0"], 10, 6, 864);
}

#[test]
fn a_network_that_fits_no_tile_agrees_with_pytorch() {
    let settings = [
        "network.dropout=0",
        "features.bands=45",
        "network.channels=[5, 24, 19, 7]",
        "network.pools=[[3, 2], [1, 3], [2, 1], [1, 2]]",
        "network.gru_units=21",
        "network.gru_layers=3",
    ];
    compare("dcase2019", &settings, 17, 3, 77);
}

#[test]
fn default_agrees_with_pytorch() {
    compare("default", &["network.dropout=0"], 10, 3, 128);
}

#[test]
fn dcase2023_agrees_with_pytorch() {
    compare("dcase2023", &["network.dropout=0"], 10, 2, 626);
}

/// Few frames, so that rounding is unlikely to change which value is a window's largest.
#[test]
fn dcase2023_4b_agrees_with_pytorch() {
    compare("dcase2023-4b", &["network.dropout=0"], 17, 2, 9);
}
