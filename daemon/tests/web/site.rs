//! A web server on loopback that records its requests. It also accepts `CONNECT`, as a proxy
//! that answers for every host itself.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub target: String,
    pub head: String,
    pub body: String,
}

pub struct Reply {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: format!("content-type: {content_type}\r\n"), body: body.into() }
    }

    pub fn html(body: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/html", body)
    }

    pub fn redirect(to: &str) -> Self {
        Self::new(302, "text/plain", "").header("location", to)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    /// Holds the connection open without an answer.
    pub fn never() -> Self {
        loop {
            thread::park();
        }
    }
}

#[derive(Clone)]
pub struct Site {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Site {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let (own, answer) = (site.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (own, answer) = (own.clone(), answer.clone());
                thread::spawn(move || own.serve(&stream, &*answer));
            }
        });
        site
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    pub fn has_seen(&self, target: &str) -> bool {
        self.requests().iter().any(|request| request.target == target)
    }

    fn serve(&self, mut stream: &TcpStream, answer: &dyn Fn(&Request) -> Reply) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        loop {
            let request = read_request(&mut reader)?;
            self.requests.lock().push(request.clone());
            if request.method == "CONNECT" {
                stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                // No TLS is spoken here.
                if request.target.ends_with(":443") {
                    return Ok(());
                }
                continue;
            }
            let Reply { status, headers, body } = answer(&request);
            let ending = format!("content-length: {}\r\nconnection: close\r\n\r\n", body.len());
            stream.write_all(format!("HTTP/1.1 {status} X\r\n{headers}{ending}").as_bytes())?;
            return stream.write_all(&body);
        }
    }
}

fn read_request(reader: &mut BufReader<&TcpStream>) -> io::Result<Request> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let lower = head.to_lowercase();
    let length = lower.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    let word = |index| head.split(' ').nth(index).unwrap_or_default().to_owned();
    Ok(Request { method: word(0), target: word(1), head, body })
}
