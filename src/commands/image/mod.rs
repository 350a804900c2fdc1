//! `tacit image`.

mod apply;
mod batch;
mod compare;
mod matching;
mod steps;

use std::path::Path;

use anyhow::Result;
use ckks_core::Engine;
use ckks_core::wire::KeyFolder;
use encryptors::Scheme;
use imaging::{Capacity, Chain, Format, Layout, Op, Plan};

use crate::options::Common;

#[derive(clap::Subcommand)]
pub enum Image {
    /// Encrypt, process on the server, and decrypt
    Apply(apply::Apply),
    /// Encrypt an image, or a folder of them
    Encrypt(steps::Encrypt),
    /// Process encrypted images, with no secret key
    Process(steps::Process),
    /// Decrypt an image, or a folder of them
    Decrypt(steps::Decrypt),
    /// The distances from a query to candidates, computed under encryption
    Match(matching::Match),
    /// MSE, PSNR and SSIM of two images, in the clear
    Compare(compare::Compare),
    /// Look for a watermark, against the original, in the clear
    Detect(compare::Detect),
}

impl Image {
    pub fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Apply(command) => command.run(common),
            Self::Encrypt(command) => command.run(common),
            Self::Process(command) => command.run(common),
            Self::Decrypt(command) => command.run(common),
            Self::Match(command) => command.run(common),
            Self::Compare(command) => command.run(common),
            Self::Detect(command) => command.run(common),
        }
    }
}

#[derive(clap::Args)]
pub struct Ops {
    /// An operation; repeat it for a chain. One of mean:N, gaussian:SIGMA, sharpen, sobel-x, sobel-y,
    /// kernel:FILE, brightness:D, contrast:F, invert, gray, watermark:X,Y,V or watermark:X,Y,V,PATTERN
    #[arg(long = "op", value_name = "OP")]
    pub texts: Vec<String>,
}

impl Ops {
    /// Keys for exactly this chain on any image, or general ones if there is no chain.
    pub fn plan_for_keys(&self) -> Result<Plan> {
        if self.texts.is_empty() {
            return Ok(Plan::general()?);
        }
        Ok(Plan::new(&self.chain()?, Format::rgb(1, 1, -32768..=65535), Layout::Packed, Scheme::Fresh)?)
    }

    pub fn chain(&self) -> Result<Chain> {
        Ok(Chain::new(self.texts.iter().map(|text| Op::parse(text)).collect::<Result<_, _>>()?)?)
    }
}

fn open_keys(path: &Path, engine: Engine) -> Result<KeyFolder<Capacity>> {
    Ok(KeyFolder::open(path, imaging::PURPOSE, engine)?)
}
