//! Reading a recipe: a built-in one or a file, on top of its base, under single overrides.

use std::{fs::File, io::Read, path::Path};

use serde::Deserialize;
use toml::{Table, Value};

use crate::Recipe;

const MOST_BYTES: u64 = 1 << 20;

/// The names and texts of the recipes that are compiled in.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("default", include_str!("../default.toml")),
    ("dcase2019", include_str!("../dcase2019.toml")),
    (
        "dcase2019-sequential",
        include_str!("../dcase2019-sequential.toml"),
    ),
    ("dcase2019-ctc", include_str!("../dcase2019-ctc.toml")),
    ("dcase2023", include_str!("../dcase2023.toml")),
    ("dcase2023-4b", include_str!("../dcase2023-4b.toml")),
];

/// A recipe that cannot be used. The message names the file and line, or the override.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct RecipeError {
    place: String,
    cause: String,
}

fn error(place: impl ToString, cause: impl ToString) -> RecipeError {
    RecipeError {
        place: place.to_string(),
        cause: cause.to_string().trim_end().replace('\n', " "),
    }
}

impl Recipe {
    /// Loads a built-in recipe or a file, and applies overrides such as `training.batch=8`.
    pub fn load(name_or_path: &str, overrides: &[impl AsRef<str>]) -> Result<Self, RecipeError> {
        let mut table = match built_in(name_or_path) {
            Some(text) => resolve(name_or_path, text)?,
            None => resolve(name_or_path, &read(name_or_path.as_ref())?)?,
        };
        for setting in overrides {
            let setting = setting.as_ref();
            let place = format!("setting `{setting}`");
            let one = parse_override(setting).ok_or_else(|| error(&place, "expected KEY=VALUE"))?;
            stop_fitting(&mut table, &one);
            merge(&mut table, one);
            from_table(&table).map_err(|cause| error(&place, cause))?;
        }
        let recipe = from_table(&table).map_err(|cause| error(name_or_path, cause))?;
        // A setting may be at odds only with one that has yet to be fitted.
        let checked = match recipe.fit[..] {
            [] => recipe.validate(),
            _ => recipe.network.validate_layers(recipe.features.bands),
        };
        checked.map_err(|cause| error(format!("recipe {name_or_path}"), cause))?;
        Ok(recipe)
    }

    /// The reverse of [`to_toml`](Self::to_toml).
    pub fn from_toml(text: &str) -> Result<Self, RecipeError> {
        toml::from_str(text).map_err(|cause| error("recipe", cause))
    }

    /// The recipe as a file that [`load`](Self::load) reads back.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a recipe has only values that TOML holds")
    }
}

fn built_in(name: &str) -> Option<&'static str> {
    let found = BUILT_IN
        .iter()
        .find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|&(_, text)| text)
}

fn built_in_names() -> String {
    let names: Vec<_> = BUILT_IN.iter().map(|&(name, _)| name).collect();
    format!("the built-in recipes are {}", names.join(", "))
}

fn read(path: &Path) -> Result<String, RecipeError> {
    let unreadable = |cause| error(path.display(), format!("{cause}; {}", built_in_names()));
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(unreadable)? as u64 > MOST_BYTES {
        return Err(error(
            path.display(),
            "it is larger than 1 MiB, so it is no recipe",
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn from_table(table: &Table) -> Result<Recipe, toml::de::Error> {
    table.clone().try_into()
}

/// The complete table of a recipe's text.
fn resolve(name: &str, text: &str) -> Result<Table, RecipeError> {
    let at = |byte: usize| format!("{name}:{}", text[..byte].matches('\n').count() + 1);
    let located = |cause: toml::de::Error| {
        error(
            at(cause.span().map_or(0, |span| span.start)),
            cause.message(),
        )
    };
    let mut own: Table = text.parse().map_err(located)?;
    let Some(base) = own.remove("base") else {
        toml::from_str::<Recipe>(text).map_err(located)?;
        return Ok(own);
    };
    let unknown = || error(name, format!("unknown base {base}; {}", built_in_names()));
    let base_text = base.as_str().and_then(built_in).ok_or_else(unknown)?;
    let mut table = resolve(name, base_text)?;
    stop_fitting(&mut table, &own);

    // One setting at a time, because a merged table no longer knows its lines.
    let spans = toml::de::DeTable::parse(text)
        .map_err(located)?
        .into_inner();
    for (section, settings) in spans.iter().filter(|(key, _)| key.get_ref() != "base") {
        let section_name = section.get_ref().to_string();
        let value = &own[&section_name];
        let parts: Vec<_> = match settings.get_ref().as_table() {
            Some(keys) if !keys.is_empty() => keys
                .keys()
                .map(|key| {
                    (
                        key.span().start,
                        nest(key.get_ref(), value[key.get_ref().as_ref()].clone()).into(),
                    )
                })
                .collect(),
            _ => vec![(section.span().start, value.clone())],
        };
        for (start, part) in parts {
            merge(&mut table, nest(&section_name, part));
            from_table(&table).map_err(|cause| error(at(start), cause.message()))?;
        }
    }
    Ok(table)
}

/// A setting that the user gives is no longer fitted.
fn stop_fitting(table: &mut Table, changes: &Table) {
    let is_given = |path: &str| {
        let (section, key) = path.split_once('.')?;
        changes.get(section)?.get(key)
    };
    if let Some(Value::Array(paths)) = table.get_mut("fit") {
        paths.retain(|path| path.as_str().and_then(is_given).is_none());
    }
}

fn nest(key: &str, value: Value) -> Table {
    Table::from_iter([(key.to_owned(), value)])
}

/// A value that is not TOML is a string, since a shell eats the quotes of `loss.frame="mse"`.
fn parse_override(setting: &str) -> Option<Table> {
    let (path, text) = setting.split_once('=')?;
    let text = text.trim();
    let parsed = toml::de::ValueDeserializer::parse(text).and_then(Value::deserialize);
    let mut value = parsed.unwrap_or_else(|_| text.into());
    for key in path.trim().rsplit('.') {
        value = nest(key, value).into();
    }
    value.as_table().cloned()
}

/// A table that names its `kind` replaces the old one, whose other keys may not fit that kind.
fn merge(table: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (table.get_mut(&key), change) {
            (Some(Value::Table(old)), Value::Table(new)) if !new.contains_key("kind") => {
                merge(old, new)
            }
            (_, change) => drop(table.insert(key, change)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Derived, Fitted, FrameLoss};

    const NONE: &[&str] = &[];

    #[test]
    fn built_in_recipes_load_and_round_trip() {
        for (name, _) in BUILT_IN {
            let recipe = Recipe::load(name, NONE).unwrap();
            assert_eq!(Recipe::from_toml(&recipe.to_toml()).unwrap(), recipe);
        }
        let sequential = Recipe::load("dcase2019-sequential", NONE).unwrap();
        assert_eq!(sequential.loss.derive, [Derived::Sequential]);
        assert_eq!((sequential.loss.weak, sequential.training.batch), (0.5, 24));
    }

    #[test]
    fn overrides_take_numbers_lists_and_bare_words() {
        let settings = [
            "loss.weak=2",
            "loss.frame = mse",
            "network.channels=[8, 8, 24]",
        ];
        let recipe = Recipe::load("dcase2019", &settings).unwrap();
        assert_eq!((recipe.loss.weak, recipe.loss.frame), (2.0, FrameLoss::Mse));
        assert_eq!(recipe.network.channels, [8, 8, 24]);
    }

    #[test]
    fn a_given_setting_is_not_fitted() {
        let all = Recipe::load("default", NONE).unwrap().fit;
        let without_hop: Vec<_> = all
            .iter()
            .copied()
            .filter(|&it| it != Fitted::Hop)
            .collect();
        assert!(without_hop.len() < all.len());
        assert_eq!(
            Recipe::load("default", &["features.hop=100"]).unwrap().fit,
            without_hop
        );
        let file = resolve("mine.toml", "base = 'default'\n[features]\nhop = 100\n").unwrap();
        assert_eq!(from_table(&file).unwrap().fit, without_hop);
    }

    #[test]
    fn a_bad_override_is_named() {
        for (setting, expected) in [
            (
                "training.bach=8",
                "setting `training.bach=8`: unknown field `bach`",
            ),
            ("training.batch", "expected KEY=VALUE"),
            (
                "training.batch=0",
                "training.batch is 0, but must be from 1 to 4096",
            ),
            ("network.dropout=nan", "network.dropout is NaN"),
            ("features.bands=32", "leave none of the 32 bands"),
        ] {
            let message = Recipe::load("dcase2019", &[setting])
                .unwrap_err()
                .to_string();
            assert!(message.contains(expected), "{message}");
        }
    }

    #[test]
    fn a_bad_key_in_a_file_has_its_line() {
        let with_base = "base = 'dcase2019'\n[training]\nbatch = 8\nepoch = 3\n";
        let message = resolve("mine.toml", with_base).unwrap_err().to_string();
        assert!(
            message.starts_with("mine.toml:4: unknown field `epoch`"),
            "{message}"
        );
        let whole = built_in("dcase2019").unwrap().replace("hop =", "hops =");
        let message = resolve("mine.toml", &whole).unwrap_err().to_string();
        assert!(
            message.starts_with("mine.toml:7: unknown field `hops`"),
            "{message}"
        );
    }
}
