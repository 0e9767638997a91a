use std::io::{self, Write};

use serde::Serialize;

/// The fixed parts of an offline page.
///
/// The scripts find the page's data in `page`, and the building blocks of `assets/draw.js`.
#[derive(Debug)]
pub struct Template {
    /// The title until a script sets another. It is markup.
    pub name: &'static str,
    pub style: &'static str,
    pub scripts: &'static [&'static str],
    /// Whether the page may run scripts from files beside it, and play the audio in them.
    pub loads_clips: bool,
}

impl Template {
    /// How every page of this template begins.
    pub fn opening(&self) -> String {
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>{}</title>\n",
            self.name
        )
    }

    pub fn write(&self, data: &impl Serialize, mut out: impl Write) -> io::Result<()> {
        // With no "<" in the data, no name can close the script element or open a comment in it.
        let data = serde_json::to_string(data)?.replace('<', "\\u003c");
        let clips = if self.loads_clips {
            " 'self' file:; media-src data:"
        } else {
            ""
        };
        [
            &self.opening(),
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
            "<meta http-equiv=\"Content-Security-Policy\" ",
            "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'",
            clips,
            "\">\n<style>\n",
            include_str!("../assets/base.css"),
            self.style,
            "</style>\n<main></main>\n<noscript>This page needs JavaScript.</noscript>\n",
            "<script type=\"application/json\" id=\"data\">",
            &data,
            "</script>\n<script>\n\"use strict\";\n",
            include_str!("../assets/draw.js"),
            &self.scripts.concat(),
            "</script>\n</html>\n",
        ]
        .iter()
        .try_for_each(|part| out.write_all(part.as_bytes()))
    }
}
