//! The input is a recipe file. After a byte 0x1e, it goes on with one `--set` override a line.
#![no_main]

use sedge_fuzz::{file, split};
use sedge_recipes::Recipe;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (text, overrides) = split(input, 0x1e);
    let overrides = String::from_utf8_lossy(overrides);
    let overrides: Vec<_> = overrides.lines().collect();
    if let Ok(recipe) = Recipe::load(file("recipe.toml", text).to_str().unwrap(), &overrides) {
        assert_eq!(Recipe::from_toml(&recipe.to_toml()).unwrap(), recipe);
    }
});
