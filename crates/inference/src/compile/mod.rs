//! From an ONNX model and some inputs like those that it will meet, to a circuit.

mod degrees;
mod domain;
mod gates;
mod intervals;
mod layouts;
mod schedule;

use ckks_core::internal::flood::TAIL;
use messages::{Message, Remedy, Setting};

use self::degrees::{Choice, Trial};
use self::intervals::Survey;
use self::schedule::Needs;
use crate::affine::{hull, reach};
use crate::inputs::{Domain, Inputs, Kind};
use crate::interface::{Interface, flood_ratio};
use crate::link::Link;
use crate::network::{Layer, Network};
use crate::onnx::{Imported, Onnx};
use crate::{Error, Model, Result};

/// The least share of the tolerance that is left for the noise of encryption.
const NOISE_SHARE: f64 = 0.2;
/// With nothing to approximate, precision is cheap.
const LINEAR_TOLERANCE: f64 = 2e-6;
/// Where all probabilities are this near to 0, or to 1, a share of their range cannot be kept.
const SATURATED: f64 = 1e-6;
/// A larger flood could set off the alarm, or hide it.
const MAX_FLOOD: f64 = 1.0 / 256.0;
/// Calibration takes at most this many products a pass, and between these numbers of inputs.
const CALIBRATION: (usize, usize, usize) = (1 << 33, 64, 50_000);
/// One row that overflows has its whole batch sent again. So wider intervals are worth this many times the cost.
const WORTH: f64 = 3.0;
/// The largest batch that can be asked for leaves 16 places on the smallest ring.
const MAX_BATCH: usize = 128;

/// What a model's owner can choose.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The error that an output may have, as a share of the outputs' range.
    pub tolerance: f64,
    /// How many times larger than any that calibration saw an activation's input may be, at least.
    pub margin: f64,
    /// What training subtracted from pixels of 0 to 1: one number, or one for each channel.
    pub mean: Vec<f64>,
    /// What it then divided them by.
    pub std: Vec<f64>,
    /// How many inputs are computed together: a power of two. Unless it is set, images go alone and rows fill the slots.
    pub batch: Option<usize>,
    /// Whether to leave room for the client to flood the outputs, so that it can show them to the model's owner.
    pub flood: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { tolerance: 0.005, margin: 1.4, mean: Vec::new(), std: Vec::new(), batch: None, flood: false }
    }
}

impl Options {
    fn check(&self) -> Result<()> {
        let Self { tolerance, margin, mean, std, batch, flood: _ } = self;
        let (text, setting) = if !(1e-9..=0.5).contains(tolerance) {
            (
                format!("the tolerance is {tolerance}; give a share of the outputs' range, from 1e-9 to 0.5"),
                Setting::Tolerance,
            )
        } else if !(1.0..=100.0).contains(margin) {
            (format!("the margin is {margin}; use 1 to 100"), Setting::Margin)
        } else if !mean.iter().all(|mean| (0.0..=1.0).contains(mean)) {
            (format!("the pixels' mean is {mean:?}; give numbers from 0 to 1, not to 255"), Setting::Mean)
        } else if !std.iter().all(|std| (1e-3..=1.0).contains(std)) {
            (
                format!("the pixels' deviation is {std:?}; give numbers from 0.001 to 1, not to 255"),
                Setting::Std,
            )
        } else if let Some(batch) = batch.filter(|&batch| !batch.is_power_of_two() || batch > MAX_BATCH) {
            (format!("the batch is {batch}; use a power of two up to {MAX_BATCH}"), Setting::Batch)
        } else {
            return Ok(());
        };
        Err(Error::Model(Message::new(text, &[Remedy::Set(setting)])))
    }
}

/// Compiles a model for inputs like those of `calibration`. An input with a missing value is left out of that.
///
/// # Errors
/// If the model has an operator that Tacit lacks, is too large, does not take such inputs, or cannot keep the tolerance.
pub fn compile(onnx: &Onnx, calibration: &Inputs, options: &Options) -> Result<Model> {
    options.check()?;
    let shape = onnx.input_shape(&calibration.shape, calibration.kind == Kind::Pictures)?;
    let imported = onnx.import(&shape)?;
    let features = match &calibration.kind {
        Kind::Table(names) => {
            let columns = Vec::from_iter(names.iter().map(String::as_str));
            onnx.features(&columns)
                .or((names.len() == shape.iter().product::<usize>()).then(|| names.clone()))
        }
        _ => onnx.features(&[]),
    };
    let pixels = domain::pixels(calibration, options)?;
    let arranged = calibration.arranged(&shape, features.as_deref(), pixels.as_ref())?;
    let rows: Vec<&[f64]> =
        arranged.rows().filter(|row| row.iter().all(|value| value.abs() < 1e100)).collect();
    if rows.is_empty() {
        return Err(calibration
            .refusal("every input has a missing or infinite value; give complete ones".into(), &[]));
    }
    let ranges = domain::ranges(&shape, &rows, imported.network.layers.is_empty());
    let domain = Domain { shape, features, ranges, pixels };

    let terms: usize = imported.network.affines().map(|affine| affine.terms()).sum();
    let count = (CALIBRATION.0 / terms.max(1)).clamp(CALIBRATION.1, CALIBRATION.2).min(rows.len());
    let rows: Vec<&[f64]> = (0..count).map(|at| rows[at * rows.len() / count]).collect();
    let survey = Survey::new(&imported.network, &domain, &rows);
    if !domain.is_sound()
        || !survey
            .scores
            .iter()
            .flatten()
            .all(|score| score.abs() < if imported.link == Link::Exp { 200.0 } else { 1e100 })
    {
        return Err(onnx.refusal("its outputs on the calibration inputs are not all finite; check both"));
    }
    let inputs: Vec<Vec<f64>> = rows.iter().flat_map(|row| domain.normalise(row)).collect();
    let are_rows = domain.features.is_some() || domain::are_features(&domain.shape);
    let batch = options.batch.or((!are_rows).then_some(1));
    let compiler = Compiler {
        onnx,
        imported,
        domain,
        survey,
        inputs,
        batch,
        tolerance: options.tolerance,
        floods: options.flood,
    };

    let (cost, narrowest) = compiler.with_margin(options.margin)?;
    // An infinite margin leaves only proved intervals, and then no input can overflow.
    let provable = (compiler.survey.looseness() < 100.0).then_some(f64::INFINITY);
    let wider = provable
        .into_iter()
        .chain([3.0 * options.margin])
        .filter(|_| batch.is_none() && narrowest.interface.has_alarm);
    let affordable =
        wider.flat_map(|margin| compiler.with_margin(margin)).find(|(wider, _)| *wider <= WORTH * cost);
    Ok(affordable.map_or(narrowest, |(_, model)| model))
}

struct Compiler<'a> {
    onnx: &'a Onnx,
    imported: Imported,
    domain: Domain,
    survey: Survey,
    /// The calibration inputs, normalised.
    inputs: Vec<Vec<f64>>,
    batch: Option<usize>,
    tolerance: f64,
    floods: bool,
}

impl Compiler<'_> {
    /// The model with intervals of this margin, and its cost.
    fn with_margin(&self, margin: f64) -> Result<(f64, Model)> {
        let Self { imported: Imported { network, link, labels }, domain, survey, .. } = self;
        let outputs @ [low, high] = hull(survey.scores.iter().flat_map(|scores| link.apply(scores)));
        let range = if high > low { high - low } else { reach(outputs).max(1.0) };
        let is_cheap = network.layers.is_empty() && !self.floods;
        let tolerance = range * if is_cheap { self.tolerance.min(LINEAR_TOLERANCE) } else { self.tolerance };
        // Clients see it, so it has too few digits to give away an output of the calibration.
        let digit = 10f64.powf(tolerance.log10().floor() - 1.0);
        let tolerance = (tolerance / digit).round() * digit;
        let unit = reach(hull(survey.scores.iter().flatten().copied())).max(1e-30).log2().ceil().exp2();

        let normalised = survey.normalised(network, domain, margin, unit);
        let inputs: Vec<&[f64]> = self.inputs.iter().map(Vec::as_slice).collect();
        let trial = Trial {
            network: &normalised,
            inputs: &inputs,
            scores: &survey.scores,
            unit,
            link: *link,
            slope: link.slope(high),
        };
        let Choice { activations, error, spent } =
            trial.choose(tolerance * (1.0 - NOISE_SHARE))?.map_err(|best| {
                let share = best / range / (1.0 - NOISE_SHARE);
                self.too_exact(format!("its best polynomials err by {share:.1e} of the outputs' range"))
            })?;
        // Near zero, a series of degree d grows an error in T_2 by d^2 / 4.
        let steepest = activations.iter().map(|activation| activation.steepest().pow(2)).max().unwrap_or(1);
        // The flood takes the noise's share of the tolerance, and the noise must lie far below the flood.
        let room = (tolerance - spent) / (unit * trial.slope);
        let flood = self.floods.then(|| (room / TAIL).log2().floor().exp2().min(MAX_FLOOD));
        let noise = flood.map_or(room, |flood| flood / flood_ratio());
        let [rescaling, bootstrapping] = trial.noise_gains(&activations).map(|gain| gain / noise);

        let polynomial =
            |(Layer { name, shape, affine, .. }, activation)| Layer { name, shape, affine, activation };
        let layers = normalised.layers.into_iter().zip(activations).map(polynomial).collect();
        let network = Network { layers, output: normalised.output };
        let (reaches, largest) = degrees::reaches(&network, domain.len());
        // A score past its bound would spoil a batch, but only says of one picture that it is unlike the others.
        let bound = largest.clamp(4.0, if self.batch != Some(1) { 4096.0 } else { 4.0 }).log2().ceil().exp2();
        let needs = Needs {
            network: &network,
            input: &domain.shape,
            batch: self.batch,
            reaches: &reaches,
            rescaling: rescaling.max(2.0 * steepest as f64),
            bootstrapping: (!self.floods).then_some(bootstrapping),
            capacity: (2.0 * network.output.norm()).max(32.0 * bound),
        };
        let schedule = needs.cheapest().ok_or_else(|| match self.floods {
            true => self.too_deep_to_flood(),
            false => self.too_exact("no secure parameters hold it, with keys of up to 12 GiB".into()),
        })?;

        let interface = Interface {
            id: format!("{:016x}", getrandom::u64().map_err(|error| self.onnx.refusal(error))?),
            domain: domain.clone(),
            sizes: schedule.sizes,
            keys: schedule.keys,
            width: schedule.packing.width,
            batch: schedule.packing.batch,
            level: schedule.level,
            placement: network
                .affines()
                .take(1)
                .flat_map(|first| schedule.packing.placement(first))
                .collect(),
            outputs: network.output.len(),
            unit,
            bound,
            has_alarm: schedule.steps.iter().any(|step| step.is_watched),
            flood,
            tolerance,
            link: *link,
            labels: labels.clone(),
        };
        let model = Model {
            interface,
            network,
            packing: schedule.packing,
            steps: schedule.steps,
            keeps_weights: schedule.keeps_weights,
            error,
            calibration: inputs.len(),
        };
        Ok((schedule.cost, model))
    }

    fn too_deep_to_flood(&self) -> Error {
        let refusal =
            self.onnx.refusal("it is too deep or too exact to leave the 28 bits that flooding takes");
        let text = format!("{refusal}; allow a larger error, or do without flooding");
        Error::Model(Message::new(text, &[Remedy::Raise(Setting::Tolerance), Remedy::Unset(Setting::Flood)]))
    }

    fn too_exact(&self, reason: String) -> Error {
        let link = self.imported.link;
        let [low, high] = hull(self.survey.scores.iter().flat_map(|scores| link.apply(scores)));
        if link == Link::Sigmoid && high.min(1.0 - low) < SATURATED {
            return self.onnx.refusal(format!(
                "its outputs are all {high:.3} on the calibration inputs; check that those are scaled as in training"
            ));
        }
        let text = format!("{}; allow a larger error, or narrower intervals", self.onnx.refusal(reason));
        Error::Model(Message::new(text, &[Remedy::Raise(Setting::Tolerance), Remedy::Lower(Setting::Margin)]))
    }
}
