//! The secret type, what counts as a secret, and masking.
