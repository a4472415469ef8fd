//! A TCP link to a port on loopback, which a test can make fail.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};

pub struct Link {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    mended: Condvar,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    is_closed: bool,
    connections: usize,
    /// The next bytes that hold this end their connection. The flag says whether they arrive.
    breaks_at: Option<(&'static [u8], bool)>,
}

impl Link {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let shared = link.shared.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten().take_while(|_| !shared.state.lock().is_closed)
            {
                shared.state.lock().connections += 1;
                let Ok(far) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let back = (far.try_clone().unwrap(), near.try_clone().unwrap());
                for (from, to) in [(near, far), back] {
                    let shared = shared.clone();
                    thread::spawn(move || shared.carry(from, to));
                }
            }
        });
        link
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// How many have been made so far.
    pub fn connections(&self) -> usize {
        self.shared.state.lock().connections
    }

    /// Nothing passes, and neither end is told.
    pub fn cut(&self) {
        self.shared.state.lock().is_cut = true;
    }

    /// What was held up arrives late.
    pub fn mend(&self) {
        self.shared.state.lock().is_cut = false;
        self.shared.mended.notify_all();
    }

    /// Ends the next connection that sends `bytes`, before any reply. They may still `arrive`.
    pub fn break_at(&self, bytes: &'static [u8], arrive: bool) {
        self.shared.state.lock().breaks_at = Some((bytes, arrive));
    }

    pub fn has_broken(&self) -> bool {
        self.shared.state.lock().breaks_at.is_none()
    }
}

impl Shared {
    fn carry(&self, mut from: TcpStream, mut to: TcpStream) {
        let _ = to.set_nodelay(true);
        let mut buffer = [0; 16 << 10];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            let (bytes, mut state) = (&buffer[..length], self.state.lock());
            self.mended.wait_while(&mut state, |state| state.is_cut);
            let fault =
                state.breaks_at.take_if(|(at, _)| bytes.windows(at.len()).any(|it| it == *at));
            drop(state);
            if let Some((_, arrive)) = fault {
                let _ = from.shutdown(Shutdown::Both);
                let _ = to.write_all(if arrive { bytes } else { &[] });
            }
            if length == 0 || fault.is_some() || to.write_all(bytes).is_err() {
                let _ = to.shutdown(Shutdown::Write);
                return;
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.shared.state.lock().is_closed = true;
        self.mend();
        // Wakes the listener.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
