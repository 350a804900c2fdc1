//! What an operator does to a data folder, whether or not a server is running on it. These belong to the program, and
//! not to the library.

mod audit;
mod token;
mod verify;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make, list and revoke named tokens. A running server follows at once
    #[command(subcommand)]
    Token(token::Command),
    /// Read the audit log, and tell whether it was edited
    #[command(subcommand)]
    Audit(audit::Command),
    /// Read every data set and model, and name each file that is damaged or lost
    Verify(verify::Verify),
    /// Print a script that completes this command in a shell
    Completions(terminal::Completions),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Token(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Completions(shell) => Ok(shell.print::<crate::Arguments>("analytics-server")?),
        }
    }
}
