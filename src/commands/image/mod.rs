//! `tacit image`.

mod apply;
mod batch;
mod compare;
mod matching;
mod remote;
mod steps;

use std::path::Path;

use anyhow::Result;
use caching::Scheme;
use ckks_core::Engine;
use ckks_core::wire::KeyFolder;
use imaging::{Chain, Format, Layout, Op, Plan};
use serde::{Deserialize, Serialize};

pub use self::apply::Filter;
use crate::options::Common;

/// What `keygen --for image` writes in a key folder.
pub const PURPOSE: &str = "image";

/// The margin that general keys give an image: enough for `gaussian:4`.
const GENERAL_REACH: usize = 16;

/// The note of an image key folder.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct KeyNote {
    /// The margin that images are encrypted with, down and across.
    pub reach: [usize; 2],
}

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
    pub fn plan_for_keys(&self) -> Result<(Plan, KeyNote)> {
        if self.texts.is_empty() {
            return Ok((Plan::general()?, KeyNote { reach: [GENERAL_REACH; 2] }));
        }
        let (chain, mut widest) = (self.chain()?, Format::grey(1, 1, -32768..=65535));
        widest.colour = true;
        Ok((Plan::new(&chain, widest, Layout::Packed, Scheme::Fresh)?, KeyNote { reach: chain.reach() }))
    }

    pub fn chain(&self) -> Result<Chain> {
        Ok(Chain::new(self.texts.iter().map(|text| Op::parse(text)).collect::<Result<_, _>>()?)?)
    }
}

fn open_keys(path: &Path, engine: Engine) -> Result<KeyFolder<KeyNote>> {
    Ok(KeyFolder::open(path, PURPOSE, engine)?)
}
