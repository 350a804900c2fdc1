//! A relay between the command and a server, which records requests and can alter replies.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::*;

const HEADER: usize = 56;
pub const END: u8 = 2;
pub const NOTE: u8 = 3;
pub const CIPHERTEXT: u8 = 4;
pub const TOTALS: u8 = 6;
pub const PUBLIC_KEY: u8 = 7;
pub const SWITCHING_KEY: u8 = 9;
pub const COMPACT: u8 = 10;
pub const POLYNOMIAL: u8 = 11;

/// One frame of the wire format, read as docs/reference/wire-format.md describes it.
pub struct Frame {
    pub header: Vec<u8>,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn all(mut stream: &[u8]) -> Vec<Self> {
        let mut frames = Vec::new();
        while let Some(header) = stream.split_off(..HEADER) {
            let length = u64::from_le_bytes(header[40..48].try_into().unwrap());
            let payload = stream.split_off(..length as usize).unwrap();
            frames.push(Self { header: header.into(), payload: payload.into() });
        }
        frames
    }

    /// The stream of these frames, with its lengths and checksums made right.
    pub fn join(frames: Vec<Self>) -> Vec<u8> {
        let (mut stream, mut checksums, count) = (Vec::new(), Vec::new(), frames.len());
        for (number, Self { mut header, mut payload }) in frames.into_iter().enumerate() {
            if number + 1 == count {
                payload[8..].copy_from_slice(&crc32fast::hash(&checksums).to_le_bytes());
            }
            header.truncate(40);
            header.extend((payload.len() as u64).to_le_bytes());
            header.extend(crc32fast::hash(&payload).to_le_bytes());
            let checksum = crc32fast::hash(&header).to_le_bytes();
            checksums.extend(checksum);
            stream.extend([&header[..], &checksum, &payload].concat());
        }
        stream
    }

    pub fn kind(&self) -> u8 {
        self.header[6]
    }

    /// Where a result's first measure is: its scale, bound, noise and error bound.
    pub fn measure(&self) -> Option<Range<usize>> {
        match self.kind() {
            CIPHERTEXT => Some(16..48),
            TOTALS => Some(8..40),
            _ => None,
        }
    }
}

pub struct Message {
    pub head: String,
    pub body: Vec<u8>,
}

impl Message {
    fn read(stream: &TcpStream) -> Self {
        let mut source = BufReader::new(stream);
        let line = |source: &mut BufReader<_>| {
            let mut line = String::new();
            source.read_line(&mut line).unwrap();
            line.trim_end().to_owned()
        };
        let (mut head, mut body) = (String::new(), Vec::new());
        let (mut length, mut is_chunked) = (0, false);
        loop {
            let line = line(&mut source);
            match line.split_once(": ") {
                _ if line.is_empty() => break,
                Some(("content-length", value)) => length = value.parse().unwrap(),
                Some(("transfer-encoding", _)) => is_chunked = true,
                Some(("expect", _)) => source.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap(),
                Some(("connection", _)) => {}
                _ => head += &format!("{line}\r\n"),
            }
        }
        source.by_ref().take(length).read_to_end(&mut body).unwrap();
        while is_chunked {
            let length = u64::from_str_radix(&line(&mut source), 16).unwrap();
            source.by_ref().take(length).read_to_end(&mut body).unwrap();
            line(&mut source);
            is_chunked = length > 0;
        }
        Self { head, body }
    }

    fn write(&self, mut stream: &TcpStream) {
        let head = format!("{}connection: close\r\ncontent-length: {}\r\n\r\n", self.head, self.body.len());
        // A client that refuses a reply need not read the rest of it.
        drop(stream.write_all(&[head.as_bytes(), &self.body].concat()));
    }
}

pub struct Relay {
    pub url: String,
    requests: Arc<Mutex<Vec<Message>>>,
    /// The field of each result's first measure to multiply, and by what.
    lie: Arc<Mutex<Option<(usize, f64)>>>,
    _server: Embedded,
}

impl Relay {
    /// In front of a new server, which keeps its data in `store`.
    pub fn start(store: &Path) -> Self {
        let mut config = Config::default();
        config.data_dir = Some(store.into());
        let server = Embedded::start(config).unwrap();
        let address = server.url().replace("http://", "");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let relay = Self { url, requests: Arc::default(), lie: Arc::default(), _server: server };
        let (requests, lie) = (Arc::clone(&relay.requests), Arc::clone(&relay.lie));
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let request = Message::read(&client);
                let server = TcpStream::connect(&address).unwrap();
                request.write(&server);
                requests.lock().unwrap().push(request);
                let mut reply = Message::read(&server);
                if let Some((field, factor)) = lie.lock().unwrap().filter(|_| reply.body.starts_with(b"TCIT"))
                {
                    reply.body = with_measure_times(&reply.body, field, factor);
                }
                reply.write(&client);
            }
        });
        relay
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Message> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }

    pub fn lie(&self, field: usize, factor: f64) {
        *self.lie.lock().unwrap() = Some((field, factor));
    }
}

fn with_measure_times(stream: &[u8], field: usize, factor: f64) -> Vec<u8> {
    let mut frames = Frame::all(stream);
    for frame in &mut frames {
        if let Some(measure) = frame.measure() {
            let real = &mut frame.payload[measure].as_chunks_mut().0[field];
            *real = (f64::from_le_bytes(*real) * factor).to_le_bytes();
        }
    }
    Frame::join(frames)
}
