/// A sound of one class, from `onset` to `offset` in seconds.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub onset: f64,
    pub offset: f64,
    pub class: String,
    /// How sure a detector was. Reference events have none.
    pub confidence: Option<f64>,
    /// The low and high frequency in Hz, where a label gives them.
    pub band: Option<[f64; 2]>,
}

impl Event {
    pub fn new(onset: f64, offset: f64, class: impl Into<String>) -> Self {
        Self {
            onset,
            offset,
            class: class.into(),
            confidence: None,
            band: None,
        }
    }
}

/// Joins the events of a class that overlap or touch. The result is sorted by class, then onset.
pub fn merge_events(mut events: Vec<Event>) -> Vec<Event> {
    events.sort_by(|a, b| a.class.cmp(&b.class).then(a.onset.total_cmp(&b.onset)));
    events.dedup_by(|next, kept| {
        let joins = next.class == kept.class && next.onset <= kept.offset;
        if joins {
            kept.offset = kept.offset.max(next.offset);
        }
        joins
    });
    events
}

/// Takes the noise of floating point off a sum of times.
pub(crate) fn to_microseconds(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}
