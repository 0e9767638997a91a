//! Several systems' results, ranked under each metric.

use sedge_eval::{Figure, Interval, Ranking, ranking_score};
use sedge_report::{MetricColumn, Section, Table};
use serde_json::{Map, Value, json};

use super::metrics::{Metric, Outcome, Outcomes};
use super::options::Options;
use super::tables::{cell, number, title};

const RANKING_SCORE: &str = "ranking_score";

pub struct Standings {
    systems: Vec<(String, Outcomes)>,
    columns: Vec<Column>,
}

/// All systems under one metric, or under the ranking score.
struct Column {
    metric: Option<Metric>,
    name: String,
    figures: Vec<Figure>,
    ranking: Ranking,
}

impl Column {
    fn new(metric: Option<Metric>, figures: Vec<Figure>) -> Self {
        let ranking = Ranking::new(&figures, metric.is_none_or(Metric::is_higher_better));
        Self {
            metric,
            name: metric.map_or(RANKING_SCORE.into(), Metric::name),
            figures,
            ranking,
        }
    }
}

impl Standings {
    /// The systems, at least one, have the same metrics. With a baseline, these include both PSDS.
    pub fn new(systems: Vec<(String, Outcomes)>, baseline: Option<usize>) -> Self {
        let headline = |outcomes: &Outcomes, metric| {
            outcomes
                .get(metric)
                .map(Outcome::headline)
                .unwrap_or_default()
        };
        let column = |&(metric, _): &(Metric, Outcome)| {
            Column::new(
                Some(metric),
                systems
                    .iter()
                    .map(|(_, outcomes)| headline(outcomes, metric))
                    .collect(),
            )
        };
        let mut columns: Vec<_> = systems[0].1.by_metric.iter().map(column).collect();
        if let Some(baseline) = baseline {
            let psds = |it: &Outcomes| {
                [Metric::Psds1, Metric::Psds2]
                    .map(|metric| headline(it, metric).value.unwrap_or(f64::NAN))
            };
            let score = |(_, it): &(String, Outcomes)| Figure {
                value: ranking_score(psds(it), psds(&systems[baseline].1)),
                interval: None,
            };
            columns.push(Column::new(None, systems.iter().map(score).collect()));
        }
        Self { systems, columns }
    }

    /// A table for each metric, then the correlations between them.
    pub fn tables(&self, options: &Options, interval: Option<Interval>) -> Vec<Table> {
        let mut tables: Vec<_> = self
            .columns
            .iter()
            .map(|column| self.table(column, options, interval))
            .collect();
        let mut agreement = Table::new("Spearman correlation between the rankings", ["Metric"]);
        for column in &self.columns {
            agreement.columns.push(column.name.clone());
            let cells = self
                .columns
                .iter()
                .map(|other| number(column.ranking.spearman(&other.ranking)));
            agreement
                .rows
                .push(std::iter::once(column.name.clone()).chain(cells).collect());
        }
        tables.push(agreement);
        tables
    }

    fn table(&self, column: &Column, options: &Options, interval: Option<Interval>) -> Table {
        let mut title = match column.metric {
            Some(metric) => title(&[metric], options, interval),
            None => format!(
                "{RANKING_SCORE}: the mean of psds1 and psds2, each relative to the baseline's"
            ),
        };
        if column.ranking.stars.contains(&true) {
            title.push_str("\n* marks an interval that is clear of the next system's");
        }
        let rates = |system: usize| {
            Some(
                self.systems[system]
                    .1
                    .get(column.metric?)?
                    .summary()?
                    .macro_average,
            )
        };
        let figures: &[&str] = if rates(0).is_some() {
            &["Macro F", "", "Precision", "Recall"]
        } else {
            &["Value", ""]
        };
        let mut table = Table::new(title, ["System", "Rank"].iter().chain(figures).copied());
        let mut order: Vec<_> = column.ranking.ranks.iter().enumerate().collect();
        order.sort_by(|a, b| {
            a.1.unwrap_or(f64::INFINITY)
                .total_cmp(&b.1.unwrap_or(f64::INFINITY))
        });
        for (system, rank) in order {
            let mut row = vec![
                self.systems[system].0.clone(),
                rank.map_or("-".into(), |rank| rank.to_string()),
                cell(column.figures[system], interval),
                if column.ranking.stars[system] {
                    "*"
                } else {
                    ""
                }
                .into(),
            ];
            row.extend(
                rates(system)
                    .into_iter()
                    .flat_map(|it| [it.precision, it.recall])
                    .map(|it| cell(it, interval)),
            );
            table.rows.push(row);
        }
        table
    }

    pub fn figures(&self) -> Section {
        let metric = |column: &Column| MetricColumn {
            name: column.name.clone(),
            values: column.figures.iter().map(|figure| figure.value).collect(),
            intervals: column
                .figures
                .iter()
                .map(|figure| figure.interval)
                .collect(),
            ranks: column.ranking.ranks.clone(),
        };
        Section::Standings(sedge_report::Standings {
            systems: self.systems.iter().map(|(name, _)| name.clone()).collect(),
            metrics: self.columns.iter().map(metric).collect(),
        })
    }

    pub fn json(&self) -> Value {
        let by_metric = |value: &dyn Fn(&Column) -> Value| -> Value {
            self.columns
                .iter()
                .map(|column| (column.name.clone(), value(column)))
                .collect()
        };
        let mut systems = Map::new();
        for (system, (name, outcomes)) in self.systems.iter().enumerate() {
            let mut results = json!(outcomes);
            for Column {
                metric,
                name,
                figures,
                ranking,
            } in &self.columns
            {
                if metric.is_none() {
                    results[name] = json!(figures[system]);
                }
                results[name]["rank"] = json!(ranking.ranks[system]);
                results[name]["star"] = json!(ranking.stars[system]);
            }
            systems.insert(name.clone(), results);
        }
        let spearman =
            by_metric(&|one| by_metric(&|other| json!(one.ranking.spearman(&other.ranking))));
        json!({"systems": systems, "spearman": spearman})
    }
}
