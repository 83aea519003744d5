//! What needs PyTorch, Triton or a release build.

mod frameworks;
mod pip;
