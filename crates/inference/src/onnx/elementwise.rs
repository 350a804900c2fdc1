//! Arithmetic and activations.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use std::rc::Rc;
use std::sync::Arc;

use super::graph::Graph;
use super::node::Node;
use super::tensor::{Curve, Tensor, broadcast, origin, size};
use super::{Fallible, TOO_LARGE};
use crate::link::{sigmoid, softplus};

/// The most operators in one curve. A longer chain becomes two layers.
const MAX_CURVE: usize = 32;
const NOT_A_NUMBER: &str = "its second operand must be one constant number";

type Pointwise = Box<dyn Fn(f64) -> f64 + Send + Sync>;

pub fn apply(graph: &mut Graph, node: &Node<'_>) -> Fallible<Option<Tensor>> {
    let fold = |graph: &mut Graph, step: fn(&mut Graph, &Tensor, &Tensor) -> Fallible<Tensor>| {
        node.operands.iter().skip(1).flatten().try_fold(node.operand(0)?.clone(), |a, b| step(graph, &a, b))
    };
    let result = match node.operator {
        "Add" | "Sum" => fold(graph, Graph::add),
        "Sub" => fold(graph, |graph, a, b| graph.add_times(a, -1.0, b)),
        "Mul" => fold(graph, Graph::mul),
        "Div" => fold(graph, Graph::div),
        "Max" => fold(graph, Graph::max),
        "Min" => fold(graph, Graph::min),
        "Neg" => graph.mul(node.operand(0)?, &Tensor::scalar(-1.0)),
        "Pow" => {
            let x = node.operand(0)?;
            let power = node.operand(1)?.uniform().ok_or(NOT_A_NUMBER)?;
            let degree = (0..=16).find(|&degree| degree as f64 == power);
            if degree.is_none() && x.values().is_none() {
                return Err(format!("its power is {power}, and Tacit has whole powers up to 16"));
            }
            let x = graph.expand(x, &node.operand(1)?.shape)?;
            graph.activate(&x, degree, move |x| x.powf(power))
        }
        // These only scale weights, as in a batch normalisation that is spelled out.
        "Sqrt" => node.constant(0).and_then(|_| graph.activate(node.operand(0)?, None, f64::sqrt)),
        "Reciprocal" => graph.div(&Tensor::scalar(1.0), node.operand(0)?),
        _ => match activation(node)? {
            Some(function) => graph.activate(node.operand(0)?, None, function),
            None => return Ok(None),
        },
    };
    result.map(Some)
}

fn activation(node: &Node<'_>) -> Fallible<Option<Pointwise>> {
    let leaky = |slope: f64| Box::new(move |x: f64| if x < 0.0 { slope * x } else { x });
    Ok(Some(match node.operator {
        "Relu" => leaky(0.0),
        "LeakyRelu" => leaky(node.float("alpha", 0.01)),
        "PRelu" => leaky(node.operand(1)?.uniform().ok_or(NOT_A_NUMBER)?),
        "Abs" => leaky(-1.0),
        "Sigmoid" => Box::new(sigmoid),
        "Tanh" => Box::new(f64::tanh),
        "Erf" => Box::new(libm::erf),
        "Exp" => Box::new(f64::exp),
        "HardSwish" => Box::new(|x| x * (x / 6.0 + 0.5).clamp(0.0, 1.0)),
        "HardSigmoid" => {
            let [alpha, beta] = [node.float("alpha", 0.2), node.float("beta", 0.5)];
            Box::new(move |x| (alpha * x + beta).clamp(0.0, 1.0))
        }
        "Softplus" => Box::new(softplus),
        "Gelu" if node.text("approximate", "none") == "tanh" => {
            Box::new(|x| x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh()))
        }
        "Gelu" => Box::new(|x| x / 2.0 * (1.0 + libm::erf(x * FRAC_1_SQRT_2))),
        "Swish" => {
            let alpha = node.float("alpha", 1.0);
            Box::new(move |x| x * sigmoid(alpha * x))
        }
        "Elu" => {
            let alpha = node.float("alpha", 1.0);
            Box::new(move |x| if x < 0.0 { alpha * x.exp_m1() } else { x })
        }
        "Clip" => {
            let low = node.number("min", 1, f64::NEG_INFINITY)?;
            let high = node.number("max", 2, f64::INFINITY)?;
            Box::new(move |x| x.max(low).min(high))
        }
        _ => return Ok(None),
    }))
}

impl Graph {
    pub fn add(&mut self, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
        self.add_times(a, 1.0, b)
    }

    /// `a + factor * b`.
    pub fn add_times(&mut self, a: &Tensor, factor: f64, b: &Tensor) -> Fallible<Tensor> {
        let shape = broadcast(&a.shape, &b.shape)?;
        if let Some(constant) = constant_beside(a, b, &shape) {
            return Ok(Tensor { shape, offset: a.offset + factor * constant, ..a.clone() });
        }
        if let Some(constant) = constant_beside(b, a, &shape) {
            return Ok(Tensor {
                shape,
                scale: factor * b.scale,
                offset: constant + factor * b.offset,
                ..b.clone()
            });
        }
        if share_a_variable(a, b) {
            return Ok(self.join(a, b, usize::max, move |a, b| a + factor * b));
        }
        self.combine(&[a, b], (shape.clone(), 2), |row, terms| {
            terms.extend([
                (0, origin(row, &shape, &a.shape), 1.0),
                (1, origin(row, &shape, &b.shape), factor),
            ]);
        })
    }

    pub fn mul(&mut self, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
        let (a, b) = if a.values().is_some() { (b, a) } else { (a, b) };
        let shape = broadcast(&a.shape, &b.shape)?;
        if let Some(factor) = constant_beside(a, b, &shape).filter(|&factor| factor != 0.0) {
            return Ok(Tensor { shape, scale: a.scale * factor, offset: a.offset * factor, ..a.clone() });
        }
        if let Some(factors) = b.values() {
            return self.combine(&[a, b], (shape.clone(), 1), |row, terms| {
                terms.push((0, origin(row, &shape, &a.shape), factors[origin(row, &shape, &b.shape)]));
            });
        }
        if share_a_variable(a, b) {
            return Ok(self.join(a, b, usize::saturating_add, |a, b| a * b));
        }
        // a b = ((a + b)^2 - (a - b)^2) / 4.
        let mut square = |sign| {
            let sum = self.add_times(a, sign, b)?;
            self.activate(&sum, Some(2), |x| x * x / 4.0)
        };
        let squares = [square(1.0)?, square(-1.0)?];
        self.add_times(&squares[0], -1.0, &squares[1])
    }

    fn div(&mut self, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
        let Some(divisors) = b.values() else {
            return Err("its divisor depends on the input, and must be a constant".into());
        };
        let Some(dividends) = a.values() else {
            if b.is_integer {
                return Err("it divides whole numbers, which rounds; cast them to floats first".into());
            }
            let inverse = self.activate(b, None, f64::recip)?;
            return self.mul(a, &inverse);
        };
        let shape = broadcast(&a.shape, &b.shape)?;
        let quotient = |row| {
            let exact = dividends[origin(row, &shape, &a.shape)] / divisors[origin(row, &shape, &b.shape)];
            if a.is_integer { exact.trunc() } else { exact }
        };
        self.constant(shape.clone(), a.is_integer, quotient)
    }

    /// `a + relu(b - a)`.
    pub fn max(&mut self, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
        self.extreme(a, b, f64::max)
    }

    fn min(&mut self, a: &Tensor, b: &Tensor) -> Fallible<Tensor> {
        self.extreme(a, b, f64::min)
    }

    fn extreme(&mut self, a: &Tensor, b: &Tensor, pick: fn(f64, f64) -> f64) -> Fallible<Tensor> {
        let (a, b) = if b.values().is_some() { (b, a) } else { (a, b) };
        // Exporters write a missing bound as the largest float, beside which a difference would lose all of `b`.
        if let Some(bound) = a.uniform().filter(|bound| bound.abs() >= 1e12) {
            let zeros = self.constant(a.shape.clone(), false, |_| 0.0)?;
            let spread = self.add(&zeros, b)?;
            return self.activate(&spread, None, move |x| pick(x, bound));
        }
        let gap = self.add_times(b, -1.0, a)?;
        let step = self.activate(&gap, None, move |gap| pick(gap, 0.0))?;
        self.add(a, &step)
    }

    /// `function` of each value. It has a `degree` if it is a polynomial.
    pub fn activate(
        &mut self,
        x: &Tensor,
        degree: Option<usize>,
        function: impl Fn(f64) -> f64 + Send + Sync + 'static,
    ) -> Fallible<Tensor> {
        if let Some(values) = x.values() {
            return self.constant(x.shape.clone(), x.is_integer, |row| function(values[row]));
        }
        let inner = x.curve();
        if inner.size >= MAX_CURVE {
            let x = Tensor::new(x.shape.clone(), self.affine(x)?, None);
            return self.activate(&x, degree, function);
        }
        let curve = Curve {
            degree: degree.zip(inner.degree).map(|(outer, inner)| outer.saturating_mul(inner)),
            size: inner.size + 1,
            argument: inner.argument,
            function: Arc::new(move |x| function((inner.function)(x))),
            origin: (self.node.clone(), x.shape.clone()),
        };
        Ok(Tensor::new(x.shape.clone(), x.core.base.clone(), Some(curve)))
    }

    /// A constant, from each of its values.
    pub fn constant(
        &mut self,
        shape: Vec<usize>,
        is_integer: bool,
        value: impl Fn(usize) -> f64,
    ) -> Fallible<Tensor> {
        let count = size(&shape)?;
        self.room = self.room.checked_sub(count).ok_or(TOO_LARGE)?;
        Ok(Tensor::constant(shape, (0..count).map(value).collect(), is_integer))
    }

    /// `x`, broadcast with `shape`.
    pub fn expand(&mut self, x: &Tensor, shape: &[usize]) -> Fallible<Tensor> {
        let shape = broadcast(&x.shape, shape)?;
        if size(&shape)? == x.len() {
            return x.reshaped(shape);
        }
        self.combine(&[x], (shape.clone(), 1), |row, terms| {
            terms.push((0, origin(row, &shape, &x.shape), 1.0))
        })
    }

    /// One curve from two of the same variable.
    fn join(
        &self,
        a: &Tensor,
        b: &Tensor,
        degree: fn(usize, usize) -> usize,
        operation: impl Fn(f64, f64) -> f64 + Send + Sync + 'static,
    ) -> Tensor {
        let first = a.curve();
        let second = b.curve();
        let curve = Curve {
            degree: first.degree.zip(second.degree).map(|(first, second)| degree(first, second)),
            size: first.size + second.size + 1,
            argument: if first.size > 0 { first.argument } else { second.argument },
            function: Arc::new(move |x| operation((first.function)(x), (second.function)(x))),
            origin: (self.node.clone(), a.shape.clone()),
        };
        Tensor::new(a.shape.clone(), a.core.base.clone(), Some(curve))
    }
}

/// The one value of `other`, if it is a constant, and `x` is not, and has the size of their result.
fn constant_beside(x: &Tensor, other: &Tensor, shape: &[usize]) -> Option<f64> {
    other.uniform().filter(|_| x.values().is_none() && x.len() == shape.iter().product::<usize>())
}

fn share_a_variable(a: &Tensor, b: &Tensor) -> bool {
    Rc::ptr_eq(&a.core.base, &b.core.base)
        && a.values().is_none()
        && a.shape == b.shape
        && a.curve().size + b.curve().size < MAX_CURVE
}
