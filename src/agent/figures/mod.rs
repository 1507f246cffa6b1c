//! Holds the numbers in an answer against the results. A false alarm teaches people to ignore a true one, so a figure
//! is listed only if no fair reading of it is borne out.

mod grounds;
mod reading;
mod words;
mod written;

use jiff::civil::Date;

use crate::tools::Evidence;
use crate::value::{Measure, Number};
use grounds::{Ground, Grounds};
use reading::{Leeway, Reading, readings};
use written::{Written, figures, normalised};

const MAX_LISTED: usize = 20;

/// The figures of `answer`, as it spells them, that nothing bears out.
pub fn unverified(answer: &str, question: &str, evidence: &[Evidence], today: Date) -> Vec<String> {
    let answer = normalised(answer);
    let mut listed = Vec::new();
    if !answer.contains(|character: char| character.is_ascii_digit()) {
        return listed;
    }
    let grounds = Grounds::of(question, evidence, today);
    for written in figures(&answer) {
        let spelt = format!(
            "{}{}",
            written.digits,
            if written.after.starts_with('%') {
                "%"
            } else {
                ""
            }
        );
        if !Figure::new(&written).is_borne_out(&grounds) && !listed.contains(&spelt) {
            listed.push(spelt);
        }
        if listed.len() == MAX_LISTED {
            break;
        }
    }
    listed
}

/// Whether `answer` gives `number`, rounded to the digits that it shows and no further, and with its sign.
#[cfg(feature = "cli")]
pub fn mentions(answer: &str, number: &Number, measure: Option<Measure>) -> bool {
    let ground = Ground {
        number: number.clone(),
        measure,
        has_sign: true,
    };
    figures(&normalised(answer)).any(|written| {
        let has_right_sign = if *number < Number::ZERO {
            written.has_minus() || written.is_in_sentence_with(words::FALLS)
        } else {
            !written.is_size_of(words::FALLS)
        };
        let figure = Figure::new(&written);
        // A zero says nothing of a number that is not one.
        let is_telling = |reading: &&Reading| reading.value.is_zero() == number.is_zero();
        has_right_sign
            && readings(written.digits)
                .iter()
                .filter(is_telling)
                .any(|reading| figure.fits(reading, &ground, Leeway::DigitsShown))
    })
}

/// A figure, and what the words around it say of it.
struct Figure<'w> {
    written: &'w Written<'w>,
    form: Form,
    is_hedged: bool,
    is_exact: bool,
    has_minus: bool,
    is_a_rise: bool,
}

#[derive(PartialEq)]
enum Form {
    Percentage,
    /// The Japanese 割.
    Tenths,
    Money,
    Counted,
    Bare,
}

impl<'w> Figure<'w> {
    fn new(written: &'w Written<'w>) -> Self {
        let form = if written.is_percentage() {
            Form::Percentage
        } else if written.is_before("割") {
            Form::Tenths
        } else if written.is_money() {
            Form::Money
        } else if written.is_before(words::COUNTED) {
            Form::Counted
        } else {
            Form::Bare
        };
        let has_minus = written.has_minus();
        let speaks_of_a_rise = written.before.ends_with('+')
            || (written.is_in_sentence_with(words::RISES)
                && !written.is_in_sentence_with(words::FALLS));
        Self {
            written,
            form,
            is_hedged: written.is_hedged(),
            is_exact: written.is_after(words::EXACTLY),
            has_minus,
            is_a_rise: speaks_of_a_rise && !has_minus,
        }
    }

    fn is_borne_out(&self, grounds: &Grounds) -> bool {
        let digits = self.written.digits;
        let is_borne = |digits: &str| {
            readings(digits)
                .iter()
                .any(|reading| self.reading_is_borne_out(reading, grounds))
        };
        // A space may join thousands or part two numbers. So may a comma, where it leaves no groups of three.
        let separators: &[char] = if readings(digits).is_empty() {
            &[' ', ',', '.']
        } else {
            &[' ']
        };
        let is_a_list = digits.contains(separators) && !digits.ends_with(char::is_alphabetic);
        let with_shared_scale = self
            .written
            .scale_of_range()
            .map(|scale| format!("{digits}{scale}"));
        is_borne(digits)
            || with_shared_scale.is_some_and(|scaled| is_borne(&scaled))
            || (is_a_list && digits.split(separators).all(is_borne))
    }

    fn reading_is_borne_out(&self, reading: &Reading, grounds: &Grounds) -> bool {
        let may_be_a_period = self.written.is_before(words::PERIODS)
            || (self.form == Form::Bare && self.written.is_after(words::BEFORE_DAYS));
        let is_period = may_be_a_period && grounds.periods.contains(&reading.value);
        let is_plain = self.form == Form::Bare && !self.written.digits.contains([',', '.']);
        let leeway = |ground: &Ground| match ground.measure {
            _ if self.is_hedged => Leeway::Hedged,
            _ if self.is_exact => Leeway::DigitsShown,
            // Nobody rounds a count without saying so.
            Some(Measure::Count) => Leeway::DigitsShown,
            _ => Leeway::ZerosAtEnd,
        };
        is_period
            || (is_plain && grounds.years.contains(&reading.value))
            || grounds
                .numbers
                .iter()
                .any(|ground| self.fits(reading, ground, leeway(ground)))
    }

    fn fits(&self, reading: &Reading, ground: &Ground, leeway: Leeway) -> bool {
        let is_negative = ground.number < Number::ZERO;
        let has_wrong_sign = ground.has_sign
            && if is_negative {
                self.is_a_rise
            } else {
                self.has_minus && !ground.number.is_zero()
            };
        let stands_for = |power: &i64| match power {
            0 => reading.stands_for(&ground.number, leeway),
            _ => reading
                .shifted(*power)
                .is_some_and(|reading| reading.stands_for(&ground.number, leeway)),
        };
        !has_wrong_sign && self.powers(ground.measure).iter().any(stands_for)
    }

    /// The powers of ten that take this figure to a number of some measure. There are none where it cannot be one.
    fn powers(&self, measure: Option<Measure>) -> &'static [i64] {
        use Measure::{Count, Money, Percent, Ratio};
        match (&self.form, measure) {
            (Form::Percentage, Some(Percent)) => &[0],
            (Form::Percentage, Some(Ratio)) => &[-2],
            (Form::Percentage, None) => &[0, -2],
            (Form::Tenths, Some(Percent)) => &[1],
            (Form::Tenths, Some(Ratio) | None) => &[-1],
            (Form::Money, Some(Money) | None)
            | (Form::Counted, Some(Count | Ratio) | None)
            | (Form::Bare, _) => &[0],
            _ => &[],
        }
    }
}
