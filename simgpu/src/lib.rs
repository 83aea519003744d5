//! A simulated amdkfd driver on which the real ROCm runs without a GPU.
