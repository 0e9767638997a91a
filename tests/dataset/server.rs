//! A file server on loopback that misbehaves on request.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

#[derive(Clone, Copy)]
pub enum Mishap {
    /// Closes the connection after this many bytes of the body.
    Cut(usize),
    IgnoreRange,
    Status(u16),
    Redirect,
}

#[derive(Default)]
pub struct State {
    pub files: HashMap<String, Vec<u8>>,
    /// One for each of the next requests.
    pub mishaps: VecDeque<Mishap>,
    /// The first byte that each request asked for.
    pub starts: Vec<usize>,
}

pub struct Server {
    pub address: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                shared.lock().unwrap().answer(stream.unwrap());
            }
        });
        Self { address, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn answer(&mut self, mut stream: TcpStream) {
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let path = request[0].split(' ').nth(1).unwrap();
        let start = request
            .iter()
            .find_map(|line| {
                line.to_lowercase()
                    .strip_prefix("range: bytes=")?
                    .strip_suffix('-')?
                    .parse()
                    .ok()
            })
            .unwrap_or(0);
        self.starts.push(start);
        let mishap = self.mishaps.pop_front();
        let (status, header, body): (_, _, &[u8]) = match (mishap, self.files.get(&path[1..])) {
            (Some(Mishap::Status(status)), _) => (status, String::new(), &[]),
            (Some(Mishap::Redirect), _) => (302, format!("Location: {path}\r\n"), &[]),
            (_, None) => (404, String::new(), &[]),
            (_, Some(file)) if start == 0 || matches!(mishap, Some(Mishap::IgnoreRange)) => {
                (200, String::new(), file)
            }
            (_, Some(file)) if start >= file.len() => (416, String::new(), &[]),
            (_, Some(file)) => {
                let range = format!(
                    "Content-Range: bytes {start}-{}/{}\r\n",
                    file.len() - 1,
                    file.len()
                );
                (206, range, &file[start..])
            }
        };
        let length = body.len();
        let head = format!(
            "HTTP/1.1 {status} -\r\n{header}Content-Length: {length}\r\nConnection: close\r\n\r\n"
        );
        let sent = if let Some(Mishap::Cut(sent)) = mishap {
            sent
        } else {
            length
        };
        // A client that refuses the answer hangs up.
        _ = stream.write_all(&[head.as_bytes(), &body[..sent]].concat());
    }
}
