//! A scripted model, and a harness for the real binaries.
