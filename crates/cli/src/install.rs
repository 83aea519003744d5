#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _libraries: &crate::Libraries) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("install is not built yet")
}
