//! Exact decimal numbers. Nothing here passes through a float.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};

use super::Overflow;

/// DynamoDB stores 38 digits between 1e-130 and 1e126, so products of several stored numbers still fit.
const MAX_DIGITS: i64 = 500;
/// The most digits that an `i64` always holds.
const SMALL_DIGITS: u8 = 18;
/// A quotient gets this many significant digits or one more, so that it usually stays small.
const QUOTIENT_DIGITS: i64 = 17;

/// Money and counts fit a machine word, where arithmetic allocates nothing; the rest is a `BigDecimal`.
#[derive(Clone, Debug)]
pub enum Number {
    /// `digits / 10^scale`, with `scale` at most [`SMALL_DIGITS`].
    Small(i64, u8),
    Big(Arc<BigDecimal>),
}

use Number::{Big, Small};

const POWERS: [i64; SMALL_DIGITS as usize + 1] = {
    let mut powers = [1; SMALL_DIGITS as usize + 1];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

impl Number {
    pub const ZERO: Self = Small(0, 0);

    /// Reads decimal text, with an optional exponent. `None` if it is no number or is out of range.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        Self::parse_small(text).or_else(|| Self::parse_big(str::from_utf8(text).ok()?.trim()))
    }

    #[inline]
    fn parse_small(text: &[u8]) -> Option<Self> {
        let (sign, unsigned) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
        if unsigned.len() > SMALL_DIGITS as usize || !unsigned.last()?.is_ascii_digit() {
            return None;
        }
        let (mut digits, mut scale) = (0, 0);
        for (at, byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if scale == 0 => scale = (unsigned.len() - at - 1) as u8,
                _ => return None,
            }
        }
        Some(Small(sign * digits, scale))
    }

    #[cold]
    fn parse_big(text: &str) -> Option<Self> {
        // `BigDecimal` would also take underscores, and a sign after the point.
        let plain = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        if !plain || text.len() > MAX_DIGITS as usize || text.contains(".-") || text.contains(".+")
        {
            return None;
        }
        Self::from_big(BigDecimal::from_str(text).ok()?).ok()
    }

    fn from_big(big: BigDecimal) -> Result<Self, Overflow> {
        let scale = big.fractional_digit_count();
        if !(-MAX_DIGITS..=MAX_DIGITS).contains(&scale) {
            return Err(Overflow::Number);
        }
        let big = if scale < 0 { big.with_scale(0) } else { big };
        let (digits, scale) = big.as_bigint_and_scale();
        match digits.to_i64() {
            Some(digits) if scale <= SMALL_DIGITS.into() => Ok(Small(digits, scale as u8)),
            // A decimal digit takes 3.32 bits.
            _ if digits.bits() as i64 > MAX_DIGITS * 10 / 3 => Err(Overflow::Number),
            _ => Ok(Big(Arc::new(big))),
        }
    }

    fn big(&self) -> BigDecimal {
        match self {
            Small(digits, scale) => BigDecimal::new((*digits).into(), (*scale).into()),
            Big(big) => BigDecimal::clone(big),
        }
    }

    /// Both numbers' digits at their common scale, if both are small.
    #[inline]
    fn aligned(&self, other: &Self) -> Option<(i128, i128, u8)> {
        let (&Small(a, a_scale), &Small(b, b_scale)) = (self, other) else {
            return None;
        };
        let scale = a_scale.max(b_scale);
        let raise = |digits: i64, from: u8| {
            i128::from(digits) * i128::from(POWERS[usize::from(scale - from)])
        };
        Some((raise(a, a_scale), raise(b, b_scale), scale))
    }

    #[inline]
    fn from_wide(digits: i128, scale: i64) -> Result<Self, Overflow> {
        match i64::try_from(digits) {
            Ok(digits) if scale <= SMALL_DIGITS.into() => Ok(Small(digits, scale as u8)),
            _ => Self::from_big(BigDecimal::new(digits.into(), scale)),
        }
    }

    #[inline]
    pub fn plus(&self, other: &Self) -> Result<Self, Overflow> {
        match self.aligned(other) {
            Some((a, b, scale)) => Self::from_wide(a + b, scale.into()),
            None => Self::from_big(self.big() + other.big()),
        }
    }

    /// Adds in place. A running sum soon has the finest scale, and then stays in its machine word.
    #[inline]
    pub fn accumulate(&mut self, other: &Self) -> Result<(), Overflow> {
        if let (Small(sum, scale), Small(more, more_scale)) = (&mut *self, other)
            && let Some(raised) = scale
                .checked_sub(*more_scale)
                .and_then(|shift| more.checked_mul(POWERS[usize::from(shift)]))
            && let Some(total) = sum.checked_add(raised)
        {
            *sum = total;
        } else {
            *self = self.plus(other)?;
        }
        Ok(())
    }

    pub fn minus(&self, other: &Self) -> Result<Self, Overflow> {
        self.plus(&other.negated())
    }

    #[inline]
    pub fn times(&self, other: &Self) -> Result<Self, Overflow> {
        match (self, other) {
            (&Small(a, a_scale), &Small(b, b_scale)) => {
                Self::from_wide(i128::from(a) * i128::from(b), (a_scale + b_scale).into())
            }
            _ => Self::from_big(self.big() * other.big()),
        }
    }

    /// The quotient, rounded half away from zero; `None` for a zero divisor.
    pub fn divided_by(&self, other: &Self) -> Result<Option<Self>, Overflow> {
        if other.is_zero() {
            return Ok(None);
        }
        let ((a_length, a_scale), (b_length, b_scale)) = (self.shape(), other.shape());
        let magnitude = (a_length - a_scale) - (b_length - b_scale);
        let scale = (QUOTIENT_DIGITS - magnitude).max(a_scale).max(b_scale);
        let shift = (scale + b_scale - a_scale) as u32;
        if let (&Small(a, _), &Small(b, _)) = (self, other)
            && let Some(twice) = 10i128
                .checked_pow(shift)
                .and_then(|power| power.checked_mul(2 * i128::from(a)))
        {
            let halves = twice / i128::from(b);
            return Self::from_wide((halves + halves.signum()) / 2, scale)
                .map(|number| Some(number.trimmed()));
        }
        let (a, b) = (
            self.big().into_bigint_and_scale().0,
            other.big().into_bigint_and_scale().0,
        );
        let halves: BigInt = a * BigInt::from(10).pow(shift) * 2 / b;
        Self::from_big(BigDecimal::new((&halves + halves.signum()) / 2, scale).normalized())
            .map(Some)
    }

    /// The remainder, with the sign of `self`; `None` for a zero divisor.
    pub fn remainder(&self, other: &Self) -> Result<Option<Self>, Overflow> {
        match self.aligned(other) {
            _ if other.is_zero() => Ok(None),
            Some((a, b, scale)) => Self::from_wide(a % b, scale.into()).map(Some),
            None => Self::from_big(self.big() % other.big()).map(Some),
        }
    }

    /// How many digits there are, and how many of them follow the point.
    fn shape(&self) -> (i64, i64) {
        match self {
            Small(digits, scale) => (
                i64::from(digits.unsigned_abs().max(1).ilog10()) + 1,
                (*scale).into(),
            ),
            Big(big) => (big.digits() as i64, big.fractional_digit_count()),
        }
    }

    pub fn negated(&self) -> Self {
        match self {
            &Small(digits, scale) if digits != i64::MIN => Small(-digits, scale),
            _ => Big(Arc::new(-self.big())),
        }
    }

    pub fn abs(&self) -> Self {
        if *self < Self::ZERO {
            self.negated()
        } else {
            self.clone()
        }
    }

    pub fn rounded(&self, places: i64, mode: RoundingMode) -> Result<Self, Overflow> {
        if places >= self.shape().1 {
            return Ok(self.clone());
        }
        if let (&Small(digits, scale), 0..) = (self, places) {
            let unit = POWERS[usize::from(scale) - places as usize];
            let (kept, rest) = (digits / unit, digits % unit);
            let away = match mode {
                RoundingMode::HalfUp => rest.abs() * 2 >= unit,
                RoundingMode::Floor => rest < 0,
                RoundingMode::Ceiling => rest > 0,
                _ => false,
            };
            return Ok(Small(
                kept + if away { rest.signum() } else { 0 },
                places as u8,
            ));
        }
        Self::from_big(self.big().with_scale_round(places.max(-MAX_DIGITS), mode))
    }

    /// `self * 10^power`, exactly.
    pub fn shifted(&self, power: i64) -> Result<Self, Overflow> {
        self.times(&Self::from_big(BigDecimal::new(1.into(), -power))?)
    }

    pub fn is_zero(&self) -> bool {
        match self {
            Small(digits, _) => *digits == 0,
            Big(big) => big.is_zero(),
        }
    }

    /// The value, if it is a whole number that fits.
    pub fn to_integer(&self) -> Option<i64> {
        match self.trimmed() {
            Small(digits, 0) => Some(digits),
            _ => None,
        }
    }

    /// The one spelling that equal numbers share.
    fn trimmed(&self) -> Self {
        match *self {
            Small(mut digits, mut scale) => {
                while scale > 0 && digits % 10 == 0 {
                    (digits, scale) = (digits / 10, scale - 1);
                }
                Small(digits, scale)
            }
            Big(ref big) => Self::from_big(big.normalized()).unwrap_or_else(|_| self.clone()),
        }
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Small(integer, 0)
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.aligned(other) {
            Some((a, b, _)) => a.cmp(&b),
            None => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.trimmed() {
            Small(digits, scale) => (digits, scale).hash(state),
            Big(big) => big.as_bigint_and_scale().hash(state),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.trimmed() {
            Small(digits, 0) => write!(out, "{digits}"),
            Small(digits, scale) => {
                let (sign, unit) = (
                    if digits < 0 { "-" } else { "" },
                    POWERS[usize::from(scale)].unsigned_abs(),
                );
                let (whole, fraction) =
                    (digits.unsigned_abs() / unit, digits.unsigned_abs() % unit);
                write!(
                    out,
                    "{sign}{whole}.{fraction:0width$}",
                    width = scale.into()
                )
            }
            Big(big) => big.write_plain_string(out),
        }
    }
}
