//! An exchange with a script in the sandbox.
//!
//! The two sides take turns. The daemon sends lines, and blocks as sized chunks that end with an
//! empty one. The script sends fields that end with a NUL, and at last a tar archive.

#[cfg(test)]
mod fuzz;

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::str::FromStr;
use std::time::Duration;

use hermes_sandbox::{Input, Output, Program};
use tar::{Archive, EntryType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use crate::listing::{Kind, Node, hash};
use crate::path::InnerPath;
use crate::{Error, Result, Site};

pub(crate) const FILES: &str = include_str!("files.sh");
pub(crate) const WORKTREE: &str = include_str!("worktree.sh");

const TIMEOUT: Duration = Duration::from_secs(600);
/// How long a script that has fallen silent has to say why.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);
const MAX_FIELD_BYTES: u64 = 64 << 10;
/// Of all the fields of one exchange, most of which the daemon keeps in memory.
const MAX_REPORT_BYTES: u64 = 128 << 20;
const MAX_REASON_BYTES: u64 = 2048;
const CHUNK_BYTES: usize = 1 << 20;

/// Where a script starts. The session's directory may be gone by the end of a run.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    InSession,
    Anywhere,
}

/// Runs `talk` on a thread that may block. Dropping this ends the script, and so the talk.
pub(crate) async fn exchange<T: Send + 'static>(
    site: &Site,
    (script, start): (&str, Start),
    arguments: &[&str],
    talk: impl FnOnce(&mut Channel) -> Result<T> + Send + 'static,
) -> Result<T> {
    let argv = ["bash", "--norc", "-c", script, "workspace"].into_iter();
    let program = Program {
        argv: argv.chain(arguments.iter().copied()).map(str::to_owned).collect(),
        // A session's start-up file could print into the reply.
        env: [("BASH_ENV".to_owned(), String::new())].into(),
        workdir: (start == Start::Anywhere).then(|| "/".into()),
        timeout: Some(TIMEOUT),
        // An exported PATH could hide a change.
        without_exports: true,
        manages_worktrees: script == WORKTREE,
    };
    let mut process = site.sandbox.spawn(&site.context, program).await?;
    let (Some(stdin), Some(stdout), Some(mut stderr)) =
        (process.stdin.take(), process.stdout.take(), process.stderr.take())
    else {
        return Err(Error::Garbled);
    };
    let reason = AbortOnDropHandle::new(tokio::spawn(async move {
        let mut reason = Vec::new();
        let _ = (&mut stderr).take(MAX_REASON_BYTES).read_to_end(&mut reason).await;
        let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        reason
    }));
    let (talked, mut rest) = tokio::task::spawn_blocking(move || {
        let reply = BufReader::with_capacity(64 << 10, Blocking(stdout));
        let mut channel = Channel { request: Blocking(stdin), reply, reported: 0 };
        (talk(&mut channel), channel.reply.into_inner().0)
    })
    .await?;

    // With its input closed, the script ends by itself and takes its temporary files along.
    let exit = async {
        tokio::select! {
            exit = process.wait() => exit,
            _ = async { tokio::io::copy(&mut rest, &mut tokio::io::sink()).await } => {
                process.wait().await
            }
        }
    };
    let patience = if talked.is_ok() { Duration::MAX } else { EXIT_PATIENCE };
    let Ok(exit) = tokio::time::timeout(patience, exit).await else { return talked };
    let exit = exit?;
    match talked {
        _ if exit.stopped => Err(Error::Stopped),
        _ if exit.timed_out => Err(Error::TimedOut(TIMEOUT.as_secs())),
        Ok(_) | Err(Error::Garbled | Error::Io(_)) if exit.code != 0 => {
            let reason = tokio::time::timeout(EXIT_PATIENCE, reason).await;
            let reason = reason.ok().and_then(Result::ok).unwrap_or_default();
            let reason = String::from_utf8_lossy(&reason);
            match process.masker.mask(reason.trim()).into_owned() {
                reason if reason.is_empty() => Err(talked.err().unwrap_or(Error::Garbled)),
                reason => Err(Error::Failed(reason)),
            }
        }
        talked => talked,
    }
}

/// Waits for `work` on a thread that may block.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

struct Blocking<T>(T);

impl Read for Blocking<Output> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        wait_for(self.0.read(buffer))
    }
}

impl Blocking<Input> {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        wait_for(async {
            self.0.write_all(bytes).await?;
            self.0.flush().await
        })
    }
}

struct Chunks<'a>(&'a mut Blocking<Input>);

impl Write for Chunks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !bytes.is_empty() {
            self.0.send(format!("{}\n", bytes.len()).as_bytes())?;
            self.0.send(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Channel {
    request: Blocking<Input>,
    reply: BufReader<Blocking<Output>>,
    reported: u64,
}

/// What the script found at a path.
pub(crate) struct Found {
    pub path: InnerPath,
    /// None for what cannot be read.
    pub kind: Option<Kind>,
    pub mode: u32,
    pub size: u64,
    /// When its content or mode last changed, in seconds on the sandbox's clock.
    pub changed: f64,
}

impl Found {
    /// None also for a path that is never looked at, such as `.git`.
    pub fn parse(field: &[u8]) -> Option<Self> {
        let mut parts = field.splitn(5, |byte| *byte == b' ');
        let mut text = || str::from_utf8(parts.next()?).ok();
        let kind = match text()? {
            "f" => Some(Kind::File),
            "l" => Some(Kind::Link),
            "d" => Some(Kind::Directory),
            _ => None,
        };
        let mode = u32::from_str_radix(text()?, 8).ok()?;
        let (size, changed) = (text()?.parse().ok()?, text()?.parse().ok()?);
        Some(Self { path: InnerPath::new(parts.next()?)?, kind, mode, size, changed })
    }
}

impl Channel {
    pub fn send_line(&mut self, line: &str) -> Result<()> {
        Ok(self.request.send(format!("{line}\n").as_bytes())?)
    }

    pub fn send_block(&mut self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut chunks = BufWriter::with_capacity(CHUNK_BYTES, Chunks(&mut self.request));
        write(&mut chunks)?;
        chunks.flush()?;
        drop(chunks);
        self.send_line("0")
    }

    pub fn send_paths<'a>(&mut self, paths: impl IntoIterator<Item = &'a InnerPath>) -> Result<()> {
        self.send_block(|block| {
            let mut fields = paths.into_iter().map(|path| [b"./", path.bytes(), b"\0"].concat());
            Ok(fields.try_for_each(|field| block.write_all(&field))?)
        })
    }

    pub fn field(&mut self) -> Result<Vec<u8>> {
        let mut field = Vec::new();
        self.reported += (&mut self.reply).take(MAX_FIELD_BYTES).read_until(0, &mut field)? as u64;
        if self.reported > MAX_REPORT_BYTES {
            let most = MAX_REPORT_BYTES >> 20;
            return Err(Error::Failed(format!("the list of files is longer than {most} MiB")));
        }
        if field.pop() == Some(0) { Ok(field) } else { Err(Error::Garbled) }
    }

    /// The next field of a list, which an empty one ends.
    pub fn item(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.field()?).filter(|field| !field.is_empty()))
    }

    pub fn parsed<T: FromStr>(&mut self) -> Result<T> {
        String::from_utf8_lossy(&self.field()?).parse().map_err(|_| Error::Garbled)
    }

    /// Reads the first field of files.sh, which says whether the workspace exists.
    pub fn is_ready(&mut self) -> Result<bool> {
        match self.field()?.as_slice() {
            b"ready" => Ok(true),
            b"missing" => Ok(false),
            _ => Err(Error::Garbled),
        }
    }

    /// A size, and that many bytes.
    pub fn sized(&mut self, most: usize) -> Result<Vec<u8>> {
        let size = Some(self.parsed()?).filter(|size| *size <= most).ok_or(Error::Garbled)?;
        let mut bytes = vec![0; size];
        self.reply.read_exact(&mut bytes)?;
        Ok(bytes)
    }

    /// Gives `take` each file and link of the archive that has at most `largest` bytes, for as long
    /// as they come to at most `total`. The others are passed over.
    pub fn receive_files(
        &mut self,
        (largest, mut total): (u64, u64),
        mut take: impl FnMut(InnerPath, Node, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        const MAX_NAME_BYTES: u64 = 16 << 10;
        let (mut long_name, mut long_target) = (None, None);
        // Raw, since the library would read a long name of any size.
        for entry in Archive::new(&mut self.reply).entries()?.raw(true) {
            let mut entry = entry?;
            let (header, mut content) = (entry.header().clone(), Vec::new());
            let kind = header.entry_type();
            if kind.is_gnu_longname() || kind.is_gnu_longlink() {
                BufReader::new(entry.take(MAX_NAME_BYTES)).read_until(0, &mut content)?;
                content.pop_if(|last| *last == 0);
                *(if kind.is_gnu_longname() { &mut long_name } else { &mut long_target }) =
                    Some(content);
                continue;
            }
            let name = long_name.take().unwrap_or_else(|| header.path_bytes().into());
            let target = long_target.take().or_else(|| Some(header.link_name_bytes()?.into()));
            let kind = match kind {
                EntryType::Regular if entry.size() <= largest.min(total) => {
                    total -= entry.read_to_end(&mut content)? as u64;
                    Kind::File
                }
                EntryType::Symlink => {
                    content = target.unwrap_or_default();
                    Kind::Link
                }
                _ => continue,
            };
            let node = Node {
                kind,
                mode: header.mode()? & 0o7777,
                size: content.len() as u64,
                hash: hash(&content),
                owner: (header.uid()?, header.gid()?),
            };
            take(InnerPath::new(&name).ok_or(Error::Garbled)?, node, content)?;
        }
        Ok(())
    }
}
