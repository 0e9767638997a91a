//! The options of every command that reads labels.

use sedge_labels::ReadOptions;

#[derive(clap::Args)]
pub struct LabelArgs {
    /// The column that holds the labels, such as Species, where that is unclear
    #[arg(long, value_name = "NAME", help_heading = "Labels")]
    label_column: Option<String>,
    /// Rename a class; classes with the same new name are merged (repeatable)
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_rename, help_heading = "Labels")]
    rename: Vec<(String, String)>,
    /// Leave out a class (repeatable)
    #[arg(long, value_name = "CLASS", help_heading = "Labels")]
    ignore: Vec<String>,
}

impl LabelArgs {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            label_column: self.label_column.clone(),
            rename: self.rename.clone(),
            ignore: self.ignore.clone(),
        }
    }
}

fn parse_rename(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(old, new)| (old.trim().to_owned(), new.trim().to_owned()))
        .filter(|(old, new)| !old.is_empty() && !new.is_empty())
        .ok_or("expected a class, then =, then its new name")
}
