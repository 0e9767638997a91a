//! Renames, merges and leaves out classes, in each kind of label.

use std::collections::{BTreeSet, HashMap};

use crate::labels::Labels;
use crate::options::ReadOptions;
use crate::review::{Decision, ReviewTable};
use crate::sequential::{Boundary, Edge};
use crate::table::Table;
use crate::weak::tags_of;

impl Labels {
    /// Applies the options' `rename` and `ignore`, and gives a note if that cost rejections.
    ///
    /// `other_classes` are the original classes of any tables that are used with this one. They
    /// show whether a new name is a class already, which makes the renaming a merger.
    pub fn relabel(&mut self, options: &ReadOptions, other_classes: &[String]) -> Option<String> {
        if !options.changes_classes() {
            return None;
        }
        match self {
            Self::Strong(table) => rename(table, options, |event| &mut event.class),
            Self::Soft(table) => rename(table, options, |label| &mut label.class),
            Self::Weak(table) => {
                rename(table, options, |class| class);
                for classes in table.labels_mut() {
                    *classes = tags_of(classes.drain(..));
                }
            }
            Self::Sequential(table) => {
                rename(table, options, |boundary| &mut boundary.class);
                table.labels_mut().for_each(keep_outer_boundaries);
            }
            Self::Reviewed(table) => {
                let dropped = drop_partial_rejections(table, options, other_classes);
                rename(table, options, |decision| &mut decision.event.class);
                return (dropped > 0).then(|| {
                    format!(
                        "rejections left out, because another part of their merged class \
                        may be present: {dropped}"
                    )
                });
            }
        }
        None
    }
}

fn rename<L>(table: &mut Table<Vec<L>>, options: &ReadOptions, class: fn(&mut L) -> &mut String) {
    for labels in table.labels_mut() {
        labels.retain_mut(|label| {
            let class = class(label);
            let new = options.new_name(class).map(String::from);
            new.map(|new| *class = new).is_some()
        });
    }
}

/// Makes one event of those that overlap and now have one class.
fn keep_outer_boundaries(sequence: &mut Vec<Boundary>) {
    let mut sounding = HashMap::<String, isize>::new();
    sequence.retain(|boundary| {
        let count = sounding.entry(boundary.class.clone()).or_default();
        let before = *count;
        *count += if boundary.edge == Edge::Onset { 1 } else { -1 };
        before == 0 || *count == 0
    });
}

/// A merged class is absent only from a span in which all of its members were rejected.
fn drop_partial_rejections(
    table: &mut ReviewTable,
    options: &ReadOptions,
    other_classes: &[String],
) -> usize {
    let own_classes = table.classes();
    let renamed = options.rename.iter().map(|(old, _)| old);
    let mut members = HashMap::<&str, BTreeSet<&str>>::new();
    for class in own_classes.iter().chain(other_classes).chain(renamed) {
        if let Some(new) = options.new_name(class) {
            members.entry(new).or_default().insert(class);
        }
    }
    let span = |it: &Decision| [it.event.onset, it.event.offset].map(f64::to_bits);
    let mut dropped = 0;
    for decisions in table.labels_mut() {
        let mut rejected = HashMap::<_, BTreeSet<String>>::new();
        for decision in decisions.iter().filter(|it| !it.is_accepted) {
            let classes = rejected.entry(span(decision)).or_default();
            classes.insert(decision.event.class.clone());
        }
        let before = decisions.len();
        decisions.retain(|decision| {
            let is_rejected = |class: &&str| rejected[&span(decision)].contains(*class);
            decision.is_accepted
                || (options.new_name(&decision.event.class))
                    .is_none_or(|new| members[new].iter().all(is_rejected))
        });
        dropped += before - decisions.len();
    }
    dropped
}
