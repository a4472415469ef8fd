//! Starting, signalling and stopping the real daemon.

mod logging;
mod quickstart;
mod start;
mod stop;
