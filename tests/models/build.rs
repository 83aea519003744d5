//! `slot.rs` and `channel.rs` take loom's atomics and cells under this flag.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(loom)");
    println!("cargo::rustc-cfg=loom");
}
