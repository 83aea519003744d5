#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: crate::input::Input,
}

pub fn run(args: Args) -> anyhow::Result<std::process::ExitCode> {
    args.input.load()?;
    anyhow::bail!("convert is not built yet")
}
