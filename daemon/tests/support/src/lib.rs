//! A scripted model, and a harness for the real binaries.

pub mod model;

pub use model::{Gate, Recorded, ScriptedModel, Step};
