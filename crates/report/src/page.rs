use std::io::{self, Write};

use serde::Serialize;

use crate::table::Table;
use crate::template::Template;
use crate::timeline::Timeline;

const TEMPLATE: Template = Template {
    name: "sedge report",
    style: include_str!("../assets/report.css"),
    scripts: &[
        include_str!("../assets/figures.js"),
        include_str!("../assets/timeline.js"),
        include_str!("../assets/page.js"),
    ],
    loads_clips: false,
};

/// A report.
#[derive(Debug, Serialize)]
pub struct Page {
    pub title: String,
    /// Lines under the title: the inputs, and any warnings.
    pub notes: Vec<String>,
    pub sections: Vec<Section>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Section {
    Table(Table),
    Chart(Chart),
    Matrix(Matrix),
    Standings(Standings),
    Timeline(Timeline),
}

/// Curves from 0 to `x_max`, with values from 0 to 1.
#[derive(Debug, Serialize)]
pub struct Chart {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    pub x_max: f64,
    /// Whether each value holds until the next point.
    pub stepped: bool,
    pub series: Vec<Series>,
    /// A curve that sums up the others, drawn over them.
    pub overall: Option<Series>,
}

#[derive(Debug, Serialize)]
pub struct Series {
    name: String,
    points: Vec<[f32; 2]>,
}

impl Series {
    /// Keeps the points that a chart of this `x_max` can tell apart.
    pub fn new(
        name: impl Into<String>,
        points: impl IntoIterator<Item = [f64; 2]>,
        x_max: f64,
    ) -> Self {
        const PIXELS: f64 = 400.0;
        let pixel = |&[x, y]: &[f64; 2]| [(x / x_max * PIXELS).round(), (y * PIXELS).round()];
        let mut points: Vec<_> = points.into_iter().collect();
        points.dedup_by_key(|point| pixel(point));
        Self {
            name: name.into(),
            points: points
                .into_iter()
                .map(|point| point.map(|it| it as f32))
                .collect(),
        }
    }
}

/// Counts by row and column, of which most may be 0.
#[derive(Debug, Serialize)]
pub struct Matrix {
    pub title: String,
    pub caption: String,
    /// Rows and columns have the same names.
    pub names: Vec<String>,
    /// Row, column and count.
    pub cells: Vec<[usize; 3]>,
}

/// How systems fare under several metrics. It is drawn as intervals, and as rank against rank.
#[derive(Debug, Serialize)]
pub struct Standings {
    pub systems: Vec<String>,
    pub metrics: Vec<MetricColumn>,
}

/// One metric's results, in the order of [`Standings::systems`].
#[derive(Debug, Serialize)]
pub struct MetricColumn {
    pub name: String,
    pub values: Vec<Option<f64>>,
    pub intervals: Vec<Option<[f64; 2]>>,
    pub ranks: Vec<Option<f64>>,
}

impl Page {
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        TEMPLATE.write(self, out)
    }
}
