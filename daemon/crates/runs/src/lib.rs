//! Admission, the run state machine, events and sessions.
