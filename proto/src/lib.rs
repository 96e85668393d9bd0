//! The gRPC API of Windlass.
