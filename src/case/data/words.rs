//! How plain a word of real data is, and how to make it plainer.

use crate::plan::RunSettings;

const FLOAT_ONE: u32 = 1_f32.to_bits();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Simpler {
    One,
    Rounded,
}

impl Simpler {
    pub fn of(self, word: u32) -> u32 {
        let is_negative = (word as i32) < 0;
        let magnitude = (word as i32).unsigned_abs();
        // As a float, a smaller word would be a denormal or a NaN.
        let is_integer = magnitude < 1 << 23;
        match self {
            _ if word == 0 => 0,
            Self::One if is_integer => 1,
            Self::One => FLOAT_ONE,
            Self::Rounded if is_integer => {
                // It keeps three binary digits, and goes away from zero to stay past a threshold.
                let rounded = magnitude.next_multiple_of(1 << magnitude.ilog2().saturating_sub(2));
                if is_negative {
                    rounded.wrapping_neg()
                } else {
                    rounded
                }
            }
            Self::Rounded => word & 0xffe0_0000,
        }
    }
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_le_bytes(word))
}

/// How far a word is from plain. Each edit of it lowers this.
pub fn oddness(word: u32) -> usize {
    match word {
        0 => 0,
        1 | FLOAT_ONE => 1,
        _ if Simpler::Rounded.of(word) == word => 2,
        _ => 3,
    }
}

/// How many words may still say something about the user's data: all but the rounded ones, and
/// the small integers, which are sizes and indices that the shader needs.
pub fn count_private_words(run: &RunSettings) -> usize {
    const SMALL: u32 = 256;
    let is_private = |&word: &u32| oddness(word) == 3 && (word as i32).unsigned_abs() >= SMALL;
    let stores = run.data.iter().flat_map(|data| &data.stores);
    stores
        .flat_map(|store| words(&store.bytes))
        .filter(is_private)
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rounded_word_keeps_its_sign_and_its_size_and_is_plain() {
        let float = f32::to_bits;
        let cases = [
            (1135, 1280),
            (7, 7),
            (-37_i32 as u32, -40_i32 as u32),
            (float(-0.7312), float(-0.625)),
        ];
        for (word, rounded) in cases {
            assert_eq!(Simpler::Rounded.of(word), rounded);
            assert!(oddness(rounded) < 3);
        }
    }
}
