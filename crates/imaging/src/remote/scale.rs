//! One scale for images whose rescales differ.
//!
//! It fits their values into the range of the query's format. So a request looks the same whatever the
//! rescales are, and the server learns nothing of them.

use std::ops::Range;

use super::{Distance, Metric};
use crate::matching::samples;
use crate::measured::Rescale;
use crate::{Format, Measured, Raster, Result};

pub struct Scale<'a> {
    format: Format,
    metric: Metric,
    /// In real units.
    step: f64,
    /// The query and then the candidates, each with what turns each frame's samples into steps.
    images: Vec<(&'a Raster, Vec<Rescale>)>,
}

impl<'a> Scale<'a> {
    pub fn new(query: &Measured<'a>, candidates: &[Measured<'a>], metric: Metric) -> Result<Self> {
        let format = query.raster.format();
        let (mut low, mut high, mut finest) = (f64::INFINITY, f64::NEG_INFINITY, f64::INFINITY);
        let mut images = Vec::new();
        for image in std::iter::once(query).chain(candidates) {
            query.require_comparable(image)?;
            let rescales: Vec<_> = (0..format.frames).map(|frame| query.rescale_of(image, frame)).collect();
            let frames = image.raster.samples().chunks(image.raster.format().frame_samples());
            for (samples, rescale) in frames.zip(&rescales) {
                for &end in [samples.iter().min(), samples.iter().max()].into_iter().flatten() {
                    (low, high) = (low.min(rescale.of(end)), high.max(rescale.of(end)));
                }
                finest = finest.min(rescale.slope.abs());
            }
            images.push((image.raster, rescales));
        }
        // The finest step that the images have keeps samples whole, if their values fit in it.
        let needed = (high - low) / f64::from(format.max - format.min);
        let step = if needed > finest * (1.0 + 1e-12) { needed } else { finest };
        let common = Rescale { slope: step, intercept: low - step * f64::from(format.min) };
        for rescale in images.iter_mut().flat_map(|(_, rescales)| rescales) {
            *rescale = rescale.onto(common);
        }
        Ok(Self { format, metric, step, images })
    }

    /// Those of the samples in `range` that image number `image` has, in steps and without alpha. The query is image 0.
    pub fn samples(&self, image: usize, range: Range<usize>) -> Vec<f64> {
        let (raster, rescales) = &self.images[image];
        let Format { width, height, frames, min, max, .. } = self.format;
        let (colours, channels) = (self.format.colours(), raster.format().channels());
        let value = |at: usize| {
            let pixel = at / colours;
            let steps =
                rescales[pixel / (width * height)].of(raster.samples()[pixel * channels + at % colours]);
            // Either way to an absolute value holds only for whole differences.
            if self.metric == Metric::L1 { steps.round() } else { steps }.clamp(min.into(), max.into())
        };
        (range.start..range.end.min(frames * width * height * colours)).map(value).collect()
    }

    /// The candidates' distances, from steps to real units, with any error that the scale has added.
    pub fn real(&self, distances: Vec<Distance>) -> Vec<Distance> {
        let is_whole = |image: usize| {
            self.images[image].1.iter().all(|to| to.slope.fract() == 0.0 && to.intercept.fract() == 0.0)
        };
        let real = |(candidate, Distance { distance, error_bound })| {
            let error_bound = match (self.metric, is_whole(0) && is_whole(candidate)) {
                (Metric::L2, true) => None,
                (Metric::L2, false) | (Metric::L1, true) => error_bound,
                // Each of two samples was rounded by up to half a step.
                (Metric::L1, false) => error_bound.map(|error| error + samples(self.format) as f64),
            };
            Distance {
                distance: distance * self.step,
                error_bound: error_bound.map(|error| error * self.step),
            }
        };
        (1..).zip(distances).map(real).collect()
    }
}
