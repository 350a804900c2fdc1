//! The untrusted half of a job: it computes on what `7_client` sends, and never has the secret key.
//!
//! It prints its address, serves one request and ends:
//!
//!     cargo run --example 7_server | cargo run --example 7_client

use std::error::Error;
use std::net::TcpListener;

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Engine, EvaluationKeys, Evaluator};

fn main() -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?);
    let (socket, _) = listener.accept()?;

    // A stream starts with its parameters, so the server needs no settings. The reader refuses insecure ones.
    let mut request = Reader::new(&socket, "the request", Engine::Native)?;
    let context = request.context().clone();
    let key = request.key_id();
    let keys: EvaluationKeys = request.read()?;
    let doses: Ciphertext = request.read()?;
    let days: Ciphertext = request.read()?;
    // Only the closing frame shows that the request is whole.
    request.finish()?;

    let evaluator = Evaluator::new(keys);
    let mut reply = Writer::new(&socket, "the reply", &context, key)?;
    reply.write(&evaluator.mul(&doses, &days)?)?;
    reply.finish()?;
    Ok(())
}
