//! The layout of each layer that takes the fewest diagonals.
//!
//! A value's column, row and channel each get some bits of its place. A stride of 2 moves nothing: it frees a bit of
//! the row and one of the column, which further channels take. That is the multiplexed packing of Lee et al. (2022).

use std::collections::BTreeSet;

use ckks_core::internal::map_rotations;

use crate::activation::Activation;
use crate::affine::Affine;
use crate::model::MAX_PLACES;
use crate::network::{Network, planes};
use crate::packing::{Layout, Packing};

/// How many of a layer's values are enough to compare two layouts.
const SAMPLES: usize = 251;
/// What a linear map, an activation and a key cost, in diagonals.
const MAP: usize = 20;
const CIPHERTEXT: usize = 400;
const KEY: usize = 30;
/// The most ciphertexts that a spread input may take.
const MAX_SPREAD: usize = 4;

/// Of the input's layouts, so many are followed to the end: those that suit so many first layers best.
const PROMISING: usize = 4;
const FIRST_LAYERS: usize = 3;

/// A layout, and each grid that gives it. A later stride may build on any of them.
type Candidate = (Layout, Vec<Grid>);
/// The lowest bit of the column, and that of the row.
type Grid = [u32; 2];

/// A tensor's channels, height and width.
#[derive(Clone, Copy)]
struct Reading {
    sizes: [usize; 3],
    channels_last: bool,
}

impl Reading {
    /// PyTorch puts channels first, and TensorFlow last. A shape does not say which.
    fn both(shape: &[usize]) -> Vec<Self> {
        let first = Self { sizes: planes(shape), channels_last: false };
        let [channels, height, width] = first.sizes;
        let sizes = if height == 1 { [width, 1, channels] } else { [width, channels, height] };
        if height * width == 1 { Vec::new() } else { vec![first, Self { sizes, channels_last: true }] }
    }

    fn bits(self) -> [u32; 3] {
        self.sizes.map(|size| size.next_power_of_two().ilog2())
    }

    /// Rows that follow each other closely, above `low` bits of the channel.
    fn compact(self, low: u32) -> Grid {
        [low, low + self.bits()[2]]
    }

    fn layout(self, [x, y]: Grid) -> Option<Layout> {
        let [channels, height, width] = self.sizes;
        let [channel_bits, row_bits, column_bits] = self.bits();
        let is_free = |bit: &u32| !(x..x + column_bits).contains(bit) && !(y..y + row_bits).contains(bit);
        let free: Vec<u32> = (0..).filter(is_free).take(channel_bits as usize).collect();
        let top = free.iter().map(|bit| bit + 1).fold(y + row_bits, u32::max);
        if x + column_bits > y || top > MAX_PLACES.ilog2() {
            return None;
        }
        let start =
            |channel: usize| free.iter().enumerate().map(|(at, bit)| (channel >> at & 1) << bit).sum();
        let starts: Vec<usize> = (0..channels).map(start).collect();
        let pixels = height * width;
        Some(Layout::new((0..channels * pixels).map(|index| {
            let (channel, pixel) = match self.channels_last {
                true => (index % channels, index / channels),
                false => (index / pixels, index % pixels),
            };
            starts[channel] + ((pixel / width) << y) + ((pixel % width) << x)
        })))
    }
}

/// The best packing for `batch` inputs in ciphertexts of up to `width` places.
pub fn pack(network: &Network<Activation>, input: &[usize], width: usize, batch: usize) -> Packing {
    let size = input.iter().product();
    let inputs = candidates(input, size, |reading| (0..=6).map(|low| reading.compact(low)).collect());
    let mut starts: Vec<(Candidate, bool)> = inputs.into_iter().map(|input| (input, false)).collect();
    if batch == 1 && network.can_spread() {
        starts.push(((Layout::new(0..size), Vec::new()), true));
    }
    let follow_all = |starts: Vec<(Candidate, bool)>, layers: usize| {
        let followed = fan_out::map(starts, |start| {
            let ((layout, grids), is_spread) = start.clone();
            let packing = Packing { layouts: vec![layout], width, batch, is_spread };
            follow(network, packing, grids, layers).map(|(cost, packing)| (cost, packing, start))
        });
        let mut followed: Vec<_> = followed.into_iter().flatten().collect();
        followed.sort_by_key(|(cost, ..)| *cost);
        followed.into_iter()
    };
    let promising = follow_all(starts, FIRST_LAYERS).take(PROMISING).map(|(.., start)| start);
    let best = follow_all(promising.collect(), usize::MAX).next();
    let mut packing =
        best.map_or(Packing { layouts: Vec::new(), width, batch, is_spread: false }, |(_, best, _)| best);
    if !packing.is_spread {
        packing.width =
            (0..packing.layouts.len()).map(|tensor| packing.period(tensor)).max().unwrap_or(width);
    }
    packing
}

/// The distinct layouts of a tensor on these `grids`, and last its natural one if that is not among them.
fn candidates(shape: &[usize], size: usize, grids: impl Fn(Reading) -> Vec<Grid>) -> Vec<Candidate> {
    let on_grids = Reading::both(shape).into_iter().flat_map(|reading| {
        grids(reading).into_iter().filter_map(move |grid| Some((reading.layout(grid)?, Some(grid))))
    });
    let mut distinct: Vec<Candidate> = Vec::new();
    for (layout, grid) in on_grids.chain([(Layout::new(0..size), None)]) {
        match distinct.iter_mut().find(|(known, _)| known.places == layout.places) {
            Some((_, grids)) => grids.extend(grid.filter(|grid| !grids.contains(grid))),
            None => distinct.push((layout, Vec::from_iter(grid))),
        }
    }
    distinct
}

/// Lays out each layer in turn as suits its sources best, and gives the cost of all.
fn follow(
    network: &Network<Activation>,
    mut packing: Packing,
    grids: Vec<Grid>,
    layers: usize,
) -> Option<(usize, Packing)> {
    let mut grids = vec![grids];
    let mut keys = BTreeSet::new();
    let mut total = MAP * packing.ciphertexts(0);
    let shapes = network.layers.iter().map(|layer| &layer.shape[..]).chain([&[][..]]);
    for (affine, shape) in network.affines().zip(shapes).take(layers) {
        let inherited = affine.parts.keys().flat_map(|&source| &grids[source]);
        let strided: Vec<Grid> =
            (0..4).flat_map(|shift| inherited.clone().map(move |grid| grid.map(|bit| bit + shift))).collect();
        let fresh = |reading: Reading| [0, reading.bits()[0]].map(|low| reading.compact(low));
        let mut best: Option<(usize, _, _, _)> = None;
        for (layout, grid) in
            candidates(shape, affine.len(), |reading| [&strided[..], &fresh(reading)].concat())
        {
            packing.layouts.push(layout);
            let rating = rate(&packing, affine, &keys, best.as_ref().map_or(usize::MAX, |(cost, ..)| *cost));
            let layout = packing.layouts.pop()?;
            best = rating.map(|(cost, rotations)| (cost, rotations, layout, grid)).or(best);
        }
        let (cost, rotations, layout, grid) = best?;
        total += cost;
        keys.extend(rotations);
        packing.layouts.push(layout);
        grids.push(grid);
    }
    Some((total, packing))
}

/// The cost of the last layout, where `keys` are there already, and its rotations. It is `None` unless below `bar`.
fn rate(
    packing: &Packing,
    affine: &Affine,
    keys: &BTreeSet<i64>,
    bar: usize,
) -> Option<(usize, BTreeSet<i64>)> {
    let target = packing.layouts.len() - 1;
    let period = packing.period(target);
    if packing.is_spread && target == 1 {
        let places = affine.parts.values().map(|matrix| matrix.widest() * period).sum::<usize>();
        if packing.ciphertexts(1) > 1 || places > MAX_SPREAD * packing.width {
            return None;
        }
    }
    // A step of the golden ratio meets every channel and every edge.
    let count = affine.len();
    let sample = |at: usize| ((at as f64 * 0.618_033_988_75).fract() * count as f64) as usize;
    let sampled = |samples: usize| {
        let rows = (0..count.min(samples)).map(|at| if count > samples { sample(at) } else { at });
        let maps = packing.diagonals(target, affine, rows);
        let diagonals: usize = maps.iter().map(BTreeSet::len).sum();
        // A longer period takes longer folds later.
        let work =
            diagonals + MAP * maps.len() + CIPHERTEXT * packing.ciphertexts(target) + period.ilog2() as usize;
        (work < bar).then_some((work, maps))
    };
    let (work, maps) = sampled(SAMPLES / 16).and_then(|_| sampled(SAMPLES))?;
    let mut rotations: Vec<i64> = packing.fold(period, packing.span(target, affine)).collect();
    rotations.extend(maps.iter().flat_map(|offsets| map_rotations(offsets, packing.slots(), false)));
    let work = work + 3 * rotations.len();
    let rotations = BTreeSet::from_iter(rotations);
    Some((work + KEY * rotations.difference(keys).count(), rotations)).filter(|(cost, _)| *cost < bar)
}
