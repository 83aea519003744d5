fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // By its soname the loader knows that the copy which `rtl trace` preloads is the one that a
    // program linked with `-lroctx_rtl` asks for.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libroctx_rtl.so");
    // The runtime keeps pointers into the library, so `dlclose` must not unmap it.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
