//! Filtering an image.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use imaging::{Chain, ImageFile, Layout, Op, Raster};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Worker;
use super::recording::Recording;
use crate::commands::image::Filter;

const MAX_PIXELS: usize = 1 << 22;
/// Listed, so that an operation that reads a file is refused even if it is added later.
const WITHOUT_FILES: [&str; 11] = [
    "mean",
    "gaussian",
    "sharpen",
    "sobel-x",
    "sobel-y",
    "brightness",
    "contrast",
    "invert",
    "gray",
    "grey",
    "watermark",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filtering {
    /// What to call the file that comes with the request; never a path.
    name: String,
    ops: Vec<String>,
}

pub fn filter(worker: &Worker, request: Filtering, file: &[u8]) -> Result<Value> {
    let chain = Chain::new(request.ops.iter().map(|text| op(text)).collect::<Result<_>>()?)?;
    let file = ImageFile::parse(&request.name, file)?;
    let (before, format) = (file.raster(), file.raster().format());
    ensure!(
        format.width * format.height <= MAX_PIXELS,
        "{} is {format}, past the page's limit of {MAX_PIXELS} pixels; use `tacit image apply`",
        request.name
    );
    let ((after, run), seen) = Recording::of(&worker.client, |client| {
        let (choice, layout, engine) = (Default::default(), Layout::Packed, worker.engine);
        let filter = Filter { client: &client, chain: &chain, choice, layout, engine, folder: None };
        filter.apply(before, |_| Ok(()), &|_, _| {})
    })?;
    Ok(json!({ "before": picture(before)?, "after": picture(&after)?, "run": run, "seen": seen }))
}

fn op(text: &str) -> Result<Op> {
    let (name, values) = text.split_once(':').unwrap_or((text, ""));
    // A watermark's fourth value is a file.
    ensure!(
        WITHOUT_FILES.contains(&name) && values.split(',').count() <= 3,
        "{text:?} is not an operation of this page, where none may name a file; use mean:N, gaussian:SIGMA, \
         sharpen, sobel-x, sobel-y, brightness:D, contrast:F, invert, gray or watermark:X,Y,V"
    );
    Ok(Op::parse(text)?)
}

/// A PNG of 8 bits. Deeper images seldom fill their range, so they are stretched, and the caption says how.
fn picture(raster: &Raster) -> Result<Value> {
    let (format, pixels) = (raster.format(), raster.samples().chunks(raster.format().channels()));
    let (mut low, mut high, mut caption) = (format.min, format.max, format.to_string());
    if (low, high) != (0, 255) {
        let colours = pixels.clone().flat_map(|pixel| &pixel[..format.colours()]);
        (low, high) = colours.fold((high, low), |(low, high), &x| (low.min(x), high.max(x)));
        caption += &format!(", shown from {low} to {high}");
    }
    let byte = |x: i32, low: i32, high: i32| ((x - low) * 255 / (high - low).max(1)) as u8;
    let shade = |x| if format.white_is_low { 255 - byte(x, low, high) } else { byte(x, low, high) };
    let rgba = pixels.flat_map(|pixel| {
        let (colours, alpha) = pixel.split_at(format.colours());
        let [red, green, blue] = [0, 1, 2].map(|at| shade(colours[at % colours.len()]));
        [red, green, blue, alpha.first().map_or(255, |&alpha| byte(alpha, format.min, format.max))]
    });
    let (rgba, mut png) = (rgba.collect::<Vec<_>>(), Vec::new());
    let (width, height) = (format.width.try_into()?, format.height.try_into()?);
    PngEncoder::new(&mut png).write_image(&rgba, width, height, ExtendedColorType::Rgba8)?;
    Ok(json!({ "url": format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png)), "caption": caption }))
}
