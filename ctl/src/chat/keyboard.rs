//! Keys typed while a turn runs, when the line editor does not have the terminal.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::OFlag;
use nix::sys::termios::{
    LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcgetattr, tcsetattr,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Character(char),
    Enter,
    Backspace,
    EraseWord,
    EraseLine,
    Interrupt,
}

/// The terminal's modes, put back when this is dropped.
pub struct SavedModes(Termios);

impl SavedModes {
    pub fn save() -> io::Result<Self> {
        Ok(Self(tcgetattr(io::stdin())?))
    }
}

impl Drop for SavedModes {
    fn drop(&mut self) {
        // It fails only if the terminal has gone.
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &self.0);
    }
}

/// While this lives, keys arrive one at a time and are not echoed.
pub struct Keyboard {
    terminal: Receiver,
    decoder: Decoder,
    keys: VecDeque<Key>,
    _modes: SavedModes,
}

impl Keyboard {
    pub fn take() -> io::Result<Self> {
        // Opened anew, because O_NONBLOCK on standard input would also change the shell's.
        let mut options = File::options();
        options.read(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits());
        let terminal = options.open("/proc/self/fd/0").or_else(|_| options.open("/dev/tty"))?;

        let saved = SavedModes::save()?;
        let mut modes = saved.0.clone();
        modes.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG);
        modes.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
        modes.control_chars[SpecialCharacterIndices::VTIME as usize] = 0;
        tcsetattr(io::stdin(), SetArg::TCSANOW, &modes)?;
        Ok(Self {
            terminal: Receiver::from_file_unchecked(terminal)?,
            decoder: Decoder::default(),
            keys: VecDeque::new(),
            _modes: saved,
        })
    }

    /// Fails once the terminal has gone. Cancelling it loses no key.
    pub async fn next(&mut self) -> io::Result<Key> {
        loop {
            if let Some(key) = self.keys.pop_front() {
                return Ok(key);
            }
            let mut bytes = [0; 1024];
            let count = self.terminal.read(&mut bytes).await?;
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            self.keys.extend(bytes[..count].iter().filter_map(|byte| self.decoder.feed(*byte)));
            // A lone Escape key starts no sequence.
            if self.decoder.escape == Escape::Begun {
                self.decoder.escape = Escape::None;
            }
        }
    }
}

#[derive(Default)]
struct Decoder {
    escape: Escape,
    partial_character: Vec<u8>,
}

#[derive(Default, PartialEq)]
enum Escape {
    #[default]
    None,
    Begun,
    InSequence,
}

impl Decoder {
    /// Arrows and other escape sequences are skipped.
    fn feed(&mut self, byte: u8) -> Option<Key> {
        match (std::mem::take(&mut self.escape), byte) {
            (_, 0x03) => return Some(Key::Interrupt),
            (_, 0x1b) => self.escape = Escape::Begun,
            (Escape::Begun, b'[' | b'O') | (Escape::InSequence, 0x20..0x40) => {
                self.escape = Escape::InSequence;
            }
            (Escape::Begun | Escape::InSequence, _) => {}
            (Escape::None, b'\r' | b'\n') => return Some(Key::Enter),
            (Escape::None, 0x08 | 0x7f) => return Some(Key::Backspace),
            (Escape::None, 0x15) => return Some(Key::EraseLine),
            (Escape::None, 0x17) => return Some(Key::EraseWord),
            (Escape::None, b'\t' | 0x20..) => return self.character(byte).map(Key::Character),
            (Escape::None, _) => {}
        }
        None
    }

    fn character(&mut self, byte: u8) -> Option<char> {
        self.partial_character.push(byte);
        let character = match str::from_utf8(&self.partial_character) {
            Ok(text) => text.chars().next(),
            Err(error) if error.error_len().is_none() => return None,
            Err(_) => Some(char::REPLACEMENT_CHARACTER),
        };
        self.partial_character.clear();
        character
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_are_reassembled_and_escape_sequences_skipped() {
        let mut decoder = Decoder::default();
        let typed = "é\x1b[1;5D\x1bOAx\x7f\r\x03".bytes();
        let keys: Vec<_> = typed.filter_map(|byte| decoder.feed(byte)).collect();
        let expected =
            [Key::Character('é'), Key::Character('x'), Key::Backspace, Key::Enter, Key::Interrupt];
        assert_eq!(keys, expected);
    }
}
