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
/// A decimal digit takes 3.32 bits.
const MAX_BITS: i64 = MAX_DIGITS * 10 / 3;
/// The most digits that an `i64` always holds.
const SMALL_DIGITS: u8 = 18;
/// A quotient gets this many significant digits or one more, so that it usually stays small.
const QUOTIENT_DIGITS: i64 = 17;
/// What a big number takes besides its digits.
const BIG_BYTES: usize = 96;

/// Money and counts fit a machine word, where arithmetic allocates nothing; the rest is a `BigDecimal`.
#[derive(Clone, Debug)]
pub enum Number {
    /// `digits / 10^scale`, with `scale` at most [`SMALL_DIGITS`].
    Small(i64, u8),
    /// Any other.
    Big(Arc<BigDecimal>),
}

use Number::{Big, Small};

/// Two small numbers' digits, at the finer of their scales.
struct Aligned {
    left: i128,
    right: i128,
    scale: i64,
}

/// `POWERS[n]` is `10^n`.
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
    /// The sum of no numbers.
    pub const ZERO: Self = Small(0, 0);

    /// Reads decimal text, with an optional exponent. `None` if it is no number or is out of range.
    #[inline]
    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Some(small) = Self::parse_small(text) {
            return Some(small);
        }
        Self::parse_big(str::from_utf8(text).ok()?.trim())
    }

    /// The fast path, for a few plain digits with at most a minus sign and a point.
    #[inline]
    fn parse_small(text: &[u8]) -> Option<Self> {
        let sign = if text.starts_with(b"-") { -1 } else { 1 };
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        // The length keeps `digits` from overflowing. With a digit last, a point always leaves `scale` above zero,
        // which is how a second point is caught.
        if unsigned.len() > SMALL_DIGITS as usize || !unsigned.last()?.is_ascii_digit() {
            return None;
        }
        let mut digits = 0;
        let mut scale = 0;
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
        let is_plain = text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        let has_signed_fraction = text.contains(".-") || text.contains(".+");
        if !is_plain || has_signed_fraction || text.len() > MAX_DIGITS as usize {
            return None;
        }
        Self::from_big(BigDecimal::from_str(text).ok()?).ok()
    }

    /// Checks the range, and gives the small form where it fits. The scale that comes out is never negative.
    fn from_big(big: BigDecimal) -> Result<Self, Overflow> {
        let scale = big.fractional_digit_count();
        if !(-MAX_DIGITS..=MAX_DIGITS).contains(&scale) {
            return Err(Overflow::Number);
        }
        let big = if scale < 0 { big.with_scale(0) } else { big };
        let (digits, scale) = big.as_bigint_and_scale();
        match digits.to_i64() {
            Some(digits) if scale <= SMALL_DIGITS.into() => Ok(Small(digits, scale as u8)),
            _ if digits.bits() as i64 > MAX_BITS => Err(Overflow::Number),
            _ => Ok(Big(Arc::new(big))),
        }
    }

    fn big(&self) -> BigDecimal {
        match self {
            Small(digits, scale) => BigDecimal::new((*digits).into(), (*scale).into()),
            Big(big) => BigDecimal::clone(big),
        }
    }

    /// `None` unless both are small. An `i64` times `10^18` is far within an `i128`, and so is the sum of two.
    #[inline]
    fn aligned(&self, other: &Self) -> Option<Aligned> {
        let (&Small(left, left_scale), &Small(right, right_scale)) = (self, other) else {
            return None;
        };
        let scale = left_scale.max(right_scale);
        let raise = |digits: i64, from: u8| {
            i128::from(digits) * i128::from(POWERS[usize::from(scale - from)])
        };
        Some(Aligned {
            left: raise(left, left_scale),
            right: raise(right, right_scale),
            scale: scale.into(),
        })
    }

    /// `digits / 10^scale`, for a `scale` that is not negative.
    #[inline]
    fn from_wide(digits: i128, scale: i64) -> Result<Self, Overflow> {
        match i64::try_from(digits) {
            Ok(digits) if scale <= SMALL_DIGITS.into() => Ok(Small(digits, scale as u8)),
            _ => Self::from_big(BigDecimal::new(digits.into(), scale)),
        }
    }

    /// The exact sum.
    #[inline]
    pub fn plus(&self, other: &Self) -> Result<Self, Overflow> {
        match self.aligned(other) {
            Some(Aligned { left, right, scale }) => Self::from_wide(left + right, scale),
            None => Self::from_big(self.big() + other.big()),
        }
    }

    /// Adds in place. A running sum soon has the finest scale, and then stays in its machine word.
    #[inline]
    pub fn accumulate(&mut self, other: &Self) -> Result<(), Overflow> {
        if let (Small(sum, scale), Small(more, more_scale)) = (&mut *self, other)
            && let Some(shift) = scale.checked_sub(*more_scale)
            && let Some(raised) = more.checked_mul(POWERS[usize::from(shift)])
            && let Some(total) = sum.checked_add(raised)
        {
            *sum = total;
        } else {
            *self = self.plus(other)?;
        }
        Ok(())
    }

    /// The exact difference.
    pub fn minus(&self, other: &Self) -> Result<Self, Overflow> {
        self.plus(&other.negated())
    }

    /// The exact product.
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
        // Zeros after the point must not add digits to a quotient, since each source pads numbers in its own way.
        self.normalized()?.quotient(&other.normalized()?)
    }

    fn quotient(&self, other: &Self) -> Result<Option<Self>, Overflow> {
        let magnitude = self.whole_digits() - other.whole_digits();
        // A dividend with more digits than that loses none of them to a power of ten.
        let scale = (QUOTIENT_DIGITS - magnitude)
            .max(self.scale() + (other.whole_digits() - 1).max(0))
            .max(other.scale());
        // The quotient's digits are `dividend * 10^shift / divisor`. Working out twice that keeps one more bit, which
        // says whether to round away from zero.
        let shift = (scale + other.scale() - self.scale()) as u32;
        if let (&Small(dividend, _), &Small(divisor, _)) = (self, other)
            && let Some(power) = 10i128.checked_pow(shift)
            && let Some(twice) = power.checked_mul(2 * i128::from(dividend))
        {
            let halves = twice / i128::from(divisor);
            let quotient = Self::from_wide((halves + halves.signum()) / 2, scale)?;
            return Ok(Some(quotient.trimmed()));
        }
        let (dividend, _) = self.big().into_bigint_and_scale();
        let (divisor, _) = other.big().into_bigint_and_scale();
        let halves: BigInt = dividend * BigInt::from(10).pow(shift) * 2 / divisor;
        let quotient = BigDecimal::new((&halves + halves.signum()) / 2, scale);
        Self::from_big(quotient.normalized()).map(Some)
    }

    /// The remainder, with the sign of `self`; `None` for a zero divisor.
    pub fn remainder(&self, other: &Self) -> Result<Option<Self>, Overflow> {
        if other.is_zero() {
            return Ok(None);
        }
        let remainder = match self.aligned(other) {
            Some(Aligned { left, right, scale }) => Self::from_wide(left % right, scale)?,
            None => Self::from_big(self.big() % other.big())?,
        };
        Ok(Some(remainder))
    }

    /// The same, with no zero at the end of its fraction.
    fn normalized(&self) -> Result<Self, Overflow> {
        match self {
            Small(..) => Ok(self.clone().trimmed()),
            Big(big) => Self::from_big(big.normalized()),
        }
    }

    /// Its digits as a whole number and how many of them follow the point, if a machine word holds them.
    pub(crate) fn digits_and_scale(&self) -> Option<(i64, u32)> {
        match self.normalized().ok()? {
            Small(digits, scale) => Some((digits, scale.into())),
            Big(_) => None,
        }
    }

    /// How many digits follow the point.
    fn scale(&self) -> i64 {
        match self {
            Small(_, scale) => i64::from(*scale),
            Big(big) => big.fractional_digit_count(),
        }
    }

    /// How far before the point the first digit stands: 3 for 123.4, and -1 for 0.05.
    fn whole_digits(&self) -> i64 {
        let length = match self {
            Small(digits, _) => i64::from(digits.unsigned_abs().max(1).ilog10()) + 1,
            Big(big) => big.digits() as i64,
        };
        length - self.scale()
    }

    /// The same with the other sign.
    pub fn negated(&self) -> Self {
        match self {
            &Small(digits, scale) if digits != i64::MIN => Small(-digits, scale),
            _ => Big(Arc::new(-self.big())),
        }
    }

    /// The same without its sign.
    pub fn abs(&self) -> Self {
        if *self < Self::ZERO {
            self.negated()
        } else {
            self.clone()
        }
    }

    /// Rounds to `places` after the point, or to tens, hundreds and so on if that is negative.
    ///
    /// `mode` must be `HalfUp`, `Floor`, `Ceiling` or `Down`. The fast path takes any other for `Down`.
    pub fn rounded(&self, places: i64, mode: RoundingMode) -> Result<Self, Overflow> {
        if places >= self.scale() {
            return Ok(self.clone());
        }
        if let Small(digits, scale) = *self
            && places >= 0
        {
            let unit = POWERS[usize::from(scale) - places as usize];
            let kept = digits / unit;
            let rest = digits % unit;
            let goes_away_from_zero = match mode {
                RoundingMode::HalfUp => rest.abs() * 2 >= unit,
                RoundingMode::Floor => rest < 0,
                RoundingMode::Ceiling => rest > 0,
                _ => false,
            };
            let step = if goes_away_from_zero {
                rest.signum()
            } else {
                0
            };
            return Ok(Small(kept + step, places as u8));
        }
        Self::from_big(self.big().with_scale_round(places.max(-MAX_DIGITS), mode))
    }

    /// To as many digits as a quotient has; `None` for a negative number.
    pub fn square_root(&self) -> Option<Self> {
        let digits = QUOTIENT_DIGITS.max(self.whole_digits()) as u64 + 3;
        let root = self
            .big()
            .sqrt_with_context(&bigdecimal::Context::default().with_prec(digits)?)?;
        Self::from_big(root.normalized()).ok()
    }

    /// Exact for a whole exponent, and otherwise good to 15 digits; `None` where there is no real power.
    pub fn power(&self, exponent: &Self) -> Result<Option<Self>, Overflow> {
        let Some(times) = exponent.to_integer() else {
            let float = |number: &Self| number.big().to_f64().unwrap_or(f64::NAN);
            let power = float(self).powf(float(exponent));
            return if power.is_infinite() {
                Err(Overflow::Number)
            } else {
                Ok(Self::parse(format!("{power:.14e}").as_bytes()))
            };
        };
        let mut power = Self::from(1);
        for bit in (0..u64::BITS - times.unsigned_abs().leading_zeros()).rev() {
            power = power.times(&power)?;
            if times.unsigned_abs() >> bit & 1 == 1 {
                power = power.times(self)?;
            }
        }
        if times < 0 {
            Self::from(1).divided_by(&power)
        } else {
            Ok(Some(power))
        }
    }

    /// `self * 10^power`, exactly.
    pub fn shifted(&self, power: i64) -> Result<Self, Overflow> {
        match u8::try_from(-power) {
            Ok(scale) if scale <= SMALL_DIGITS => self.times(&Small(1, scale)),
            _ => self.times(&Self::from_big(BigDecimal::new(1.into(), -power))?),
        }
    }

    /// About how much memory it holds besides its own size.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        match self {
            Small(..) => 0,
            Big(big) => BIG_BYTES + big.as_bigint_and_scale().0.bits() as usize / 8,
        }
    }

    /// True of `0.00` too.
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
                    digits /= 10;
                    scale -= 1;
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
            Some(Aligned { left, right, .. }) => left.cmp(&right),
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

/// Equal numbers must hash alike, or 1.5 and 1.50 would fall into different groups.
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
                let sign = if digits < 0 { "-" } else { "" };
                let width = usize::from(scale);
                let unit = POWERS[width].unsigned_abs();
                let whole = digits.unsigned_abs() / unit;
                let fraction = digits.unsigned_abs() % unit;
                write!(out, "{sign}{whole}.{fraction:0width$}")
            }
            Big(big) => big.write_plain_string(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use bigdecimal::{BigDecimal, RoundingMode};
    use proptest::prelude::*;

    use super::{Number, Overflow};

    fn number(text: &str) -> Number {
        Number::parse(text.as_bytes()).unwrap()
    }

    fn quotient(dividend: &str, divisor: &str) -> String {
        let quotient = number(dividend).divided_by(&number(divisor));
        quotient.unwrap().unwrap().to_string()
    }

    fn rounded(text: &str, places: i64, mode: RoundingMode) -> String {
        number(text).rounded(places, mode).unwrap().to_string()
    }

    #[test]
    fn tenths_add_up_exactly() {
        let sum = number("0.1").plus(&number("0.2")).unwrap();
        assert_eq!(sum.to_string(), "0.3");
    }

    #[test]
    fn a_number_prints_with_no_exponent_and_no_trailing_zeros() {
        assert_eq!(number("-0.050").to_string(), "-0.05");
        assert_eq!(number("1.5e3").to_string(), "1500");
        assert_eq!(number("1E-20").to_string(), "0.00000000000000000001");
    }

    #[test]
    fn text_that_is_no_plain_decimal_is_refused() {
        for text in ["", "-", "1.2.3", "1_000", "1,000", ".-5", "0x10", "NaN"] {
            assert_eq!(Number::parse(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_running_sum_outgrows_a_machine_word() {
        let mut sum = Number::from(i64::MAX);
        sum.accumulate(&Number::from(1)).unwrap();
        assert_eq!(sum.to_string(), "9223372036854775808");
    }

    #[test]
    fn the_least_machine_word_can_be_negated() {
        assert_eq!(
            Number::from(i64::MIN).negated().to_string(),
            "9223372036854775808"
        );
    }

    #[test]
    fn a_product_past_500_digits_overflows() {
        let huge = number("1e300");
        assert_eq!(huge.times(&huge), Err(Overflow::Number));
    }

    #[test]
    fn a_quotient_is_rounded_at_17_digits() {
        assert_eq!(quotient("1", "3"), "0.33333333333333333");
        assert_eq!(quotient("-2", "3"), "-0.66666666666666667");
    }

    #[test]
    fn a_zero_divisor_gives_no_value() {
        assert_eq!(number("1").divided_by(&number("0.00")), Ok(None));
        assert_eq!(number("1").remainder(&number("0.00")), Ok(None));
    }

    #[test]
    fn a_remainder_has_the_sign_of_the_dividend() {
        assert_eq!(
            number("-7.5").remainder(&number("2")),
            Ok(Some(number("-1.5")))
        );
        assert_eq!(
            number("7.5").remainder(&number("-2")),
            Ok(Some(number("1.5")))
        );
    }

    #[test]
    fn a_half_is_rounded_away_from_zero() {
        assert_eq!(rounded("2.345", 2, RoundingMode::HalfUp), "2.35");
        assert_eq!(rounded("-2.345", 2, RoundingMode::HalfUp), "-2.35");
    }

    #[test]
    fn floor_and_ceiling_follow_the_number_line() {
        assert_eq!(rounded("-1.5", 0, RoundingMode::Floor), "-2");
        assert_eq!(rounded("-1.5", 0, RoundingMode::Ceiling), "-1");
    }

    #[test]
    fn negative_places_round_before_the_point() {
        assert_eq!(rounded("1250", -2, RoundingMode::HalfUp), "1300");
    }

    #[test]
    fn only_a_whole_number_that_fits_is_an_integer() {
        assert_eq!(number("12.00").to_integer(), Some(12));
        assert_eq!(number("12.5").to_integer(), None);
        assert_eq!(number("1e19").to_integer(), None);
    }

    #[test]
    fn every_spelling_of_a_number_is_the_same_key() {
        let spellings = ["1.5", "1.50", "15e-1", "1.500000000000000000000000"];
        let keys = HashSet::from(spellings.map(number));
        assert_eq!(keys.len(), 1);
    }

    /// Decimals on both sides of the line between the small form and the big one.
    fn decimals() -> impl Strategy<Value = BigDecimal> {
        let digits = prop_oneof![
            -1000i128..1000i128,
            any::<i64>().prop_map(i128::from),
            any::<i128>()
        ];
        (digits, 0i64..24i64).prop_map(|(digits, scale)| BigDecimal::new(digits.into(), scale))
    }

    fn from_decimal(decimal: &BigDecimal) -> Number {
        number(&decimal.to_plain_string())
    }

    fn to_decimal(number: &Number) -> BigDecimal {
        number.to_string().parse().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 256,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn sums_differences_and_products_are_exact(a in decimals(), b in decimals()) {
            let left = from_decimal(&a);
            let right = from_decimal(&b);
            let mut running = left.clone();
            running.accumulate(&right).unwrap();
            prop_assert_eq!(to_decimal(&running), &a + &b);
            prop_assert_eq!(to_decimal(&left.plus(&right).unwrap()), &a + &b);
            prop_assert_eq!(to_decimal(&left.minus(&right).unwrap()), &a - &b);
            prop_assert_eq!(to_decimal(&left.times(&right).unwrap()), &a * &b);
        }

        #[test]
        fn numbers_are_ordered_by_value(a in decimals(), b in decimals()) {
            prop_assert_eq!(from_decimal(&a).cmp(&from_decimal(&b)), a.cmp(&b));
        }

        #[test]
        fn a_quotient_is_right_to_one_part_in_ten_to_the_16(a in decimals(), b in decimals()) {
            let divisor = from_decimal(&b);
            prop_assume!(!divisor.is_zero());
            let result = from_decimal(&a).divided_by(&divisor).unwrap().unwrap();
            let error: BigDecimal = to_decimal(&result) * &b - &a;
            let tolerance: BigDecimal = a.abs() * BigDecimal::new(1.into(), 16);
            prop_assert!(error.abs() <= tolerance);
        }
    }
}
