//! Filtering an encrypted image, and the same in plaintext. The two must agree exactly.

use anyhow::Result;
use ckks_core::{Ciphertext, Evaluator, SecretKey};
use encryptors::{Encryptor, Fresh};
use imaging::internal::Tiling;
use imaging::remote::{Filter, Filtered};
use imaging::{Chain, Format, Layout, Op, Raster};
use itertools::iproduct;

use super::jobs::served;
use crate::{Checked, Rig, Setting, Task, Unfit, made_up};

pub const WHITE: i32 = 255;
const JOB_PIXELS: usize = 1024 * 1024;
const KERNEL_SIDE: usize = 256;

/// The whole job, over HTTP.
pub fn job(setting: &Setting) -> Result<Task> {
    let image = noise(setting.batch.unwrap_or(JOB_PIXELS).isqrt())?;
    let chain = Chain::new(vec![Op::Mean(3)])?;
    let want = samples(&blurred(&image)?);
    let engine = setting.backend;
    let work = served(engine, move |session| {
        let (connection, choice) = (&session.client().0, Default::default());
        let filter =
            Filter { connection, chain: &chain, choice, layout: Layout::Packed, engine, folder: None };
        filter.apply(&image, |_| Ok(()), &|_, _| {})
    })?;
    Ok(Task::new(work, move |Filtered { image, run, .. }| {
        Checked::compare(&samples(&image), &want, 0.0, &run)
    }))
}

/// Encrypts each tile, runs `chain` on it and decrypts it.
pub fn filtered(
    image: &Raster,
    chain: &Chain,
    layout: Layout,
    encryptor: &dyn Encryptor,
    evaluator: &Evaluator,
    secret: &SecretKey,
) -> Result<Raster> {
    let before = Tiling::new(image.format(), layout, chain.reach(), secret.context())?;
    let after = before.after(chain)?;
    let mut result = after.blank_raster()?;
    for tile in 0..before.tiles() {
        let changed = before.apply(chain, evaluator, tile, before.encrypt_tile(image, tile, encryptor)?)?;
        after.decrypt_tile(&changed, tile, secret, &mut result)?;
    }
    Ok(result)
}

/// The untrusted side's part, under any parameters.
pub fn kernel(rig: &Rig) -> Result<Task> {
    let slots = rig.context().parameters().slots();
    Unfit::unless(rig.batch() == slots, || format!("an image fills all {slots} slots; give no batch size"))?;
    let (image, chain) = (noise(KERNEL_SIDE)?, Chain::new(vec![Op::Mean(3)])?);
    let before = Tiling::new(image.format(), Layout::Packed, chain.reach(), rig.context())?;
    let (after, encryptor) = (before.after(&chain)?, Fresh(rig.key().public_key()?.into()));
    let tiles = (0..before.tiles()).map(|tile| before.encrypt_tile(&image, tile, &encryptor));
    let tiles = tiles.collect::<Result<Vec<_>, _>>()?;
    let (rig, evaluator, want) = (rig.clone(), rig.evaluator().clone(), samples(&blurred(&image)?));
    let work = move || {
        let filter = |(index, tile): (usize, &Vec<_>)| before.apply(&chain, &evaluator, index, tile.clone());
        tiles.iter().enumerate().map(filter).collect::<Result<Vec<_>, _>>()
    };
    let check = move |tiles: Vec<Vec<Ciphertext>>| {
        let mut result = after.blank_raster()?;
        for (index, tile) in tiles.iter().enumerate() {
            after.decrypt_tile(tile, index, rig.key(), &mut result)?;
        }
        rig.compare(&samples(&result), &want)
    };
    Ok(Task::new(work, check))
}

fn noise(side: usize) -> Result<Raster> {
    let samples = made_up(0, side * side).into_iter().map(|x| (128.0 + 128.0 * x) as i32);
    Ok(Raster::new(Format::grey(side, side, 0..=WHITE), samples.collect())?)
}

pub fn samples(image: &Raster) -> Vec<f64> {
    image.samples().iter().map(|&sample| sample.into()).collect()
}

pub fn at(image: &Raster, y: usize, x: usize, channel: usize) -> f64 {
    image.samples()[(y * image.format().width + x) * image.format().channels() + channel].into()
}

/// The 8-bit image of `sample(y, x, channel)`, rounded and clamped.
pub fn drawn(format: Format, sample: impl Fn(usize, usize, usize) -> f64) -> Result<Raster> {
    let places = iproduct!(0..format.height, 0..format.width, 0..format.channels());
    let samples = places.map(|(y, x, channel)| (sample(y, x, channel).round() as i32).clamp(0, WHITE));
    Ok(Raster::new(format, samples.collect())?)
}

/// The 3 x 3 mean of a square image, in plaintext. Borders repeat the edge.
pub fn blurred(image: &Raster) -> Result<Raster> {
    let near = |at: usize| [at.saturating_sub(1), at, (at + 1).min(image.format().width - 1)];
    drawn(image.format(), |y, x, channel| {
        iproduct!(near(y), near(x)).map(|(y, x)| at(image, y, x, channel)).sum::<f64>() / 9.0
    })
}
