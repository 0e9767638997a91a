//! Finds a recording under the names that different programs give it.

use std::collections::HashMap;

use crate::clip::clip_id;

/// The roots of the two trees, which start at a file name with and without its audio extension.
const WITH_EXTENSION: usize = 0;
const WITHOUT_EXTENSION: usize = 1;

/// A list of recordings' names, in which to look up names from elsewhere.
///
/// ```
/// let names = sedge_labels::Names::new(["a/x.wav", "b/x.wav"]);
/// assert_eq!(names.find(r"C:\data\b\x.wav"), [1]);
/// assert_eq!(names.find("x"), [0, 1]);
/// assert!(names.find("c/x.wav").is_empty());
/// ```
#[derive(Debug, Clone)]
pub struct Names {
    exact: HashMap<String, Vec<usize>>,
    /// Paths are read from their ends, so a look-up takes one step per part.
    tails: Vec<Tail>,
}

/// The names that end in the same parts.
#[derive(Debug, Clone, Default)]
struct Tail {
    whole: Vec<usize>,
    longer: Vec<usize>,
    by_folder: HashMap<String, usize>,
}

/// How many parts two paths share, and whether that is all of both.
type Closeness = (usize, bool);

impl Names {
    pub fn new(names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut list = Self {
            exact: HashMap::new(),
            tails: vec![Tail::default(); 2],
        };
        for (index, name) in names.into_iter().enumerate() {
            let name = name.as_ref();
            list.exact.entry(name.into()).or_default().push(index);
            list.add(WITH_EXTENSION, name, index);
            list.add(WITHOUT_EXTENSION, clip_id(name), index);
        }
        list
    }

    fn add(&mut self, root: usize, name: &str, index: usize) {
        let mut tail = root;
        for part in path_parts(name).rev() {
            let next = self.tails.len();
            self.tails[tail].longer.push(index);
            let steps = &mut self.tails[tail].by_folder;
            tail = *steps.entry(part.into()).or_insert(next);
            if tail == next {
                self.tails.push(Tail::default());
            }
        }
        self.tails[tail].whole.push(index);
    }

    /// The places of the best candidates: one is a match, and several are ambiguous.
    ///
    /// The exact name is best, then the same path with any audio extension or none, then the paths
    /// that share the most trailing parts, where one must be the end of the other. Among equals,
    /// the same extension wins.
    pub fn find(&self, name: &str) -> Vec<usize> {
        self.candidates(name).to_vec()
    }

    pub(crate) fn candidates(&self, name: &str) -> &[usize] {
        if let Some(exact) = self.exact.get(name) {
            return exact;
        }
        let with = self.closest(WITH_EXTENSION, name);
        let without = self.closest(WITHOUT_EXTENSION, clip_id(name));
        // A name without an extension has no reason to prefer others without one.
        let prefers_extension = clip_id(name) != name || with.0.1;
        if prefers_extension && with.0 >= without.0 {
            with.1
        } else {
            without.1
        }
    }

    fn closest(&self, root: usize, name: &str) -> (Closeness, &[usize]) {
        let (mut tail, mut shared) = (&self.tails[root], 0);
        let mut shorter = ((0, false), &[][..]);
        for part in path_parts(name).rev() {
            let Some(&next) = tail.by_folder.get(part) else {
                return shorter;
            };
            (tail, shared) = (&self.tails[next], shared + 1);
            if !tail.whole.is_empty() {
                shorter = ((shared, false), &tail.whole);
            }
        }
        match (shared, &*tail.whole) {
            (0, _) => shorter,
            (_, []) => ((shared, false), &tail.longer),
            (_, whole) => ((shared, true), whole),
        }
    }
}

/// The folders and the file in a recording's name, as any system writes them.
pub fn path_parts(name: &str) -> impl DoubleEndedIterator<Item = &str> {
    name.split(['/', '\\'])
        .filter(|part| !["", "."].contains(part))
}

/// A name without its folders.
pub(crate) fn base_name(name: &str) -> &str {
    path_parts(name).next_back().unwrap_or(name)
}

/// A name without its folders and its audio extension.
pub(crate) fn stem(name: &str) -> &str {
    clip_id(base_name(name))
}
