//! Starting, signalling and stopping the real daemon.

mod quickstart;
mod start;
mod stop;
