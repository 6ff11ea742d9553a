//! All that is known about one component of a value.

use std::fmt;

use super::{Cause, Doubt, Interval, Kind, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// The bits of a number, with those above its width clear, or 0 or 1 for a boolean.
    Exact(u64),
    /// Any number in this range. A computed float zero is a range too, since its sign is open. So is
    /// the one exact result of a sum or a product, which remembers its terms.
    Range(Interval),
    /// The bits of ranges, held in a number of another type; see [`super::Bits`].
    Packed {
        ends: [u64; 2],
        kind: Kind,
        width: u8,
    },
    /// A computed float that is no number, and whose bits are open.
    NotFinite(NotFinite),
    /// A pointer, an image, a sampler, or an integer that holds an address.
    Pointer(Pointer),
    Doubt(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NotFinite {
    Nan,
    /// An infinity or a NaN by IEEE 754, and anything on a device that assumes there are none.
    Any,
}

/// A place in the interpreter's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub object: u32,
    /// None if it hangs on an unspecified index.
    pub offset: Option<u32>,
    /// How the parts of the pointee are laid out.
    pub layout: u32,
}

/// A value with its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub value: Value,
    pub ty: Scalar,
}

impl Value {
    pub const UNSPECIFIED: Self = Self::Doubt(Doubt::Unspecified);

    pub fn bits(self) -> Result<u64, Doubt> {
        match self {
            Self::Exact(bits) => Ok(bits),
            Self::Doubt(doubt) => Err(doubt),
            _ => Err(Doubt::Unspecified),
        }
    }

    pub fn from_bits(bits: Result<u64, Doubt>) -> Self {
        bits.map_or_else(Self::Doubt, Self::Exact)
    }

    /// A computed float. The ends of its range must be numbers of the type.
    pub fn float(range: Result<Interval, Doubt>, ty: Scalar) -> Self {
        match range {
            Ok(range) if !range.is_expression() => {
                Number::new(Self::Range(range), ty).settled().value
            }
            Ok(range) => Self::Range(range),
            Err(doubt) => doubt.into(),
        }
    }

    /// Whether it says anything of what a device may give.
    pub fn is_known(self) -> bool {
        !matches!(
            self,
            Self::Doubt(_) | Self::Pointer(_) | Self::NotFinite(NotFinite::Any)
        )
    }

    pub fn is_undefined(self) -> bool {
        matches!(self, Self::Doubt(Doubt::Undefined { .. }))
    }
}

impl Doubt {
    /// The doubt that a result takes from its operands: undefined before unspecified.
    pub fn among(values: impl IntoIterator<Item = Value>) -> Result<(), Self> {
        let mut found = Ok(());
        for value in values {
            match value {
                Value::Doubt(Self::Unspecified) => found = Err(Self::Unspecified),
                Value::Doubt(undefined) => return Err(undefined),
                _ => {}
            }
        }
        found
    }
}

impl Number {
    pub fn new(value: Value, ty: Scalar) -> Self {
        Self { value, ty }
    }

    /// With exact bits in place of a range that holds one number. It forgets how it was computed.
    pub fn settled(self) -> Self {
        match self.value {
            Value::Range(range) if range.is_point() && range.low != 0.0 => {
                Self::new(Value::Exact(self.ty.encode(range.low)), self.ty)
            }
            _ => self,
        }
    }

    pub fn is_nan(self) -> bool {
        match self.value {
            Value::Exact(bits) => self.ty.decode(bits).is_nan(),
            value => value == Value::NotFinite(NotFinite::Nan),
        }
    }

    /// Whether it is an infinity or a NaN.
    pub fn is_not_finite(self) -> bool {
        match self.value {
            Value::Exact(bits) => !self.ty.decode(bits).is_finite(),
            value => matches!(value, Value::NotFinite(_)),
        }
    }

    /// The numbers that this may be. No range holds an infinity or a NaN.
    pub fn range(self) -> Result<Interval, Doubt> {
        if let Value::Range(range) = self.value {
            return Ok(range);
        }
        let number = self.ty.decode(self.value.bits()?);
        if number.is_finite() {
            Ok(Interval::point(number))
        } else {
            Err(Doubt::Unspecified)
        }
    }

    /// A value that covers both this one and another of its type.
    pub fn either(self, other: Value) -> Value {
        if let Err(doubt) = Doubt::among([self.value, other]) {
            return doubt.into();
        }
        if self.value == other {
            return other;
        }
        match (self.range(), Self::new(other, self.ty).range()) {
            (Ok(one), Ok(other)) if self.ty.is_float() => {
                Value::float(Ok(one.hull(other)), self.ty)
            }
            _ => Value::UNSPECIFIED,
        }
    }
}

impl From<Doubt> for Value {
    fn from(doubt: Doubt) -> Self {
        Self::Doubt(doubt)
    }
}

impl From<Cause> for Value {
    fn from(cause: Cause) -> Self {
        Self::Doubt(cause.into())
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Exact(truth.into())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |number| self.ty.show(self.ty.encode(number));
        match self.value {
            Value::Exact(bits) => f.write_str(&self.ty.show(bits)),
            Value::Range(range) if range == Interval::ZERO => f.write_str(&show(0.0)),
            Value::Range(range) if range.is_point() => f.write_str(&show(range.low)),
            Value::Range(range) => {
                // Adding zero drops the sign of a zero.
                write!(f, "{} to {}", show(range.low + 0.0), show(range.high + 0.0))
            }
            Value::Packed { .. } => {
                let fields = Vec::from_iter(self.fields().map(|(_, field)| field.to_string()));
                write!(f, "the bits of {}", fields.join(" and "))
            }
            Value::NotFinite(NotFinite::Nan) => f.write_str("NaN"),
            Value::NotFinite(NotFinite::Any) => f.write_str("not finite"),
            Value::Pointer(_) => f.write_str("an address"),
            Value::Doubt(Doubt::Unspecified) => f.write_str("unspecified"),
            Value::Doubt(Doubt::Undefined { .. }) => f.write_str("undefined"),
        }
    }
}
