//! A bare HTTP/1.1 client: tests need the exact bytes, broken requests, and to hang up at will.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use hermes_test_support::API_KEY;
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    address: String,
    prefix: String,
    headers: Vec<(String, String)>,
}

impl Client {
    pub fn new(url: &str) -> Self {
        let address = url.strip_prefix("http://").unwrap().to_owned();
        Self { address, prefix: String::new(), headers: Vec::new() }.key(API_KEY)
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.prefix)
    }

    pub fn under(&self, prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..self.clone() }
    }

    pub fn key(&self, key: &str) -> Self {
        self.with("Authorization", &format!("Bearer {key}"))
    }

    pub fn without(&self, header: &str) -> Self {
        let mut client = self.clone();
        client.headers.retain(|(name, _)| name != header);
        client
    }

    pub fn with(&self, header: &str, value: &str) -> Self {
        let mut client = self.without(header);
        client.headers.push((header.to_owned(), value.to_owned()));
        client
    }

    pub fn is_listening(&self) -> bool {
        TcpStream::connect(&self.address).is_ok()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, b"")
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, b"")
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string().as_bytes())
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.send("PATCH", path, body.to_string().as_bytes())
    }

    pub fn send(&self, method: &str, path: &str, body: &[u8]) -> Reply {
        Reply::read(self.begin(method, path, body))
    }

    /// Sends a request and leaves its reply unread.
    pub fn begin(&self, method: &str, path: &str, body: &[u8]) -> TcpStream {
        let mut head =
            format!("{method} {}{path} HTTP/1.1\r\nHost: {}\r\n", self.prefix, self.address);
        head.extend(self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        if !head.contains("Transfer-Encoding") {
            head += &format!("Content-Length: {}\r\n", body.len());
        }
        self.raw(&[head.as_bytes(), b"\r\n", body].concat())
    }

    pub fn raw(&self, bytes: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    }
}

/// A reply whose body is read on demand. Dropping it hangs up.
pub struct Reply {
    pub status: u16,
    headers: Vec<(String, String)>,
    reader: BufReader<TcpStream>,
    unread: Vec<u8>,
    ended: bool,
}

/// One server-sent event, or a comment.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Frame {
    pub id: Option<u64>,
    pub name: Option<String>,
    pub comment: Option<String>,
    /// `[DONE]` reads as a string.
    pub data: Value,
    /// The bytes of its longest line.
    pub width: usize,
}

fn read_line(reader: &mut impl BufRead) -> String {
    let mut line = String::new();
    assert_ne!(reader.read_line(&mut line).unwrap(), 0, "the server hung up");
    line.trim_end().to_owned()
}

impl Reply {
    pub fn read(stream: TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let status = read_line(&mut reader).split(' ').nth(1).unwrap().parse().unwrap();
        let headers = std::iter::from_fn(|| {
            let line = read_line(&mut reader);
            line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        });
        Self { status, headers: headers.collect(), reader, unread: Vec::new(), ended: false }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(each, _)| each.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    pub fn session_id(&self) -> String {
        self.header("X-Hermes-Session-Id").unwrap().to_owned()
    }

    pub fn run_id(&self) -> String {
        self.header("X-Hermes-Run-Id").unwrap().to_owned()
    }

    /// Reads the next chunk, or the whole of a body that is not chunked.
    fn fill(&mut self) {
        let whole = self.header("Content-Length").map(|length| length.parse().unwrap());
        let size = whole
            .unwrap_or_else(|| usize::from_str_radix(&read_line(&mut self.reader), 16).unwrap());
        let start = self.unread.len();
        self.unread.resize(start + size, 0);
        self.reader.read_exact(&mut self.unread[start..]).unwrap();
        if whole.is_none() {
            read_line(&mut self.reader);
        }
        self.ended = whole.is_some() || size == 0;
    }

    pub fn text(mut self) -> String {
        while !self.ended {
            self.fill();
        }
        String::from_utf8(self.unread).unwrap()
    }

    /// Asserts the status and parses the body.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        let (got, kind) = (self.status, self.header("Content-Type").map(str::to_owned));
        let text = self.text();
        assert_eq!((got, kind.as_deref()), (status, Some("application/json")), "{text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.expect(200)
    }

    /// Asserts the status and the error's code, and returns the error.
    #[track_caller]
    pub fn refused<'a>(self, status: u16, code: impl Into<Option<&'a str>>) -> Value {
        let error = self.expect(status)["error"].take();
        assert_eq!(error["code"].as_str(), code.into(), "{error}");
        assert!(error["message"].is_string() && error["type"].is_string(), "{error}");
        error
    }

    /// The next frame, read strictly: LF only, a space after each colon, one data line.
    pub fn frame(&mut self) -> Option<Frame> {
        assert_eq!((self.status, self.header("Content-Type")), (200, Some("text/event-stream")));
        let end = loop {
            match self.unread.windows(2).position(|pair| pair == b"\n\n") {
                Some(end) => break end,
                None if self.ended => {
                    assert!(self.unread.is_empty(), "the body ended inside a frame");
                    return None;
                }
                None => self.fill(),
            }
        };
        let text = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
        assert!(!text.contains('\r'));
        let mut frame = Frame::default();
        for line in text.trim_end_matches('\n').split('\n') {
            frame.width = frame.width.max(line.len() + 1);
            match line.split_once(": ").unwrap() {
                ("", comment) => frame.comment = Some(comment.to_owned()),
                ("id", id) => frame.id = Some(id.parse().unwrap()),
                ("event", name) => frame.name = Some(name.to_owned()),
                ("data", "[DONE]") => frame.data = "[DONE]".into(),
                ("data", data) if frame.data.is_null() => {
                    frame.data = serde_json::from_str(data).unwrap()
                }
                _ => panic!("unexpected line: {line}"),
            }
        }
        Some(frame)
    }

    /// Reads up to the first frame of this kind, and returns it.
    #[track_caller]
    pub fn until(&mut self, kind: &str) -> Frame {
        let found = std::iter::from_fn(|| self.frame()).find(|frame| frame.kind() == kind);
        found.unwrap_or_else(|| panic!("the stream ended without {kind}"))
    }

    /// The rest of the stream, without comments.
    pub fn frames(mut self) -> Vec<Frame> {
        std::iter::from_fn(|| self.frame()).filter(|frame| frame.comment.is_none()).collect()
    }
}

impl Frame {
    /// Its `event:` line, else the `event` in its data, else its comment.
    pub fn kind(&self) -> &str {
        self.name
            .as_deref()
            .or(self.data["event"].as_str())
            .or(self.comment.as_deref())
            .unwrap_or_default()
    }
}

/// The frames' kinds, with repeats in a row counted once.
pub fn kinds(frames: &[Frame]) -> Vec<&str> {
    let mut kinds: Vec<_> = frames.iter().map(Frame::kind).collect();
    kinds.dedup();
    kinds
}

/// The data of the first frame of this kind.
#[track_caller]
pub fn find<'a>(frames: &'a [Frame], kind: &str) -> &'a Value {
    let found = frames.iter().find(|frame| frame.kind() == kind);
    &found.unwrap_or_else(|| panic!("no {kind} in {:?}", kinds(frames))).data
}

/// The strings at `pointer` in the frames of this kind, joined.
pub fn joined(frames: &[Frame], kind: &str, pointer: &str) -> String {
    frames
        .iter()
        .filter(|frame| frame.kind() == kind)
        .filter_map(|frame| frame.data.pointer(pointer)?.as_str())
        .collect()
}

/// Asserts that `actual` has all that `expected` has. Objects may have more fields.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(actual), Value::Object(expected)) => expected
                .iter()
                .all(|(key, value)| actual.get(key).is_some_and(|actual| has(actual, value))),
            (Value::Array(actual), Value::Array(expected)) => {
                actual.len() == expected.len()
                    && actual.iter().zip(expected).all(|(a, e)| has(a, e))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected at least {expected:#}\nbut got {actual:#}");
}
