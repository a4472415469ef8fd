//! Calls libFuzzer's C interface. The crates that wrap it want `main` for themselves or compiler
//! flags on every dependency, and our targets are unit tests of private code.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::sync::OnceLock;

use nix::sys::signal::{SigSet, Signal};

use super::Findings;

static FINDINGS: OnceLock<Findings> = OnceLock::new();

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: *mut c_int,
        arguments: *mut *const *const c_char,
        callback: unsafe extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

unsafe extern "C" fn try_input(bytes: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer passes an allocation of `length` bytes, never null, that outlives the call.
    let input = unsafe { std::slice::from_raw_parts(bytes, length) };
    // -1 keeps a failing input out of the corpus.
    if FINDINGS.wait().check(input) { 0 } else { -1 }
}

pub(super) fn run(options: &[String], findings: Findings) -> ! {
    FINDINGS.get_or_init(|| findings);
    SigSet::from(Signal::SIGALRM).thread_unblock().expect("the signal is valid");
    let words = std::iter::once("fuzz").chain(options.iter().map(String::as_str));
    let words: Vec<_> = words.map(|word| CString::new(word).expect("no NUL")).collect();
    let pointers: Vec<_> =
        words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let (mut count, mut arguments) = (words.len() as c_int, pointers.as_ptr());
    // SAFETY: `arguments` points to `count` C strings and a null, which all outlive the call.
    std::process::exit(unsafe { LLVMFuzzerRunDriver(&mut count, &mut arguments, try_input) })
}
