use std::io::{self, Write};

use serde::Serialize;

use crate::table::Table;
use crate::timeline::Timeline;

const HEAD: &str = concat!(
    "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n",
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
    "<meta http-equiv=\"Content-Security-Policy\" ",
    "content=\"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n",
    "<title>sedge report</title>\n<style>\n",
    include_str!("../assets/report.css"),
    "</style>\n<main></main>\n<noscript>This report needs JavaScript.</noscript>\n",
    "<script type=\"application/json\" id=\"data\">",
);
const TAIL: &str = concat!(
    "</script>\n<script>\n\"use strict\";\n",
    include_str!("../assets/draw.js"),
    include_str!("../assets/figures.js"),
    include_str!("../assets/timeline.js"),
    include_str!("../assets/page.js"),
    "</script>\n</html>\n",
);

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
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        // With no "<" in the data, no name can close the script element or open a comment in it.
        let data = serde_json::to_string(self)?.replace('<', "\\u003c");
        [HEAD, &data, TAIL]
            .iter()
            .try_for_each(|part| out.write_all(part.as_bytes()))
    }
}
