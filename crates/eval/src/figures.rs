//! What metrics return. Inside the crate a result is a flat list of numbers, with NaN for an
//! undefined one, so that intervals can be put on any of them alike.

use serde::ser::{Serialize, SerializeMap, Serializer};

/// A number, unless it is undefined, and its interval if one was asked for.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Figure {
    pub value: Option<f64>,
    pub interval: Option<[f64; 2]>,
}

impl Figure {
    pub(crate) fn exact(value: f64) -> Self {
        Self {
            value: (!value.is_nan()).then_some(value),
            interval: None,
        }
    }

    fn serialize_as<M: SerializeMap>(&self, name: &str, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry(name, &self.value)?;
        self.interval.map_or(Ok(()), |interval| {
            map.serialize_entry(&format!("{name}_interval"), &interval)
        })
    }
}

/// Serialises as `{value, value_interval}`.
impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.serialize_as("value", &mut map)?;
        map.end()
    }
}

/// F and its companions, as fractions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rates {
    pub f: Figure,
    pub precision: Figure,
    pub recall: Figure,
    /// Only metrics of hard decisions have one.
    pub error_rate: Option<Figure>,
}

impl Rates {
    fn serialize_into<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.f.serialize_as("f", map)?;
        self.precision.serialize_as("precision", map)?;
        self.recall.serialize_as("recall", map)?;
        self.error_rate
            .map_or(Ok(()), |figure| figure.serialize_as("error_rate", map))
    }
}

impl Serialize for Rates {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.serialize_into(&mut map)?;
        map.end()
    }
}

/// The rates of one class.
#[derive(Debug, Clone, PartialEq)]
pub struct ClassRates {
    pub name: String,
    pub rates: Rates,
    /// For best-threshold F, the score that a detection must exceed. It may be infinite, and is
    /// NaN for a class with no references.
    pub threshold: Option<f64>,
}

impl Serialize for ClassRates {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.rates.serialize_into(&mut map)?;
        self.threshold.map_or(Ok(()), |it| {
            map.serialize_entry("threshold", &it.is_finite().then_some(it))
        })?;
        map.end()
    }
}

/// A metric of the F family.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Summary {
    /// The mean of each figure over the classes that define it.
    #[serde(rename = "macro")]
    pub macro_average: Rates,
    /// The figures of all classes' counts together.
    pub micro: Rates,
    /// How many classes entered the macro F.
    pub classes_in_mean: usize,
    /// Sorted by name.
    #[serde(serialize_with = "by_name")]
    pub classes: Vec<ClassRates>,
}

fn by_name<S: Serializer>(classes: &[ClassRates], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(classes.iter().map(|class| (&class.name, class)))
}

/// F, precision, recall and error rate.
pub(crate) type Row = [f64; 4];

impl Summary {
    pub fn macro_f(&self) -> Option<f64> {
        self.macro_average.f.value
    }

    /// The flat form: the macro row, the micro row, then each class's.
    pub(crate) fn flat(micro: Row, classes: &[Row]) -> Vec<f64> {
        let mut flat = Vec::with_capacity(4 * (classes.len() + 2));
        flat.extend((0..4).map(|column| mean(classes.iter().map(|row| row[column]))));
        flat.extend(micro);
        flat.extend(classes.as_flattened());
        flat
    }

    pub(crate) fn from_flat(names: &[String], flat: &[Figure], has_error_rate: bool) -> Self {
        let rates = |row: usize| Rates {
            f: flat[4 * row],
            precision: flat[4 * row + 1],
            recall: flat[4 * row + 2],
            error_rate: has_error_rate.then_some(flat[4 * row + 3]),
        };
        let class = |(name, row): (&String, usize)| ClassRates {
            name: name.clone(),
            rates: rates(row),
            threshold: None,
        };
        let classes: Vec<_> = names.iter().zip(2..).map(class).collect();
        let classes_in_mean = classes
            .iter()
            .filter(|class| class.rates.f.value.is_some())
            .count();
        Self {
            macro_average: rates(0),
            micro: rates(1),
            classes_in_mean,
            classes,
        }
    }
}

/// A metric that is one number, overall and for each class.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Scalar {
    #[serde(flatten)]
    pub overall: Figure,
    /// Sorted by name.
    #[serde(serialize_with = "as_map")]
    pub classes: Vec<(String, Figure)>,
}

fn as_map<S: Serializer>(classes: &[(String, Figure)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(classes.iter().map(|(name, figure)| (name, figure)))
}

impl Scalar {
    /// The flat form of a metric that is the mean of its classes: that mean, then each class.
    pub(crate) fn flat_mean(classes: &[f64]) -> Vec<f64> {
        [&[mean(classes.iter().copied())], classes].concat()
    }

    pub(crate) fn from_flat(names: &[String], flat: &[Figure]) -> Self {
        Self {
            overall: flat[0],
            classes: names
                .iter()
                .cloned()
                .zip(flat[1..].iter().copied())
                .collect(),
        }
    }
}

/// The mean of the defined values.
pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let defined = values.filter(|value| !value.is_nan());
    let (sum, count) = defined.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

/// What precision and recall are made of. Soft metrics sum fractions into it.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Counts {
    pub hits: f64,
    pub detected: f64,
    pub expected: f64,
}

impl Counts {
    pub fn total(classes: impl Iterator<Item = Self>) -> Self {
        classes.fold(Self::default(), |sum, class| Self {
            hits: sum.hits + class.hits,
            detected: sum.detected + class.detected,
            expected: sum.expected + class.expected,
        })
    }

    pub fn f(self) -> f64 {
        2.0 * self.hits / (self.detected + self.expected)
    }

    pub fn errors(self) -> f64 {
        self.detected + self.expected - 2.0 * self.hits
    }

    /// Nothing is defined without references, and detecting nothing scores 0.
    pub fn row(self, errors: f64) -> Row {
        if self.expected == 0.0 {
            return [f64::NAN; 4];
        }
        [
            self.f(),
            self.hits / self.detected.max(1.0),
            self.hits / self.expected,
            errors / self.expected,
        ]
    }
}
