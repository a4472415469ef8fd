//! The local side of the file operations: this program, re-executed inside the sandbox.

mod commit;
mod fields;
mod read;
mod search;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixStream};

use self::fields::{bad_request, parse};

/// The first argument that makes this program the helper.
pub(super) const FLAG: &str = "--file-helper";

/// Serves one file request and exits, if this process was started to. Call it early in `main`.
pub fn run_if_helper() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let mut out = BufWriter::with_capacity(64 * 1024, io::stdout().lock());
    let served = serve(&arguments.collect::<Vec<_>>(), &mut out).and_then(|()| out.flush());
    if let Err(error) = &served {
        let _ = writeln!(io::stderr(), "{error}");
    }
    std::process::exit(i32::from(served.is_err()));
}

fn serve(arguments: &[OsString], out: &mut impl Write) -> io::Result<()> {
    let (operation, rest) = arguments.split_first().ok_or_else(bad_request)?;
    match (operation.to_str(), rest) {
        (Some("open"), [path, max, nearby @ ..]) => {
            read::open(path.as_ref(), parse(max)?, nearby, out)
        }
        (Some("lines"), [path, first, count, clip]) => {
            read::lines(path.as_ref(), parse(first)?, parse(count)?, parse(clip)?, out)
        }
        (Some("list"), [path, hidden]) => search::list(path.as_ref(), hidden == "hidden", out),
        (Some("grep"), [root, pattern, context]) => {
            let context = (context != "count").then(|| parse(context)).transpose()?;
            search::grep(root.as_ref(), &pattern.to_string_lossy(), context, out)
        }
        (Some("commit"), changes) => commit::commit(changes, out),
        (Some("connect"), [name]) => {
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(name.as_bytes())?).map(drop)
        }
        _ => Err(bad_request()),
    }
}
