//! The address policy, and the proxy that sandboxes reach the network through.
