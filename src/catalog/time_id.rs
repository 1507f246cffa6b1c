//! Ids that begin with the time at which they were made, and so sort by it.

use bigdecimal::ToPrimitive;
use bigdecimal::num_bigint::BigUint;
use jiff::Timestamp;

const CROCKFORD: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const BASE_62: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

const ULID_CHARACTERS: usize = 26;
const ULID_TIME_CHARACTERS: usize = 10;
const UUID_CHARACTERS: usize = 36;
const KSUID_CHARACTERS: usize = 27;
/// A KSUID counts seconds from this one, in May 2014.
const KSUID_EPOCH: i64 = 1_400_000_000;
const KSUID_RANDOM_BITS: usize = 128;
/// A ULID and a UUID give the milliseconds since 1970 in 48 bits.
const LAST_MILLISECOND: i64 = (1 << 48) - 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeId {
    Ulid,
    /// As a library that puts its keys in lower case leaves one.
    LowerUlid,
    Ksuid,
    Uuid7,
}

impl TimeId {
    /// Each kind, and the config's word for it.
    pub const ALL: [(Self, &str); 4] = [
        (Self::Ulid, "ulid"),
        (Self::LowerUlid, "ulid_lower"),
        (Self::Ksuid, "ksuid"),
        (Self::Uuid7, "uuid7"),
    ];

    /// `None` if `id` is not of this kind.
    pub fn time_of(self, id: &str) -> Option<Timestamp> {
        match self {
            Self::Ulid | Self::LowerUlid if id.len() == ULID_CHARACTERS => {
                let digits = digits_of(id, &self.alphabet())?;
                let time = digits[..ULID_TIME_CHARACTERS].iter();
                Timestamp::from_millisecond(time.fold(0, |sum, digit| sum * 32 + i64::from(*digit)))
                    .ok()
            }
            Self::Ksuid if id.len() == KSUID_CHARACTERS => {
                let number = BigUint::from_radix_be(&digits_of(id, BASE_62)?, 62)?;
                let seconds = (number >> KSUID_RANDOM_BITS).to_u32()?;
                Timestamp::from_second(KSUID_EPOCH + i64::from(seconds)).ok()
            }
            Self::Uuid7 if id.len() == UUID_CHARACTERS && id.get(13..15) == Some("-7") => {
                let hexadecimal = id.get(..13)?.replacen('-', "", 1);
                let milliseconds = i64::from_str_radix(&hexadecimal, 16).ok()?;
                let time = Timestamp::from_millisecond(milliseconds).ok()?;
                // One in capitals would sort elsewhere.
                id.starts_with(&self.start_at(time)).then_some(time)
            }
            _ => None,
        }
    }

    /// A text that sorts after every id of an earlier second, and before every id made at `time` or later.
    pub fn start_at(self, time: Timestamp) -> String {
        let milliseconds = time.as_millisecond().clamp(0, LAST_MILLISECOND);
        match self {
            Self::Ulid | Self::LowerUlid => spelt(
                &(milliseconds as u64).into(),
                &self.alphabet(),
                ULID_TIME_CHARACTERS,
            ),
            Self::Ksuid => {
                let seconds = (time.as_second() - KSUID_EPOCH).clamp(0, u32::MAX.into());
                spelt(
                    &(BigUint::from(seconds as u64) << KSUID_RANDOM_BITS),
                    BASE_62,
                    KSUID_CHARACTERS,
                )
            }
            Self::Uuid7 => format!("{:08x}-{:04x}", milliseconds >> 16, milliseconds & 0xffff),
        }
    }

    fn alphabet(self) -> [u8; 32] {
        match self {
            Self::LowerUlid => CROCKFORD.map(|letter| letter.to_ascii_lowercase()),
            _ => *CROCKFORD,
        }
    }
}

fn digits_of(text: &str, alphabet: &[u8]) -> Option<Vec<u8>> {
    text.bytes()
        .map(|letter| Some(alphabet.binary_search(&letter).ok()? as u8))
        .collect()
}

fn spelt(number: &BigUint, alphabet: &[u8], width: usize) -> String {
    let digits = number.to_radix_be(alphabet.len() as u32);
    let letters: String = digits
        .iter()
        .map(|digit| char::from(alphabet[usize::from(*digit)]))
        .collect();
    format!("{letters:0>width$}")
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;

    use super::*;

    /// The examples of the ULID reference library, of Segment's KSUID and of RFC 9562.
    const EXAMPLES: [(TimeId, &str, &str); 4] = [
        (
            TimeId::Ulid,
            "01ARYZ6S41TSV4RRFFQ69G5FAV",
            "2016-07-30T22:36:16.385Z",
        ),
        (
            TimeId::LowerUlid,
            "01aryz6s41tsv4rrffq69g5fav",
            "2016-07-30T22:36:16.385Z",
        ),
        (
            TimeId::Ksuid,
            "0ujtsYcgvSTl8PAuAdqWYSMnLOv",
            "2017-10-10T04:00:47Z",
        ),
        (
            TimeId::Uuid7,
            "017f22e2-79b0-7cc3-98c4-dc0c0c07398f",
            "2022-02-22T19:22:22Z",
        ),
    ];

    #[test]
    fn an_id_gives_its_time_and_sorts_between_that_second_and_the_next() {
        for (kind, id, time) in EXAMPLES {
            let time: Timestamp = time.parse().unwrap();
            assert_eq!(kind.time_of(id), Some(time), "{id}");
            assert!(
                *kind.start_at(time) <= *id && *id < *kind.start_at(time + 1.second()),
                "{id}"
            );
        }
    }

    #[test]
    fn no_kind_reads_the_id_of_another() {
        for (kind, ..) in EXAMPLES {
            let read = EXAMPLES
                .iter()
                .filter(|(_, id, _)| kind.time_of(id).is_some());
            assert_eq!(read.count(), 1, "{kind:?}");
        }
        assert_eq!(
            TimeId::Uuid7.time_of("9dbea317-4a2d-4e67-a6f8-5a23259a2fc8"),
            None
        );
    }
}
