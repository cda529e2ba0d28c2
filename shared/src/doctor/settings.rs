//! The settings' own values, the digest's destinations among them.

use super::{Check, Exam, Report};
use crate::{
    config::{Key, Settings, Values},
    error::Error,
    text::counted,
};

const VALUES: &str = "settings.values";

/// Start-up stops at the first wrong setting. This takes each out in turn, to find them all.
pub fn set_aside_faults(values: &mut Values) -> Vec<(Key, Error)> {
    let mut faults = Vec::new();
    while let Err(error) = Settings::read(values) {
        let named =
            error.message.split([' ', ',', '.']).filter_map(|word| Key::ALL.iter().find(|key| key.name() == word));
        let Some(key) = named.copied().find(|key| values.text(*key).is_some()) else { break };
        values.unset(key);
        if key == Key::OAuthIssuer {
            // It would be blamed for the issuer's absence.
            values.unset(Key::OAuthAudience);
        }
        faults.push((key, error));
    }
    faults
}

pub fn examine(exam: &Exam, faults: Vec<(Key, Error)>) -> Report {
    let settings = &exam.cx.settings;
    let destinations = settings.digest.iter().flat_map(|digest| &digest.destinations);
    let errors = (faults.iter().map(|(_, error)| error))
        .chain(settings.freshness.as_ref().err())
        .chain(settings.digest.as_ref().err())
        .chain(destinations.clone().filter_map(|destination| destination.address.as_ref().err()));
    let mut report = Report::of(errors.map(|error| Check::failed(VALUES, error)));
    if exam.is_set(Key::CoalesceTokenAlias)
        && exam.is_set(Key::CoalesceToken)
        && exam.values.text(Key::CoalesceTokenAlias) != exam.values.text(Key::CoalesceToken)
    {
        let finding = format!("{} and {} differ, and the first wins.", Key::CoalesceToken, Key::CoalesceTokenAlias);
        report.checks.push(Check::fault(VALUES, finding, "Remove the one that is out of date."));
    }
    let overruled: Vec<_> = exam.values.overruled().collect();
    if !overruled.is_empty() {
        let finding = format!(
            "A secret's value was not checked, since this shell or an earlier secret has another: {}.",
            overruled.join(", ")
        );
        report.checks.push(Check::fault(VALUES, finding, "Unset it here, or keep it in one secret only."));
    }
    if report.checks.is_empty() {
        let set: Vec<&str> = Key::ALL.iter().filter(|key| exam.is_set(**key)).map(|key| key.name()).collect();
        let names = (!set.is_empty()).then(|| format!("Set: {}.", set.join(", ")));
        let digest = (destinations.count() > 0)
            .then(|| "Nothing was sent to the digest's destinations: `plumbline digest --test` does that.".to_owned());
        let finding = format!("{} read.", counted(set.len(), "setting"));
        report.checks.push(Check::ok(VALUES, finding).with_details(names.into_iter().chain(digest)));
    }
    report
}
