//! The words around a number that change what it means. The prompt asks Claude for plain forms, so these lists need
//! only the commonest habits of a few languages. Words are in lower case, with `|` between them.

pub const MONTHS: &str = "jan(?:uary|uar|vier|v)?|feb(?:ruary|ruar|rero)?|mar(?:ch|s|zo)?|apr(?:il)?|(?-i:May)|mai|mayo|\
    jun[ei]?o?|jul[yi]?o?|aug(?:ust)?|sep(?:t|tember|tembre|tiembre)?|o[ck]t(?:ober|obre|ubre)?|\
    nov(?:ember|embre|iembre)?|d[eé][cz](?:ember|embre)?|enero|abril|agosto|diciembre|févr(?:ier)?|avr(?:il)?|juin|\
    juil(?:let)?|août|märz";
pub const WEEKDAYS: &str = "(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tue|wed|thu|fri|sat|sun|\
    (?:mon|diens|donners|frei|sams|sonn)tag|mittwoch|(?:lun|mar|mercre|jeu|vendre|same)di|dimanche";

/// A word after a number, and the power of ten that it stands for. Of two that start alike, the longer comes first.
pub const SCALES: [(&str, i64); 4] = [
    ("thousand|tausend|tsd|mille|k", 3),
    (
        "milliarden|milliarde|milliards|milliard|billion|mrd|mds|md|bn|b",
        9,
    ),
    ("millionen|millions|million|mio|m", 6),
    ("trillion", 12),
];

pub const PERCENT: &str =
    "%|percent|per cent|point|pt|pp|prozent|pour cent|pourcent|por ciento|パーセン|ポイント";
pub const CURRENCY_SIGNS: [char; 6] = ['$', '¥', '￥', '€', '£', '₩'];
pub const CURRENCY_CODES: &str =
    "USD|JPY|EUR|GBP|AUD|CAD|CHF|CNY|KRW|INR|SGD|HKD|NZD|TWD|BRL|MXN|SEK|RM|Rs";
pub const CURRENCIES: &str = "$|€|£|usd|eur|dollar|us-dollar|yen|円|ドル|米ドル";
/// Things that are counted. A number before one of these is no date, whatever comes before it.
pub const COUNTED: &str = "orders|items|units|customers|products|lines|rows|bestellungen|stück|kunden|commandes|unités|\
    clients|件|個|点|人|名";
pub const PERIODS: &str =
    "day|week|month|tag|woche|monat|jour|semaine|mois|derniers|dernières|日|週|か月|ヶ月|カ月|ヵ月";

/// A bare number after one of these may be a day of the month.
pub const BEFORE_DAYS: &str = "the|am|vom|le|les|du|au|et|el";
/// "For each", which Japanese writes with a 1.
pub const PER_ONE: &str =
    "件あたり|件当たり|人あたり|人当たり|日あたり|日当たり|点あたり|個あたり|件平均|日平均";
/// These say that a number is not rounded.
pub const EXACTLY: &str = "exactly|precisely|genau|exakt|exactement|précisément|ちょうど|きっかり";
/// What stands between the two ends of a range.
pub const RANGE_JOINTS: &str = "and|to|und|bis|et|à|-|–|〜|~";

/// These say that a number is near the true one, on either side.
pub const HEDGES_BEFORE: &str = "about|around|roughly|approximately|approx.|nearly|almost|over|under|above|below|than|some|\
    close to|~|≈|rund|etwa|ca.|circa|knapp|gut|über|unter|fast|als|environ|près de|plus de|moins de|presque|quelque|約|およそ|ほぼ";
pub const HEDGES_AFTER: &str = "+|ほど|強|弱|以上|超|近く|前後|程度|余り|あまり|台";

/// The starts of words for a change in each direction.
pub const RISES: &str = "rose|rise|risen|grew|grow|increas|up|gain|higher|jump|climb|stieg|gestiegen|anstieg|zuwachs|zugelegt|\
    höher|hausse|augment|progress|増|上昇|上回|伸び";
pub const FALLS: &str = "fell|fall|drop|declin|decreas|down|lower|less|fewer|loss|lost|minus|negative|below|shr|slip|dip|sank|\
    gesunken|rückgang|zurück|fiel|gefallen|weniger|niedriger|unter|baiss|recul|diminu|chut|moins|inférieur|repli|\
    減|低下|下回|下落|マイナス|少な|落ち";

pub fn each(words: &str) -> impl Iterator<Item = &str> {
    words.split('|')
}
