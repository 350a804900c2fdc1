//! ONNX graphs, read and run in the clear.

use inference::Attribute::{Int, Ints};
use inference::{Attribute, Inputs, Onnx, Sketch};

use crate::Target;

const SHAPE: [usize; 3] = [2, 4, 4];

/// An operand beside the result of the node before.
enum Operand {
    Same,
    Weights(&'static [usize]),
    List(&'static [i64]),
}
use Operand::{List, Same, Weights};

type Node = (&'static str, &'static [Operand], &'static [(&'static str, Attribute<'static>)]);

const GRAPHS: [&[Node]; 6] = [
    &[
        (
            "Conv",
            &[Weights(&[2, 1, 2, 2]), Weights(&[2])],
            &[("pads", Ints(&[1; 4])), ("strides", Ints(&[2, 1])), ("group", Int(2))],
        ),
        ("Relu", &[], &[]),
        ("MaxPool", &[], &[("kernel_shape", Ints(&[2, 2])), ("dilations", Ints(&[1, 1]))]),
    ],
    &[
        ("Pad", &[List(&[0, 1, 0, 0, 0, 0, 1, 0])], &[]),
        (
            "AveragePool",
            &[],
            &[("kernel_shape", Ints(&[2, 2])), ("ceil_mode", Int(1)), ("count_include_pad", Int(1))],
        ),
        ("GlobalAveragePool", &[], &[]),
    ],
    &[
        ("Flatten", &[], &[("axis", Int(1))]),
        ("Gemm", &[Weights(&[1, 32]), Weights(&[1])], &[("transB", Int(1))]),
        ("Sigmoid", &[], &[]),
        ("MatMul", &[Weights(&[1, 2])], &[]),
        ("Softmax", &[], &[("axis", Int(1))]),
    ],
    &[
        ("Transpose", &[], &[("perm", Ints(&[0, 2, 3, 1]))]),
        ("Slice", &[List(&[1]), List(&[4]), List(&[1]), List(&[2])], &[]),
        ("Gather", &[List(&[1, 0])], &[("axis", Int(3))]),
        ("Concat", &[Same], &[("axis", Int(1))]),
        ("Reshape", &[List(&[1, -1])], &[]),
    ],
    &[
        ("BatchNormalization", &[Weights(&[2]), Weights(&[2]), Weights(&[2]), Weights(&[2])], &[]),
        ("Mul", &[Same], &[]),
        ("Div", &[Weights(&[4])], &[]),
        ("Clip", &[Weights(&[]), Weights(&[])], &[]),
        ("Max", &[Weights(&[1])], &[]),
    ],
    &[
        ("Unsqueeze", &[List(&[1])], &[]),
        ("Expand", &[List(&[1, 2, 1, 1, 1])], &[]),
        ("ReduceSum", &[List(&[1, 2])], &[("keepdims", Int(1))]),
        ("Squeeze", &[List(&[1])], &[]),
        ("Tanh", &[], &[]),
    ],
];

fn graph(nodes: &[Node]) -> Vec<u8> {
    let (mut sketch, input) = Sketch::new(&SHAPE);
    nodes.iter().fold(input, |x, (operator, operands, attributes)| {
        let name = |operand: &Operand| match operand {
            Same => x.clone(),
            Weights(shape) => sketch.weights(shape, &vec![0.5; shape.iter().product()]),
            List(values) => sketch.list(values),
        };
        let names = Vec::from_iter([x.clone()].into_iter().chain(operands.iter().map(name)));
        sketch.node(operator, &Vec::from_iter(names.iter().map(String::as_str)), attributes)
    });
    sketch.to_bytes()
}

pub fn target() -> Target {
    let values = Vec::from_iter((0..32).map(|at| f64::from(at).sin()));
    let inputs = Inputs::array("inputs", &[&[1], &SHAPE[..]].concat(), values).unwrap();
    Target::new(GRAPHS.map(graph), move |input| {
        Onnx::from_bytes("model.onnx", input).and_then(|onnx| onnx.outputs(&inputs)).is_ok()
    })
}
