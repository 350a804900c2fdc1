//! Predictions from an ONNX model that stays on the server, for inputs that stay encrypted. Internal.
//!
//! The model's owner reads an [`Onnx`] file, and has [`compile`] make a [`Model`] of it. A client's [`Predictor`] gets
//! only the model's [`Interface`].

mod activation;
mod affine;
mod circuit;
mod client;
mod compile;
mod error;
pub mod host;
mod inputs;
mod interface;
mod link;
mod matrix;
mod model;
mod network;
mod onnx;
mod packing;
mod sketch;
mod stages;
mod summary;
#[cfg(test)]
mod tests;

pub use client::{Predictions, Predictor};
pub use compile::{Options, compile};
pub use error::{Error, Result};
pub use inputs::{Inputs, Refusal};
pub use interface::Interface;
pub use model::Model;
pub use onnx::Onnx;
pub use sketch::{Attribute, Sketch};
pub use summary::{LayerSummary, Summary};
