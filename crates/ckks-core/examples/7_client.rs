//! The trusted half of a job: it keeps the secret key, and has `7_server` compute each patient's total dose.
//!
//! It reads the server's address from standard input:
//!
//!     cargo run --example 7_server | cargo run --example 7_client

use std::error::Error;
use std::io;
use std::net::{Shutdown, TcpStream};

use ckks_core::wire::{Reader, Writer};
use ckks_core::{Ciphertext, Context, Engine, KeySet, Parameters, SecretKey, Values};

fn main() -> Result<(), Box<dyn Error>> {
    let mut address = String::new();
    io::stdin().read_line(&mut address)?;
    let socket = TcpStream::connect(address.trim())?;

    // One product deep, a scale of 2^40, results up to 100 mg a day for 30 days.
    let context = Context::new(Parameters::fitting(1, 40, 3000.0)?, Engine::Native)?;
    let secret = SecretKey::generate(&context)?;

    // The server sees the parameters, the two bounds and the number of patients, but no value.
    let mut request = Writer::new(&socket, "the request", &context, secret.id())?;
    request.write(&secret.evaluation_keys(&KeySet::new().products())?)?;
    request.write(&secret.encrypt(&Values::new(&[12.5, 50.0, 80.0], 100.0))?)?;
    request.write(&secret.encrypt(&Values::new(&[7.0, 14.0, 3.0], 30.0))?)?;
    request.finish()?;
    socket.shutdown(Shutdown::Write)?;

    // A reply that is damaged or under another key is refused. Nothing proves that the server computed honestly.
    let mut reply = Reader::in_context(&socket, "the reply", &context)?;
    let totals: Ciphertext = reply.read()?;
    reply.finish()?;

    for (got, want) in secret.decrypt(&totals)?.into_iter().zip([87.5, 700.0, 240.0]) {
        println!("{got} mg is {want} within {:.1e}", totals.error_bound());
        assert!((got - want).abs() <= totals.error_bound());
    }
    Ok(())
}
