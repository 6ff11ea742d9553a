//! Writes the JSON of the journal.

use std::fmt::Write;

pub trait Json {
    fn write_to(&self, out: &mut String);
}

/// The members of an object, as text.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Object(String);

impl Object {
    pub fn with(mut self, name: &str, value: impl Json) -> Self {
        if !self.0.is_empty() {
            self.0.push(',');
        }
        name.write_to(&mut self.0);
        self.0.push(':');
        value.write_to(&mut self.0);
        self
    }
}

/// `object! { width: 2 }` is `{"width":2}`.
macro_rules! object {
    ($($name:ident: $value:expr),* $(,)?) => {
        $crate::json::Object::default()$(.with(stringify!($name), &$value))*
    };
}
pub(crate) use object;

impl Json for Object {
    fn write_to(&self, out: &mut String) {
        _ = write!(out, "{{{}}}", self.0);
    }
}

macro_rules! as_displayed {
    ($($ty:ty),*) => {$(
        impl Json for $ty {
            fn write_to(&self, out: &mut String) {
                _ = write!(out, "{self}");
            }
        }
    )*};
}
as_displayed!(bool, u8, u32, u64, usize);

impl Json for str {
    fn write_to(&self, out: &mut String) {
        out.push('"');
        for letter in self.chars() {
            match letter {
                '"' | '\\' | ..' ' => _ = write!(out, "\\u{:04x}", letter as u32),
                _ => out.push(letter),
            }
        }
        out.push('"');
    }
}

impl Json for String {
    fn write_to(&self, out: &mut String) {
        self.as_str().write_to(out);
    }
}

impl<T: Json> Json for [T] {
    fn write_to(&self, out: &mut String) {
        out.push('[');
        for (index, item) in self.iter().enumerate() {
            if index > 0 {
                out.push(',');
            }
            item.write_to(out);
        }
        out.push(']');
    }
}

impl<T: Json, const N: usize> Json for [T; N] {
    fn write_to(&self, out: &mut String) {
        self.as_slice().write_to(out);
    }
}

impl<T: Json> Json for Vec<T> {
    fn write_to(&self, out: &mut String) {
        self.as_slice().write_to(out);
    }
}

impl<T: Json> Json for Option<T> {
    fn write_to(&self, out: &mut String) {
        match self {
            Some(value) => value.write_to(out),
            None => out.push_str("null"),
        }
    }
}

impl<T: Json + ?Sized> Json for &T {
    fn write_to(&self, out: &mut String) {
        (**self).write_to(out);
    }
}
