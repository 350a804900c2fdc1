//! A program that uses what release 0.2 added. It is never edited, so every later release must still run it.

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[track_caller]
fn assert_near(got: impl IntoIterator<Item = f64>, want: &[f64], tolerance: f64) {
    let got = Vec::from_iter(got);
    assert_eq!(got.len(), want.len());
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() <= tolerance), "{got:?} for {want:?}");
}

mod circuits {
    use ckks_core::formula::{Formula, Goal};
    use ckks_core::multiparty::{Committee, SecretShare, Share, Smudging};
    use ckks_core::wire::{Fault, KeyFolder, Lock};
    use ckks_core::{
        Context, Engine, Error, Evaluator, KeySet, ParameterSpec, Parameters, SecretKey, Values,
    };

    use super::{Result, assert_near};

    fn secret() -> Result<SecretKey> {
        Ok(SecretKey::generate(&Context::new(Parameters::fitting(1, 40, 1e3)?, Engine::Native)?)?)
    }

    #[test]
    fn three_parties_compute_under_a_key_that_nobody_holds() -> Result {
        let mut spec = ParameterSpec::new(8192, &[45, 60, 60], 60);
        spec.base = vec![45, 45];
        let committee = Committee::new(spec.build()?, 3, [42; 32])?;
        let sum = |shares: ckks_core::Result<Vec<Share>>| -> Result<Share> {
            let mut shares = shares?;
            let mut sum = shares.remove(0);
            for share in shares {
                sum.add(&committee.read_share(&share.to_bytes())?)?;
            }
            Ok(sum)
        };
        let made: ckks_core::Result<Vec<_>> = (0..3).map(|party| committee.secret_share(party)).collect();
        let (mut parties, shares): (Vec<SecretShare>, Vec<Share>) = made?.into_iter().unzip();
        let public = committee.public_key(&sum(Ok(shares))?)?;
        let first = sum(parties.iter_mut().map(SecretShare::relinearisation_share).collect())?;
        let second =
            sum(parties.iter_mut().map(|party| party.second_relinearisation_share(&first)).collect())?;
        let evaluator = Evaluator::new(committee.evaluation_keys(public.clone(), &first, &second)?);
        let square = evaluator.square(&public.encrypt(&Values::new(&[0.5, -1.0], 1.0))?)?;

        let analyst = SecretKey::generate(committee.context())?;
        let (recipient, smudging) = (analyst.public_key()?, Smudging::new(40, 1)?);
        let shares = parties.iter_mut().map(|party| party.switching_share(&square, &recipient, smudging));
        let result = committee.switch(&square, &recipient, smudging, &sum(shares.collect())?)?;
        assert_near(analyst.decrypt(&result)?, &[0.25, 1.0], result.error_bound().min(0.05));
        Ok(())
    }

    #[test]
    fn the_fast_profile_takes_less_modulus() -> Result {
        let fast = Parameters::bootstrappable_fast(9, 32)?;
        assert!(fast.depth() == 9 && fast.log_qp() < Parameters::bootstrappable(9, 32)?.log_qp());
        assert_eq!(ParameterSpec::bootstrappable_fast(fast.ring(), 9, 32).build()?, fast);
        Ok(())
    }

    #[test]
    fn a_result_is_decrypted_within_a_tolerance() -> Result {
        let secret = secret()?;
        let x = secret.encrypt(&Values::new(&[0.0, 2.5], 5.0))?;
        assert!(x.step() > 0.0 && x.step() < 1e-3 && secret.decrypt_within(&x, 1e-30).is_err());
        assert_near(secret.decrypt_within(&x, 1e-3)?, &[0.0, 2.5], 1e-3);
        let keys = secret.evaluation_keys(&KeySet::new().products())?;
        keys.vet()?;
        assert_eq!(keys.public_key().warning(), None);
        Ok(())
    }

    #[test]
    fn a_formula_divides_by_a_total() -> Result {
        let (formula, column) = (Formula::parse("1 / sum(x)")?, [1.0, -0.5, 2.0]);
        let mut goal = Goal::new(vec![-2.0..=2.0], 3).with_totals(&formula, &[&column])?;
        goal.bits = 10.0;
        let plan = formula.plan(&goal)?;
        assert_eq!(plan.narrowed(), ["sum(x)"]);
        assert!(plan.blocks() == 1 && plan.bits_on(&[&column])? >= 10.0);
        Ok(())
    }

    /// Stands for a program's own vault. It hides nothing.
    struct Marked(u8);

    impl Lock for Marked {
        fn lock(&self, secret: &[u8], _label: &[u8]) -> std::result::Result<Vec<u8>, Fault> {
            Ok([&[self.0], secret].concat())
        }

        fn unlock(&self, locked: &[u8], _label: &[u8]) -> std::result::Result<Vec<u8>, Fault> {
            locked.strip_prefix(&[self.0]).map(<[u8]>::to_vec).ok_or(Fault::WrongPassphrase)
        }
    }

    #[test]
    fn a_program_brings_its_own_lock() -> Result {
        let (scratch, secret) = (tempfile::tempdir()?, secret()?);
        let path = scratch.path().join("keys");
        KeyFolder::create_locked(&path, "ages", (), &secret, &KeySet::new(), Some(&Marked(1)))?;
        let mut folder = KeyFolder::<()>::open(&path, "ages", Engine::Native)?;
        assert!(folder.public_path().is_file() && SecretKey::is_locked(folder.secret_path()));
        assert!(matches!(folder.secret(), Err(Error::Wire { fault: Fault::NeedsPassphrase, .. })));
        SecretKey::change_lock(folder.secret_path(), Some(&Marked(1)), Some(&Marked(2)))?;
        assert!(SecretKey::load_locked(folder.secret_path(), Engine::Native, Some(&Marked(1))).is_err());
        folder.unlock(&Marked(2))?;
        assert_eq!(folder.secret()?.id(), secret.id());
        Ok(())
    }
}

mod tables {
    use std::time::Duration;

    use analytics::dataset::{
        self, Bound, Capacity, Dataset, Levels, Terms, Upload, UploadOptions, Uploaded, Withdrawn,
    };
    use analytics::{
        Client, Cohort, Condition, Gap, Message, Model, ModelFormula, ReadOptions, Remedy, Session, Setting,
        Table, TrainOptions,
    };
    use analytics_server::{Config, Embedded};
    use ckks_core::Engine;

    use super::{Result, assert_near};

    const WARD: &str =
        "age,dose,sex,ill\n30,1,F,no\n40,3,M,yes\n50,2,F,yes\n60,-99,M,no\n70,6,F,no\n80,8,M,yes\n";

    fn table(text: &str) -> Result<Table> {
        let mut options = ReadOptions::default();
        options.missing = vec!["-99".into()];
        Ok(Table::parse("ward.csv", text.as_bytes(), &options)?)
    }

    fn session(mut config: Config) -> Result<(Session, Embedded)> {
        config.limits.min_kib_per_second = 1;
        let server = Embedded::start(config)?;
        Ok((Session::new(Client::new(&server.url(), None)?.with_patience(Duration::from_secs(5))), server))
    }

    #[test]
    fn a_condition_chooses_rows() -> Result {
        let condition: Condition = "dose >= 2 and not sex == \"M\"".parse()?;
        assert_eq!(condition.names(), ["dose", "sex"]);
        let kept = table(WARD)?.filter(&condition.to_string().parse()?)?;
        assert_eq!((kept.column("age")?.values, kept.line(1)), (&[50.0, 70.0][..], 6));

        let built = Table::from_text("built", "arm", &[Some("drug"), None])?
            .with_text("sex", &[Some("M"), Some("F")])?
            .with_codes("icd", &[Some("042"), Some("0042")])?;
        assert_eq!(built.labels("arm")?.rows, [Some(0), None]);
        assert_eq!(built.filter(&"icd == \"042\" and sex == \"M\"".parse()?)?.rows(), 1);
        Ok(())
    }

    #[test]
    fn the_reader_suggests_a_setting_and_takes_it() -> Result {
        let (text, mut options) =
            (b"seen,born\n01/02/2024,31/12/1990\n03/01/2024,30/06/1980\n", ReadOptions::default());
        let suggests = |Message { text, remedies, .. }: &Message| {
            !text.is_empty() && remedies.contains(&Remedy::Set(Setting::DateOrder))
        };
        assert!(Table::parse("visits", text, &options)?.messages().iter().any(suggests));
        (options.day_first, options.columns) = (Some(true), Some(vec!["seen".into()]));
        let visits = Table::parse("visits", text, &options)?;
        assert_eq!(visits.names(), ["seen"]);
        assert_eq!(visits.filter(&"seen >= \"2024-02-01\"".parse()?)?.line(0), 2);

        options.decimal = Some('x');
        let error = Table::parse("visits", text, &options).unwrap_err();
        assert!(error.remedies().iter().any(|remedy| matches!(remedy.change(), Some((_, Setting::Decimal)))));
        assert!(Setting::ALL.contains(&Setting::SkipRows) && Setting::SkipRows.name() == "skip_rows");
        Ok(())
    }

    #[test]
    fn a_model_has_a_formula() -> Result {
        let (ward, formula): (_, ModelFormula) = (table(WARD)?, "ill ~ log(dose) + sex".parse()?);
        assert!(formula.names().contains(&"dose"));
        let mut options = TrainOptions::from_formula(formula)?;
        options.penalty = Some(2.0);
        let trained = analytics::train(&ward, &options)?;
        assert_eq!(trained.model.features(), ["log(dose)", "sex=M"]);
        assert_eq!(trained.model.columns(), ["dose", "sex"]);
        assert!(matches!(&trained.gaps[..], [Gap { name, rows: 1, .. }] if name.contains("dose")));

        let mut options = TrainOptions::new("ill");
        options.categorical = vec!["sex".into()];
        assert!(analytics::train(&ward, &options)?.model.features().contains(&"sex=M".to_owned()));

        let levels = [("sex".to_owned(), vec!["F".to_owned(), "M".to_owned()])];
        let model = Model::new(vec!["sex=M".into()], vec![3f64.ln()], 0.0)?
            .with_formula(&"sex".parse()?, levels.into())?;
        assert_near(model.probabilities(&ward)?[..2].iter().flatten().copied(), &[0.5, 0.75], 1e-12);
        Ok(())
    }

    #[test]
    fn a_cohort_answers_several_questions() -> Result {
        let (ward, (session, _server)) = (table(WARD)?, session(Config::default())?);
        let (columns, sex) = (ward.numeric().0, ward.labels("sex")?);
        let cohort: Cohort<'_> = session.cohort(&columns, Some(&sex))?.select(&["age".into()])?;
        assert_eq!(cohort.columns(), ["age"]);
        assert_near(cohort.statistics()?.columns[0].mean, &[55.0], 1e-3);
        assert_near(
            cohort.groups()?.groups.iter().flat_map(|group| group.columns[0].mean),
            &[50.0, 60.0],
            1e-3,
        );
        Ok(())
    }

    #[test]
    fn an_invited_clinic_appends_replaces_and_withdraws() -> Result {
        let (scratch, mut config, mut options) =
            (tempfile::tempdir()?, Config::default(), UploadOptions::default());
        let [data, keys, file] = ["data", "keys", "invitation"].map(|name| scratch.path().join(name));
        config.data_dir = Some(data);
        let (session, _server) = session(config)?;
        dataset::create_keys(&keys, Capacity::default(), Engine::Native)?;
        let owned = Dataset::open("cohort", &keys, Engine::Native)?;
        assert!(owned.has_secret_key() && !owned.is_locked() && owned.result_warning().is_none());

        options.bounds = vec![Bound::new("age", 0.0..=120.0), Bound::new("dose", 0.0..=10.0)];
        (options.by, options.levels) = (vec!["sex".into()], vec![Levels::new("sex", ["F", "M"])]);
        (options.min_rows, options.no_correlation) = (2, false);
        assert_eq!(options.levels, ["sex=F,M".parse()?]);
        let Uploaded { rows, by, invitation, .. } = session.declare(&owned, &options)?;
        assert!(rows == 0 && by == ["sex"] && invitation.is_some_and(|file| file.is_file()));
        session.invite(&owned, &file)?;

        let invited = Dataset::from_invitation(&file, Engine::Native)?;
        assert!(!invited.has_secret_key() && invited.key_warning()?.is_none());
        let terms: Terms = session.terms(&invited)?;
        assert!(terms.allows_products && !terms.allows_score && terms.min_rows == 2 && terms.by == ["sex"]);
        assert!(terms.size_warning(1).is_some() && !session.consent_text(&invited)?.is_empty());
        let refused = session.append(&invited, &table("age,dose,sex\n30,1,X\n")?, "march").unwrap_err();
        assert!(refused.remedies().contains(&Remedy::CorrectCell));

        let slip = table("age,dose,sex\n99,9,M\n")?;
        session.append(&invited, &slip, "march")?;
        let Uploaded { added, removed, mended, upload, .. } =
            session.replace(&invited, &table(WARD)?, "march", None)?;
        assert_eq!((added, removed, mended), (6, 1, false));
        let Upload { id, rows, batch, owner, time, damaged, .. } = session.uploads(&invited)?.remove(0);
        assert_eq!((Some(&id), rows, batch.as_deref(), owner), (upload.as_ref(), 6, Some("march"), None));
        assert!(time.is_some() && !damaged);

        let cohort = session.stored_cohort(&owned, Some("sex"))?;
        assert_near(
            cohort.groups()?.groups.iter().flat_map(|group| group.columns[0].mean),
            &[50.0, 60.0],
            1e-3,
        );
        assert_near(cohort.correlation()?.matrix[0][1], &[230.0 / (1720.0f64 * 34.0).sqrt()], 1e-4);
        let info = session.client().dataset("cohort")?;
        assert!(info.groups == 2 && info.min_rows == 2 && info.allows_products && info.allows_corrections);

        let Uploaded { upload, warnings, .. } = session.append(&owned, &slip, "march")?;
        assert!(warnings.iter().any(|warning| warning.remedies.contains(&Remedy::Set(Setting::Replace))));
        assert_eq!(session.client().withdraw("cohort", &upload.unwrap())?.rows, 6);
        let Withdrawn { withdrawn, removed, rows, .. } = session.withdraw(&invited, "march")?;
        assert_eq!((withdrawn, removed, rows), (id, 6, 0));
        assert!(session.client().uploads("cohort")?.is_empty());
        Ok(())
    }
}

mod images {
    use std::cell::Cell;

    use ckks_core::{Context, Engine, SecretKey};
    use imaging::{
        Chain, EncryptedImage, Format, ImageEncryptor, ImageFile, Layout, Measured, Op, Plan, Raster, Remedy,
        Series, Setting,
    };

    use super::Result;

    #[test]
    fn frames_are_filtered_exactly_and_report_their_progress() -> Result {
        let mut format = Format::grey(3, 1, 0..=255);
        format.frames = 2;
        let (image, chain) =
            (Raster::new(format, vec![0, 90, 0, 30, 30, 30])?, Chain::new(vec![Op::Mean(3)])?);
        let plan = Plan::new(&chain, format, Layout::Packed, caching::Scheme::Fresh)?;
        let secret = SecretKey::generate(&Context::new(plan.parameters, Engine::Native)?)?;
        let (keys, mut scan, mut blurred) = (secret.evaluation_keys(&plan.keys)?, Vec::new(), Vec::new());
        let finished = Cell::new(false);
        let progress = |done: usize, total: usize| finished.set(done == total);
        ImageEncryptor::new(secret.public_key()?.into(), plan.capacity)
            .encrypt_with_progress(&image, &mut scan, "scan", &progress)?;
        assert!(finished.take());

        let open = || EncryptedImage::new(&scan[..], "scan", Engine::Native);
        let wider = open()?.process(&Chain::new(vec![Op::Mean(9)])?, &keys, Vec::new(), "wider");
        assert!(wider.unwrap_err().remedies().contains(&Remedy::Raise(Setting::Reach)));
        open()?.process(&chain, &keys, &mut blurred, "blurred")?;
        let result = EncryptedImage::new(&blurred[..], "blurred", Engine::Native)?;
        assert!(result.is_exact());
        assert_eq!(result.decrypt_with_progress(&secret, &progress)?.samples(), [30; 6]);
        assert!(finished.get());
        Ok(())
    }

    #[test]
    fn scans_are_written_as_a_series_and_compared_as_measured() -> Result {
        let (scratch, format) = (tempfile::tempdir()?, Format::grey(2, 1, 0..=255));
        let (path, other) = (scratch.path().join("first.dcm"), Raster::new(format, vec![12, 16])?);
        Series::default().write(&path, &Raster::new(format, vec![10, 20])?, None)?;
        let file = ImageFile::read(&path)?;
        let (first, second) = (file.measured()?, Measured::from(&other));
        first.require_comparable(&second)?;
        assert_eq!(first.compare(&second)?.mse, 10.0);
        assert!(format.require_comparable(Format::grey(3, 1, 0..=255)).is_err());
        Ok(())
    }
}

mod averaging {
    use std::sync::Arc;

    use caching::fed::{Capacity, Dtype, Site, Sum, Tensor, Update, Weights};
    use caching::{Remedy, Setting};
    use ckks_core::{Context, Engine, SecretKey};

    use super::{Result, assert_near};

    fn model(value: f64) -> caching::Result<Weights> {
        let mut model = Weights::new("model");
        model.order = vec!["weight".into(), "bias".into()];
        for name in &model.order {
            model.tensors.insert(name.clone(), Tensor::new(Dtype::F32, &[1], &[value])?);
        }
        Ok(model)
    }

    fn open(bytes: &[u8]) -> caching::Result<Update<&[u8]>> {
        Update::new(bytes, "update", Engine::Native)
    }

    #[test]
    fn named_sites_are_averaged_in_their_round() -> Result {
        let mut capacity = Capacity::default();
        capacity.min_sites = 2;
        let secret = Arc::new(SecretKey::generate(&Context::new(capacity.parameters()?, Engine::Native)?)?);
        let public = secret.public_key()?;
        let site = |round| Site::new(public.clone(), capacity).map(|site| site.in_round(round));
        let update = |site: Site, value, samples| {
            let mut bytes = Vec::new();
            site.encrypt(&model(value)?, samples, &mut bytes, "update").map(|_| bytes)
        };
        assert!(update(site(7)?, 1.0, 1).unwrap_err().remedies().contains(&Remedy::Set(Setting::Site)));
        let north = update(site(7)?.named("north")?.with_secret(secret.clone())?, 1.0, 300)?;
        let south = update(site(7)?.named("south")?, 5.0, 100)?;
        assert!(north.len() < south.len() && open(&north)?.decrypt(&secret).is_err());
        for (round, name) in [(8, "west"), (7, "north")] {
            let unfit = update(site(round)?.named(name)?, 1.0, 1)?;
            assert!(Sum::stream([open(&north), open(&unfit)], Vec::new(), "sum").is_err());
        }

        let mut bytes = Vec::new();
        let (summary, context) = Sum::stream([open(&north), open(&south)], &mut bytes, "sum")?;
        assert_eq!((summary.round, summary.samples), (Some(7), 400));
        assert_eq!(context.parameters(), secret.context().parameters());
        assert!(open(&bytes)?.require_round(8).is_err());
        let sum = open(&bytes)?.require_round(7)?.require_capacity(secret.id(), capacity)?;
        assert!(sum.capacity() == capacity && sum.warning().is_none());
        let mean = sum.decrypt(&secret)?;
        assert_eq!(Vec::from_iter(mean.in_order().map(|(name, _)| name)), ["weight", "bias"]);
        assert_near(mean.tensors["bias"].values(), &[2.0], 1e-5);
        Ok(())
    }

    #[test]
    fn tensors_are_left_out_by_name() -> Result {
        let scratch = tempfile::tempdir()?;
        let path = scratch.path().join("model.safetensors");
        model(1.5)?.save(&path)?;
        let kept = Weights::read_without(&path, &["b*"])?;
        assert_eq!((kept.tensors.len(), kept.tensors["weight"].as_bytes()), (1, &1.5f32.to_le_bytes()[..]));
        Ok(())
    }
}
