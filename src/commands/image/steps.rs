//! `tacit image encrypt`, `process` and `decrypt`. An encrypted image is a note, and then its tiles.

use std::fs::File;
use std::path::{Path, PathBuf};

use analytics::Run;
use anyhow::{Result, anyhow, ensure};
use caching::Key;
use ckks_core::Engine;
use ckks_core::wire::{KeyFolder, OutputFile, Reader, Writer};
use imaging::{Encrypted, ImageFile, Layout, Raster};

use super::batch::{Batch, Kind};
use super::remote::Remote;
use super::{KeyNote, Ops, open_keys};
use crate::options::{Common, Compute, Encrypting};

#[derive(clap::Args)]
struct Files {
    /// A file, or a folder of them
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A folder from `tacit keygen --for image`
    #[arg(long, value_name = "DIR")]
    keys: PathBuf,
    /// The file to write, or a folder
    #[arg(long, value_name = "OUT")]
    out: PathBuf,
}

impl Files {
    fn batch(&self, from: Kind, to: Kind) -> Result<Batch> {
        Batch::new((&self.input, from), (&self.out, to))
    }
}

fn open(path: &Path, folder: &KeyFolder<KeyNote>) -> Result<(Encrypted, Reader<File>)> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| anyhow!("{name}: {error}"))?;
    let mut reader = Reader::under_key(file, &name, folder.context(), folder.id())?;
    let image: Encrypted = reader.read_note()?;
    image.validate(folder.context())?;
    Ok((image, reader))
}

fn create(path: &Path, folder: &KeyFolder<KeyNote>, image: &Encrypted) -> Result<Writer<OutputFile>> {
    let mut writer =
        Writer::new(OutputFile::create(path)?, &path.display().to_string(), folder.context(), folder.id())?;
    writer.write_note(image)?;
    Ok(writer)
}

#[derive(clap::Args)]
pub struct Encrypt {
    #[command(flatten)]
    files: Files,
    /// packed, or pixel for one ciphertext a sample
    #[arg(long, value_name = "LAYOUT", default_value = "packed")]
    layout: Layout,
    /// How many pixels the filters will reach in all: 1 for mean:3 [default: what the keys were made for]
    #[arg(long, value_name = "PIXELS")]
    reach: Option<usize>,
    /// The engine: native or seal
    #[arg(long, value_name = "NAME", default_value = "native")]
    backend: Engine,
    #[command(flatten)]
    encrypting: Encrypting,
}

impl Encrypt {
    pub fn run(self, common: &Common) -> Result<()> {
        let (choice, folder) = (self.encrypting.choice()?, open_keys(&self.files.keys, self.backend)?);
        let (key, reach) =
            (Key::from_folder(&folder)?, self.reach.map_or(folder.note().reach, |reach| [reach; 2]));
        self.files.batch(Kind::Plain, Kind::Encrypted)?.run(common, "encrypting", |input, out, progress| {
            let mut run = Run::new(folder.context());
            let file = run.time("read", || ImageFile::read(input))?;
            let image = Encrypted::new(file.raster().format(), self.layout, reach, folder.context())?;
            let encryptor = run.time("encrypt", || image.encryptor(choice, key.clone(), file.raster()))?;
            let mut writer = create(out, &folder, &image)?;
            for tile in 0..image.tiles() {
                let ciphertexts =
                    run.time("encrypt", || image.encrypt_tile(file.raster(), tile, &*encryptor))?;
                run.time("write", || writer.write_ciphertexts(&ciphertexts))?;
                progress(tile + 1, image.tiles());
            }
            run.time("write", || writer.finish()?.commit())?;
            Ok(run)
        })
    }
}

#[derive(clap::Args)]
pub struct Process {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    ops: Ops,
    #[command(flatten)]
    compute: Compute,
}

impl Process {
    pub fn run(self, common: &Common) -> Result<()> {
        let (chain, folder) = (self.ops.chain()?, open_keys(&self.files.keys, self.compute.backend)?);
        let batch = self.files.batch(Kind::Encrypted, Kind::Encrypted)?;
        self.compute.with_client(|client| {
            batch.run(common, "processing", |input, out, progress| {
                let ((image, mut reader), mut run) = (open(input, &folder)?, Run::new(folder.context()));
                let mut writer = create(out, &folder, &chain.describe(&image)?)?;
                Remote { client: &client, keys: folder.keys(), chain: &chain, finished: false }.process(
                    &image,
                    &mut run,
                    |_, run| Ok(run.time("read", || reader.read_ciphertexts(image.tile_len()))?),
                    |tile, ciphertexts, run| {
                        progress(tile + 1, image.tiles());
                        Ok(run.time("write", || writer.write_ciphertexts(ciphertexts))?)
                    },
                )?;
                reader.finish()?;
                run.time("write", || writer.finish()?.commit())?;
                Ok(run)
            })
        })
    }
}

#[derive(clap::Args)]
pub struct Decrypt {
    #[command(flatten)]
    files: Files,
    /// The original DICOM file, whose tags a DICOM result takes; they are not in the encrypted file
    #[arg(long, value_name = "DICOM")]
    like: Option<PathBuf>,
    /// The engine: native or seal
    #[arg(long, value_name = "NAME", default_value = "native")]
    backend: Engine,
}

impl Decrypt {
    pub fn run(self, common: &Common) -> Result<()> {
        let like = self.like.as_deref().map(|like| self.original(like)).transpose()?;
        let folder = open_keys(&self.files.keys, self.backend)?;
        let secret = folder.secret()?;
        self.files.batch(Kind::Encrypted, Kind::Plain)?.run(common, "decrypting", |input, out, progress| {
            let ((image, mut reader), mut run) = (open(input, &folder)?, Run::new(folder.context()));
            ImageFile::require_writable(out, image.format())?;
            let mut result = Raster::blank(image.format())?;
            for tile in 0..image.tiles() {
                let ciphertexts = run.time("read", || reader.read_ciphertexts(image.tile_len()))?;
                run.time("decrypt", || image.decrypt_tile(&ciphertexts, tile, &secret, &mut result))?;
                progress(tile + 1, image.tiles());
            }
            reader.finish()?;
            run.time("write", || ImageFile::write(out, &result, like.as_ref()))?;
            Ok(run)
        })
    }

    fn original(&self, like: &Path) -> Result<ImageFile> {
        ensure!(
            !self.files.input.is_dir(),
            "--like would give every image one patient's tags; decrypt them one by one"
        );
        crate::options::require_distinct(&self.files.out, like)?;
        let original = ImageFile::read(like)?;
        ensure!(
            original.is_dicom(),
            "{}: is not a DICOM file, so it has no tags to give; name the original DICOM file, or leave out --like",
            like.display()
        );
        Ok(original)
    }
}
