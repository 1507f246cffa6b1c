//! Loads how results are shown to staff: the currency, and the labels in each language.

use indexmap::IndexSet;

use super::{Loader, Loading};
use crate::catalog::file::{File, Text};
use crate::catalog::{Dataset, Labels};
use crate::hint;

impl Loader<'_> {
    pub(super) fn currency(&self, code: &Text) -> Loading<String> {
        let letters = code.get_ref().trim().to_uppercase();
        let is_code = letters.len() == 3 && letters.bytes().all(|byte| byte.is_ascii_uppercase());
        self.require(
            is_code,
            code,
            "Write the currency's three-letter code, such as USD or JPY.",
        )?;
        Ok(letters)
    }

    pub(super) fn labels(&self, file: &File, datasets: &[Dataset]) -> Loading<Labels> {
        let mut all = Labels::new();
        if file.labels.is_empty() {
            return Ok(all);
        }
        let known: IndexSet<String> = datasets
            .iter()
            .flat_map(|dataset| self.names_in(dataset))
            .collect();
        for (language, labels) in &file.labels {
            let is_known = matches!(language.get_ref().as_str(), "en" | "ja");
            self.require(
                is_known,
                language,
                "Labels go under [labels.en] or [labels.ja].",
            )?;
            for (name, label) in labels {
                if !known.contains(name.get_ref()) {
                    let choices = hint::choices(name.get_ref(), known.iter().map(String::as_str));
                    let problem = format!(
                        "`{}` is no dataset, link, field, metric or listed value.",
                        name.get_ref()
                    );
                    return Err(self.error(name, format!("{problem} {choices}")));
                }
                let of_language = all.entry(language.get_ref().clone()).or_default();
                of_language.insert(name.get_ref().clone(), label.clone());
            }
        }
        Ok(all)
    }

    fn names_in(&self, dataset: &Dataset) -> Vec<String> {
        let mut names = vec![dataset.name.clone()];
        names.extend(dataset.fields.keys().chain(dataset.metrics.keys()).cloned());
        names.extend(dataset.links.iter().map(|link| link.name.clone()));
        let values = dataset.columns.iter().flat_map(|column| &column.values);
        names.extend(
            values
                .filter_map(|value| value.text(&self.zone))
                .map(String::from),
        );
        names
    }
}
