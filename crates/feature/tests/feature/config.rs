use sedge_feature::{Compression, FeatureConfig, FrontEnd};

use crate::{DCASE2019, dcase2019};

#[test]
fn a_bad_setting_is_named_with_its_limits() {
    for (good, bad, message) in [
        (
            "hop = 511",
            "hop = 0",
            "features.hop is 0, but must be from 1 to 2048",
        ),
        ("rate = 44100", "rate = 0", "features.sample_rate is 0"),
        (
            "size = 2048",
            "size = 9999999999",
            "features.fft_size is 9999999999",
        ),
        ("bands = 64", "bands = 0", "features.bands is 0"),
        (
            "rate = 44100",
            "rate = 16000",
            "max_frequency is 22050, but must be from 1 to 8000",
        ),
        (
            "min_frequency = 0.0",
            "min_frequency = nan",
            "features.min_frequency is NaN",
        ),
        ("1e-5", "0.0", "features.compression.min_magnitude is 0"),
        ("80.0", "-80.0", "features.compression.range is -80"),
    ] {
        let config: FeatureConfig = toml::from_str(&DCASE2019.replace(good, bad)).unwrap();
        let error = FrontEnd::new(&config).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn unknown_keys_are_refused() {
    for (good, bad, key) in [
        ("hop", "step", "step"),
        ("range", "top_db", "top_db"),
        ("decibels", "none", "min_magnitude"),
    ] {
        let error = toml::from_str::<FeatureConfig>(&DCASE2019.replace(good, bad)).unwrap_err();
        assert!(error.message().contains(key), "{error}");
    }
}

#[test]
fn a_config_survives_being_stored() {
    let unfloored = Compression::Decibels {
        background: None,
        max_magnitude: None,
        min_magnitude: 1e-5,
        range: None,
    };
    let pcen = Compression::Pcen {
        min_magnitude: 1e-5,
        smoothing: 0.1,
        bias: 2.0,
    };
    for compression in [
        dcase2019().compression,
        unfloored,
        pcen,
        Compression::None {},
    ] {
        let config = FeatureConfig {
            compression,
            ..dcase2019()
        };
        assert_eq!(
            toml::from_str(&toml::to_string(&config).unwrap()),
            Ok(config)
        );
    }
}
