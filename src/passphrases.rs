//! Getting a passphrase from the user, and opening keys with it.

use std::env::{self, VarError};
use std::io::{self, IsTerminal};
use std::path::Path;

use analytics::dataset::Dataset;
use anyhow::{Context, Result, bail, ensure};
use ckks_core::SecretKey;
use ckks_core::wire::KeyFolder;
use passphrase::Passphrase;
use study::Identity;
use zeroize::Zeroizing;

use crate::output;

pub const VARIABLE: &str = "TACIT_PASSPHRASE";

/// Whether a new secret gets a passphrase.
#[derive(clap::Args)]
pub struct Protection {
    /// Encrypt the secret key under a passphrase, which is asked for or taken from TACIT_PASSPHRASE
    #[arg(long)]
    passphrase: bool,
}

impl Protection {
    pub fn passphrase(&self) -> Result<Option<Passphrase>> {
        if self.passphrase {
            return choose(&[VARIABLE]).map(Some);
        }
        if is_given() {
            output::warn("TACIT_PASSPHRASE is set, but a new key gets a passphrase only with --passphrase");
        }
        Ok(None)
    }
}

/// Whether there is a passphrase that need not be asked for.
pub fn is_given() -> bool {
    env::var_os(VARIABLE).is_some_and(|text| !text.is_empty())
}

/// `folder`, ready to use its secret key.
pub fn unlocked<N>(mut folder: KeyFolder<N>) -> Result<KeyFolder<N>> {
    if SecretKey::is_locked(folder.secret_path()) {
        folder.unlock(&of(&folder.secret_path())?)?;
    }
    Ok(folder)
}

/// `dataset`, ready to use the secret key in its folder `keys`.
pub fn unlocked_dataset(mut dataset: Dataset, keys: &Path) -> Result<Dataset> {
    if dataset.is_locked() {
        dataset.unlock(&of(keys)?)?;
    }
    Ok(dataset)
}

/// The identity in `folder`.
pub fn identity(folder: &Path) -> Result<Identity> {
    let passphrase = Identity::is_locked(folder).then(|| of(folder)).transpose()?;
    Ok(Identity::open_locked(folder, passphrase.as_ref())?)
}

/// The passphrase that the key at `path` has.
pub fn of(path: &Path) -> Result<Passphrase> {
    let name = output::path(path);
    let text = match variable(VARIABLE)? {
        Some(text) => text,
        None => ask(&format!("Passphrase of {name}: ")).with_context(|| {
            format!("{name}: needs its passphrase; set {VARIABLE}, or run this in a terminal")
        })?,
    };
    Ok(Passphrase::new(&text)?)
}

/// A new passphrase, from the first of `variables` that is set, or typed twice.
pub fn choose(variables: &[&str]) -> Result<Passphrase> {
    if let Some(text) = variables.iter().find_map(|name| variable(name).transpose()) {
        return Ok(Passphrase::new(&text?)?);
    }
    let missing =
        || format!("the new passphrase is missing; set {}, or run this in a terminal", variables[0]);
    let text = ask("New passphrase: ").with_context(missing)?;
    let passphrase = Passphrase::new(&text)?;
    ensure!(text == ask("The same again: ").with_context(missing)?, "the two passphrases differ; try again");
    Ok(passphrase)
}

fn variable(name: &str) -> Result<Option<Zeroizing<String>>> {
    match env::var(name) {
        // The error would show the value.
        Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8 text; set it again"),
        text => Ok(text.ok().filter(|text| !text.is_empty()).map(Zeroizing::new)),
    }
}

/// What is typed, without echo. A program that runs this one with pipes must get an error, and not a wait.
fn ask(prompt: &str) -> Option<Zeroizing<String>> {
    let is_attended = io::stdin().is_terminal() || io::stderr().is_terminal();
    is_attended.then(|| rpassword::prompt_password(prompt).ok()).flatten().map(Zeroizing::new)
}
