//! `sedge recipe`

use std::io::{self, Write};

use anyhow::Result;
use sedge::{Recipe, recipes::BUILT_IN};
use serde_json::{Value, json};

use super::console::print_json;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the built-in recipes
    List,
    /// Print every setting of a recipe, as a file that --recipe takes
    Show {
        #[arg(value_name = "NAME|FILE")]
        recipe: String,
    },
}

pub fn run(args: Args, json: bool) -> Result<()> {
    let mut out = io::stdout();
    let listed = BUILT_IN
        .iter()
        .map(|(name, text)| (name, first_sentence(text)));
    match (args.action, json) {
        (Action::List, true) => print_json(
            &listed
                .map(|(name, about)| json!({"name": name, "about": about}))
                .collect::<Value>(),
        ),
        (Action::List, false) => {
            Ok({ listed }.try_for_each(|(name, about)| writeln!(out, "{name:<21} {about}"))?)
        }
        (Action::Show { recipe }, json) => match Recipe::load(&recipe, &[] as &[&str])? {
            recipe if json => print_json(&recipe),
            recipe => Ok(out.write_all(recipe.to_toml().as_bytes())?),
        },
    }
}

/// Of the comment that opens a recipe's file.
fn first_sentence(text: &str) -> String {
    let comment: String = text
        .lines()
        .map_while(|line| line.strip_prefix('#'))
        .collect();
    let sentence = comment.split(". ").next().unwrap_or_default();
    sentence.trim().trim_end_matches('.').into()
}
