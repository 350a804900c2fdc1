//! Adding, replacing, mending, listing and withdrawing uploads.

use std::fs;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use messages::{Message, Remedy, Setting, counted};
use protocol::{Error, Incoming, Outgoing, Result};

use super::files::{self, failed, rename, stored, sync};
use super::index::{Entry, Index, Origin};
use super::snapshot::{GONE, NOT_FRESH, Snapshot, is_sound, part_file};
use super::{Caller, Change, Store, require_room};
use crate::dataset::{Mode, Part, Receipt, Settings, Upload, Uploads, Withdrawn, valid_name};
use crate::limits::BATCH;

const MAX_UPLOADS: usize = 100_000;
const MAX_LABEL_BYTES: usize = 128;

impl Entry {
    pub(super) fn of(part: &Part, owner: Option<String>) -> Self {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).ok().map(|time| time.as_secs());
        Self {
            id: part.id.clone(),
            rows: part.rows,
            origin: Origin { owner, batch: part.batch.clone(), time },
        }
    }
}

impl Snapshot {
    /// The uploads beside `part` that `caller` could have made.
    fn others<'a>(&'a self, caller: &'a Caller, part: &'a Part) -> impl Iterator<Item = &'a Entry> {
        self.index.uploads.iter().filter(|upload| upload.id != part.id && caller.could_own(upload.owner()))
    }

    fn same_batch<'a>(&'a self, caller: &'a Caller, part: &'a Part) -> impl Iterator<Item = &'a Entry> {
        self.others(caller, part).filter(|upload| part.batch.is_some() && upload.origin.batch == part.batch)
    }

    /// A corrected export has about as many rows as the first one.
    fn same_size(&self, caller: &Caller, part: &Part) -> usize {
        let could_be_first = |upload: &&Entry| {
            upload.rows.abs_diff(part.rows) <= part.rows / 10
                && (upload.origin.batch.is_none() || upload.origin.batch == part.batch)
        };
        self.others(caller, part).filter(could_be_first).count()
    }

    /// The upload that `part` takes the place of. There is none if that has happened already.
    fn replaced<'a>(&'a self, caller: &'a Caller, part: &'a Part) -> Result<Option<&'a Entry>> {
        let (name, present) = (&self.name, self.index.find(&part.id));
        let found: Vec<_> = match &part.mode {
            Mode::NewBatch if present.is_none() && self.same_batch(caller, part).next().is_some() => {
                let text = format!(
                    "the data set {name} has other rows under this label, and these would count beside them; replace those \
                     only if these correct them, and else give these a new label"
                );
                let remedies = [Remedy::Set(Setting::Replace), Remedy::Set(Setting::Batch)];
                return Err(Error::Conflict(Message::new(text, &remedies)));
            }
            Mode::Add | Mode::NewBatch => return Ok(None),
            Mode::ReplaceBatch => {
                self.same_batch(caller, part).filter(|old| caller.owns(old.owner())).collect()
            }
            Mode::Replace(id) => self.index.find(id).filter(|old| old.id != part.id).into_iter().collect(),
        };
        caller.require_known()?;
        found.iter().copied().chain(present).try_for_each(|upload| require_owner(caller, upload))?;
        // Two parties may use one label. An administrator who sends the rows of one again must not erase the other's.
        let is_anothers = |old: &Entry| {
            part.mode == Mode::ReplaceBatch && present.is_some_and(|present| present.owner() != old.owner())
        };
        match found[..] {
            [] if present.is_some() => Ok(None),
            [old] if !is_anothers(old) => Ok(Some(old)),
            [] => {
                let text = format!(
                    "the data set {name} has no such upload of yours to replace; check which is meant"
                );
                Err(Error::Absent(Message::new(
                    text,
                    &[Remedy::Set(Setting::Upload), Remedy::Unset(Setting::Replace)],
                )))
            }
            _ => {
                let text = format!(
                    "the data set {name} has {} uploads under this label; name one by its id",
                    found.len() + usize::from(present.is_some())
                );
                Err(Error::Conflict(Message::new(text, &[Remedy::Set(Setting::Upload)])))
            }
        }
    }

    /// The index once `part` has landed, and the upload that it replaces.
    fn after<'a>(&'a self, caller: &'a Caller, part: &'a Part) -> Result<(Index, Option<&'a Entry>)> {
        let (name, old) = (&self.name, self.replaced(caller, part)?);
        let mut index = self.index.clone();
        let place = index.uploads.iter().position(|upload| old.is_some_and(|old| old.id == upload.id));
        index.uploads.retain(|upload| old.is_none_or(|old| old.id != upload.id));
        match self.index.find(&part.id) {
            Some(present) if present.rows == part.rows => {}
            Some(_) => {
                return Err(Error::Argument("the upload has the id of another; send it with Tacit".into()));
            }
            None if index.uploads.len() >= MAX_UPLOADS => {
                let text =
                    format!("the data set {name} has its limit of {MAX_UPLOADS} uploads; start another");
                return Err(Error::Conflict(text.into()));
            }
            None => {
                require_room(name, index.rows(), part.rows, index.settings.max_rows)?;
                // An administrator's correction leaves the rows their owner's.
                let owner = old.map_or(&caller.name, |old| &old.origin.owner).clone();
                index.uploads.insert(place.unwrap_or(index.uploads.len()), Entry::of(part, owner));
            }
        }
        Ok((index, old))
    }

    /// Whether the set lists `part`, and has a worse copy: a damaged one, or one without squares from release 0.1.
    fn needs(&self, part: &Part) -> bool {
        self.index.find(&part.id).is_some_and(|upload| {
            self.for_each_block(upload, |_| Ok(())).is_err()
                || part.squares && self.part(upload).is_ok_and(|(kept, _)| !kept.squares)
        })
    }

    /// Writes `index` in `draft`, ready to be renamed.
    fn write_index(&self, index: &Index, draft: &Path) -> Result<()> {
        files::write(&draft.join("index"), (&self.context, self.key), |file| {
            index.write(file).map_err(stored)
        })
    }

    fn take(&self, draft: &Path, file: &str) -> Result<()> {
        rename(&draft.join(file), &self.path.join(file))
    }
}

impl Store {
    /// Adds one part to a data set, perhaps in place of another. A part that the set has is kept, or else mended.
    ///
    /// # Errors
    /// If it does not fit the set, or what it replaces is not the caller's. The set is then as it was.
    pub fn append(
        &self,
        caller: &Caller,
        name: &str,
        mut request: Incoming<'_>,
        reply: &mut Outgoing<'_>,
    ) -> Result<Option<Change>> {
        let (before, part): (_, Part) = (self.snapshot(name)?, request.read_note()?);
        before.require_addressed(&request, &part.dataset)?;
        before.after(caller, &part)?;
        let draft = self.draft()?;
        receive(&mut request, &part, &before.index.settings, draft.path())?;
        request.finish()?;

        let lock = self.lock(name);
        let is_needed = {
            let _reading = lock.reading();
            self.snapshot(name)?.needs(&part)
        };
        let _removing =
            (is_needed || !matches!(part.mode, Mode::Add | Mode::NewBatch)).then(|| lock.removing());
        // Others may have changed the set, or made it anew, meanwhile.
        let _committing = self.commit();
        let set = self.snapshot(name)?;
        set.require_id(&part.dataset)?;
        let (index, old) = set.after(caller, &part)?;
        let present = set.index.find(&part.id);
        let (added, mended) = (present.is_none(), is_needed && present.is_some());
        if let Some(damaged) = present.filter(|upload| mended && !caller.could_own(upload.owner())) {
            require_owner(caller, damaged)?;
        }
        // A marker that is left would withdraw these rows too.
        self.tidy(&set)?;
        let is_new_index = added || old.is_some();
        if is_new_index {
            set.write_index(&index, draft.path())?;
        }
        if added || mended {
            set.take(draft.path(), &part_file(&part.id)?)?;
        }
        if is_new_index {
            set.take(draft.path(), "index")?;
        }
        if old.is_some() {
            self.tidy(&self.snapshot(name)?)?;
        }

        let is_beside = added && old.is_none();
        reply.write_note(&Receipt {
            added,
            rows: index.rows(),
            mended,
            removed: old.map_or(0, |old| old.rows),
            same_batch: if is_beside { set.same_batch(caller, &part).count() } else { 0 },
            same_size: if is_beside { set.same_size(caller, &part) } else { 0 },
        })?;
        let new = format!("{}, {}", part.id, counted(part.rows, "row"));
        Ok(match old {
            Some(old) => Some(Change(format!("replaced upload {} with {new}", old.id))),
            None if added => Some(Change(format!("added upload {new}"))),
            None => mended.then(|| Change(format!("mended upload {new}"))),
        })
    }

    /// The uploads to a set that are the caller's to change.
    ///
    /// # Errors
    /// If the caller's token is shared, or the set's index cannot be read.
    pub fn uploads(&self, caller: &Caller, name: &str) -> Result<Uploads> {
        caller.require_known()?;
        let lock = self.lock(name);
        let _reading = lock.reading();
        let set = self.snapshot(name)?;
        let describe = |upload: &Entry| {
            let Entry { id, rows, origin: Origin { owner, batch, time } } = upload.clone();
            Upload { id, rows, owner, batch, time, damaged: self.checked.upload(&set, upload).is_err() }
        };
        let theirs = set.index.uploads.iter().filter(|upload| caller.owns(upload.owner()));
        Ok(Uploads { uploads: theirs.map(describe).collect() })
    }

    /// Removes an upload from its set and from the disk, even a full one. An upload that is not there is no error.
    ///
    /// # Errors
    /// If it is not the caller's.
    pub fn withdraw(&self, caller: &Caller, name: &str, id: &str) -> Result<(Withdrawn, Option<Change>)> {
        caller.require_known()?;
        let id = valid_name(id)?;
        let lock = self.lock(name);
        let _removing = lock.removing();
        let _committing = self.commit();
        let set = self.snapshot(name)?;
        let upload = set.index.find(id);
        if let Some(upload) = upload {
            require_owner(caller, upload)?;
            let (part, marker) = (set.path.join(part_file(id)?), set.path.join(format!("{id}{GONE}")));
            // With no room even for an empty file, the part itself becomes the marker.
            files::create(&marker).map(drop).or_else(|_| fs::rename(part, &marker)).map_err(failed)?;
            sync(&set.path).map_err(failed)?;
        }
        let rest = self.snapshot(name)?;
        match self.tidy(&rest) {
            // The rows are erased before the index needs room, and the marker holds until there is some.
            Err(Error::Full) if rest.leftovers()?.is_empty() => {}
            tidied => tidied?,
        }
        let removed = upload.map_or(0, |upload| upload.rows);
        let change = upload.map(|_| Change(format!("withdrew upload {id}, {}", counted(removed, "row"))));
        Ok((Withdrawn { withdrawn: id.to_owned(), removed, rows: rest.rows() }, change))
    }

    /// Erases the parts that are not in the set, and puts its withdrawals in its index. The caller is committing.
    pub(super) fn tidy(&self, set: &Snapshot) -> Result<()> {
        let markers = Vec::from_iter(set.withdrawn.iter().map(|id| set.path.join(format!("{id}{GONE}"))));
        let leftovers = Vec::from_iter(set.leftovers()?.iter().map(|file| set.path.join(file)));
        let remove = |paths: &[_]| match paths {
            [] => Ok(()),
            _ => paths.iter().try_for_each(fs::remove_file).and_then(|()| sync(&set.path)).map_err(failed),
        };
        remove(&leftovers)?;
        if !markers.is_empty() {
            markers.iter().try_for_each(|marker| fs::File::create(marker)?.sync_all()).map_err(failed)?;
            let draft = self.draft()?;
            set.write_index(&set.index, draft.path())?;
            set.take(draft.path(), "index")?;
        }
        remove(&markers)
    }
}

fn require_owner(caller: &Caller, upload: &Entry) -> Result<()> {
    match caller.owns(upload.owner()) {
        true => Ok(()),
        false => Err(Error::Forbidden(
            format!(
                "upload {} is not yours; only whoever made it, or an administrator, can change it",
                upload.id
            )
            .into(),
        )),
    }
}

/// Copies a part into `folder`. Whatever is stored can be added up.
pub(super) fn receive(
    request: &mut Incoming<'_>,
    part: &Part,
    settings: &Settings,
    folder: &Path,
) -> Result<()> {
    if !settings.fit(part) || part.rows == 0 || part.groups > 0 && !part.squares {
        return Err(request.damaged("the upload has no rows, or other columns than the set").into());
    }
    let is_sealed = |label: &String| {
        label.len() <= MAX_LABEL_BYTES
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if !part.batch.iter().all(is_sealed) {
        return Err(request.damaged("the upload's label is not a sealed one").into());
    }
    let context = request.context().clone();
    let (slots, each) = (context.parameters().slots(), part.factors().len());
    files::write(&folder.join(part_file(&part.id)?), (&context, request.key_id()), |file| {
        file.write_note(&Part { batch: None, mode: Mode::Add, ..part.clone() }).map_err(stored)?;
        for rows in (0..part.rows).step_by(slots).map(|start| slots.min(part.rows - start)) {
            for start in (0..each).step_by(BATCH) {
                let ciphertexts = request.read_ciphertexts(BATCH.min(each - start))?;
                if !ciphertexts.iter().all(|a| is_sound(a, rows)) {
                    return Err(request.damaged(NOT_FRESH).into());
                }
                file.write_ciphertexts(&ciphertexts).map_err(stored)?;
            }
        }
        Ok(())
    })
}
