use rtl_cli::Libraries;

/// The library's bytes, not its code: naming `roctx_rtl` in a path would link its constructor.
static LIBRARIES: Libraries = Libraries::new(rtl_embed::shared_library!(roctx_rtl));

fn main() -> std::process::ExitCode {
    rtl_cli::main(&LIBRARIES)
}
