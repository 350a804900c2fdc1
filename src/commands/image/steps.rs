//! `tacit image encrypt`, `process` and `decrypt`.

use std::path::{Path, PathBuf};

use analytics::Run;
use anyhow::{Result, ensure};
use ckks_core::internal::OutputFile;
use ckks_core::wire::KeyFolder;
use encryptors::Key;
use imaging::remote::Remote;
use imaging::{Capacity, EncryptedImage, ImageEncryptor, ImageFile, Layout, Series};

use super::batch::{Batch, Kind};
use super::{Ops, open_keys};
use crate::options::{Backend, Common, Compute, Encrypting, require_distinct};
use crate::passphrases::unlocked;

/// How to get images that decrypt the same under any noise.
const NEW_KEYS: &str = "encrypt them in the packed layout, under new keys from `tacit keygen --for image`";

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
    fn batch(&self, folder: &KeyFolder<Capacity>, from: Kind, to: Kind) -> Result<Batch> {
        require_distinct(&self.out, &folder.public_path())?;
        Batch::new((&self.input, from), (&self.out, to))
    }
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
    #[command(flatten)]
    backend: Backend,
    #[command(flatten)]
    encrypting: Encrypting,
}

impl Encrypt {
    pub fn run(self, common: &Common) -> Result<()> {
        let (choice, folder) = (self.encrypting.choice()?, open_keys(&self.files.keys, self.backend.engine)?);
        let mut capacity = *folder.note();
        capacity.reach = self.reach.map_or(capacity.reach, |reach| [reach; 2]);
        let key = Key::from_folder(&unlocked(folder.clone())?)?;
        key.warning().into_iter().for_each(crate::output::warn);
        let encryptor = ImageEncryptor::new(key, capacity).with_layout(self.layout).with_encryptor(choice);
        let batch = self.files.batch(&folder, Kind::Plain, Kind::Encrypted)?;
        batch.run(common, "encrypting", |input, out, progress| {
            let mut run = Run::new(folder.context());
            let image = run.time("read", || ImageFile::read(input))?;
            let (mut file, name) = (OutputFile::create(out)?, out.display().to_string());
            run.time("encrypt", || {
                encryptor.encrypt_with_progress(image.raster(), &mut file, &name, progress)
            })?;
            run.time("write", || file.commit())?;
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
        let batch = self.files.batch(&folder, Kind::Encrypted, Kind::Encrypted)?;
        self.compute.with_client(|client| {
            let remote = Remote { connection: &client.0, keys: folder.keys(), chain: &chain };
            batch.run(common, "processing", |input, out, progress| {
                let image = EncryptedImage::open(input, self.compute.backend)?;
                let mut file = OutputFile::create(out)?;
                let mut run = remote.process(image, &mut file, &out.display().to_string(), progress)?;
                run.time("write", || file.commit())?;
                Ok(run)
            })
        })
    }
}

#[derive(clap::Args)]
pub struct Decrypt {
    #[command(flatten)]
    files: Files,
    /// The original DICOM file, whose tags a DICOM result takes; they are not in the encrypted file.
    /// For a folder, the folder of originals
    #[arg(long, value_name = "DICOM")]
    like: Option<PathBuf>,
    #[command(flatten)]
    backend: Backend,
}

impl Decrypt {
    pub fn run(self, common: &Common) -> Result<()> {
        ensure!(
            self.like.as_ref().is_none_or(|like| like.is_dir() || !self.files.input.is_dir()),
            "--like would give every image one patient's tags; name the folder of originals"
        );
        let mut series = Series::default();
        let folder = unlocked(open_keys(&self.files.keys, self.backend.engine)?)?;
        let secret = folder.secret()?;
        let batch = self.files.batch(&folder, Kind::Encrypted, Kind::Plain)?;
        batch.run(common, "decrypting", |input, out, progress| {
            let like = self.like.as_deref().map(|like| original(like, input, out)).transpose()?;
            let (image, mut run) =
                (EncryptedImage::open(input, self.backend.engine)?, Run::new(folder.context()));
            imaging::internal::require_writable(out, image.format())?;
            ensure!(
                like.is_none() || imaging::internal::would_be_dicom(out, image.format()),
                "only a DICOM result takes the tags of --like; end {} with .dcm, or leave out --like",
                out.display()
            );
            if !image.is_exact() {
                crate::output::caution("the images", Some(NEW_KEYS));
            }
            let result = run.time("decrypt", || image.decrypt_with_progress(&secret, progress))?;
            run.time("write", || series.write(out, &result, like.as_ref()))?;
            Ok(run)
        })
    }
}

/// The file `like`, or the one in that folder from which `input` has its name.
fn original(like: &Path, input: &Path, out: &Path) -> Result<ImageFile> {
    let like = if like.is_dir() { &like.join(input.file_stem().unwrap_or_default()) } else { like };
    require_distinct(out, like)?;
    let original = ImageFile::read(like)?;
    ensure!(
        original.is_dicom(),
        "{}: is not a DICOM file, so it has no tags to give; name the original DICOM file, or leave out --like",
        like.display()
    );
    Ok(original)
}
