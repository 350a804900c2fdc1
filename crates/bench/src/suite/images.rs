//! A 3 x 3 mean of a grey image, which must come out exact.

use std::sync::Arc;

use analytics::Run;
use anyhow::Result;
use ckks_core::{Ciphertext, Context, Evaluator, SecretKey};
use encryptors::{Fresh, Scheme};
use imaging::internal::Tiling;
use imaging::{Chain, Format, Layout, Op, Plan, Raster};

use crate::{Checked, Rig, Setting, Task, Unfit, made_up};

const JOB_PIXELS: usize = 1024 * 1024;
const KERNEL_SIDE: usize = 256;

/// The whole job, without HTTP.
pub fn job(setting: &Setting) -> Result<Task> {
    let (image, engine) = (image(setting.batch.unwrap_or(JOB_PIXELS).isqrt())?, setting.backend);
    let (chain, want) = (Chain::new(vec![Op::Mean(3)])?, blurred(&image));
    let work = move || -> Result<_> {
        let plan = Plan::new(&chain, image.format(), Layout::Packed, Scheme::Fresh)?;
        let secret = SecretKey::generate(&Context::new(plan.parameters, engine)?)?;
        let (evaluator, run) =
            (Evaluator::new(secret.evaluation_keys(&plan.keys)?), Run::new(secret.context()));
        let before = Tiling::new(image.format(), Layout::Packed, chain.reach(), secret.context())?;
        let secret = Arc::new(secret);
        let (after, encryptor) = (before.after(&chain)?, Fresh(secret.clone().into()));
        let mut result = after.blank_raster()?;
        for tile in 0..before.tiles() {
            let filtered =
                before.apply(&chain, &evaluator, tile, before.encrypt_tile(&image, tile, &encryptor)?)?;
            after.decrypt_tile(&filtered, tile, &secret, &mut result)?;
        }
        Ok((result, run))
    };
    Ok(Task::new(work, move |(result, run)| Checked::compare(&samples(&result), &want, 0.0, &run)))
}

/// The untrusted side's part, under any parameters.
pub fn kernel(rig: &Rig) -> Result<Task> {
    let slots = rig.context().parameters().slots();
    Unfit::unless(rig.batch() == slots, || format!("an image fills all {slots} slots; give no batch size"))?;
    let (image, chain) = (image(KERNEL_SIDE)?, Chain::new(vec![Op::Mean(3)])?);
    let before = Tiling::new(image.format(), Layout::Packed, chain.reach(), rig.context())?;
    let (after, encryptor) = (before.after(&chain)?, Fresh(rig.key().public_key()?.into()));
    let tiles = (0..before.tiles()).map(|tile| before.encrypt_tile(&image, tile, &encryptor));
    let tiles = tiles.collect::<Result<Vec<_>, _>>()?;
    let (rig, evaluator, want) = (rig.clone(), rig.evaluator().clone(), blurred(&image));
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

fn image(side: usize) -> Result<Raster> {
    let samples = made_up(0, side * side).into_iter().map(|x| (128.0 + 128.0 * x) as i32);
    Ok(Raster::new(Format::grey(side, side, 0..=255), samples.collect())?)
}

fn samples(image: &Raster) -> Vec<f64> {
    image.samples().iter().map(|&sample| sample.into()).collect()
}

/// In the clear. Borders repeat the edge.
fn blurred(image: &Raster) -> Vec<f64> {
    let side = image.format().width;
    let near = |at: usize| [at.saturating_sub(1), at, (at + 1).min(side - 1)];
    let mean = |index: usize| {
        let around = near(index / side).into_iter().flat_map(|y| near(index % side).map(|x| y * side + x));
        (f64::from(around.map(|index| image.samples()[index]).sum::<i32>()) / 9.0).round()
    };
    (0..side * side).map(mean).collect()
}
