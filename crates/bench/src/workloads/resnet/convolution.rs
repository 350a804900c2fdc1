//! Convolutions of plain feature maps.

/// A convolution whose padding of zeros keeps the side, before the stride. Feature maps are square, and
/// go by row, column and channel.
#[derive(Debug)]
pub struct Convolution {
    pub inputs: usize,
    pub outputs: usize,
    pub stride: usize,
    pub taps: Vec<Tap>,
}

/// One place in the kernel.
#[derive(Debug)]
pub struct Tap {
    /// Rows down and columns right, from the centre.
    pub shift: [isize; 2],
    /// By input and output channel.
    pub weights: Vec<f64>,
}

impl Convolution {
    /// A square kernel of an odd `size`, from the weight of each output, input and place in the kernel.
    pub fn new(
        [outputs, inputs, size]: [usize; 3],
        stride: usize,
        weight: impl Fn(usize, usize, usize) -> f64,
    ) -> Self {
        let tap = |place: usize| Tap {
            shift: [place / size, place % size].map(|at| at as isize - size as isize / 2),
            weights: (0..inputs * outputs).map(|at| weight(at % outputs, at / outputs, place)).collect(),
        };
        Self { inputs, outputs, stride, taps: (0..size * size).map(tap).collect() }
    }

    /// Each output pixel, tap and input pixel that meet, for an input of `side`. A pixel is a row and a column.
    pub fn links(&self, side: usize) -> impl Iterator<Item = ([usize; 2], &Tap, [usize; 2])> {
        let (stride, out) = (self.stride, side / self.stride);
        let source = move |at: usize, shift| (stride * at).checked_add_signed(shift).filter(|&at| at < side);
        (0..out * out).map(move |pixel| [pixel / out, pixel % out]).flat_map(move |[y, x]| {
            let link = move |tap| {
                let &Tap { shift: [down, right], .. } = tap;
                Some(([y, x], tap, [source(y, down)?, source(x, right)?]))
            };
            self.taps.iter().filter_map(link)
        })
    }

    /// Adds the convolution of `input` to `output`.
    pub fn add(&self, input: &[f64], output: &mut [f64]) {
        let side = (input.len() / self.inputs).isqrt();
        for ([y, x], tap, [from_y, from_x]) in self.links(side) {
            let sums = &mut output[(y * side / self.stride + x) * self.outputs..][..self.outputs];
            let values = &input[(from_y * side + from_x) * self.inputs..][..self.inputs];
            for (value, weights) in values.iter().zip(tap.weights.chunks_exact(self.outputs)) {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
            }
        }
    }
}
