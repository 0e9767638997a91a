//! HTTP downloads that continue where they broke off.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use ureq::http::{Response, StatusCode, header};
use ureq::tls::TlsConfig;
use ureq::{Agent, Body};

use crate::error::{At, Error, Result};
use crate::{Archive, Progress};

/// How many attempts in a row may bring nothing new.
const FRUITLESS_ATTEMPTS: u32 = 4;
const PAUSE: Duration = Duration::from_millis(500);
const SILENCE: Duration = Duration::from_secs(60);

/// Why an attempt ended early.
enum Failure {
    Passing(String),
    Lasting(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// Completes `file`, which holds the start of the archive or nothing.
pub(crate) fn download(
    archive: &Archive,
    file: &mut File,
    path: &Path,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<()> {
    let mut transfer = Transfer {
        agent: agent(),
        archive,
        file,
        path,
        on_progress,
    };
    let (mut furthest, mut fruitless) = (transfer.length()?, 0);
    loop {
        let cause = match transfer.attempt() {
            Ok(()) => return Ok(()),
            Err(Failure::Lasting(error)) => return Err(error),
            Err(Failure::Passing(cause)) => cause,
        };
        let length = transfer.length()?;
        fruitless = if length > furthest { 0 } else { fruitless + 1 };
        furthest = furthest.max(length);
        if fruitless == FRUITLESS_ATTEMPTS {
            return Err(transfer.error(format!(
                "{cause}; fetch again to continue from byte {length}"
            )));
        }
        (transfer.on_progress)(Progress::Retrying(&cause));
        std::thread::sleep(PAUSE * fruitless);
    }
}

fn agent() -> Agent {
    #[allow(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and the data are public"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    Agent::config_builder()
        .tls_config(
            TlsConfig::builder()
                .unversioned_rustls_crypto_provider(provider)
                .build(),
        )
        .user_agent(concat!("sedge/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .timeout_connect(Some(SILENCE))
        .timeout_per_read(Some(SILENCE))
        .build()
        .new_agent()
}

struct Transfer<'a> {
    agent: Agent,
    archive: &'a Archive,
    file: &'a mut File,
    path: &'a Path,
    on_progress: &'a mut dyn FnMut(Progress),
}

impl Transfer<'_> {
    fn length(&mut self) -> Result<u64> {
        self.file.seek(SeekFrom::End(0)).at(self.path)
    }

    fn error(&self, cause: String) -> Error {
        Error::Download {
            url: self.archive.url.clone(),
            cause,
        }
    }

    fn attempt(&mut self) -> std::result::Result<(), Failure> {
        let held = self.length()?;
        let mut request = self.agent.get(&self.archive.url);
        if held > 0 {
            request = request.header(header::RANGE, format!("bytes={held}-"));
        }
        let response = request
            .call()
            .map_err(|error| Failure::Passing(error.to_string()))?;
        let status = response.status();
        let answer = format!("the server answered {status}");
        let (start, total) = match status {
            StatusCode::OK => (0, response.body().content_length()),
            StatusCode::PARTIAL_CONTENT => content_range(&response)
                .filter(|&(start, _)| start <= held)
                .ok_or_else(|| {
                    self.error("the server sent another range than was asked for".into())
                })?,
            // Nothing follows what is here. The checks on the whole file judge it.
            StatusCode::RANGE_NOT_SATISFIABLE if held > 0 => return Ok(()),
            StatusCode::TOO_MANY_REQUESTS => return Err(Failure::Passing(answer)),
            _ if status.is_server_error() => return Err(Failure::Passing(answer)),
            _ => return Err(self.error(answer).into()),
        };
        if let Some((offered, published)) = total.zip(self.archive.bytes).filter(|(a, b)| a != b) {
            return Err(self
                .error(format!(
                    "the server offers {offered} bytes, but {published} were published"
                ))
                .into());
        }
        self.file.set_len(start).at(self.path)?;
        self.receive(
            response.into_body().into_reader(),
            total.or(self.archive.bytes),
        )
    }

    fn receive(&mut self, body: impl Read, total: Option<u64>) -> std::result::Result<(), Failure> {
        let mut done = self.length()?;
        let mut body = body.take(total.unwrap_or(u64::MAX).saturating_sub(done));
        let mut buffer = vec![0; 1 << 16];
        loop {
            (self.on_progress)(Progress::Downloading { done, total });
            let count = body
                .read(&mut buffer)
                .map_err(|error| Failure::Passing(error.to_string()))?;
            if count == 0 {
                return match total {
                    Some(total) if done < total => {
                        Err(Failure::Passing("the answer ended early".into()))
                    }
                    _ => Ok(()),
                };
            }
            self.file.write_all(&buffer[..count]).at(self.path)?;
            done += count as u64;
        }
    }
}

/// The first byte and the whole length in `bytes 100-199/200`.
fn content_range(response: &Response<Body>) -> Option<(u64, Option<u64>)> {
    let text = response
        .headers()
        .get(header::CONTENT_RANGE)?
        .to_str()
        .ok()?;
    let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, total.parse().ok()))
}
