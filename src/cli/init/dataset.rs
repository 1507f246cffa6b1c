//! Works out one kind of item as a dataset: its fields, lines, key and indexes, and what is left to confirm.

use jiff::tz::TimeZone;
use serde_json::Value as Json;

use super::fields::{Field, lines_at, paths, text_at, usable_name};
use super::keys::{Explained, Explainer};
use super::kinds::Kind;
use super::{has_word, unused, words};
use crate::catalog::Stored;
use crate::cli::sample::{Keys, Table};
use crate::value::Type;

const MAX_LISTED: usize = 12;
const MAX_LISTED_PARTITIONS: usize = 40;

pub struct Dataset<'a> {
    pub name: String,
    pub table: &'a Table,
    pub mark: Option<(String, String)>,
    /// Patterns of the sort keys of other kinds, which its own key's pattern would let in.
    pub except: Vec<String>,
    pub fields: Vec<Field>,
    /// The table's own key, and then the indexes that hold any of these items.
    pub indexes: Vec<Index<'a>>,
    pub date_field: Option<usize>,
    pub lines: Vec<Lines>,
    pub links: Vec<Link>,
}

pub struct Index<'a> {
    pub keys: &'a Keys,
    /// One for each of its key attributes.
    pub templates: Vec<Explained>,
    /// Which items it holds, if not all that have its fields: `Err` where no condition tells.
    pub condition: Result<Option<String>, ()>,
}

pub struct Lines {
    pub name: String,
    pub path: Vec<String>,
    pub fields: Vec<Field>,
    pub links: Vec<Link>,
}

pub struct Link {
    pub name: String,
    pub dataset: String,
    pub by: String,
}

pub fn infer<'a>(table: &'a Table, kind: &Kind, kinds: &[Kind], zone: &TimeZone) -> Dataset<'a> {
    let items = &kind.items[..];
    let is_key = |path: &[String]| {
        table
            .keys
            .iter()
            .any(|keys| keys.attributes().any(|name| *name == path[0]))
    };
    let is_made_up = |path: &[String]| {
        is_generic(&path[0])
            || items
                .iter()
                .any(|item| text_at(item, path).is_some_and(|text| text.contains('#')))
    };
    let kind_attribute = kind.mark.as_ref().map(|(attribute, _)| attribute.as_str());
    let is_plumbing = |path: &[String]| {
        (is_key(path) && is_made_up(path))
            || table.ttl.as_ref() == Some(&path[0])
            || kind_attribute == Some(&path[0])
    };
    let mut fields = infer_fields(
        items,
        &[],
        |path| (!is_plumbing(path)).then(|| is_key(path)),
        zone,
    );

    let explainer = Explainer {
        items,
        kinds,
        kind_attribute,
        zone,
    };
    let mut indexes = Vec::new();
    for keys in &table.keys {
        let holds: Vec<_> = items
            .iter()
            .map(|item| keys.attributes().all(|name| item.get(name).is_some()))
            .collect();
        if holds.contains(&true) {
            let explain = |name: &String| {
                explainer.explain(
                    name,
                    keys.partition.contains(name),
                    keys.index.is_none(),
                    &mut fields,
                )
            };
            let templates: Vec<_> = keys.attributes().map(explain).collect();
            indexes.push(Index {
                keys,
                condition: sparse_condition(&holds, &templates, &fields),
                templates,
            });
        }
    }
    for (at, field) in fields.iter_mut().enumerate() {
        let leads = |index: &Index| {
            index.templates.iter().enumerate().any(|(n, t)| {
                t.fields.contains(&at)
                    && (n < index.keys.partition.len() || has_word(&field.name, "status state"))
            })
        };
        let is_few = field.ty == Type::Text
            && !has_word(&field.name, "id name note comment")
            && field.looks_closed(MAX_LISTED);
        field.is_listed = (is_few && table.is_whole && has_word(&field.name, "status state"))
            || (indexes.iter().any(leads) && field.looks_closed(MAX_LISTED_PARTITIONS));
        // A closed list would refuse the first order from a new country, so other values are only examples.
        if is_few && !field.is_listed && !field.is_private {
            field.description.get_or_insert(format!(
                "Such as {}.",
                Vec::from_iter(field.distinct()).join(", ")
            ));
        }
    }
    let lines = paths(items).into_iter().filter_map(|path| {
        let own = infer_fields(&lines_at(items, &path), &fields, |_| Some(false), zone);
        let name = format!("{}_{}", kind.name, words(&path.join(" ")).join("_"));
        own.iter().any(|field| !field.is_private).then_some(Lines {
            name,
            path,
            fields: own,
            links: Vec::new(),
        })
    });
    let lines = lines.collect();
    let longer = kinds.iter().filter(|other| {
        kind.mark.is_none()
            && other.words.len() > kind.words.len()
            && other.words.starts_with(&kind.words)
    });
    let except = longer
        .filter_map(|other| Some(format!("*#{}*", other.words.get(kind.words.len())?)))
        .collect();
    let date_field = choose_date(&fields, &indexes);
    Dataset {
        name: kind.name.clone(),
        table,
        mark: kind.mark.clone(),
        except,
        fields,
        indexes,
        date_field,
        lines,
        links: Vec::new(),
    }
}

/// `role` says whether an attribute is a key, or gives `None` to leave it out.
fn infer_fields(
    items: &[&Json],
    parents: &[Field],
    role: impl Fn(&[String]) -> Option<bool>,
    zone: &TimeZone,
) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for path in paths(items) {
        let clashes = parents
            .iter()
            .any(|parent| parent.name.eq_ignore_ascii_case(&path.join("_")));
        let words: Vec<_> = clashes
            .then(|| "line".to_string())
            .into_iter()
            .chain(path.clone())
            .collect();
        let name = usable_name(&words, &Vec::from_iter(parents.iter().chain(&fields)));
        fields.extend(
            role(&path)
                .and_then(|is_key| Field::infer(name, Stored::at(path), items, is_key, zone)),
        );
    }
    fields
}

/// A name such as `PK`, `gsk` or `GSI1-SK`, which says nothing of what the key holds.
fn is_generic(attribute: &str) -> bool {
    let letters: String = words(attribute)
        .concat()
        .chars()
        .filter(|c| !c.is_ascii_digit())
        .collect();
    let role = ["gsi", "lsi", "gs", "g", "l", ""]
        .iter()
        .filter_map(|start| letters.strip_prefix(start));
    role.into_iter().any(|role| {
        [
            "pk",
            "sk",
            "hk",
            "rk",
            "hash",
            "range",
            "hashkey",
            "rangekey",
            "partitionkey",
            "sortkey",
            "shard",
            "shardid",
            "shardkey",
        ]
        .contains(&role)
    })
}

fn sparse_condition(
    holds: &[bool],
    templates: &[Explained],
    fields: &[Field],
) -> Result<Option<String>, ()> {
    let has_its_fields = |item: usize| {
        templates
            .iter()
            .flat_map(|template| &template.fields)
            .all(|at| fields[*at].texts[item].is_some())
    };
    let left_out: Vec<_> = (0..holds.len())
        .filter(|item| !holds[*item] && has_its_fields(*item))
        .collect();
    if left_out.is_empty() {
        return Ok(None);
    }
    let closed = fields.iter().filter(|field| {
        !field.is_private && (field.ty == Type::Bool || field.looks_closed(MAX_LISTED))
    });
    let mut conditions = closed.filter_map(|field| {
        let inside = (0..holds.len())
            .filter(|item| holds[*item])
            .map(|item| field.texts[item].as_deref());
        let inside: std::collections::BTreeSet<_> = inside.collect::<Option<_>>()?;
        let parts = left_out.iter().all(|item| {
            field.texts[*item]
                .as_deref()
                .is_none_or(|text| !inside.contains(text))
        });
        let quoted: Vec<_> = inside
            .iter()
            .map(|text| format!("'{}'", text.replace('\'', "''")))
            .collect();
        parts.then(|| format!("{} in ({})", field.name, quoted.join(", ")))
    });
    conditions.next().map(Some).ok_or(())
}

/// The date that questions mean unless they name another: one that an index serves, and that every item has.
fn choose_date(fields: &[Field], indexes: &[Index]) -> Option<usize> {
    let dates = (0..fields.len()).filter(|at| fields[*at].ty.has_day() && !fields[*at].is_private);
    dates.min_by_key(|at| {
        let field = &fields[*at];
        let is_keyed = indexes
            .iter()
            .any(|index| index.condition.is_ok() && index.fields().any(|keyed| keyed == *at));
        let is_start = has_word(
            &field.name,
            "order ordered placed created purchased sold 注文 受注",
        );
        (
            !field.is_always_present(),
            has_word(&field.name, "updated modified expires due"),
            !is_keyed,
            !is_start,
            field.day_of.is_none(),
            field.ty != Type::Time,
        )
    })
}

impl Index<'_> {
    pub fn fields(&self) -> impl Iterator<Item = usize> {
        self.templates
            .iter()
            .flat_map(|template| template.fields.iter().copied())
    }

    pub fn is_usable(&self) -> bool {
        self.condition.is_ok()
            && !self.templates[..self.keys.partition.len()]
                .iter()
                .any(|template| template.text.contains("{*}"))
    }

    /// What the items read do not prove of it.
    pub fn doubts(&self, fields: &[Field], is_whole: bool) -> Option<String> {
        let mixed = self.fields().filter(|at| fields[*at].is_mixed).map(|at| {
            format!(
                "every {} has been rewritten in one spelling, without which a range of keys misses rows",
                fields[at].name
            )
        });
        let holds = self.keys.index.as_ref().map(|_| match &self.condition {
            Ok(Some(condition)) => format!("it holds every item where {condition}"),
            _ => "it holds every item that has the fields of its key".into(),
        });
        let fixed = self.templates[..self.keys.partition.len()]
            .iter()
            .filter(|template| !template.text.contains('{'));
        let fixed = fixed.map(|template| format!("{} is its only partition", template.text));
        let shards = self
            .templates
            .iter()
            .filter_map(|template| Some(format!("its shards are {}", template.shards.as_ref()?)));
        let lists = self
            .fields()
            .filter(|at| fields[*at].is_listed)
            .map(|at| format!("{} has only the values listed", fields[at].name));
        let required = self
            .fields()
            .filter(|at| holds.is_some() && fields[*at].is_always_present())
            .map(|at| format!("every item has {}", fields[at].name));
        let unproven = holds
            .clone()
            .into_iter()
            .chain(fixed)
            .chain(shards)
            .chain(lists)
            .chain(required)
            .filter(|_| !is_whole);
        let all: indexmap::IndexSet<_> = mixed.chain(unproven).collect();
        all.into_iter()
            .reduce(|all, doubt| format!("{all}; {doubt}"))
    }
}

impl Dataset<'_> {
    /// The field that alone gives the key.
    pub fn identity(&self) -> Option<&Field> {
        let (key, first) = (
            self.indexes.first()?,
            self.indexes.first()?.fields().next()?,
        );
        let is_plain = key
            .templates
            .iter()
            .all(|template| template.shards.is_none() && !template.text.contains("{*}"));
        (is_plain && key.fields().all(|at| at == first))
            .then(|| &self.fields[first])
            .filter(|field| !field.ty.has_day())
    }

    /// Whether dates alone can bound a read.
    fn has_date_index(&self) -> bool {
        let is_own_date = |at: usize| {
            self.date_field.is_some_and(|own| {
                own == at || self.fields[own].day_of.as_ref() == Some(&self.fields[at].name)
            })
        };
        self.indexes
            .iter()
            .filter(|index| index.is_usable() && index.condition == Ok(None))
            .any(|index| {
                let first_open = index.fields().find(|at| !self.fields[*at].is_listed);
                let mut partition = index.templates[..index.keys.partition.len()]
                    .iter()
                    .flat_map(|template| &template.fields);
                first_open.is_some_and(is_own_date)
                    && partition
                        .all(|at| self.fields[*at].is_listed || self.fields[*at].ty.has_day())
            })
    }

    pub fn advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        if let Some(date) = self
            .date_field
            .map(|at| &self.fields[at])
            .filter(|_| !self.has_date_index())
        {
            let (attribute, sort) = if date.ty == Type::Date {
                (date.stored.path[0].clone(), "")
            } else {
                ("day".into(), "%Y-%m-%d@UTC")
            };
            let first = if sort.is_empty() {
                String::new()
            } else {
                format!(
                    "Write the UTC day of {} to each item as `day` (YYYY-MM-DD), then ",
                    date.name
                )
            };
            let blank = if sort.is_empty() {
                date.name.clone()
            } else {
                format!("{}:{sort}", date.name)
            };
            let ty = if self
                .table
                .items
                .iter()
                .any(|item| item[&attribute].get("N").is_some())
            {
                "N"
            } else {
                "S"
            };
            advice.push(format!(
                "No index lists these items by {} alone, so a question must name a key. {first}add one:\n  \
                 aws dynamodb update-table --table-name {} --attribute-definitions AttributeName={attribute},AttributeType={ty} \
                 --global-secondary-index-updates 'Create={{IndexName=DateIndex,KeySchema=[{{AttributeName={attribute},KeyType=HASH}}],Projection={{ProjectionType=ALL}}}}'\n  \
                 Its template is partition = {{ {attribute} = \"{{{blank}}}\" }}. For a small table, scan = true will do.",
                date.name, self.table.name
            ));
        }
        let remarks = self
            .fields
            .iter()
            .filter(|field| !field.is_private)
            .filter_map(|field| Some(format!("{}: {}", field.name, field.remark?)));
        advice.extend(remarks);
        if self.indexes.iter().any(|index| {
            index.is_usable() && index.doubts(&self.fields, self.table.is_whole).is_some()
        }) {
            advice.push(
                "The config will not load until you have settled each `confirm` line.".into(),
            );
        }
        advice
    }
}

/// Gives the datasets names that differ, and links each field that is named as another's key.
pub fn connect(datasets: &mut [Dataset]) {
    let mut taken: Vec<String> = Vec::new();
    for dataset in datasets.iter_mut() {
        for name in [&mut dataset.name]
            .into_iter()
            .chain(dataset.lines.iter_mut().map(|lines| &mut lines.name))
        {
            let plain: String = name.chars().filter(char::is_ascii).take(48).collect();
            *name = unused(
                if plain.trim_matches('_').is_empty() {
                    "items"
                } else {
                    &plain
                },
                |name| taken.iter().any(|other| other == name),
            );
            taken.push(name.clone());
        }
    }
    let targets: Vec<_> = datasets
        .iter()
        .filter_map(|dataset| Some((dataset.name.clone(), dataset.identity()?.clone())))
        .collect();
    for dataset in datasets {
        let own = dataset.name.clone();
        let links_of = |fields: &[Field], parent_links: &[Link]| {
            let links = fields
                .iter()
                .filter(|field| !field.is_private)
                .filter_map(|field| {
                    let (mut stem, name) = (words(&field.name), words(&field.name).concat());
                    stem.pop().filter(|last| last == "id" && !stem.is_empty())?;
                    let is_its_key = |target: &str, key: &Field| {
                        words(&key.name).concat() == name
                            || (key.name == "id" && target.starts_with(&stem.join("_")))
                    };
                    let (target, _) = targets.iter().find(|(target, key)| {
                        *target != own && key.ty == field.ty && is_its_key(target, key)
                    })?;
                    Some(Link {
                        name: stem.join("_"),
                        dataset: target.clone(),
                        by: field.name.clone(),
                    })
                });
            links
                .filter(|link| parent_links.iter().all(|other| other.name != link.name))
                .collect::<Vec<_>>()
        };
        dataset.links = links_of(&dataset.fields, &[]);
        for lines in &mut dataset.lines {
            lines.links = links_of(&lines.fields, &dataset.links);
        }
    }
}
