//! Filtering an image.

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::png::PngEncoder;
use image::{ExtendedColorType, ImageEncoder};
use imaging::remote::{Filter, Filtered};
use imaging::{Chain, ImageFile, Layout, Op, Raster};
use serde::Deserialize;
use serde_json::{Value, json};

use super::recording::Recording;
use super::{Worker, download};

const MAX_PIXELS: usize = 1 << 22;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filtering {
    /// What to call the file that comes with the request; never a path.
    name: String,
    ops: Vec<String>,
    /// Whether each picture gets a window of its own, which hides a change of brightness or contrast.
    #[serde(default)]
    separately: bool,
}

pub fn filter(worker: &Worker, request: Filtering, file: &[u8]) -> Result<Value> {
    let chain = Chain::new(request.ops.iter().map(|text| op(text)).collect::<Result<_>>()?)?;
    let file = ImageFile::parse(&request.name, file)?;
    let (before, format) = (file.raster(), file.raster().format());
    ensure!(
        format.frames * format.width * format.height <= MAX_PIXELS,
        "{} is {format}, past the page's limit of {MAX_PIXELS} pixels; use `tacit image apply`",
        request.name
    );
    let (Filtered { image: after, run, .. }, seen) = Recording::of(&worker.client, |client| {
        let (choice, layout, engine) = (Default::default(), Layout::Packed, worker.engine);
        let filter = Filter { connection: &client.0, chain: &chain, choice, layout, engine, folder: None };
        Ok(filter.apply(before, |_| Ok(()), &|_, _| {})?)
    })?;
    let windows = match request.separately {
        true => [window(&[before]), window(&[&after])],
        false => [window(&[before, &after]); 2],
    };
    let (before, shown) = (picture(before, windows[0])?, picture(&after, windows[1])?);
    let mut reply = json!({ "before": before, "after": shown, "files": [], "run": run, "seen": seen });
    // The picture is stretched to 8 bits, so the file is made from the samples.
    let name = if file.is_dicom() { "filtered.dcm" } else { "filtered.png" };
    match ImageFile::encode(name, &after, Some(&file)) {
        Ok(bytes) => reply["files"] = json!([download("the image", name, &bytes)]),
        Err(error) => reply["unsaved"] = json!(error.to_string()),
    }
    Ok(reply)
}

fn op(text: &str) -> Result<Op> {
    let (name, values) = text.split_once(':').unwrap_or((text, ""));
    // Listed, so that an operation that reads a file is refused even if it is added later.
    let reads_no_file = match name {
        "mean" | "gaussian" | "sharpen" | "sobel-x" | "sobel-y" => true,
        "brightness" | "contrast" | "invert" | "gray" | "grey" => true,
        // A fourth value is a file.
        "watermark" => values.split(',').count() <= 3,
        _ => false,
    };
    ensure!(
        reads_no_file,
        "{text:?} is not an operation of this page, where none may name a file; use mean:N, gaussian:SIGMA, \
         sharpen, sobel-x, sobel-y, brightness:D, contrast:F, invert, gray or watermark:X,Y,V"
    );
    Ok(Op::parse(text)?)
}

/// The samples that are shown as black and white. Images of more than 8 bits seldom fill their range.
fn window(rasters: &[&Raster]) -> (i32, i32) {
    if rasters.iter().all(|raster| (raster.format().min, raster.format().max) == (0, 255)) {
        return (0, 255);
    }
    let colours = rasters.iter().flat_map(|raster| {
        let format = raster.format();
        raster.samples().chunks(format.channels()).flat_map(move |pixel| &pixel[..format.colours()])
    });
    colours.fold((i32::MAX, i32::MIN), |(low, high), &x| (low.min(x), high.max(x)))
}

/// The first frame as a PNG of 8 bits, and a caption that says how it is stretched.
fn picture(raster: &Raster, (low, high): (i32, i32)) -> Result<Value> {
    let (format, pixels) = (raster.format(), raster.samples().chunks(raster.format().channels()));
    let mut caption = format.to_string();
    if (low, high) != (format.min, format.max) {
        caption += &format!(", shown from {low} to {high}");
    }
    if format.frames > 1 {
        caption += "; the first frame";
    }
    let byte = |x: i32, low: i32, high: i32| ((x - low) * 255 / (high - low).max(1)) as u8;
    let shade = |x| if format.white_is_low { 255 - byte(x, low, high) } else { byte(x, low, high) };
    let rgba = pixels.take(format.width * format.height).flat_map(|pixel| {
        let (colours, alpha) = pixel.split_at(format.colours());
        let [red, green, blue] = [0, 1, 2].map(|at| shade(colours[at % colours.len()]));
        [red, green, blue, alpha.first().map_or(255, |&alpha| byte(alpha, format.min, format.max))]
    });
    let (rgba, mut png) = (rgba.collect::<Vec<_>>(), Vec::new());
    let (width, height) = (format.width.try_into()?, format.height.try_into()?);
    PngEncoder::new(&mut png).write_image(&rgba, width, height, ExtendedColorType::Rgba8)?;
    Ok(json!({ "url": format!("data:image/png;base64,{}", BASE64_STANDARD.encode(png)), "caption": caption }))
}
