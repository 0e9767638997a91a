//! Start times in file names.

use std::path::Path;

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::StartTime;

/// The first whole date and time in the name. Nothing less counts, since a date with four more
/// digits, or a two-digit year, cannot be told from a serial number.
pub(super) fn start(path: &Path) -> Option<StartTime> {
    let name = path.file_stem()?.as_encoded_bytes();
    (0..name.len()).find_map(|at| {
        let before = name[..at].last().unwrap_or(&b'_');
        let mut rest = Rest(&name[at..]);
        (!before.is_ascii_digit()).then(|| rest.time(before.is_ascii_alphabetic()))?
    })
}

/// The unread part of a name.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    fn time(&mut self, follows_letter: bool) -> Option<StartTime> {
        let [year, month, day] = self.triple(4, b"-_.")?;
        let is_split = self.skip(b" at ") || self.one_of(b"_-T $").is_some();
        let [hour, minute, second] = self.triple(2, b"-_.:")?;
        let is_in_a_code = match self.0.first() {
            Some(next) if next.is_ascii_digit() => true,
            next => !is_split && (follows_letter || next.is_some_and(is_letter_but_z)),
        };
        if is_in_a_code || !(1970..2100).contains(&year) {
            return None;
        }
        let millis = self.skip(b".").then(|| self.number(3)).flatten();
        while millis.is_some() && self.number(1).is_some() {}
        let [month, day, hour, minute, second] =
            [month, day, hour, minute, second].map(|n| n as i8);
        let nanos = i32::from(millis.unwrap_or(0)) * 1_000_000;
        let clock = DateTime::new(year, month, day, hour, minute, second, nanos).ok()?;
        Some(StartTime::new(clock, self.offset()))
    }

    /// `Z`, `+0200`, `-03:30` or `(-0500)`, but not a counter such as `-0001`.
    fn offset(&mut self) -> Option<Offset> {
        self.skip(b"(");
        let minutes = match self.one_of(b"Z+-")? {
            b'Z' => 0,
            sign => {
                let hours = self.number(2).filter(|&hours| hours <= 14)?;
                self.skip(b":");
                let minutes = 60 * hours + self.number(2).filter(|it| [0, 30, 45].contains(it))?;
                match sign {
                    b'+' => minutes,
                    _ => (minutes >= 60).then_some(-minutes)?,
                }
            }
        };
        let is_whole = !self.0.first().is_some_and(u8::is_ascii_alphanumeric);
        Offset::from_seconds(i32::from(minutes) * 60)
            .ok()
            .filter(|_| is_whole)
    }

    /// A number of `width` digits and two of two, with the same separator or none between them.
    fn triple(&mut self, width: usize, separators: &[u8]) -> Option<[i16; 3]> {
        let first = self.number(width)?;
        let separator = self.one_of(separators);
        let second = self.number(2)?;
        (self.one_of(separators) == separator).then(|| Some([first, second, self.number(2)?]))?
    }

    fn number(&mut self, width: usize) -> Option<i16> {
        let (digits, rest) = self.0.split_at_checked(width)?;
        let value = digits.iter().try_fold(0, |value, &digit| {
            digit
                .is_ascii_digit()
                .then(|| value * 10 + i16::from(digit - b'0'))
        })?;
        self.0 = rest;
        Some(value)
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        bytes.iter().copied().find(|&byte| self.skip(&[byte]))
    }

    fn skip(&mut self, text: &[u8]) -> bool {
        self.0
            .strip_prefix(text)
            .map(|rest| self.0 = rest)
            .is_some()
    }
}

fn is_letter_but_z(byte: &u8) -> bool {
    byte.is_ascii_alphabetic() && *byte != b'Z'
}
