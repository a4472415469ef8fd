//! Provider protocols, retries and fallback.
