//! `tacit audit`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use ckks_core::internal::OutputFile;
use encryptors::Scheme;
use encryptors::audit::{self, Finding, KNOWN, Method, SIDE};
use image::codecs::png::PngEncoder;
use image::{Rgb, RgbImage};
use serde_json::json;

use crate::options::Common;
use crate::output;

/// A saved picture shows each pixel as a square of this side.
const ZOOM: usize = 4;
const GAP: usize = 2;
const UNREAD: Rgb<u8> = Rgb([190, 40, 90]);
const GIVEN: Rgb<u8> = Rgb([40, 110, 200]);

#[derive(clap::Args)]
pub struct Audit {
    /// A folder for one PNG an encryptor: the sample beside what was read of it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Audit {
    pub fn run(self, common: &Common) -> Result<()> {
        if let Some(folder) = &self.out {
            std::fs::create_dir_all(folder).map_err(|error| {
                anyhow!("cannot make the folder {} ({error}); choose another --out", folder.display())
            })?;
        }
        let findings = examine_all()?;
        if let Some(folder) = &self.out {
            save(&findings, folder)?;
        }
        let entry = |finding: &Finding| {
            let methods = finding.methods.iter().map(|(method, reading)| {
                json!({"name": method.name(), "recovered": reading.recovered, "wrong": reading.wrong})
            });
            json!({
                "name": finding.scheme.name(), "leaks": finding.leaks(), "recovered": finding.together.recovered,
                "wrong": finding.together.wrong, "methods": methods.collect::<Vec<_>>(),
            })
        };
        let encryptors: Vec<_> = findings.iter().map(entry).collect();
        let json =
            json!({"encryptors": encryptors, "known_pixels": KNOWN, "unknown_pixels": SIDE * SIDE - KNOWN});
        output::report(common, &json, || text(&findings))
    }
}

fn examine_all() -> encryptors::Result<Vec<Finding>> {
    let progress = output::progress("auditing");
    let examine = |(done, &scheme)| {
        progress(done, Scheme::ALL.len());
        audit::examine(scheme)
    };
    Scheme::ALL.iter().enumerate().map(examine).collect()
}

fn text(findings: &[Finding]) -> String {
    let methods = Method::ALL.iter().map(|method| method.name());
    let header: Vec<_> = ["encryptor"].into_iter().chain(methods).chain(["together", "verdict"]).collect();
    let row = |finding: &Finding| {
        let readings = finding.methods.iter().map(|(_, reading)| reading).chain([&finding.together]);
        let shares = readings.map(|reading| format!("{:.1}%", 100.0 * reading.recovered));
        let verdict = if finding.leaks() { "leaks" } else { "nothing read" };
        [finding.scheme.to_string()].into_iter().chain(shares).chain([verdict.into()]).collect()
    };
    format!(
        "{}\n\nThe share of {} pixels that was read exactly with no key, given {KNOWN} others.\n\
         To pass this audit is no proof of security.",
        output::table(&header, findings.iter().map(row)),
        SIDE * SIDE - KNOWN
    )
}

fn save(findings: &[Finding], folder: &Path) -> Result<()> {
    let (sample, mut files) = (audit::sample(), Vec::new());
    for finding in findings {
        let mut png = Vec::new();
        picture(&sample, &finding.together.pixels).write_with_encoder(PngEncoder::new(&mut png))?;
        let mut file = OutputFile::create(folder.join(format!("{}.png", finding.scheme)))?;
        file.write_all(&png)?;
        files.push(file);
    }
    Ok(files.into_iter().try_for_each(OutputFile::commit)?)
}

/// The sample on the left, and what was read on the right.
fn picture(sample: &[u8], read: &[Option<u8>]) -> RgbImage {
    RgbImage::from_fn(((2 * SIDE + GAP) * ZOOM) as u32, (SIDE * ZOOM) as u32, |x, y| {
        let (x, row) = (x as usize / ZOOM, y as usize / ZOOM * SIDE);
        match x.checked_sub(SIDE + GAP) {
            None if x < SIDE => Rgb([sample[row + x]; 3]),
            None => Rgb([255; 3]),
            Some(_) if row < KNOWN => GIVEN,
            Some(x) => read[row + x].map_or(UNREAD, |grey| Rgb([grey; 3])),
        }
    })
}
