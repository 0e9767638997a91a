/// How to read labels.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// The column that holds the labels, where its name does not show that.
    pub label_column: Option<String>,
    /// Old and new names of classes. Several classes with one new name are merged. A new name is
    /// not renamed again.
    pub rename: Vec<(String, String)>,
    /// The classes to leave out, by their old or new names.
    pub ignore: Vec<String>,
}

impl ReadOptions {
    /// What a class is called after reading, or nothing if it is left out.
    pub fn new_name<'a>(&'a self, class: &'a str) -> Option<&'a str> {
        let new = self.renamed(class);
        let is_ignored = self.ignore.iter().any(|it| it == class || it == new);
        (!is_ignored).then_some(new)
    }

    fn renamed<'a>(&'a self, class: &'a str) -> &'a str {
        let rule = self.rename.iter().find(|(old, _)| old == class);
        rule.map_or(class, |(_, new)| new)
    }

    pub fn changes_classes(&self) -> bool {
        !self.rename.is_empty() || !self.ignore.is_empty()
    }

    /// A note for the user on each rule that does nothing to these classes, as when it is misspelt.
    pub fn unused(&self, original_classes: &[String]) -> Vec<String> {
        let mut notes = Vec::new();
        for (old, new) in &self.rename {
            if !original_classes.contains(old) {
                notes.push(format!(
                    "--rename names {old:?}, but there is no such class"
                ));
            } else if self.renamed(old) != new {
                let first = self.renamed(old);
                notes.push(format!(
                    "--rename names {old:?} twice; it becomes {first:?}"
                ));
            }
        }
        for class in &self.ignore {
            if !(original_classes.iter()).any(|it| it == class || self.renamed(it) == class) {
                notes.push(format!(
                    "--ignore names {class:?}, but there is no such class"
                ));
            }
        }
        notes
    }
}
