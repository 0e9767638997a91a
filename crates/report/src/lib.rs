//! Results for people to read: tables for the terminal, and one HTML page that works offline.
//!
//! A [`Page`] is data. The script that it carries draws the figures, and puts every name into the
//! document as text, never as markup.
//!
//! ```
//! use sedge_report::{Page, Section, Table};
//!
//! let mut table = Table::new("Event-based", ["Class", "F"]);
//! table.rows.push(vec!["Dog".into(), "0.512".into()]);
//! assert_eq!(table.to_string(), "Event-based\nClass      F\nDog    0.512\n");
//!
//! let page = Page { title: "Yard".into(), notes: vec![], sections: vec![Section::Table(table)] };
//! page.write(std::io::sink())?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod page;
mod table;
mod template;
mod timeline;

pub use page::{Chart, Matrix, MetricColumn, Page, Section, Series, Standings};
pub use table::Table;
pub use template::Template;
pub use timeline::Timeline;
