fn main() -> std::process::ExitCode {
    rtl_cli::main(&rtl_cli::Libraries)
}
