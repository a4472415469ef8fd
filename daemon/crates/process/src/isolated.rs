//! Work on outside input, done in a child process.
//!
//! Input can be written to overflow a parser's stack or to take minutes and gigabytes. A child can
//! be limited and ended; a thread of the daemon cannot.

use std::io::{self, Read, Write};

use nix::sys::resource::{Resource, setrlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

use crate::{Error, Spawn, Stdio};

const MAX_MEMORY_BYTES: u64 = 512 * 1024 * 1024;
const MAX_CPU_SECONDS: u64 = 60;
const MAX_OUTPUT_BYTES: u64 = 32 * 1024 * 1024;

static CHILDREN: Semaphore = Semaphore::const_new(4);

/// One kind of such work. The child is this executable, started again with `argument`.
pub struct Isolated {
    pub argument: &'static str,
    pub work: fn(Vec<u8>) -> io::Result<Vec<u8>>,
}

impl Isolated {
    /// `None` if the work failed or passed a limit. Dropping the future ends the child.
    pub async fn run(&self, input: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let _turn = CHILDREN.acquire().await.map_err(io::Error::other)?;
        let program = Spawn::new("/proc/self/exe").arg(self.argument);
        let mut child = crate::spawn(program.stdin(Stdio::Piped).stdout(Stdio::Piped)).await?;
        let mut output = Vec::new();
        if let (Some(mut stdin), Some(stdout)) = (child.take_stdin(), child.take_stdout()) {
            if stdin.write_all(input).await.is_err() {
                return Ok(None);
            }
            drop(stdin);
            stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut output).await?;
        }
        let fits = output.len() as u64 <= MAX_OUTPUT_BYTES;
        Ok((fits && child.wait().await.success()).then_some(output))
    }

    /// Call early in `main`: never returns when this process was started for the work.
    pub fn serve_if_asked(&self) {
        if std::env::args_os().nth(1).is_some_and(|argument| argument == self.argument) {
            std::process::exit(i32::from(self.serve().is_err()));
        }
    }

    fn serve(&self) -> io::Result<()> {
        // These fail only under a limit that is lower already.
        let _ = setrlimit(Resource::RLIMIT_DATA, MAX_MEMORY_BYTES, MAX_MEMORY_BYTES);
        let _ = setrlimit(Resource::RLIMIT_CPU, MAX_CPU_SECONDS, MAX_CPU_SECONDS);
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input)?;
        io::stdout().write_all(&(self.work)(input)?)?;
        io::stdout().flush()
    }
}
