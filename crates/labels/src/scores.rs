//! Frame scores, in the files that sed_scores_eval reads.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

use crate::cell::text_cell;
use crate::error::{Error, Result};
use crate::folder::{files_under, none_found, relative_name};
use crate::options::ReadOptions;
use crate::sheet::{Header, Rows, Sheet};
use crate::table::Table;

/// Frames may miss each other by this many seconds, as when a program adds up floats.
const EDGE_TOLERANCE: f64 = 1e-6;

/// Writes one recording's score file, a frame at a time. Give it a buffered writer, such as an
/// [`AtomicFile`](crate::AtomicFile).
#[derive(Debug)]
pub struct ScoreWriter<W> {
    out: W,
    classes: usize,
    row: Vec<u8>,
}

impl<W: Write> ScoreWriter<W> {
    pub fn new(mut out: W, classes: &[String]) -> io::Result<Self> {
        let names: Vec<_> = classes.iter().map(|class| text_cell(class)).collect();
        writeln!(out, "onset\toffset\t{}", names.join("\t"))?;
        Ok(Self {
            out,
            classes: classes.len(),
            row: Vec::new(),
        })
    }

    /// Appends a frame, which must start where the last one ended.
    ///
    /// # Panics
    /// If there is not one score per class.
    pub fn push(&mut self, onset: f64, offset: f64, scores: &[f32]) -> io::Result<()> {
        assert_eq!(
            scores.len(),
            self.classes,
            "a frame has one score per class"
        );
        let mut digits = ryu::Buffer::new();
        self.row.clear();
        self.row.extend(digits.format(onset).as_bytes());
        self.row.push(b'\t');
        self.row.extend(digits.format(offset).as_bytes());
        for &score in scores {
            self.row.push(b'\t');
            self.row.extend(digits.format(score).as_bytes());
        }
        self.row.push(b'\n');
        self.out.write_all(&self.row)
    }

    /// Hands back the writer, to be flushed or committed.
    pub fn into_inner(self) -> W {
        self.out
    }
}

/// One recording's score for each class in each frame.
#[derive(Debug, Clone, PartialEq)]
pub struct FrameScores {
    edges: Vec<f64>,
    /// Class by class, as the metrics read them.
    values: Vec<f64>,
}

impl Default for FrameScores {
    fn default() -> Self {
        Self {
            edges: vec![0.0],
            values: Vec::new(),
        }
    }
}

impl FrameScores {
    /// `edges` are the rising times between which the frames lie, and `rows` holds each frame's
    /// scores in turn. No score may be NaN.
    ///
    /// # Panics
    /// If there is no edge, or the scores do not fill whole frames.
    pub fn new(edges: Vec<f64>, rows: &[f64]) -> Self {
        let frames = edges
            .len()
            .checked_sub(1)
            .expect("frames have at least one edge");
        let classes = rows.len().checked_div(frames).unwrap_or(0);
        assert_eq!(
            rows.len(),
            frames * classes,
            "every frame has one score per class"
        );
        let mut values = Vec::with_capacity(rows.len());
        for class in 0..classes {
            // Adding zero turns -0 into 0, so that equal scores also sort as equal.
            values.extend(
                rows[class..]
                    .iter()
                    .step_by(classes)
                    .map(|score| score + 0.0),
            );
        }
        Self { edges, values }
    }

    /// The onset of every frame, then the offset of the last.
    pub fn edges(&self) -> &[f64] {
        &self.edges
    }

    /// When the last frame ends.
    pub fn end(&self) -> f64 {
        self.edges[self.edges.len() - 1]
    }

    /// A class's score in each frame.
    pub fn class(&self, index: usize) -> &[f64] {
        let frames = self.edges.len() - 1;
        &self.values[index * frames..][..frames]
    }
}

/// A system's scores for many recordings.
#[derive(Debug, Clone, PartialEq)]
pub struct ScoreSet {
    pub classes: Vec<String>,
    /// Named by their files' paths in the folder, without `.tsv`.
    pub recordings: Table<FrameScores>,
}

impl ScoreSet {
    /// Reads a folder of `<clip>.tsv` files with the header `onset offset <class>...`.
    pub fn read(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let files = files_under(folder, &["tsv"])?;
        let first = Sheet::open(files.first().ok_or_else(|| none_found(folder, &["tsv"]))?)?;
        let classes: Vec<_> = Columns::of(&first)?
            .0
            .classes()
            .map(|(_, name)| name.clone())
            .collect();
        let read: Vec<_> = files
            .par_iter()
            .map(|file| read_file(file, &classes, &files[0]))
            .collect();
        let mut recordings = Table::new();
        for (file, scores) in files.iter().zip(read) {
            let name = relative_name(file, folder);
            recordings.insert(&name[..name.len() - ".tsv".len()], scores?);
        }
        Ok(Self {
            classes,
            recordings,
        })
    }

    /// Applies the options' `rename` and `ignore`. A merged class has its members' highest score.
    pub fn relabel(&mut self, options: &ReadOptions) {
        if !options.changes_classes() {
            return;
        }
        let mut members = BTreeMap::<String, Vec<usize>>::new();
        for (index, class) in self.classes.iter().enumerate() {
            if let Some(new) = options.new_name(class) {
                members.entry(new.into()).or_default().push(index);
            }
        }
        for scores in self.recordings.labels_mut() {
            let old = &*scores;
            let highest = members.values().flat_map(|classes| {
                (0..old.edges.len() - 1).map(move |frame| {
                    let scores = classes.iter().map(|&class| old.class(class)[frame]);
                    scores.fold(f64::NEG_INFINITY, f64::max)
                })
            });
            scores.values = highest.collect();
        }
        self.classes = members.into_keys().collect();
    }
}

struct Columns {
    header: Header,
    onset: usize,
    offset: usize,
}

impl Columns {
    fn of(sheet: &Sheet) -> Result<(Self, Rows<'_>)> {
        let (header, [onset, offset], rows) = sheet
            .columns_and_rows([&["onset"], &["offset"]])?
            .ok_or_else(|| sheet.no_header("a header of onset, offset and the class names"))?;
        let columns = Self {
            header,
            onset,
            offset,
        };
        let mut names: Vec<_> = columns.classes().map(|(_, name)| name).collect();
        names.sort();
        let cause = match names.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => format!("two columns are named {:?}", pair[0]),
            None if names.is_empty() => "the header names no class".into(),
            None => return Ok((columns, rows)),
        };
        Err(Error::line(&sheet.path, columns.header.line, cause))
    }

    /// Every named column but the times. pandas writes its index under no name.
    fn classes(&self) -> impl Iterator<Item = (usize, &String)> {
        let columns = self.header.names.iter().enumerate();
        columns
            .filter(|(index, name)| ![self.onset, self.offset].contains(index) && !name.is_empty())
    }
}

fn read_file(path: &Path, classes: &[String], first_file: &Path) -> Result<FrameScores> {
    let sheet = Sheet::open(path)?;
    let (columns, mut frames) = Columns::of(&sheet)?;
    let place_of: std::collections::HashMap<_, _> = columns
        .classes()
        .map(|(index, name)| (name, index))
        .collect();
    let places: Option<Vec<usize>> = classes
        .iter()
        .map(|class| place_of.get(class).copied())
        .collect();
    let Some(places) = places.filter(|places| places.len() == place_of.len()) else {
        let cause = format!("the classes differ from those of {}", first_file.display());
        return Err(Error::line(path, columns.header.line, cause));
    };
    let (mut edges, mut rows) = (Vec::new(), Vec::new());
    frames.visit_under(&columns.header, |row| {
        let (onset, offset) = (
            row.seconds(columns.onset, "onset")?,
            row.seconds(columns.offset, "offset")?,
        );
        if edges.is_empty() {
            edges.push(onset);
        }
        let end = edges[edges.len() - 1];
        if (onset - end).abs() > EDGE_TOLERANCE {
            let fault = if onset > end { "a gap" } else { "an overlap" };
            return Err(row.error(format!(
                "{fault} between frames: this one starts at {onset}, the last ended at {end}"
            )));
        }
        if offset <= end {
            return Err(row.error(format!(
                "the offset {offset} is not after the onset {onset}"
            )));
        }
        edges.push(offset);
        for &place in &places {
            match row.number(place, "score")? {
                f64::INFINITY => return Err(row.error("a score is infinite")),
                score => rows.push(score),
            }
        }
        Ok(())
    })?;
    edges.shrink_to_fit();
    Ok(if edges.is_empty() {
        FrameScores::default()
    } else {
        FrameScores::new(edges, &rows)
    })
}
