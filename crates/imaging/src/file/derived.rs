//! Writes a DICOM file that is marked as derived.

use dicom_core::header::Header;
use dicom_core::value::DataSetSequence;
use dicom_core::{DataElement, PrimitiveValue, Tag, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTableBuilder, InMemDicomObject};

use super::dicom::{number, text};
use super::{ImageFile, unwritable};
use crate::error::require;
use crate::{Format, Raster, Result};

/// These describe the old pixels, or the old file's bytes.
const STALE: &[Tag] = &[
    tags::SMALLEST_IMAGE_PIXEL_VALUE,
    tags::LARGEST_IMAGE_PIXEL_VALUE,
    tags::SMALLEST_PIXEL_VALUE_IN_SERIES,
    tags::LARGEST_PIXEL_VALUE_IN_SERIES,
    tags::PIXEL_PADDING_VALUE,
    tags::PIXEL_PADDING_RANGE_LIMIT,
    tags::HISTOGRAM_SEQUENCE,
    tags::ICON_IMAGE_SEQUENCE,
    tags::PLANAR_CONFIGURATION,
    tags::INSTANCE_CREATION_DATE,
    tags::INSTANCE_CREATION_TIME,
    tags::INSTANCE_CREATOR_UID,
    tags::MAC_PARAMETERS_SEQUENCE,
    tags::DIGITAL_SIGNATURES_SEQUENCE,
    tags::DATA_SET_TRAILING_PADDING,
];

const COLOUR_ONLY: &[Tag] = &[tags::ICC_PROFILE, tags::COLOR_SPACE, tags::ULTRASOUND_COLOR_DATA_PRESENT];

const GREY_ONLY: &[Tag] = &[
    tags::WINDOW_CENTER,
    tags::WINDOW_WIDTH,
    tags::VOILUT_SEQUENCE,
    tags::RESCALE_INTERCEPT,
    tags::RESCALE_SLOPE,
    tags::RESCALE_TYPE,
    tags::MODALITY_LUT_SEQUENCE,
    tags::PRESENTATION_LUT_SHAPE,
];

/// A Secondary Capture must have these, and may leave them empty.
const UNKNOWN: &[(Tag, VR)] = &[
    (tags::STUDY_DATE, VR::DA),
    (tags::STUDY_TIME, VR::TM),
    (tags::ACCESSION_NUMBER, VR::SH),
    (tags::REFERRING_PHYSICIAN_NAME, VR::PN),
    (tags::PATIENT_NAME, VR::PN),
    (tags::PATIENT_ID, VR::LO),
    (tags::PATIENT_BIRTH_DATE, VR::DA),
    (tags::PATIENT_SEX, VR::CS),
    (tags::STUDY_ID, VR::SH),
    (tags::SERIES_NUMBER, VR::IS),
    (tags::INSTANCE_NUMBER, VR::IS),
    (tags::PATIENT_ORIENTATION, VR::CS),
];

pub(super) fn encode(raster: &Raster, like: Option<&ImageFile>) -> Result<Vec<u8>> {
    let mut object = match like {
        Some(ImageFile { raster: old, tags: Some(source) }) => {
            inherit(source, old.format(), raster.format())?
        }
        _ => secondary_capture()?,
    };
    if text(&object, tags::SOP_CLASS_UID).is_none() {
        object.put_str(tags::SOP_CLASS_UID, VR::UI, uids::SECONDARY_CAPTURE_IMAGE_STORAGE);
    }
    object.put_str(tags::SOP_INSTANCE_UID, VR::UI, new_uid()?);
    // Values after the second belong to the modality, such as a CT's AXIAL.
    let old_type = text(&object, tags::IMAGE_TYPE).unwrap_or_default();
    let image_type = ["DERIVED", "SECONDARY"].into_iter().chain(old_type.split('\\').skip(2));
    object.put_str(tags::IMAGE_TYPE, VR::CS, image_type.collect::<Vec<_>>().join("\\"));
    put_pixels(&mut object, raster);

    let meta = FileMetaTableBuilder::new().transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN);
    let mut bytes = Vec::new();
    object.with_meta(meta).map_err(unwritable)?.write_all(&mut bytes).map_err(unwritable)?;
    Ok(bytes)
}

/// The tags of `source` that still hold, and a reference to it.
fn inherit(source: &InMemDicomObject, old: Format, new: Format) -> Result<InMemDicomObject> {
    require!(
        (old.width, old.height) == (new.width, new.height),
        "an image of {new} cannot take the tags of one of {old}; name the DICOM file that it came from"
    );
    let other_kind = match (old.colour, new.colour) {
        (true, false) => COLOUR_ONLY,
        (false, true) => GREY_ONLY,
        _ if old.white_is_low != new.white_is_low => &[tags::PRESENTATION_LUT_SHAPE],
        _ => &[],
    };
    let mut object = source.clone();
    object.retain(|element| {
        let tag = element.tag();
        let describes_bytes = tag.element() == 0 || tag.group() == tags::PIXEL_DATA.group();
        !(describes_bytes || STALE.contains(&tag) || other_kind.contains(&tag))
    });
    if let (Some(class), Some(instance)) =
        (text(source, tags::SOP_CLASS_UID), text(source, tags::SOP_INSTANCE_UID))
    {
        let mut item = InMemDicomObject::new_empty();
        item.put_str(tags::REFERENCED_SOP_CLASS_UID, VR::UI, class);
        item.put_str(tags::REFERENCED_SOP_INSTANCE_UID, VR::UI, instance);
        object.put(DataElement::new(tags::SOURCE_IMAGE_SEQUENCE, VR::SQ, DataSetSequence::from(vec![item])));
    }
    Ok(object)
}

fn secondary_capture() -> Result<InMemDicomObject> {
    let mut object =
        InMemDicomObject::from_element_iter(UNKNOWN.iter().map(|&(tag, vr)| DataElement::empty(tag, vr)));
    object.put_str(tags::STUDY_INSTANCE_UID, VR::UI, new_uid()?);
    object.put_str(tags::SERIES_INSTANCE_UID, VR::UI, new_uid()?);
    object.put_str(tags::MODALITY, VR::CS, "OT");
    object.put_str(tags::CONVERSION_TYPE, VR::CS, "WSD");
    Ok(object)
}

fn put_pixels(object: &mut InMemDicomObject, raster: &Raster) {
    let format = raster.format();
    let signed = format.min < 0;
    let stored = (format.max.max(!format.min).max(1).ilog2() + 1 + u32::from(signed)) as usize;
    let wide = stored > 8 || number(object, tags::BITS_ALLOCATED) == Some(16);
    let planar = format.colour.then_some((tags::PLANAR_CONFIGURATION, 0));
    let numbers = [
        (tags::SAMPLES_PER_PIXEL, format.channels()),
        (tags::ROWS, format.height),
        (tags::COLUMNS, format.width),
        (tags::BITS_ALLOCATED, if wide { 16 } else { 8 }),
        (tags::BITS_STORED, stored),
        (tags::HIGH_BIT, stored - 1),
        (tags::PIXEL_REPRESENTATION, signed.into()),
    ];
    for (tag, value) in numbers.into_iter().chain(planar) {
        object.put(DataElement::new(tag, VR::US, PrimitiveValue::from(value as u16)));
    }
    let photometric = match format {
        Format { colour: true, .. } => "RGB",
        Format { white_is_low: true, .. } => "MONOCHROME1",
        _ => "MONOCHROME2",
    };
    object.put_str(tags::PHOTOMETRIC_INTERPRETATION, VR::CS, photometric);
    let samples = raster.samples().iter();
    object.put(if wide {
        DataElement::new(tags::PIXEL_DATA, VR::OW, PrimitiveValue::U16(samples.map(|&x| x as u16).collect()))
    } else {
        DataElement::new(tags::PIXEL_DATA, VR::OB, PrimitiveValue::U8(samples.map(|&x| x as u8).collect()))
    });
}

/// A random UUID under the root 2.25, which needs no registration (PS3.5, B.2).
fn new_uid() -> Result<String> {
    let mut uuid = [0; 16];
    getrandom::fill(&mut uuid).map_err(unwritable)?;
    uuid[6] = uuid[6] & 0x0F | 0x40;
    uuid[8] = uuid[8] & 0x3F | 0x80;
    Ok(format!("2.25.{}", u128::from_be_bytes(uuid)))
}
