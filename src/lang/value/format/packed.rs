//! Fields of fixed widths, one after another, as radio frames and C structs have them.

use smol_str::SmolStr;

use super::{as_real, as_whole, real, single, whole};
use crate::lang::counted;
use crate::lang::value::Value;

const LONGEST_FIELD: usize = 65_536;

/// The fields of a packed payload, in order.
#[derive(Debug)]
pub(crate) struct Packing(Vec<PackedField>);

#[derive(Debug)]
struct PackedField {
    spelling: SmolStr,
    ty: FieldType,
    bits: usize,
    is_little_endian: bool,
    /// The number on the wire is the value times this.
    scale: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FieldType {
    Unsigned,
    Signed,
    Float,
    Bytes,
    Text,
}

impl PackedField {
    /// Such as `u8`, `i16le / 100`, `f32`, `bytes4` or `text8`.
    fn parse(spelling: &str) -> Option<Self> {
        let (name, scale) = match spelling.split_once('/') {
            Some((name, scale)) => (name, Some(scale.trim().parse().ok().filter(|by: &f64| by.is_normal())?)),
            None => (spelling, None),
        };
        let (name, is_little_endian) = name.trim().strip_suffix("le").map_or((name.trim(), false), |name| (name, true));
        let (word, size) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let is_bare = scale.is_none() && !is_little_endian;
        let (ty, bits) = match (word, size.parse().ok()?) {
            ("u", bits @ 1..=64) => (FieldType::Unsigned, bits),
            ("i", bits @ 2..=64) => (FieldType::Signed, bits),
            ("f", bits @ (32 | 64)) if scale.is_none() => (FieldType::Float, bits),
            ("bytes", length @ 1..=LONGEST_FIELD) if is_bare => (FieldType::Bytes, length * 8),
            ("text", length @ 1..=LONGEST_FIELD) if is_bare => (FieldType::Text, length * 8),
            _ => return None,
        };
        let field = Self { spelling: spelling.trim().into(), ty, bits, is_little_endian, scale };
        (bits % 8 == 0 || !is_little_endian).then_some(field)
    }

    /// Between the number and its bits on the wire, either way.
    fn ordered(&self, raw: u64) -> u64 {
        if self.is_little_endian { raw.swap_bytes() >> (64 - self.bits) } else { raw }
    }

    /// `None` if the value does not fit.
    fn write(&self, value: &Value, out: &mut Bits) -> Option<()> {
        let length = self.bits / 8;
        let raw = match (self.ty, value) {
            (FieldType::Bytes, Value::Bytes(bytes)) if bytes.len() == length => return out.padded(bytes, length),
            (FieldType::Text, Value::Text(text)) => return out.padded(text.as_bytes(), length),
            (FieldType::Bytes | FieldType::Text, _) => return None,
            (FieldType::Float, _) if self.bits == 64 => as_real(value)?.to_bits(),
            (FieldType::Float, _) => Some(as_real(value)? as f32).filter(|number| number.is_finite())?.to_bits().into(),
            (_, Value::Bool(flag)) => u64::from(*flag),
            _ => {
                let scaled = |scale: f64| Some((as_real(value)? * scale).round() as i128);
                let number = self.scale.map_or_else(|| as_whole(value), scaled)?;
                let lowest = if self.ty == FieldType::Signed { -(1 << (self.bits - 1)) } else { 0 };
                (lowest..lowest + (1 << self.bits)).contains(&number).then_some(number as u64)?
            }
        };
        out.push(self.ordered(raw), self.bits);
        Some(())
    }

    fn read(&self, bytes: &[u8], start: usize) -> Value {
        let take = |from: usize, bits: usize| {
            (from..from + bits).fold(0, |raw: u64, at| raw << 1 | u64::from(bytes[at / 8] >> (7 - at % 8) & 1))
        };
        let run = || (0..self.bits / 8).map(|at| take(start + 8 * at, 8) as u8).collect::<Vec<_>>();
        let raw = || self.ordered(take(start, self.bits));
        let number = match self.ty {
            FieldType::Bytes => return Value::Bytes(run().into()),
            FieldType::Text => return Value::text(String::from_utf8_lossy(&run()).trim_end_matches('\0')),
            FieldType::Float if self.bits == 64 => return real(f64::from_bits(raw())),
            FieldType::Float => return single(f32::from_bits(raw() as u32)),
            FieldType::Unsigned => i128::from(raw()),
            FieldType::Signed => i128::from((raw() << (64 - self.bits)) as i64 >> (64 - self.bits)),
        };
        self.scale.map_or_else(|| whole(number), |scale| real(number as f64 / scale))
    }
}

/// Filled from each byte's highest bit down.
#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    length: usize,
}

impl Bits {
    fn push(&mut self, raw: u64, bits: usize) {
        for bit in (0..bits).rev() {
            self.bytes.resize(self.length / 8 + 1, 0);
            self.bytes[self.length / 8] |= ((raw >> bit & 1) as u8) << (7 - self.length % 8);
            self.length += 1;
        }
    }

    fn padded(&mut self, bytes: &[u8], length: usize) -> Option<()> {
        let padding = std::iter::repeat_n(&0, length.checked_sub(bytes.len())?);
        for byte in bytes.iter().chain(padding) {
            self.push((*byte).into(), 8);
        }
        Some(())
    }
}

impl Packing {
    /// An error gives the position of the field that it is about.
    pub(crate) fn parse<S: AsRef<str>>(fields: impl IntoIterator<Item = S>) -> Result<Self, (usize, String)> {
        let field = |(at, spelling): (usize, S)| {
            let spelling = spelling.as_ref();
            let known = "`u8`, `i16le`, `u3`, `i16 / 100`, `f32`, `bytes4` or `text8`";
            PackedField::parse(spelling)
                .ok_or_else(|| (at, format!("`{}` is not a field such as {known}", spelling.trim())))
        };
        let packing = Self(fields.into_iter().enumerate().map(field).collect::<Result<_, _>>()?);
        match packing.bits() % 8 {
            0 => Ok(packing),
            over => {
                Err((packing.0.len() - 1, format!("the fields must fill whole bytes: add a spare `u{}`", 8 - over)))
            }
        }
    }

    fn bits(&self) -> usize {
        self.0.iter().map(|field| field.bits).sum()
    }

    pub(crate) fn pack(&self, values: &[Value]) -> Result<Vec<u8>, String> {
        if values.len() != self.0.len() {
            return Err(format!("{} cannot take {}", counted(self.0.len(), "field"), counted(values.len(), "value")));
        }
        let mut out = Bits::default();
        for (field, value) in self.0.iter().zip(values) {
            if field.write(value, &mut out).is_none() {
                return Err(format!("{} does not fit `{}`", value.quoted(), field.spelling));
            }
        }
        Ok(out.bytes)
    }

    pub(super) fn pack_record(&self, names: &[SmolStr], record: &Value) -> Result<Vec<u8>, String> {
        let value = |name: &SmolStr| record.field(name).cloned().ok_or_else(|| format!("`payload` needs `{name}`"));
        self.pack(&names.iter().map(value).collect::<Result<Vec<_>, _>>()?)
    }

    pub(crate) fn unpack(&self, bytes: &[u8]) -> Result<Vec<Value>, String> {
        if bytes.len() * 8 != self.bits() {
            return Err(format!("{}, where the fields take {}", counted(bytes.len(), "byte"), self.bits() / 8));
        }
        let mut end = 0;
        let read = |field: &PackedField| {
            end += field.bits;
            field.read(bytes, end - field.bits)
        };
        Ok(self.0.iter().map(read).collect())
    }
}
