//! The hermes.v1 gRPC API, and where its socket is.
