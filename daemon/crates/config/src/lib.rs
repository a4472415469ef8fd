//! config.yaml, .env and the live environment.
